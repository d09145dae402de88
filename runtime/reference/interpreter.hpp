// The `reference` device: runs a program one op at a time, in double precision, on host memory.
// It shares nothing with the fuser or the generators, which is what makes it their oracle.
#pragma once

#include <sinter/ir/infer.hpp>
#include <sinter/jit/plan.hpp>
#include <sinter/runtime/collectives/job.hpp>
#include <sinter/runtime/cpu/backend.hpp>
#include <sinter/runtime/cpu/memory.hpp>
#include <sinter/runtime/devices/storage.hpp>
#include <sinter/runtime/reference/sliding.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <map>
#include <numeric>
#include <span>
#include <tuple>
#include <vector>

namespace sinter::runtime {

class Interpreter {
 public:
  /// `program` must have its definitions expanded.
  Interpreter(const ir::Program& program, const ir::Inference& shapes, jit::Status& status)
      : program_(program),
        shapes_(shapes),
        status_(status),
        arrays_(static_cast<std::size_t>(program.size())) {}

  Storages run(std::span<const Storage* const> inputs, Backend& host) && {
    const ir::Flags needed = ir::needed_by(program_, program_.outputs, true);
    ir::Ids last_use = ir::Ids::filled(program_.size(), 0);
    for (int id = 0; id < program_.size(); ++id) {
      for (const int operand : program_[id].read_operands())
        last_use[operand] = needed[id] ? id : last_use[operand];
    }
    for (const int id : program_.outputs) last_use[id] = program_.size();

    for (int id = 0; id < program_.size(); ++id) {
      if (!needed[id]) continue;
      const ir::Instruction& instruction = program_[id];
      array(id) = cpu::within_host_memory(shapes_.shape(id).elements(), sizeof(Scalar), [&] {
        return instruction.is<ir::Input>() ? load(id, *inputs[static_cast<std::size_t>(instruction.slot)])
                                           : compute_rounded(id);
      });
      for (const int operand : instruction.read_operands()) {
        if (last_use[operand] == id) array(operand) = Array();
      }
    }
    Storages results;
    for (const int id : program_.outputs) results.push_back(store(id, host));
    return results;
  }

 private:
  using DType = ir::DType;

  /// Both readings of an element, so that no op needs to ask which type it has.
  struct Scalar {
    double real = 0;
    std::int64_t integer = 0;
  };

  using Array = std::vector<Scalar>;  // Row-major.

  /// `x` as an element of type `dtype`. A float keeps the precision of a double.
  template <class T>
  static Scalar as(DType dtype, T x) {
    if (ir::is_floating(dtype)) return {static_cast<double>(x), 0};
    const std::int64_t integer = ir::visit(dtype, [&]<class Target>(Target) -> std::int64_t {
      if constexpr (std::is_floating_point_v<T> && !std::is_same_v<Target, bool>) {
        return static_cast<std::int64_t>(ir::saturate<ir::Widened<Target>>(x));
      } else if constexpr (std::is_same_v<Target, bool>) {
        return x != T{};
      } else {
        return static_cast<std::int64_t>(static_cast<ir::Widened<Target>>(x));
      }
    });
    return {static_cast<double>(integer), integer};
  }

  static Scalar literal(DType dtype, double value) { return decode(dtype, ir::literal_word(dtype, value)); }

  static Scalar decode(DType dtype, ir::Word word) {
    return ir::visit(dtype, [&]<class T>(T) { return as<ir::Widened<T>>(dtype, ir::from_word<T>(word)); });
  }

  static ir::Word encode(DType dtype, Scalar x) {
    if (ir::is_floating(dtype)) return ir::literal_word(dtype, x.real);
    return static_cast<ir::Word>(x.integer);
  }

  template <class Op, class T, std::size_t... I>
  static Scalar eval(DType result, const Scalar* x, T Scalar::* reading,
                     std::index_sequence<I...> /*operands*/) {
    if constexpr (requires { Op::eval(x[I].*reading...); } &&
                  (std::is_same_v<T, double> || Op::domain != ir::Domain::floating)) {
      return as(result, Op::eval(x[I].*reading...));
    }
    return {};
  }

  static Scalar apply(ir::OpId op, DType operands, DType result, const Scalar* x) {
    using Evaluator = Scalar (*)(DType, DType, const Scalar*);
    static constexpr auto evaluators = ir::tabulate([]<class Op>(Op) -> Evaluator {
      return [](DType from, DType to, const Scalar* values) {
        const std::make_index_sequence<static_cast<std::size_t>(Op::arity)> each;
        return ir::is_floating(from) ? eval<Op>(to, values, &Scalar::real, each)
                                     : eval<Op>(to, values, &Scalar::integer, each);
      };
    });
    return evaluators[static_cast<std::size_t>(op)](operands, result, x);
  }

