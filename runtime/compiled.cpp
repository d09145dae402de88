// The one translation unit of `sinter::compiled`.
#include <sinter/runtime/definitions.hpp>

constinit sinter::runtime::Solo sinter::runtime::solo;
