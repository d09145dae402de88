// Convolutions as graph nodes: a call to a library, a kernel made for the CPU, or else matrix products.
#pragma once

#include <sinter/jit/cpu/convolution_blocking.hpp>
#include <sinter/jit/lower/product.hpp>
#include <sinter/jit/lower/windows.hpp>
#include <sinter/jit/lower/winograd.hpp>

#include <algorithm>
#include <cstdint>

namespace sinter::jit {

/// Images are (batch, height, width, channels), and filters (groups, outputs, inputs, taps).
class ConvolutionLowering {
 public:
  using Pass = Convolution::Pass;

  ConvolutionLowering(Graph& graph, const ir::Sliding& sliding, DType dtype, const Shape& images,
                      const Shape& filters, const Target& target)
      : graph_(graph),
        sliding_(sliding),
        target_(target),
        dtype_(dtype),
        batch_(sliding.batch(images)),
        groups_(sliding.groups),
        outputs_(filters[0] / groups_),
        inputs_(filters[1]),
        taps_(sliding.area(&ir::Slide::size)) {}

  /// The operands are in the order of `Convolution::Pass`. Filters may come in any shape.
  int run(Pass pass, int a, int b) && {
    pass_ = pass;
    if (pass != Pass::weight_gradient) b = graph_.reshape(b, {groups_, outputs_, inputs_, taps_});
    if (target_.kind == Target::Kind::cpu) return by_cpu_kernel(a, b);
    return suits_library() ? by_library(a, b) : by_products(a, b);
  }

 private:
  [[nodiscard]] Convolution described() const {
    const auto pair = [&](ir::Sliding::Extent extent) {
      return Convolution::Pair{sliding_.slides[0].*extent, sliding_.slides[1].*extent};
    };
    return {.pass = pass_,
            .dtype = dtype_,
            .batch = batch_,
            .in_channels = groups_ * inputs_,
            .out_channels = groups_ * outputs_,
            .groups = groups_,
            .input = pair(&ir::Slide::input),
            .filter = pair(&ir::Slide::size),
            .output = pair(&ir::Slide::output),
            .stride = pair(&ir::Slide::stride),
            .padding = pair(&ir::Slide::padding),
            .dilation = pair(&ir::Slide::dilation),
            .numerics = target_.numerics()};
  }

  [[nodiscard]] Shape result_images() const {
    const auto& [down, across] = sliding_.slides;
    if (pass_ == Pass::forward) return {batch_, down.output, across.output, groups_ * outputs_};
    return {batch_, down.input, across.input, groups_ * inputs_};
  }

  int call(int a, int b, const Shape& shape) {
    return graph_.add({.kind = Node::Kind::convolution,
                       .dtype = dtype_,
                       .shape = shape,
                       .operands = {a, b},
                       .convolution = described()});
  }

  int permuted(int x, const Shape& shape, const ir::Ints& order) {
    return graph_.view(graph_.reshape(x, shape), ir::Window::permutation(shape, order));
  }

  /// Libraries want every window that fits, which a large `output_padding` does not give.
  [[nodiscard]] bool suits_library() const {
    return (dtype_ == DType::f64 ? target_.convolution_f64 : target_.convolution_f32) &&
           std::all_of(sliding_.slides.begin(), sliding_.slides.end(),
                       [](const ir::Slide& slide) { return slide.output == slide.fitting(); });
  }

  int by_library(int a, int b) {
    const Shape stored{groups_, outputs_, taps_, inputs_};
    if (pass_ == Pass::weight_gradient) return permuted(call(a, b, stored), stored, {0, 1, 3, 2});
    return call(a, permuted(b, {groups_, outputs_, inputs_, taps_}, {0, 1, 3, 2}), result_images());
  }

