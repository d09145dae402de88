// Every header that defines something declared in api.hpp.
#pragma once

#include <sinter/runtime/attention.hpp>
#include <sinter/runtime/backward.hpp>
#include <sinter/runtime/collectives/gradients.hpp>
#include <sinter/runtime/collectives/membership.hpp>
#include <sinter/runtime/collectives/variables.hpp>
#include <sinter/runtime/debug/explain.hpp>
#include <sinter/runtime/debug/profiler.hpp>
#include <sinter/runtime/host_data.hpp>
#include <sinter/runtime/random.hpp>
#include <sinter/runtime/scan/scan.hpp>
#include <sinter/runtime/set_modes.hpp>
#include <sinter/runtime/sharing.hpp>
#include <sinter/runtime/statement.hpp>
#include <sinter/runtime/transforms/autocast.hpp>
#include <sinter/runtime/transforms/compiled_function.hpp>
#include <sinter/runtime/transforms/transforms.hpp>
#include <sinter/runtime/variable.hpp>
