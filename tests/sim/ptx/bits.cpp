// Logic, shifts and bit fields.
#include "ptx/statement.hpp"

#include <algorithm>
#include <optional>

namespace sim::ptx {
namespace {

using U8 = std::uint8_t;
using U32 = std::uint32_t;

template <class T>
constexpr U32 width = 8 * sizeof(T);

Word low_bits(U32 count) { return count >= 64 ? ~Word{0} : (Word{1} << count) - 1; }

template <class T>
Word shift_right(T a, U32 count) {
  if (std::is_unsigned_v<T> && count >= width<T>) return 0;
  return to_word(a >> std::min(count, width<T> - 1));
}

template <class T>
Word extract_field(T a, U32 position, U32 length) {
  if (length == 0) return 0;
  const Word field = shift_right(a, position) & low_bits(length);
  const bool negative = std::is_signed_v<T> && (shift_right(a, position + length - 1) & 1) != 0;
  return negative ? field | ~low_bits(length) : field;
}

Word insert_field(Word field, Word base, U32 position, U32 length) {
  if (position >= 64) return base;
  const Word mask = low_bits(length) << position;
  return (base & ~mask) | (field << position & mask);
}

template <class T>
Word reverse_bits(T a) {
  Word reversed = 0;
  for (U32 i = 0; i < width<T>; ++i) reversed = reversed << 1 | (to_word(a) >> i & 1);
  return reversed;
}

/// The position of the highest bit that differs from the sign, or -1.
template <class T>
int highest_bit(T a) {
  const bool negative = std::is_signed_v<T> && (to_word(a) >> 63) != 0;
  return 63 - std::countl_zero(negative ? ~to_word(a) : to_word(a));
}

Word permute_bytes(U32 low, U32 high, U32 selectors) {
  const Word bytes = Word{high} << 32 | low;
  Word result = 0;
  for (U32 i = 0; i < 4; ++i, selectors >>= 4) {
    const Word byte = bytes >> 8 * (selectors & 7) & 0xff;
    const bool spreads_sign = (selectors & 8) != 0;
    result |= (spreads_sign ? (byte >> 7) * 0xff : byte) << 8 * i;
  }
  return result;
}

void funnel_shift(Statement& s) {
  s.expect_operands(4);
  s.take("b32");
  const std::string_view direction = s.take_one_of({"l", "r"});
  const std::string_view mode = s.take_one_of({"wrap", "clamp"});
  if (direction.empty() || mode.empty()) throw UnknownForm{};
  const Slot count = s.step(mode == "wrap" ? lanewise([](U32 n) { return n % 32; })
                                           : lanewise([](U32 n) { return std::min(n, 32U); }),
                            {s.slot(3)});
  s.compute(s.slot(0),
            direction == "l"
                ? lanewise([](U32 low, Word high, Word n) { return (high << 32 | low) << n % 64 >> 32; })
                : lanewise([](U32 low, Word high, Word n) { return (high << 32 | low) >> n % 64; }),
            {s.slot(1), s.slot(2), count});
}

/// The operations whose low bits do not depend on the operands' width.
std::optional<Operation> untyped_operation(std::string_view opcode) {
  if (opcode == "and") return lanewise([](Word a, Word b) { return a & b; });
  if (opcode == "or") return lanewise([](Word a, Word b) { return a | b; });
  if (opcode == "xor") return lanewise([](Word a, Word b) { return a ^ b; });
  if (opcode == "not") return lanewise([](Word a) { return ~a; });
  if (opcode == "shl") return lanewise([](Word a, U32 count) { return count < 64 ? a << count : 0; });
  if (opcode == "prmt") return lanewise([](U32 a, U32 b, U32 c) { return permute_bytes(a, b, c); });
  if (opcode == "bfi") return lanewise([](Word a, Word b, U8 at, U8 n) { return insert_field(a, b, at, n); });
  return std::nullopt;
}

template <class T>
Operation typed_operation(Statement& s) {
  using Bits = std::make_unsigned_t<T>;
  const std::string_view opcode = s.opcode();
  if (opcode == "shr") return lanewise([](T a, U32 count) { return shift_right(a, count); });
  if constexpr (sizeof(T) >= 4) {
    if (opcode == "bfe") return lanewise([](T a, U8 at, U8 n) { return extract_field(a, at, n); });
    if (opcode == "clz") return lanewise([](Bits a) { return std::countl_zero(a); });
    if (opcode == "popc") return lanewise([](Bits a) { return std::popcount(a); });
    if (opcode == "brev") return lanewise([](Bits a) { return reverse_bits(a); });
    if (!s.take("shiftamt")) return lanewise([](T a) { return highest_bit(a); });
    return lanewise([](T a) { return highest_bit(a) < 0 ? ~U32{0} : width<T> - 1 - highest_bit(a); });
  }
  throw UnknownForm{};
}

}  // namespace

bool decode_bits(Statement& s) {
  const std::string_view opcode = s.opcode();
  if (const auto operation = untyped_operation(opcode)) {
    s.take_type();
    s.compute(*operation);
  } else if (opcode == "shr" || opcode == "bfe" || opcode == "clz" || opcode == "popc" || opcode == "brev" ||
             opcode == "bfind") {
    s.compute(with_integer(s.take_type(), [&]<class T>(T) { return typed_operation<T>(s); }));
  } else if (opcode == "shf") {
    funnel_shift(s);
  } else {
    return false;
  }
  return true;
}

}  // namespace sim::ptx
