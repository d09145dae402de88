// Integer arithmetic, and conversions between integer types.
#include "ptx/statement.hpp"

#include <algorithm>

namespace sim::ptx {
namespace {

__extension__ using Int128 = __int128;
__extension__ using Uint128 = unsigned __int128;

template <class T>
Word high_product(T a, T b) {
  if constexpr (sizeof(T) == 8) {
    using Wide = std::conditional_t<std::is_signed_v<T>, Int128, Uint128>;
    return static_cast<Word>(Wide{a} * Wide{b} >> 64);
  } else {
    return to_word(a) * to_word(b) >> 8 * sizeof(T);
  }
}

// Division by zero has an unspecified result but does not trap, and neither does overflow.
template <class T>
Word quotient(T a, T b) {
  if (b == 0) return ~Word{0};
  return std::is_signed_v<T> && b == static_cast<T>(-1) ? -to_word(a) : to_word(a / b);
}

template <class T>
Word remainder(T a, T b) {
  return b == 0 ? ~Word{0} : to_word(a) - quotient(a, b) * to_word(b);
}

Operation product(Statement& s, Type type) {
  if (s.take("lo")) return lanewise([](Word a, Word b) { return a * b; });
  return with_integer(type, [&]<class T>(T) {
    if (s.take("hi")) return lanewise([](T a, T b) { return high_product(a, b); });
    if (s.take("wide")) return lanewise([](T a, T b) { return to_word(a) * to_word(b); });
    throw UnknownForm{};
  });
}

template <class T>
Operation carry_out(bool subtracts) {
  if (subtracts) return lanewise([](T a, T b, bool borrow) { return a < b || (borrow && a == b); });
  return lanewise([](T a, T b, bool carry) { return T(a + b) < a || (carry && T(a + b) == T(-1)); });
}

/// Sums are computed in 64 bits whatever the type: the low bits are the same.
void sum(Statement& s, Type type, Slot left, Slot right) {
  const bool subtracts = s.opcode().starts_with("sub");
  const bool reads_carry = s.opcode().ends_with('c');
  const bool writes_carry = s.take("cc");
  if (!reads_carry && !writes_carry) {
    return s.compute(s.slot(0),
                     subtracts ? lanewise([](Word a, Word b) { return a - b; })
                               : lanewise([](Word a, Word b) { return a + b; }),
                     {left, right});
  }
  const std::vector<Slot> inputs{left, right, reads_carry ? s.builder.carry() : s.builder.constant(0)};
  const Slot result = s.step(subtracts ? lanewise([](Word a, Word b, Word carry) { return a - b - carry; })
                                       : lanewise([](Word a, Word b, Word carry) { return a + b + carry; }),
                             inputs);
  if (writes_carry) {
    s.compute(s.builder.carry(),
              type.bytes == 4 ? carry_out<std::uint32_t>(subtracts) : carry_out<std::uint64_t>(subtracts),
              inputs);
  }
  s.compute(s.slot(0), copy_operation(), {result});
}

template <class T>
Operation typed_operation(std::string_view opcode) {
  if (opcode == "div") return lanewise([](T a, T b) { return quotient(a, b); });
  if (opcode == "rem") return lanewise([](T a, T b) { return remainder(a, b); });
  if (opcode == "min") return lanewise([](T a, T b) { return std::min(a, b); });
  if (opcode == "max") return lanewise([](T a, T b) { return std::max(a, b); });
  return lanewise([](T a) { return a > 0 ? to_word(a) : -to_word(a); });
}

Operation extension_of(Type type) {
  return with_integer_or_byte(type, []<class T>(T) { return lanewise([](T a) { return a; }); });
}

void convert(Statement& s) {
  const Type to = s.take_type();
  const Type from = s.take_type();
  if (to.bytes <= from.bytes) return s.compute(extension_of(to));
  s.compute(extension_of(from));
  // The register may be wider than the result, and is then filled according to the result's type.
  if (from.is_signed() && !to.is_signed()) s.compute(s.slot(0), extension_of(to), {s.slot(0)});
}

}  // namespace

bool decode_integer(Statement& s) {
  const std::string_view opcode = s.opcode();
  if (opcode == "add" || opcode == "addc" || opcode == "sub" || opcode == "subc") {
    s.expect_operands(3);
    sum(s, s.take_type(), s.slot(1), s.slot(2));
  } else if (opcode == "mad" || opcode == "madc") {
    s.expect_operands(4);
    const Type type = s.take_type();
    sum(s, type, s.step(product(s, type), {s.slot(1), s.slot(2)}), s.slot(3));
  } else if (opcode == "mul") {
    s.compute(product(s, s.take_type()));
  } else if (opcode == "neg") {
    s.take_type();
    s.compute(lanewise([](Word a) { return -a; }));
  } else if (opcode == "div" || opcode == "rem" || opcode == "min" || opcode == "max" || opcode == "abs") {
    s.compute(with_integer(s.take_type(), [&]<class T>(T) { return typed_operation<T>(opcode); }));
  } else if (opcode == "cvt") {
    convert(s);
  } else {
    return false;
  }
  return true;
}

}  // namespace sim::ptx
