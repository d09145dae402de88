// Files: checkpoints and safetensors. Beyond the rest of Sinter, this needs nlohmann/json's headers.
#pragma once

#include <sinter/io/checkpoint.hpp>
#include <sinter/io/safetensors.hpp>
