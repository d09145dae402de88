// How the simulator says no.
#pragma once

#include <cuda.h>

#include <concepts>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace sim {

/// An answer that a correct program can get, such as "out of memory". It is only returned.
struct Refusal {
  CUresult code;
};

/// A mistake in the program under test. It is returned, printed, and makes the process fail.
class Fault : public std::runtime_error {
 public:
  Fault(CUresult code, const std::string& message) : std::runtime_error(message), code_(code) {}
  [[nodiscard]] CUresult code() const { return code_; }

 private:
  CUresult code_;
};

struct Hex {
  std::uint64_t value;
};

std::string to_text(Hex number);
inline std::string to_text(std::string_view text) { return std::string(text); }
std::string to_text(std::integral auto number) { return std::to_string(number); }

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::string text;
  ((text += to_text(parts)), ...);
  return text;
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(CUresult code, const Parts&... parts) {
  throw Fault(code, concat(parts...));
}

/// Prints a fault and remembers it until `take_faults`.
void report_fault(std::string_view message);
/// The faults reported since the last call, one a line.
std::string take_faults();

}  // namespace sim
