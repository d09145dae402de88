// PTX's scalar types.
#pragma once

#include <array>
#include <optional>
#include <string_view>

namespace sim::ptx {

struct Type {
  enum class Kind { bits, unsigned_integer, signed_integer, floating, predicate };

  std::string_view name;
  Kind kind;
  unsigned bytes;

  [[nodiscard]] bool is_signed() const { return kind == Kind::signed_integer; }
  [[nodiscard]] bool is_floating() const { return kind == Kind::floating; }

  /// The type called `name` (without its dot), if the simulator has it.
  static std::optional<Type> named(std::string_view name) {
    using enum Kind;
    static constexpr auto types = std::to_array<Type>({
        {"b8", bits, 1},
        {"b16", bits, 2},
        {"b32", bits, 4},
        {"b64", bits, 8},
        {"u8", unsigned_integer, 1},
        {"u16", unsigned_integer, 2},
        {"u32", unsigned_integer, 4},
        {"u64", unsigned_integer, 8},
        {"s8", signed_integer, 1},
        {"s16", signed_integer, 2},
        {"s32", signed_integer, 4},
        {"s64", signed_integer, 8},
        {"f32", floating, 4},
        {"f64", floating, 8},
        {"pred", predicate, 1},
    });
    for (const Type& type : types) {
      if (type.name == name) return type;
    }
    return std::nullopt;
  }
};

}  // namespace sim::ptx
