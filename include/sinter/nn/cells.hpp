// One step of each kind of recurrent network.
#pragma once

#include <sinter/compile.hpp>
#include <sinter/matmul.hpp>
#include <sinter/module.hpp>
#include <sinter/random.hpp>
#include <sinter/views.hpp>

#include <cmath>
#include <cstdint>
#include <string_view>
#include <utility>

namespace sinter {
namespace nn {

enum class Nonlinearity { tanh, relu };

struct CellOptions {
  bool bias = true;
  Nonlinearity nonlinearity = Nonlinearity::tanh;  ///< Of an `RNNCell`.
};

}  // namespace nn

namespace detail {

template <class T>
Tensor<T> affine(const Tensor<T>& x, const Parameter<T>& weight, const Parameter<T>* bias) {
  if (bias == nullptr || !bias->has_value()) return matmul(x, transpose(weight));
  return matmul(x, transpose(weight)) + *bias;
}

/// Gate number `gate` of those that lie side by side along the last axis.
template <class T>
auto gate(const Tensor<T>& gates, std::int64_t gate, std::int64_t size) {
  return slice(gates, -1, gate * size, (gate + 1) * size);
}

// A kind of cell makes its next state from the projections of the input and of the last output.

template <class T>
struct ElmanKind {
  using State = Tensor<T>;
  static constexpr std::string_view name = "RNN";
  static constexpr std::int64_t gates = 1;

  static Tensor<T> output(State h) { return h; }

  static State next(const Tensor<T>& from_x, const Tensor<T>& from_h, const State& /*h*/,
                    nn::Nonlinearity kind) {
    return kind == nn::Nonlinearity::relu ? State(relu(from_x + from_h)) : State(tanh(from_x + from_h));
  }
};

template <class T>
struct LstmKind {
  using State = std::pair<Tensor<T>, Tensor<T>>;
  static constexpr std::string_view name = "LSTM";
  static constexpr std::int64_t gates = 4;

  static Tensor<T> output(const State& state) { return state.first; }

  static State next(const Tensor<T>& from_x, const Tensor<T>& from_h, const State& state,
                    nn::Nonlinearity /*kind*/) {
    const std::int64_t size = state.second.shape().back();
    const Tensor<T> all = from_x + from_h;
    const Tensor<T> c =
        sigmoid(gate(all, 1, size)) * state.second + sigmoid(gate(all, 0, size)) * tanh(gate(all, 2, size));
    return {sigmoid(gate(all, 3, size)) * tanh(c), c};
  }
};

template <class T>
struct GruKind {
  using State = Tensor<T>;
  static constexpr std::string_view name = "GRU";
  static constexpr std::int64_t gates = 3;

  static Tensor<T> output(State h) { return h; }

  static State next(const Tensor<T>& from_x, const Tensor<T>& from_h, const State& h,
                    nn::Nonlinearity /*kind*/) {
    const std::int64_t size = h.shape().back();
    const auto opening = [&](std::int64_t i) -> Tensor<T> {
      return sigmoid(gate(from_x, i, size) + gate(from_h, i, size));
    };
    const Tensor<T> update = opening(1),
                    candidate = tanh(gate(from_x, 2, size) + opening(0) * gate(from_h, 2, size));
    return (1 - update) * candidate + update * h;
  }
};

/// The sizes of a recurrent layer, and what follows from them.
template <class T, class Kind>
struct RecurrentSizes {
  RecurrentSizes() = default;
  RecurrentSizes(std::int64_t input_size, std::int64_t hidden_size, ir::Location at)
      : inputs(input_size), hidden(hidden_size) {
    if (inputs > 0 && hidden > 0) return;
    ir::Call{Kind::name, {}, nullptr, at}.fail("the sizes are ", inputs, " and ", hidden,
                                               ". Both must be at least 1.");
  }

  /// As in PyTorch: uniform within ±1/sqrt(hidden).
  [[nodiscard]] Parameter<T> initial(const Shape& shape, ir::Location at) const {
    return Parameter<T>((2 * sample<ir::RandomUniform, T>(shape, Kind::name, at) - 1) /
                        std::sqrt(static_cast<double>(hidden)));
  }

  static typename Kind::State zero_state(const Shape& shape, Device device) {
    typename Kind::State state;
    walk(state, [&](Tensor<T>& part, const Path& /*path*/) {
      part = Tensor<T>(runtime::filled(shape, ir::dtype_of<T>, 0, device));
    });
    return state;
  }