  Array& array(int id) { return arrays_[static_cast<std::size_t>(id)]; }
  Array& operand(int id, int i) { return array(program_[id].operands[i]); }
  [[nodiscard]] const Shape& operand_shape(int id, int i) const {
    return shapes_.shape(program_[id].operands[i]);
  }
  [[nodiscard]] Array filled(int id, Scalar x) const {
    return Array(static_cast<std::size_t>(shapes_.shape(id).elements()), x);
  }

  /// For each element of a window, its place in a dense array of shape `whole`.
  static std::vector<std::size_t> places(const Shape& whole, const ir::Window& window) {
    std::vector<std::size_t> result;
    ir::Layout::dense(whole).through(window).for_each(
        window.shape, [&](std::int64_t place) { result.push_back(static_cast<std::size_t>(place)); });
    return result;
  }

  Array view(int x, const ir::Window& window) {
    Array result;
    for (const std::size_t place : places(shapes_.shape(x), window)) result.push_back(array(x)[place]);
    return result;
  }

  Array load(int id, const Storage& storage) const {
    const DType dtype = program_[id].dtype;
    if (!storage.block) return filled(id, decode(dtype, storage.fill));
    Array result;
    storage.layout().for_each(shapes_.shape(id), [&](std::int64_t place) {
      ir::Word word = 0;
      std::memcpy(&word, storage.block->data() + place * ir::size_of(dtype),
                  static_cast<std::size_t>(ir::size_of(dtype)));
      result.push_back(decode(dtype, word));
    });
    return result;
  }

  Storage store(int id, Backend& host) {
    if (array(id).empty()) return {};
    const DType dtype = program_[id].dtype;
    Storage storage{make_ref<Block>(host, std::ssize(array(id)) * ir::size_of(dtype)),
                    ir::Layout::dense(shapes_.shape(id))};
    std::byte* next = storage.block->data();
    for (const Scalar x : array(id)) {
      const ir::Word word = encode(dtype, x);
      std::memcpy(next, &word, static_cast<std::size_t>(ir::size_of(dtype)));
      next += ir::size_of(dtype);
    }
    return storage;
  }

  /// Products take and give true halves, and so does a write to a variable.
  Array compute_rounded(int id) {
    const ir::Instruction& instruction = program_[id];
    const bool rounds = ir::info(instruction.op).is_product || instruction.is<ir::Commit>();
    if (!rounds || !ir::is_half(instruction.dtype)) return compute(id);
    const auto rounded = [&](int of, Array values) {
      for (Scalar& x : values) x = decode(program_[of].dtype, encode(program_[of].dtype, x));
      return values;
    };
    std::map<int, Array> exact;  // For the operands' other users.
    for (const int x : instruction.read_operands()) exact.try_emplace(x, array(x));
    for (const auto& [x, values] : exact) array(x) = rounded(x, values);
    Array result = rounded(id, compute(id));
    for (auto& [x, values] : exact) array(x) = std::move(values);
    return result;
  }

  Array compute(int id) {
    const ir::Instruction& instruction = program_[id];
    if (shapes_.shape(id).elements() == 0) return {};
    switch (ir::info(instruction.op).kind) {
      case ir::Kind::leaf:
        return {literal(ir::widened(instruction.dtype), instruction.constant)};
      case ir::Kind::elementwise:
        return elementwise(id);
      case ir::Kind::reshape:
        return operand(id, 0);
      case ir::Kind::window:
        return view(instruction.operands[0], shapes_.window(id));
      case ir::Kind::reduce:
        return reduce(id);
      default:
        return special(id);
    }
  }

  Array elementwise(int id) {
    const ir::Instruction& instruction = program_[id];
    std::vector<Array> operands;
    for (const int x : instruction.read_operands()) {
      operands.push_back(view(x, ir::Window::broadcast(shapes_.shape(x), shapes_.shape(id))));
    }
    const DType from = program_[instruction.read_operands().back()].dtype, to = instruction.dtype;
    Array result = filled(id, {});
    for (std::size_t i = 0; i < result.size(); ++i) {
      Scalar x[ir::max_arity];
      for (std::size_t j = 0; j < operands.size(); ++j) x[j] = operands[j][i];
      result[i] = apply(instruction.op, from, to, x);
      if (instruction.is<ir::Cast>()) result[i] = decode(to, encode(to, result[i]));
      if (instruction.is<ir::Uniform>())
        result[i].real = ir::Uniform::sample(to, x[0].integer, x[1].integer, x[2].integer);
      if (instruction.is<ir::CheckIndex>() && status_.faulted == 0 &&
          (x[0].integer < x[1].integer || x[0].integer >= x[2].integer)) {
        status_ = {.faulted = 1, .index = x[0].integer, .bound = x[2].integer};
      }
    }
    return result;
  }