  /// The kernels want their filters in panels, and give a filter's gradient in parts. See `cpu::Blocking`.
  int by_cpu_kernel(int a, int b) {
    if (pass_ != Pass::input_gradient && cpu::is_thin(described())) a = padded(a);
    const cpu::Blocking blocking(described(), target_.vector_bytes);
    const std::int64_t groups = blocking.groups, depth = blocking.depth, width = blocking.width;
    if (pass_ == Pass::weight_gradient) {
      const int parts = call(a, b, {blocking.parts, groups, blocking.is_winograd ? 16 : taps_, depth, width});
      int total = lower_reduction(graph_, ir::id_of<ir::Sum>, parts, ir::AxisSet::of(0), target_);
      if (blocking.is_winograd)
        total = WinogradFilters(graph_).from_points(graph_.reshape(total, {1, 4, 4, depth * width}));
      return permuted(total, {groups, taps_, depth, width}, {0, 3, 2, 1});
    }
    if (pass_ == Pass::input_gradient) b = permuted(b, {groups_, outputs_, inputs_, taps_}, {0, 2, 1, 3});
    const Shape panels{groups, width / blocking.panel, blocking.panel, depth, taps_};
    const ir::Ints order = blocking.is_narrow ? ir::Ints{0, 1, 4, 2, 3} : ir::Ints{0, 1, 4, 3, 2};
    b = permuted(b, panels, order);
    if (blocking.is_winograd) {
      if (pass_ == Pass::input_gradient)
        b = graph_.view(b, ir::Window::slice(graph_[b].shape, 2, taps_ - 1, taps_, -1));
      b = WinogradFilters(graph_).to_points(graph_.reshape(b, {panels[1], 3, 3, depth * blocking.panel}));
    }
    return call(a, b, result_images());
  }

  /// Puts the padding in memory, after which the convolution has none.
  int padded(int x) {
    Node whole{Node::Kind::assemble, dtype_, graph_[x].shape, {x}};
    ir::Window place = ir::Window::whole(whole.shape);
    for (int axis = 1; ir::Slide & slide : sliding_.slides) {
      whole.shape[axis] = slide.input += 2 * slide.padding;
      place.start[axis++] = std::exchange(slide.padding, 0);
    }
    whole.windows = {place};
    return whole.shape == place.shape ? x : graph_.add(whole);
  }

  /// Each pixel's taps are gathered into a row of a matrix, which is multiplied group by group.
  int by_products(int a, int b) {
    const bool is_transposed = pass_ == Pass::input_gradient;
    const std::int64_t depth = is_transposed ? outputs_ : inputs_, width = is_transposed ? inputs_ : outputs_;
    Windows windows(graph_, sliding_);
    const int table = is_transposed ? windows.windows_of_taps() : windows.inputs_of_windows();
    const Shape places = graph_[table].shape;
    const std::int64_t pixels = batch_ * places[0] * places[2];
    const int gathered =
        permuted(windows.read(a, table, 0),
                 {batch_, places[0], places[1], places[2], places[3], groups_, depth}, {5, 0, 1, 3, 2, 4, 6});
    const int patches = graph_.reshape(gathered, {groups_, pixels, taps_ * depth});

    Target multiplier = target_;  // A library is slow on the many thin matrices of a depthwise convolution.
    if (groups_ > 1 && width < 4) multiplier.gemm_f32 = multiplier.gemm_f64 = false;
    if (pass_ == Pass::weight_gradient) {
      const int gradients = permuted(b, {pixels, groups_, width}, {1, 2, 0});
      const int sums = lower_product(graph_, gradients, patches, {groups_, width, taps_ * depth}, multiplier);
      return permuted(sums, {groups_, width, taps_, depth}, {0, 1, 3, 2});
    }
    const ir::Ints order = is_transposed ? ir::Ints{0, 3, 1, 2} : ir::Ints{0, 3, 2, 1};
    const int filters = graph_.reshape(permuted(b, {groups_, outputs_, inputs_, taps_}, order),
                                       {groups_, taps_ * depth, width});
    const Shape shape{groups_, pixels, width};
    return permuted(lower_product(graph_, patches, filters, shape, multiplier), shape, {1, 0, 2});
  }

  Graph& graph_;
  ir::Sliding sliding_;
  const Target& target_;
  DType dtype_;
  std::int64_t batch_, groups_, outputs_, inputs_, taps_;  // Channels are counted within a group.
  Pass pass_ = Pass::forward;
};

}  // namespace sinter::jit
