// Element types.
#pragma once

#include <sinter/ir/half.hpp>

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <string_view>

namespace sinter::ir {

enum class DType : std::uint8_t { boolean, u8, i32, i64, f32, f64, bf16, f16 };

template <class T>
concept Element =
    std::same_as<T, bool> || std::same_as<T, std::uint8_t> || std::same_as<T, std::int32_t> ||
    std::same_as<T, std::int64_t> || std::same_as<T, float> || std::same_as<T, double> || Half<T>;

template <Element T>
inline constexpr DType dtype_of = std::same_as<T, bool>           ? DType::boolean
                                  : std::same_as<T, std::uint8_t> ? DType::u8
                                  : std::same_as<T, std::int32_t> ? DType::i32
                                  : std::same_as<T, std::int64_t> ? DType::i64
                                  : std::same_as<T, float>        ? DType::f32
                                  : std::same_as<T, bfloat16>     ? DType::bf16
                                  : std::same_as<T, float16>      ? DType::f16
                                                                  : DType::f64;

/// Calls `visitor` with a zero of the C++ type that `dtype` stands for.
template <class Visitor>
constexpr decltype(auto) visit(DType dtype, Visitor&& visitor) {
  if (dtype == DType::boolean) return visitor(bool{});
  if (dtype == DType::u8) return visitor(std::uint8_t{});
  if (dtype == DType::i32) return visitor(std::int32_t{});
  if (dtype == DType::i64) return visitor(std::int64_t{});
  if (dtype == DType::f32) return visitor(float{});
  if (dtype == DType::bf16) return visitor(bfloat16{});
  if (dtype == DType::f16) return visitor(float16{});
  return visitor(double{});
}

constexpr bool is_half(DType dtype) { return dtype == DType::bf16 || dtype == DType::f16; }
constexpr bool is_floating(DType dtype) {
  return dtype == DType::f32 || dtype == DType::f64 || is_half(dtype);
}

/// The type in which elements of this type are computed.
constexpr DType widened(DType dtype) { return is_half(dtype) ? DType::f32 : dtype; }

constexpr std::int64_t size_of(DType dtype) {
  return visit(dtype, [](auto zero) { return static_cast<std::int64_t>(sizeof zero); });
}

/// The name in messages.
constexpr std::string_view name_of(DType dtype) {
  constexpr std::string_view names[] = {"bool",    "uint8",   "int32",    "int64",
                                        "float32", "float64", "bfloat16", "float16"};
  return names[static_cast<int>(dtype)];
}

/// The name in generated code.
constexpr std::string_view short_name_of(DType dtype) {
  constexpr std::string_view names[] = {"bool", "u8", "i32", "i64", "f32", "f64", "bf16", "f16"};
  return names[static_cast<int>(dtype)];
}

/// One element, index or address in the low bytes of 64 bits: the form of every kernel argument.
using Word = std::uint64_t;
static_assert(std::endian::native == std::endian::little, "Sinter needs a little-endian machine");

template <class T>
Word to_word(T value) {
  Word word = 0;
  std::memcpy(&word, static_cast<const void*>(&value), sizeof(T));  // NOLINT(bugprone-sizeof-expression)
  return word;
}

template <class T>
T from_word(Word word) {
  T value;
  std::memcpy(static_cast<void*>(&value), &word, sizeof(T));
  return value;
}

/// `value` as an element of type `T`. Out of an integer's range it saturates, and NaN gives 0.
template <Element T>
T saturate(double value) {
  if constexpr (std::integral<T>) {
    if (value >= static_cast<double>(std::numeric_limits<T>::max())) return std::numeric_limits<T>::max();
    if (value <= static_cast<double>(std::numeric_limits<T>::min())) return std::numeric_limits<T>::min();
    if (value != value) return T{};
  }
  return static_cast<T>(value);
}

/// `static_cast`, without its undefined behaviour for a float that is out of range.
template <Element T, class Number>
T convert(Number value) {
  if constexpr (Floating<Number> && std::integral<T> && !std::same_as<T, bool>) {
    return saturate<T>(static_cast<double>(value));
  } else {
    return static_cast<T>(value);
  }
}

inline Word literal_word(DType dtype, double value) {
  return visit(dtype, [&](auto zero) { return to_word(saturate<decltype(zero)>(value)); });
}

}  // namespace sinter::ir