  static void combine(ir::OpId op, DType dtype, Scalar& total, Scalar term) {
    const Scalar pair[] = {total, term};
    total = apply(op, dtype, dtype, pair);
  }

  Array reduce(int id) {
    const ir::OpInfo& op = ir::info(program_[id].op);
    const Shape &shape = operand_shape(id, 0), kept = shapes_.reduced_axes(id).collapse(shape);
    Array result = filled(id, literal(program_[id].dtype, op.identity));
    const Scalar* term = operand(id, 0).data();
    for (const std::size_t place : places(kept, ir::Window::broadcast(kept, shape))) {
      combine(op.combine, program_[id].dtype, result[place], *term++);
    }
    return result;
  }

  Array product(int id) {
    const Shape batch = ir::MatrixProduct::batch_of(shapes_.shape(id));
    const auto matrices = [&](int i) {
      const Shape own = ir::MatrixProduct::batch_of(operand_shape(id, i));
      return places(own, ir::Window::broadcast(own, batch));
    };
    const std::vector<std::size_t> left = matrices(0), right = matrices(1);
    Array result = filled(id, {});
    const auto k = static_cast<std::size_t>(operand_shape(id, 0).back()),
               n = static_cast<std::size_t>(shapes_.shape(id).back());
    const std::size_t m = result.size() / left.size() / n;
    for (std::size_t row = 0; row < left.size() * m; ++row) {
      for (std::size_t inner = 0; inner < k; ++inner) {
        const Scalar a = operand(id, 0)[(left[row / m] * m + row % m) * k + inner];
        const Scalar* b = &operand(id, 1)[(right[row / m] * k + inner) * n];
        for (Scalar& total : std::span(&result[row * n], n)) {
          total.real += a.real * b->real;
          total.integer = static_cast<std::int64_t>(ir::wrapping(total.integer) +
                                                    ir::wrapping(a.integer) * ir::wrapping(b++->integer));
        }
      }
    }
    const DType dtype = program_[id].dtype;
    for (Scalar& total : result) total = ir::is_floating(dtype) ? total : as(dtype, total.integer);
    return result;
  }

  /// For each element that a gather from shape `table` reads, its place in the table.
  std::vector<std::size_t> indexed_places(int id, const Shape& table) {
    const Shape parts = ir::around(table, shapes_.call(id).only_axis(table));
    const std::int64_t outer = parts[0], inner = parts[2];
    std::vector<std::size_t> result;
    for (std::int64_t i = 0; i < outer; ++i) {
      for (const Scalar index : operand(id, 1)) {
        for (std::int64_t j = 0; j < inner; ++j)
          result.push_back(static_cast<std::size_t>((i * parts[1] + index.integer) * inner + j));
      }
    }
    return result;
  }

  /// The operand, with `change(row)` done to each of its rows along the instruction's axis.
  template <class Change>
  Array change_rows(int id, Change change) {
    const Shape parts = ir::around(shapes_.shape(id), shapes_.call(id).only_axis(shapes_.shape(id)));
    const ir::Window rows_last = ir::Window::transposition(parts);
    const std::vector<std::size_t> order = places(parts, rows_last);
    Array result = operand(id, 0), rows;
    for (const std::size_t place : order) rows.push_back(result[place]);
    for (auto row = rows.begin(); row != rows.end(); row += parts[1]) change(std::span(row, row + parts[1]));
    for (std::size_t i = 0; i < order.size(); ++i) result[order[i]] = rows[i];
    return result;
  }

  Array scan(int id, ir::OpId op) {
    return change_rows(id, [&](std::span<Scalar> row) {
      for (std::size_t i = 1; i < row.size(); ++i) combine(op, program_[id].dtype, row[i], row[i - 1]);
    });
  }

