// Layers.
#pragma once

#include <sinter/nn/conv.hpp>
#include <sinter/nn/linear.hpp>
#include <sinter/nn/recurrent.hpp>
