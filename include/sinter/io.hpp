// Files: checkpoints, state dicts, safetensors, .npy and .npz. Beyond the rest of Sinter, this needs
// nlohmann/json's headers.
#pragma once

#include <sinter/io/checkpoint.hpp>
#include <sinter/io/npy.hpp>
#include <sinter/io/npz.hpp>
#include <sinter/io/safetensors.hpp>
#include <sinter/io/state_dict.hpp>
