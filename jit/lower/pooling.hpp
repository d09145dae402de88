// Pooling and its gradients as graph nodes. Every gradient is gathered, so none needs atomic additions.
#pragma once

#include <sinter/jit/lower/reduction.hpp>
#include <sinter/jit/lower/windows.hpp>

#include <algorithm>

namespace sinter::jit {

/// Images are (batch, height, width, channels). Windows that neither overlap nor overhang are *tiles*: mere
/// views, through which the neighbouring ops fuse. Others are read through a table.
class Pooling {
 public:
  Pooling(Graph& graph, const ir::Sliding& sliding, const Target& target)
      : graph_(graph), sliding_(sliding), target_(target), windows_(graph, sliding) {}

  /// See `ir::PickAtMaxima`.
  int pick(int values, int x) {
    if (values == x) return maxima(x);
    const int picked = windows_of(values, 0);
    return over_taps<ir::Sum>(where_equal(places(), per_window(winners(x)), picked));
  }

  /// See `ir::AddAtMaxima`.
  int add_at_maxima(int values, int x) {
    const int pixels = own_places(), best = winners(x);
    if (tiles_exactly()) {
      const Shape shape = graph_[x].shape;
      const int spread = graph_.broadcast(per_window(values), Shape(graph_[tiles_of(x)].shape));
      return graph_.reshape(where_equal(tiles_of(pixels), per_window(best), spread), shape);
    }
    const int table = windows_.windows_of_inputs(), candidates = windows_.read(best, table, -1);
    return over_taps<ir::Sum>(where_equal(per_window(pixels), candidates, windows_.read(values, table, 0)));
  }

  int average(int x) { return divided(over_taps<ir::Sum>(windows_of(x, 0))); }

  /// See `ir::AverageUnpool`.
  int share_out(int values) {
    const int shares = divided(values);
    if (!tiles_exactly()) return over_taps<ir::Sum>(windows_.read(shares, windows_.windows_of_inputs(), 0));
    const Shape shape = graph_[values].shape;
    const auto& [down, across] = sliding_.slides;
    return graph_.reshape(graph_.broadcast(per_window(shares), tiled(shape)),
                          {shape[0], down.input, across.input, shape[3]});
  }

 private:
  template <class Predicate>
  [[nodiscard]] bool on_both_axes(Predicate holds) const {
    return std::all_of(sliding_.slides.begin(), sliding_.slides.end(), holds);
  }

  [[nodiscard]] bool has_tiles() const {
    return !sliding_.is_adaptive && on_both_axes([](const ir::Slide& slide) {
      return slide.padding == 0 && slide.span() == slide.size &&
             (slide.stride == slide.size || slide.output == 1) && slide.output * slide.size <= slide.input;
    });
  }

  [[nodiscard]] bool tiles_exactly() const {
    return has_tiles() &&
           on_both_axes([](const ir::Slide& slide) { return slide.output * slide.size == slide.input; });
  }

  [[nodiscard]] Shape tiled(const Shape& images) const {
    const auto& [down, across] = sliding_.slides;
    return {images[0], down.output, down.size, across.output, across.size, images[3]};
  }

  int tiles_of(int x) {
    const Shape shape = tiled(graph_[x].shape);
    ir::Window covered = ir::Window::whole(graph_[x].shape);
    covered.shape = {shape[0], shape[1] * shape[2], shape[3] * shape[4], shape[5]};
    return graph_.reshape(graph_.view(x, covered), shape);
  }

  int windows_of(int x, double padding) {
    return has_tiles() ? tiles_of(x) : windows_.read(x, windows_.inputs_of_windows(), padding);
  }

  int own_places() {
    const Shape shape{1, sliding_.slides[0].input, sliding_.slides[1].input, 1};
    return graph_.add({Node::Kind::positions, windows_.place_type(), shape});
  }

  /// Where in its image each element of `windows_of` is from, or -1.
  int places() {
    return has_tiles() ? tiles_of(own_places()) : windows_.spread(windows_.inputs_of_windows());
  }

