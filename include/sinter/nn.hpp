// Layers.
#pragma once

#include <sinter/nn/activations.hpp>
#include <sinter/nn/attention.hpp>
#include <sinter/nn/conv.hpp>
#include <sinter/nn/dropout.hpp>
#include <sinter/nn/embedding.hpp>
#include <sinter/nn/init.hpp>
#include <sinter/nn/linear.hpp>
#include <sinter/nn/mode.hpp>
#include <sinter/nn/norms.hpp>
#include <sinter/nn/recurrent.hpp>
#include <sinter/nn/sequential.hpp>
