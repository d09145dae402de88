// Builds a Program, one distinct instruction at a time.
#pragma once

#include <sinter/ir/program.hpp>

#include <bit>
#include <cstdint>
#include <type_traits>
#include <utility>

namespace sinter::ir {

/// Appending an instruction that is already there returns the old one, so common subexpressions
/// never arise.
class Builder {
 public:
  [[nodiscard]] constexpr const Program& program() const { return program_; }
  constexpr const Instruction& operator[](int id) const { return program_.instructions[id]; }
  constexpr Symbol symbol(int id) { return {this, id, program_.instructions[id].dtype}; }

  constexpr Symbol append(const Instruction& instruction) {
    if (instruction.is<Cast>() && (*this)[instruction.operands[0]].dtype == instruction.dtype) {
      return symbol(instruction.operands[0]);
    }
    if (instruction.is<Input>() && instruction.slot >= program_.inputs)
      program_.inputs = instruction.slot + 1;
    if (2 * program_.size() >= buckets_.size()) grow();
    int& bucket = bucket_of(instruction);
    if (bucket == none) {
      bucket = program_.size();
      program_.instructions.push_back(instruction);
      if (origin != 0 && instruction.origin == 0) program_.instructions[bucket].origin = origin;
    }
    return {this, bucket, instruction.dtype};
  }

  constexpr Symbol input(int slot, DType dtype) {
    return append({.op = id_of<Input>, .dtype = dtype, .slot = slot});
  }

  constexpr Symbol constant(double value, DType dtype) {
    return append({.op = id_of<Constant>, .dtype = dtype, .constant = value});
  }

  /// Declares inputs that no instruction may ever read.
  constexpr void reserve_inputs(int count) {
    program_.inputs = count > program_.inputs ? count : program_.inputs;
  }

  /// Appends what `make(instruction, id)` returns for each instruction of `source`, given with its
  /// operands already renamed. Returns the new id of each.
  template <class Make>
  constexpr Ids replay(const Program& source, Make make) {
    Ids renamed;
    const int outer = origin;
    for (int id = 0; id < source.size(); ++id) {
      Instruction instruction = source[id];
      origin = instruction.origin != 0 ? instruction.origin : outer;
      for (int& operand : instruction.operands) operand = operand == none ? none : renamed[operand];
      renamed.push_back(make(instruction, id).id);
    }
    origin = outer;
    return renamed;
  }

  int origin = 0;  ///< For new instructions that have none. In a replay, that of the one being replayed.

 private:
  static constexpr std::uint64_t bits(double value) { return std::bit_cast<std::uint64_t>(value); }

  static constexpr bool same(const Instruction& a, const Instruction& b) {
    if (a.op != b.op || a.dtype != b.dtype || a.slot != b.slot || a.operands[2] != b.operands[2])
      return false;
    if (a.operands[0] == b.operands[0] && a.operands[1] == b.operands[1])
      return bits(a.constant) == bits(b.constant);
    return info(a.op).is_commutative && a.operands[0] == b.operands[1] && a.operands[1] == b.operands[0];
  }

  constexpr int& bucket_of(const Instruction& instruction) {
    const std::int64_t a = instruction.operands[0], b = instruction.operands[1];
    const auto fields =
        static_cast<std::uint64_t>((a + b) * 8191 + a * b + instruction.slot * std::int64_t{131});
    const std::uint64_t hash = hash_combine(bits(instruction.constant) >> 20U,
                                            fields * 256 + static_cast<std::uint64_t>(instruction.op));
    const int mask = buckets_.size() - 1;
    int at = static_cast<int>(hash >> 33U) & mask;
    while (buckets_[at] != none && !same(program_.instructions[buckets_[at]], instruction))
      at = (at + 1) & mask;
    return buckets_[at];
  }

  constexpr void grow() {
    buckets_ = Ids::filled(buckets_.empty() ? 64 : 4 * buckets_.size(), none);
    for (int id = 0; id < program_.size(); ++id) bucket_of(program_.instructions[id]) = id;
  }

  Program program_;
  Ids buckets_;  // Open addressing over instruction ids.
};

/// `ids` after a `replay`.
constexpr Ids rename(const Ids& ids, const Ids& renamed) {
  Ids result;
  for (const int id : ids) result.push_back(id == none ? none : renamed[id]);
  return result;
}

/// A literal of the same type as `like`.
constexpr Symbol literal(double value, Symbol like) { return like.builder->constant(value, like.dtype); }

template <class Op, class... Arguments>
constexpr Symbol op(const Arguments&... arguments) {
  Builder* builder = nullptr;
  DType operand_type = DType::f64;  // What numbers become: the type of the first symbol but a condition.
  int symbols = 0;
  const auto survey = [&]<class Argument>(const Argument& argument) {
    if constexpr (std::is_same_v<Argument, Symbol>) {
      builder = argument.builder;
      if (symbols++ == Op::conditions) operand_type = argument.dtype;
    }
  };
  (survey(arguments), ...);

  Instruction instruction{.op = id_of<Op>, .dtype = Op::is_predicate ? DType::boolean : operand_type};
  int* operand = instruction.operands;
  const auto place = [&]<class Argument>(const Argument& argument) {
    if constexpr (std::is_same_v<Argument, Symbol>) {
      *operand++ = argument.id;
    } else if constexpr (std::is_same_v<Argument, Slot>) {
      instruction.slot = argument.index;
    } else if constexpr (std::is_same_v<Argument, DType>) {
      instruction.dtype = argument;
    } else {
      *operand++ = builder->constant(static_cast<double>(argument), operand_type).id;
    }
  };
  (place(arguments), ...);
  return builder->append(instruction);
}

struct SymbolLanguage {
  template <class Op, class... Arguments>
  static constexpr Symbol elementwise(Location /*at*/, const Arguments&... arguments) {
    static_assert(((std::is_same_v<Arguments, Symbol> || Number<Arguments>) && ...),
                  "sinter::formula: a formula cannot capture a tensor. Make it a parameter.");
    return op<Op>(arguments...);
  }
};

/// Calls `function` with the symbols of an instruction's operands.
template <class Op, class Function>
constexpr auto with_operands(Builder& builder, const Instruction& instruction, Function function) {
  return [&]<std::size_t... I>(std::index_sequence<I...>) {
    return function(builder.symbol(instruction.operands[I])...);
  }(std::make_index_sequence<static_cast<std::size_t>(Op::arity)>{});
}

/// An op that is declared in terms of others.
template <class Op>
concept Defined = Op::kind == Kind::composite || requires(Symbol x) { Op::define(x); } ||
                  requires(Symbol x) { Op::define(x, x); } || requires(Symbol x) { Op::define(x, x, x); };

/// Appends the definition of `instruction`, whose operands are ids in `builder`.
template <Defined Op>
constexpr Symbol append_definition(Builder& builder, const Instruction& instruction) {
  return with_operands<Op>(builder, instruction, [&](auto... operands) {
    if constexpr (requires { Op::define(operands...); }) {
      return Op::define(operands...);
    } else {
      return Op::define(Slot{instruction.slot}, operands...);
    }
  });
}

}  // namespace sinter::ir