  /// Images with an axis of extent 1 for each axis of taps.
  int per_window(int x) {
    const Shape shape = graph_[x].shape;
    return graph_.reshape(x, {shape[0], shape[1], 1, shape[2], 1, shape[3]});
  }

  template <class Reduce>
  int over_taps(int x) {
    const Shape shape = graph_[x].shape;
    ir::AxisSet taps = ir::AxisSet::of(2);
    taps.insert(4);
    return graph_.reshape(lower_reduction(graph_, ir::id_of<Reduce>, x, taps, target_),
                          {shape[0], shape[1], shape[3], shape[5]});
  }

  int where_equal(int a, int b, int values) {
    const int is_equal =
        graph_.elementwise(ir::id_of<ir::Equal>, DType::boolean, Shape(graph_[values].shape), {a, b});
    return graph_.apply<ir::Where>(is_equal, values, graph_.filled(0, graph_[values].dtype, {}));
  }

  /// So few taps are quicker spelt out than looped over: one pass gives both the maxima and their places.
  [[nodiscard]] bool has_small_tiles() const { return has_tiles() && sliding_.area(&ir::Slide::size) <= 4; }

  /// The same tap of every tile.
  int tap_of(int x, std::int64_t tap) {
    const auto& [down, across] = sliding_.slides;
    ir::Window window = ir::Window::whole(graph_[x].shape);
    window.shape = {window.shape[0], down.output, across.output, window.shape[3]};
    window.step = {1, down.size, across.size, 1};
    window.start = {0, tap / across.size, tap % across.size, 0};
    return graph_.view(x, window);
  }

  int maxima(int x) {
    if (!has_small_tiles()) return over_taps<ir::Max>(windows_of(x, -ir::infinity));
    int largest = tap_of(x, 0);
    for (std::int64_t tap = 1; tap < sliding_.area(&ir::Slide::size); ++tap)
      largest = graph_.apply<ir::Maximum>(largest, tap_of(x, tap));
    return largest;
  }

  int wins(int values, int largest) {
    return graph_.apply<ir::LogicalOr>(graph_.apply<ir::Equal>(values, largest),
                                       graph_.apply<ir::NotEqual>(values, values));
  }

  int winners_of_small_tiles(int x) {
    std::int64_t tap = sliding_.area(&ir::Slide::size) - 1;
    int winner = graph_.broadcast(tap_of(own_places(), tap), Shape(graph_[maxima(x)].shape));
    while (tap-- > 0)
      winner = graph_.apply<ir::Where>(wins(tap_of(x, tap), maxima(x)), tap_of(own_places(), tap), winner);
    return winner;
  }

  /// The place of each window's first maximum. Padding ties with -inf, but its -1 counts as the last place.
  int winners(int x) {
    if (has_small_tiles()) return winners_of_small_tiles(x);
    const int values = windows_of(x, -ir::infinity),
              last = graph_.filled(ir::infinity, windows_.place_type(), {});

    int place = places();
    if (!has_tiles()) {
      const int is_padding = graph_.apply<ir::Less>(place, graph_.filled(0, windows_.place_type(), {}));
      place = graph_.apply<ir::Where>(is_padding, last, place);
    }
    return over_taps<ir::Min>(graph_.apply<ir::Where>(wins(values, per_window(maxima(x))), place, last));
  }

  /// Each window's value over its number of elements.
  int divided(int x) {
    const DType dtype = graph_[x].dtype;
    const auto is_never_cut = [&](const ir::Slide& slide) {
      return slide.output == slide.fitting() && (sliding_.counts_padding || slide.padding == 0);
    };
    if (sliding_.is_adaptive || !on_both_axes(is_never_cut))
      return graph_.apply<ir::Divide>(x, windows_.counts(dtype));
    const double share = 1 / static_cast<double>(sliding_.area(&ir::Slide::size));
    return graph_.apply<ir::Multiply>(
        x, graph_.number(Argument::literal(ir::literal_word(dtype, share)), dtype, {}));
  }

  Graph& graph_;
  ir::Sliding sliding_;
  const Target& target_;
  Windows windows_;
};

}  // namespace sinter::jit
