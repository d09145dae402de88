// The runtime's face for the process-wide modes.
#pragma once

#include <cstdint>

namespace sinter::runtime {

enum class Mode : std::uint8_t { deterministic, tf32, batching, nan_checking };

bool is_on(Mode mode);
/// `caller` is the public function to name if this is done while tracing, which is an error.
void set_mode(Mode mode, bool on, const char* caller);

}  // namespace sinter::runtime
