// Names a device.
#pragma once

#include <sinter/ir/error.hpp>

#include <charconv>
#include <compare>
#include <ostream>
#include <string_view>

namespace sinter {

class alignas(8) Device {  // So aligned, it is atomic without a library.
 public:
  enum class Kind { cpu, cuda, reference };

  constexpr Device() = default;

  static constexpr Device cpu() { return {Kind::cpu, 0}; }
  static constexpr Device cuda(int index = 0) { return {Kind::cuda, index}; }
  /// Interprets programs one op at a time, in double precision. Slow, and needs no compiler.
  static constexpr Device reference() { return {Kind::reference, 0}; }

  /// Reads "cpu", "cuda", "cuda:N" or "reference". An error names `source` as where the text came from.
  static Device parse(std::string_view name, std::string_view source = "device") {
    if (name == "cpu") return cpu();
    if (name == "cuda") return cuda();
    if (name == "reference") return reference();
    if (name.starts_with("cuda:")) {
      int index = -1;
      const char* end = name.data() + name.size();
      if (std::from_chars(name.data() + 5, end, index).ptr == end && index >= 0) return cuda(index);
    }
    throw DeviceError(ir::text(source, " is \"", name, "\". Use cpu, cuda, cuda:N or reference."));
  }

  [[nodiscard]] constexpr Kind kind() const { return kind_; }
  [[nodiscard]] constexpr int index() const { return index_; }

  auto operator<=>(const Device&) const = default;

  friend std::ostream& operator<<(std::ostream& out, const Device& device) {
    if (device.kind_ == Kind::cuda) return out << "cuda:" << device.index_;
    return out << (device.kind_ == Kind::cpu ? "cpu" : "reference");
  }

 private:
  constexpr Device(Kind kind, int index) : kind_(kind), index_(index) {}

  Kind kind_ = Kind::cpu;
  int index_ = 0;
};

}  // namespace sinter
