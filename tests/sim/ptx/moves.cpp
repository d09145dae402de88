// Instructions that move and compare values.
#include "ptx/statement.hpp"

#include <cmath>

namespace sim::ptx {
namespace {

/// `mov.b64 {low, high}, whole`
void unpack(Statement& s, Type type) {
  const std::vector<Slot>& parts = s.operands[0].slots;
  const Word width = Word{8} * type.bytes / parts.size();
  for (std::size_t i = 0; i < parts.size(); ++i) {
    s.compute(parts[i], lanewise([](Word whole, Word shift) { return whole >> shift; }),
              {s.slot(1), s.builder.constant(i * width)});
  }
}

/// `mov.b64 whole, {low, high}`
void pack(Statement& s, Type type) {
  const std::vector<Slot>& parts = s.operands[1].slots;
  const Word width = Word{8} * type.bytes / parts.size();
  const Operation append =
      lanewise([](Word low, Word high, Word shift) { return (low & ~(~Word{0} << shift)) | high << shift; });
  for (std::size_t i = 1; i < parts.size(); ++i) {
    s.compute(s.slot(0), append, {i == 1 ? parts[0] : s.slot(0), parts[i], s.builder.constant(i * width)});
  }
}

template <class T>
Operation ordered_comparison(Statement& s) {
  if (s.take("eq")) return lanewise([](T a, T b) { return a == b; });
  if (s.take("ne")) return lanewise([](T a, T b) { return a < b || a > b; });
  if (s.take("lt") || s.take("lo")) return lanewise([](T a, T b) { return a < b; });
  if (s.take("le") || s.take("ls")) return lanewise([](T a, T b) { return a <= b; });
  if (s.take("gt") || s.take("hi")) return lanewise([](T a, T b) { return a > b; });
  if (s.take("ge") || s.take("hs")) return lanewise([](T a, T b) { return a >= b; });
  throw UnknownForm{};
}

template <class T>
Operation floating_comparison(Statement& s) {
  if (s.take("equ")) return lanewise([](T a, T b) { return !(a < b || a > b); });
  if (s.take("neu")) return lanewise([](T a, T b) { return a != b; });
  if (s.take("ltu")) return lanewise([](T a, T b) { return !(a >= b); });
  if (s.take("leu")) return lanewise([](T a, T b) { return !(a > b); });
  if (s.take("gtu")) return lanewise([](T a, T b) { return !(a <= b); });
  if (s.take("geu")) return lanewise([](T a, T b) { return !(a < b); });
  if (s.take("nan")) return lanewise([](T a, T b) { return std::isunordered(a, b); });
  if (s.take("num")) return lanewise([](T a, T b) { return !std::isunordered(a, b); });
  return ordered_comparison<T>(s);
}

}  // namespace

bool decode_move(Statement& s) {
  if (s.opcode() == "mov") {
    s.expect_operands(2);
    const Type type = s.take_type();
    if (s.operands[0].slots.size() > 1) {
      unpack(s, type);
    } else if (s.operands[1].slots.size() > 1) {
      pack(s, type);
    } else {
      s.compute(copy_operation());
    }
  } else if (s.opcode() == "cvta") {
    s.take("to");
    s.take_one_of({"global", "const", "shared", "local", "param"});
    s.take("u64");
    s.compute(copy_operation());
  } else if (s.opcode() == "selp") {
    s.take_type();
    s.compute(lanewise([](Word a, Word b, Word choice) { return (choice & 1) != 0 ? a : b; }));
  } else {
    return false;
  }
  return true;
}

bool decode_comparison(Statement& s) {
  if (s.opcode() != "setp") return false;
  const Type type = s.take_type();
  s.compute(type.is_floating() ? with_floating(type, [&]<class T>(T) { return floating_comparison<T>(s); })
                               : with_integer(type, [&]<class T>(T) { return ordered_comparison<T>(s); }));
  return true;
}

}  // namespace sim::ptx
