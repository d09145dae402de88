// All of Sinter but for files, which are in <sinter/io.hpp>.
#pragma once

#include <sinter/compile.hpp>
#include <sinter/creation.hpp>
#include <sinter/custom_gradient.hpp>
#include <sinter/elementwise.hpp>
#include <sinter/eval.hpp>
#include <sinter/formula.hpp>
#include <sinter/grad.hpp>
#include <sinter/jacobian.hpp>
#include <sinter/losses.hpp>
#include <sinter/matmul.hpp>
#include <sinter/module.hpp>
#include <sinter/nn/linear.hpp>
#include <sinter/optim/adam.hpp>
#include <sinter/optim/sgd.hpp>
#include <sinter/parameter.hpp>
#include <sinter/print.hpp>
#include <sinter/random.hpp>
#include <sinter/reductions.hpp>
#include <sinter/scans.hpp>
#include <sinter/tensor.hpp>
#include <sinter/views.hpp>
#include <sinter/vmap.hpp>
