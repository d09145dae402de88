// Optimizers, schedules, clipping, freezing and loss scaling.
#pragma once

#include <sinter/optim/adadelta.hpp>
#include <sinter/optim/adagrad.hpp>
#include <sinter/optim/adam.hpp>
#include <sinter/optim/clip.hpp>
#include <sinter/optim/freeze.hpp>
#include <sinter/optim/loss_scaler.hpp>
#include <sinter/optim/rmsprop.hpp>
#include <sinter/optim/schedule.hpp>
#include <sinter/optim/sgd.hpp>
