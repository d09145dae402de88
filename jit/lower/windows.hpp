// Sliding windows as graph nodes. They are read through small tables of places, in which -1 is padding.
#pragma once

#include <sinter/jit/graph.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>

namespace sinter::jit {

/// Images here are (batch, height, width, channels). A table is (rows, row taps, columns, column taps), and
/// holds row-major places in one channel. What is read through it has a batch and channels around those axes.
class Windows {
 public:
  Windows(Graph& graph, const ir::Sliding& sliding) : graph_(graph), sliding_(sliding) {}

  /// The type of a place. 32 bits fill a vector register exactly as floats do.
  [[nodiscard]] DType place_type() const {
    const std::int64_t area = std::max(sliding_.area(&ir::Slide::input), sliding_.area(&ir::Slide::output));
    return area < std::numeric_limits<std::int32_t>::max() ? DType::i32 : DType::i64;
  }

  /// For each window and tap, the input that it reads.
  int inputs_of_windows() {
    return table(&ir::Slide::input, [&](const ir::Slide& slide) {
      const auto [window, tap] = grid(slide.output, slide.size);
      const int place = add(start(slide, window), times(tap, slide.dilation));
      return only_if(graph_.apply<ir::Less>(place, end(slide, window)), place, slide.input);
    });
  }

  /// For each input, the windows that span it.
  int windows_of_inputs() {
    return table(&ir::Slide::output, [&](const ir::Slide& slide) {
      const auto [inputs, outputs] = pace(slide);
      const std::int64_t most = divide_up(slide.span() * outputs, inputs);
      const auto [place, back] = grid(slide.input, std::min(most, slide.output));
      const int latest = over(plus(times(place, outputs), (slide.padding + 1) * outputs - 1), inputs);
      const int window =
          graph_.apply<ir::Subtract>(graph_.apply<ir::Minimum>(latest, integer(slide.output - 1)), back);
      return only_if(graph_.apply<ir::Less>(place, end(slide, window)), window, slide.output);
    });
  }

  /// For each input and tap, the window that reads it with that tap.
  int windows_of_taps() {
    return table(&ir::Slide::output, [&](const ir::Slide& slide) {
      const auto [place, tap] = grid(slide.input, slide.size);
      const int distance = plus(add(place, times(tap, -slide.dilation)), slide.padding);
      const int window = over(distance, slide.stride);
      return only_if(graph_.apply<ir::Equal>(times(window, slide.stride), distance), window, slide.output);
    });
  }

  /// How many elements each window's average is taken over, as (1, rows, columns, 1).
  int counts(DType dtype) {
    integers_ = 0;
    const auto count = [&](const ir::Slide& slide) {
      const std::int64_t margin = sliding_.counts_padding ? slide.padding : 0;
      const int window = grid(slide.output, 1)[0];
      return graph_.apply<ir::Subtract>(
          graph_.apply<ir::Minimum>(end(slide, window), integer(slide.input + margin)),
          graph_.apply<ir::Maximum>(start(slide, window), integer(-margin)));
    };
    const auto& [down, across] = sliding_.slides;
    const Shape shape{1, down.output, across.output, 1};
    const int rows = graph_.reshape(count(down), {down.output, 1, 1}), columns = count(across);
    return graph_.cast(graph_.elementwise(ir::id_of<ir::Multiply>, DType::i64, shape, {rows, columns}),
                       dtype);
  }

  /// A table, ready to broadcast against what is read through it.
  int spread(int table) {
    const Shape shape = graph_[table].shape;
    return graph_.reshape(table, {1, shape[0], shape[1], shape[2], shape[3], 1});
  }

  /// The pixels of `images` that a table names, and `padding` where it names none.
  int read(int images, int table, double padding) {
    const Shape from = graph_[images].shape, places = graph_[table].shape;
    const Shape shape{from[0], places[0], places[1], places[2], places[3], from[3]};
    const DType dtype = graph_[images].dtype;
    const int zero = graph_.filled(0, place_type(), {});
    const ir::Ids operands{graph_.reshape(images, {from[0], from[1] * from[2], from[3]}),
                           graph_.cast(graph_.apply<ir::Maximum>(table, zero), DType::i64)};
    const int pixels = graph_.add({Node::Kind::gather, dtype, shape, operands, {}, 1});
    const int is_padding = graph_.apply<ir::Less>(spread(table), zero);
    return graph_.elementwise(ir::id_of<ir::Where>, dtype, shape,
                              {is_padding, graph_.filled(padding, dtype, {}), pixels});
  }

 private:
  /// Windows advance by so many inputs in so many outputs.
  [[nodiscard]] std::array<std::int64_t, 2> pace(const ir::Slide& slide) const {
    if (sliding_.is_adaptive) return {slide.input, slide.output};
    return {slide.stride, 1};
  }

  int start(const ir::Slide& slide, int window) {
    const auto [inputs, outputs] = pace(slide);
    return plus(over(times(window, inputs), outputs), -slide.padding);
  }

  int end(const ir::Slide& slide, int window) {
    if (!sliding_.is_adaptive) return plus(start(slide, window), slide.span());
    return over(plus(times(window, slide.input), slide.input + slide.output - 1), slide.output);
  }

  /// Joins what `along` gives for the height and for the width, which are places on axes of this `extent`.
  template <class Along>
  int table(ir::Sliding::Extent extent, Along along) {
    integers_ = 0;  // So that equal tables are one node.
    const int down = along(sliding_.slides[0]), across = along(sliding_.slides[1]);
    const Shape first = graph_[down].shape, second = graph_[across].shape;
    const Shape shape{first[0], first[1], second[0], second[1]};
    const int row = graph_.broadcast(graph_.reshape(down, {first[0], first[1], 1, 1}), shape),
              column = graph_.broadcast(across, shape);
    const int is_padding = graph_.apply<ir::Less>(graph_.apply<ir::Minimum>(row, column), integer(0));
    const int place = add(times(row, sliding_.slides[1].*extent), column);
    return graph_.pin(graph_.cast(graph_.apply<ir::Where>(is_padding, integer(-1), place), place_type()));
  }

  /// The row and the column of each element of a matrix.
  std::array<int, 2> grid(std::int64_t rows, std::int64_t columns) {
    const auto count = [&](const Shape& shape) {
      return graph_.broadcast(graph_.add({Node::Kind::positions, DType::i64, shape}), {rows, columns});
    };
    return {count({rows, 1}), count({1, columns})};
  }

  /// `place` where `condition` holds and it is less than `extent`; elsewhere something negative.
  int only_if(int condition, int place, std::int64_t extent) {
    const int is_within = graph_.apply<ir::Less>(place, integer(extent));
    return graph_.apply<ir::Where>(graph_.apply<ir::LogicalAnd>(condition, is_within), place, integer(-1));
  }

  /// An argument, so that one kernel makes the tables of all sizes.
  int integer(std::int64_t value) {
    return graph_.add({.kind = Node::Kind::number,
                       .dtype = DType::i64,
                       .shape = {},
                       .index = integers_++,
                       .number = Argument::literal(ir::to_word(value))});
  }

  int add(int a, int b) { return graph_.apply<ir::Add>(a, b); }
  int plus(int x, std::int64_t term) { return add(x, integer(term)); }
  int times(int x, std::int64_t factor) { return graph_.apply<ir::Multiply>(x, integer(factor)); }
  int over(int x, std::int64_t divisor) {
    return divisor == 1 ? x : graph_.apply<ir::IntegerDivide>(x, integer(divisor));
  }

  Graph& graph_;
  ir::Sliding sliding_;
  int integers_ = 0;
};

}  // namespace sinter::jit
