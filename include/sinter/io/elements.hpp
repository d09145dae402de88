// The element types that files hold, and how their bytes become a tensor of the type that was asked for.
#pragma once

#include <sinter/io/file.hpp>
#include <sinter/ir/layout.hpp>
#include <sinter/runtime/runtime.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace sinter::detail {

/// Any byte but 0 is true in a file, while kernels rely on true being 1.
struct StoredBool {
  std::uint8_t byte;
  explicit operator std::int64_t() const { return byte != 0 ? 1 : 0; }
  explicit operator double() const { return byte != 0 ? 1 : 0; }
};

template <class Stored, class Wide>
void widen(const char* bytes, std::span<Wide> numbers) {
  for (Wide& number : numbers) {
    Stored stored;
    std::memcpy(&stored, bytes, sizeof stored);
    number = static_cast<Wide>(stored);  // NOLINT(bugprone-signed-char-misuse): an int8 is a number.
    bytes += sizeof stored;
  }
}

/// Every conversion goes by way of double or int64, which spares a loop for each pair of types.
struct StoredType {
  std::string_view name, safetensors, numpy;  ///< In messages, and in each format.
  std::size_t width;
  void (*to_reals)(const char*, std::span<double>);
  void (*to_integers)(const char*, std::span<std::int64_t>);  ///< Null for a floating type.

  [[nodiscard]] bool converts_to(ir::DType dtype) const {
    return ir::is_floating(dtype) || to_integers != nullptr;
  }
  [[nodiscard]] std::uint64_t bytes_for(const Shape& shape) const {
    return static_cast<std::uint64_t>(shape.elements()) * width;
  }
};

template <class Stored>
constexpr StoredType floating_type(std::string_view name, std::string_view safetensors,
                                   std::string_view numpy) {
  return {name, safetensors, numpy, sizeof(Stored), widen<Stored, double>, nullptr};
}

template <class Stored>
constexpr StoredType integer_type(std::string_view name, std::string_view safetensors,
                                  std::string_view numpy) {
  return {name, safetensors, numpy, sizeof(Stored), widen<Stored, double>, widen<Stored, std::int64_t>};
}

inline constexpr StoredType stored_types[] = {
    integer_type<StoredBool>("bool", "BOOL", "b1"),   integer_type<std::uint8_t>("uint8", "U8", "u1"),
    integer_type<std::int8_t>("int8", "I8", "i1"),    integer_type<std::uint16_t>("uint16", "U16", "u2"),
    integer_type<std::int16_t>("int16", "I16", "i2"), integer_type<std::uint32_t>("uint32", "U32", "u4"),
    integer_type<std::int32_t>("int32", "I32", "i4"), integer_type<std::uint64_t>("uint64", "U64", "u8"),
    integer_type<std::int64_t>("int64", "I64", "i8"), floating_type<float16>("float16", "F16", "f2"),
    floating_type<bfloat16>("bfloat16", "BF16", ""),  floating_type<float>("float32", "F32", "f4"),
    floating_type<double>("float64", "F64", "f8"),
};

/// The type whose `spelling` is `text`, or null.
inline const StoredType* find_type(std::string_view StoredType::* spelling, std::string_view text) {
  for (const StoredType& type : stored_types) {
    if (!text.empty() && type.*spelling == text) return &type;
  }
  return nullptr;
}

inline const StoredType& stored_type(ir::DType dtype) {
  return *find_type(&StoredType::name, ir::name_of(dtype));
}

inline bool is_possible(const Shape& shape) {
  try {
    ir::require_possible(shape, "load");
    return true;
  } catch (const ShapeError&) {
    return false;
  }
}

/// The elements as every format stores them: row-major and little-endian.
inline std::string encode(const runtime::ValueRef& value) {
  std::string bytes(stored_type(value->dtype).bytes_for(value->shape), '\0');
  runtime::download(value, bytes.data());
  return bytes;
}

/// How the bytes of one tensor are to be read.
struct Encoding {
  const StoredType* type = nullptr;
  Shape shape;
  bool is_big_endian = false, is_column_major = false;
};

/// Reads the tensor that messages call `subject`.
class Decoder {
 public:
  Decoder(const InputFile& file, std::string subject, Encoding encoding, ir::DType wanted)
      : file_(file), subject_(std::move(subject)), encoding_(std::move(encoding)), wanted_(wanted) {
    if (type().converts_to(wanted)) return;
    file.fail("holds ", subject_, " as ", type().name, ", which is never read as ", ir::name_of(wanted),
              ". Get it as float or double, then round and cast it.");
  }

  /// Where nothing needs to change, the bytes go straight to the device.
  [[nodiscard]] runtime::ValueRef operator()(std::string_view bytes, Device device) const {
    std::string changed;
    if (encoding_.is_column_major) bytes = changed = in_row_major_order(bytes);
    if (encoding_.is_big_endian) bytes = changed = swapped(bytes);
    if (&type() != &stored_type(wanted_) || wanted_ == ir::DType::boolean)
      bytes = changed = ir::visit(wanted_, [&](auto zero) { return converted<decltype(zero)>(bytes); });
    return runtime::upload(encoding_.shape, wanted_, bytes.data(), device);
  }

 private:
  [[nodiscard]] const StoredType& type() const { return *encoding_.type; }

  [[nodiscard]] std::string in_row_major_order(std::string_view bytes) const {
    ir::Layout layout;
    auto stride = static_cast<std::int64_t>(type().width);
    for (const std::int64_t extent : encoding_.shape)
      layout.strides.push_back(std::exchange(stride, stride * extent));
    std::string ordered;
    ordered.reserve(bytes.size());
    layout.for_each(encoding_.shape,
                    [&](std::int64_t place) { ordered.append(bytes.data() + place, type().width); });
    return ordered;
  }

  [[nodiscard]] std::string swapped(std::string_view bytes) const {
    std::string copy(bytes);
    for (std::size_t at = 0; at < copy.size(); at += type().width)
      std::reverse(&copy[at], &copy[at + type().width]);
    return copy;
  }

  template <class T>
  [[nodiscard]] std::string converted(std::string_view bytes) const {
    const std::size_t count = bytes.size() / type().width;
    std::string result(count * sizeof(T), '\0');
    std::array<std::conditional_t<ir::Floating<T>, double, std::int64_t>, 1024> buffer;
    for (std::size_t done = 0; done < count; done += buffer.size()) {
      const std::span numbers(buffer.data(), std::min(buffer.size(), count - done));
      if constexpr (ir::Floating<T>) {
        type().to_reals(&bytes[done * type().width], numbers);
      } else {
        type().to_integers(&bytes[done * type().width], numbers);
        require_within(numbers, std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
      }
      char* out = &result[done * sizeof(T)];
      for (std::size_t i = 0; i < numbers.size(); ++i) {
        const auto element = static_cast<T>(numbers[i]);
        std::memcpy(out + i * sizeof(T), &element, sizeof(T));
      }
    }
    return result;
  }

  void require_within(std::span<const std::int64_t> numbers, std::int64_t least, std::int64_t most) const {
    const bool wraps = type().name == "uint64";  // From 2^63 on, it has come out negative.
    for (const std::int64_t number : numbers) {
      if (number >= (wraps ? 0 : least) && number <= most) continue;
      file_.fail("holds ", wraps ? ir::text(static_cast<std::uint64_t>(number)) : ir::text(number), " in ",
                 subject_, ", which does not fit in ", ir::name_of(wanted_), ". Get it as a wider type.");
    }
  }

  const InputFile& file_;
  std::string subject_;
  Encoding encoding_;
  ir::DType wanted_;
};

}  // namespace sinter::detail
