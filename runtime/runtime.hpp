// The runtime, as the public headers include it: its face and, unless `sinter::compiled` provides them,
// the definitions behind it.
#pragma once

#include <sinter/runtime/api.hpp>

#ifdef SINTER_WITH_DEFINITIONS
#include <sinter/runtime/definitions.hpp>
#endif