  Array argsort(int id, bool descending) {
    return change_rows(id, [&](std::span<Scalar> row) {
      const auto rank = [&](std::size_t i) {
        return std::tuple(std::isnan(row[i].real), std::isnan(row[i].real) ? 0 : row[i].real, row[i].integer);
      };
      std::vector<std::size_t> order(row.size());
      std::iota(order.begin(), order.end(), 0);
      std::sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) {
        return descending ? std::pair(rank(b), a) < std::pair(rank(a), b)
                          : std::pair(rank(a), a) < std::pair(rank(b), b);
      });
      for (std::size_t i = 0; i < row.size(); ++i) row[i] = as(DType::i64, order[i]);
    });
  }

  Array slide(int id) {
    const ir::Instruction& instruction = program_[id];
    std::vector<double> operands[2], sums(static_cast<std::size_t>(shapes_.shape(id).elements()));
    for (int i = 0; i < ir::info(instruction.op).reads; ++i) {
      for (const Scalar x : operand(id, i)) operands[i].push_back(x.real);
    }
    const double *a = operands[0].data(), *b = operands[1].empty() ? nullptr : operands[1].data();
    if (instruction.pools()) {
      reference::pool(instruction, shapes_.call(id), a, b, sums.data());
    } else if (b != nullptr) {
      reference::convolve(instruction, shapes_.call(id), shapes_.shape(id), a, b, sums.data());
    }
    Array result;
    for (const double sum : sums) result.push_back({sum, 0});
    return result;
  }

  Array communicate(int id) {
    const auto collective =
        ir::Collective::of(shapes_.call(id), program_[id].dtype, program_[id].is<ir::CommunicateBack>());
    Backend& host = cpu::backend();
    array(id) = filled(id, {});
    const Storage sent = store(program_[id].operands[0], host), received = store(id, host);
    const Round round(deed_of(collective, host), host);
    job->start(collective, host, sent.block->data(), received.block->data());
    job->finish(received.block->data());
    return load(id, received);
  }

  Array special(int id) {
    const ir::Instruction& instruction = program_[id];
    const Shape& shape = shapes_.shape(id);
    const DType dtype = instruction.dtype;
    const ir::Call call = shapes_.call(id);
    if (instruction.is<ir::MatrixProduct>()) return product(id);
    if (instruction.convolves() || instruction.pools()) return slide(id);
    if (instruction.communicates()) return communicate(id);
    if (instruction.is<ir::Afresh>()) return operand(id, 0);
    if (instruction.is<ir::Cumsum>()) return scan(id, ir::id_of<ir::Add>);
    if (instruction.is<ir::Cumprod>()) return scan(id, ir::id_of<ir::Multiply>);
    if (instruction.is<ir::ArgSort>()) return argsort(id, false);
    if (instruction.is<ir::ArgSortDescending>()) return argsort(id, true);
    if (instruction.is<ir::Commit>()) return operand(id, status_.faulted != 0 ? 1 : 0);
    if (instruction.is<ir::Count>()) return {as(dtype, call.axes(call[0]).isolate(call[0]).elements())};

    Array result = filled(id, {});
    const auto add_at = [&](const std::vector<std::size_t>& targets, const Array& values) {
      for (std::size_t i = 0; i < targets.size(); ++i)
        combine(ir::id_of<ir::Add>, dtype, result[targets[i]], values[i]);
    };
    const auto put = [&](const ir::Window& window, const Array& values) {
      const Scalar* value = values.data();
      for (const std::size_t place : places(shape, window)) result[place] = *value++;
    };
    if (instruction.is<ir::Positions>()) {
      for (std::size_t i = 0; i < result.size(); ++i) result[i] = as(dtype, i);
    } else if (instruction.is<ir::StridedPositions>()) {
      Scalar* next = result.data();
      ir::Layout{0, *call.attribute}.for_each(shape, [&](std::int64_t place) { *next++ = as(dtype, place); });
    } else if (instruction.is<ir::Put>()) {
      result = operand(id, 2);
      const Scalar* next = operand(id, 0).data();
      for (const std::size_t place : indexed_places(id, shape)) result[place] = *next++;
    } else if (instruction.is<ir::Gather>()) {
      Scalar* next = result.data();
      for (const std::size_t place : indexed_places(id, call[0])) *next++ = operand(id, 0)[place];
    } else if (instruction.is<ir::ScatterAdd>()) {
      add_at(indexed_places(id, shape), operand(id, 0));
    } else if (instruction.is<ir::Unslice>()) {
      put(ir::Slice::window_of(shape, call), operand(id, 0));
    } else {
      const int axis = call.only_axis(shape);
      put(ir::Window::slice(shape, axis, 0, call[0][axis]), operand(id, 0));
      put(ir::Window::slice(shape, axis, call[0][axis], call[1][axis]), operand(id, 1));
    }
    return result;
  }

  const ir::Program& program_;
  const ir::Inference& shapes_;
  jit::Status& status_;
  std::vector<Array> arrays_;  // By instruction.
};

}  // namespace sinter::runtime
