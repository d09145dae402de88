// Optimizers.
#pragma once

#include <sinter/optim/adam.hpp>
#include <sinter/optim/sgd.hpp>
