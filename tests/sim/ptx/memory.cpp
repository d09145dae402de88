// Loads, stores and atomics. Slot 0 is the address; the values follow.
#include "machine/access.hpp"
#include "ptx/statement.hpp"

#include <cmath>
#include <cstring>

namespace sim::ptx {
namespace {

template <class T>
T read_as(const std::byte* bytes, std::size_t index = 0) {
  T value;
  std::memcpy(&value, bytes + index * sizeof(T), sizeof(T));
  return value;
}

template <class T, Access access>
void load(Warp& warp, const Instruction& self) {
  const unsigned elements = self.elements;
  access_memory<Effect::load, access>(warp, self, elements * sizeof(T), [&](unsigned lane, std::byte* bytes) {
    for (unsigned i = 0; i < elements; ++i) warp[self.slots[1 + i]][lane] = to_word(read_as<T>(bytes, i));
  });
}

/// A kernel parameter given by name, which all lanes agree on.
template <class T>
void load_parameter(Warp& warp, const Instruction& self) {
  const Word address = warp[self.slots[0]][0] + self.immediate;
  const std::byte* bytes =
      warp.grid().region_at(address, self.space).read(address, self.elements * sizeof(T));
  for (unsigned i = 0; i < self.elements; ++i) {
    Lanes values;
    values.fill(to_word(read_as<T>(bytes, i)));
    warp.assign(self.slots[1 + i], values);
  }
}

template <class T, Access access>
void store(Warp& warp, const Instruction& self) {
  const unsigned elements = self.elements;
  access_memory<Effect::store, access>(warp, self, elements * sizeof(T),
                                       [&](unsigned lane, std::byte* bytes) {
                                         for (unsigned i = 0; i < elements; ++i) {
                                           const T value = from_word<T>(warp[self.slots[1 + i]][lane]);
                                           std::memcpy(bytes + i * sizeof(T), &value, sizeof(T));
                                         }
                                       });
}

/// The handler for `slot 1 = old; memory = combine(old, slot 2, slot 3)`.
template <class T, class Combine>
Handler atomic(Combine) {
  return [](Warp& warp, const Instruction& self) {
    access_memory<Effect::update, Access::atomic>(
        warp, self, sizeof(T), [&](unsigned lane, std::byte* bytes) {
          const T old = read_as<T>(bytes);
          const T updated = Combine{}(old, from_word<T>(warp[self.slots[2]][lane]),
                                      from_word<T>(warp[self.slots[3]][lane]));
          std::memcpy(bytes, &updated, sizeof(T));
          warp[self.slots[1]][lane] = to_word(old);
        });
  };
}

template <class T>
Handler integer_atomic(std::string_view operation, bool is_signed) {
  using Signed = std::make_signed_t<T>;
  if (operation == "add") return atomic<T>([](T old, T a, T) { return old + a; });
  if (operation == "and") return atomic<T>([](T old, T a, T) { return old & a; });
  if (operation == "or") return atomic<T>([](T old, T a, T) { return old | a; });
  if (operation == "xor") return atomic<T>([](T old, T a, T) { return old ^ a; });
  if (operation == "exch") return atomic<T>([](T, T a, T) { return a; });
  if (operation == "cas") return atomic<T>([](T old, T expected, T a) { return old == expected ? a : old; });
  if (operation == "inc") return atomic<T>([](T old, T last, T) { return old >= last ? 0 : old + 1; });
  if (operation == "min" && is_signed)
    return atomic<Signed>([](auto old, auto a, auto) { return std::min(old, a); });
  if (operation == "max" && is_signed)
    return atomic<Signed>([](auto old, auto a, auto) { return std::max(old, a); });
  if (operation == "min") return atomic<T>([](T old, T a, T) { return std::min(old, a); });
  if (operation == "max") return atomic<T>([](T old, T a, T) { return std::max(old, a); });
  throw UnknownForm{};
}

/// Loads and stores move bits, whatever they mean.
Type as_bits(Type type) {
  if (type.is_floating()) type.kind = Type::Kind::bits;
  return type;
}

Space take_space(Statement& s, const Operand& address) {
  if (!s.take_one_of({"global", "const"}).empty()) return Space::global;
  if (!s.take_one_of({"shared", "shared::cta"}).empty()) return Space::shared;
  if (s.take("local")) return Space::local;
  if (s.take("param")) return address.variable_space == Space::local ? Space::local : Space::parameter;
  return Space::generic;
}

/// Whether the access may meet other threads' atomics without a race.
bool take_strength(Statement& s) {
  s.take_one_of({"gpu", "sys"});
  return !s.take_one_of({"volatile", "relaxed"}).empty();
}

Instruction& emit_access(Statement& s, Handler run, const Operand& address, std::vector<Slot> values) {
  if (!address.is_address) throw UnknownForm{};
  values.insert(values.begin(), address.slots[0]);
  Instruction& instruction = s.builder.emit(Flow::next, run, values);
  instruction.space = take_space(s, address);
  instruction.immediate = address.offset;
  return instruction;
}

void emit_transfer(Statement& s, Handler run, const Operand& address, const Operand& values) {
  const std::size_t elements = s.take("v2") ? 2 : s.take("v4") ? 4 : s.take("v8") ? 8 : 1;
  if (values.slots.size() != elements) throw UnknownForm{};
  s.take_one_of({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});  // Cache hints change no result.
  emit_access(s, run, address, values.slots).elements = static_cast<std::uint8_t>(elements);
}

void decode_load(Statement& s) {
  s.expect_operands(2);
  const Handler run = with_integer_or_byte(as_bits(s.take_type()), [&]<class T>(T) -> Handler {
    if (s.operands[1].variable_space == Space::parameter) return load_parameter<T>;
    if (s.take("nc")) return load<T, Access::cached_read>;
    return take_strength(s) ? load<T, Access::atomic> : load<T, Access::read>;
  });
  emit_transfer(s, run, s.operands[1], s.operands[0]);
}

void decode_store(Statement& s) {
  s.expect_operands(2);
  const Handler run = with_integer_or_byte(as_bits(s.take_type()), [&]<class T>(T) -> Handler {
    using Bits = std::make_unsigned_t<T>;
    return take_strength(s) ? store<Bits, Access::atomic> : store<Bits, Access::write>;
  });
  emit_transfer(s, run, s.operands[0], s.operands[1]);
}

void decode_atomic(Statement& s) {
  if (s.opcode() == "red") s.operands.insert(s.operands.begin(), Operand{{s.builder.new_slot()}});
  const std::string_view operation =
      s.take_one_of({"add", "and", "or", "xor", "exch", "cas", "inc", "min", "max"});
  s.expect_operands(operation == "cas" ? 4 : 3);
  take_strength(s);
  const Type type = s.take_type();
  Handler run = nullptr;
  if (type.is_floating() && operation == "add") {
    run = with_floating(type, []<class T>(T) { return atomic<T>([](T old, T a, T) { return old + a; }); });
  } else if (!type.is_floating() && type.bytes >= 4) {
    run = type.bytes == 4 ? integer_atomic<std::uint32_t>(operation, type.is_signed())
                          : integer_atomic<std::uint64_t>(operation, type.is_signed());
  } else {
    throw UnknownForm{};
  }
  emit_access(s, run, s.operands[1], {s.slot(0), s.slot(2), s.slot(s.operands.size() - 1)});
}

}  // namespace

bool decode_memory(Statement& s) {
  if (s.opcode() == "ld") {
    decode_load(s);
  } else if (s.opcode() == "st") {
    decode_store(s);
  } else if (s.opcode() == "atom" || s.opcode() == "red") {
    decode_atomic(s);
  } else {
    return false;
  }
  return true;
}

}  // namespace sim::ptx
