// Finding out where the time goes, with a `Profiler`.
#pragma once

#include <sinter/runtime/api/profiler.hpp>
#include <sinter/runtime/runtime.hpp>