  static void require_state(const typename Kind::State& state, const Shape& shape, ir::Location at) {
    for (const runtime::ValueRef& part : tensors_in(state)) {
      if (part->shape == shape) continue;
      ir::Call{Kind::name, {}, nullptr, at}.fail("the state has shape ", part->shape,
                                                 ", but this input needs ", shape,
                                                 ". Give none to start from zeros.");
    }
  }

  std::int64_t inputs = 0, hidden = 0;
  SINTER_MODULE(RecurrentSizes, inputs, hidden);
};

template <class T, class Kind>
class Cell {
 public:
  using State = typename Kind::State;

  Cell() = default;
  Cell(std::int64_t inputs, std::int64_t hidden, nn::CellOptions options = {},
       ir::Location at = ir::Location::here())
      : sizes_(inputs, hidden, at), nonlinearity_(options.nonlinearity) {
    weight_ih = sizes_.initial({Kind::gates * hidden, inputs}, at);
    weight_hh = sizes_.initial({Kind::gates * hidden, hidden}, at);
    if (!options.bias) return;
    bias_ih = sizes_.initial({Kind::gates * hidden}, at);
    bias_hh = sizes_.initial({Kind::gates * hidden}, at);
  }

  /// The next state. `x` is (..., inputs), and the state's tensors are (..., hidden).
  State operator()(const Tensor<T>& x, const State& state, ir::Location at = ir::Location::here()) const {
    const runtime::CalledFrom called_from(at);
    sizes_.require_state(state, state_shape(x, at), at);
    // A small projection costs less than a node would. Any other is a node of its own, since it need not wait
    // for the state: it batches over time.
    constexpr std::int64_t most_weights_in_step = 8192;
    if (x.rank() == 1 && weight_ih.size() <= most_weights_in_step)
      return step_one_(x, weight_ih, bias_ih, state, weight_hh, bias_hh, nonlinearity_);
    const Tensor<T> from_x = affine(x, weight_ih, &bias_ih);
    if (x.rank() > 1) return Advance()(from_x, state, weight_hh, bias_hh, nonlinearity_);
    return step_one_(from_x, state, weight_hh, bias_hh, nonlinearity_);
  }

  /// From a state of zeros.
  State operator()(const Tensor<T>& x, ir::Location at = ir::Location::here()) const {
    return (*this)(x, sizes_.zero_state(state_shape(x, at), x.device()), at);
  }

  Parameter<T> weight_ih, weight_hh, bias_ih, bias_hh;
  SINTER_MODULE(Cell, weight_ih, weight_hh, bias_ih, bias_hh, sizes_, nonlinearity_);

 private:
  struct Advance {
    State operator()(const Tensor<T>& from_x, const State& state, const Parameter<T>& weight,
                     const Parameter<T>& bias, nn::Nonlinearity nonlinearity) const {
      return Kind::next(from_x, affine(Kind::output(state), weight, &bias), state, nonlinearity);
    }

    template <class... Rest>
    State operator()(const Tensor<T>& x, const Parameter<T>& weight, const Parameter<T>& bias,
                     const Rest&... rest) const {
      return (*this)(affine(x, weight, &bias), rest...);
    }
  };

  [[nodiscard]] Shape state_shape(const Tensor<T>& x, ir::Location at) const {
    Shape shape = x.shape();
    if (shape.empty() || shape.back() != sizes_.inputs) {
      ir::Call{Kind::name, {}, nullptr, at}.fail("the last axis of shape ", shape, " must have size ",
                                                 sizes_.inputs, '.');
    }
    shape.back() = sizes_.hidden;
    return shape;
  }

  RecurrentSizes<T, Kind> sizes_;
  nn::Nonlinearity nonlinearity_{};
  Compiled<Advance> step_one_{{}, {}};  // One example's step costs less than its statements would.
};

}  // namespace detail

namespace nn {

/// As `torch.nn.RNNCell`: `h = cell(x, h)`.
template <class T = float>
using RNNCell = detail::Cell<T, detail::ElmanKind<T>>;

/// As `torch.nn.LSTMCell`: `std::tie(h, c) = cell(x, {h, c})`.
template <class T = float>
using LSTMCell = detail::Cell<T, detail::LstmKind<T>>;

/// As `torch.nn.GRUCell`: `h = cell(x, h)`.
template <class T = float>
using GRUCell = detail::Cell<T, detail::GruKind<T>>;

}  // namespace nn
}  // namespace sinter
