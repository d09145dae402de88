#include "fault.hpp"

#include <array>
#include <charconv>
#include <cstdio>
#include <utility>

namespace sim {
namespace {

std::string& reported() {
  static auto* faults = new std::string;  // Leaked: static destructors call the driver too.
  return *faults;
}

}  // namespace

std::string to_text(Hex number) {
  std::array<char, 16> digits{};
  char* end = std::to_chars(digits.begin(), digits.end(), number.value, 16).ptr;
  return "0x" + std::string(digits.data(), end);
}

void report_fault(std::string_view message) {
  const std::string line = concat(message, "\n");
  std::fprintf(stderr, "sinter-sim: %s", line.c_str());
  reported() += line;
}

std::string take_faults() { return std::exchange(reported(), {}); }

}  // namespace sim
