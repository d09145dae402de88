// The one translation unit of `sinter::compiled`.
#include <sinter/runtime/definitions.hpp>
