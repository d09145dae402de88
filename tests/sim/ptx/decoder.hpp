// Decodes the body of a kernel.
#pragma once

#include "machine/kernel.hpp"
#include "ptx/module.hpp"

namespace sim::ptx {

/// Resolves every name to a slot and inlines every call. Faults on anything that it does not know.
/// The module's global variables must have their addresses.
Kernel decode_kernel(const Module& module, std::string_view name);

}  // namespace sim::ptx
