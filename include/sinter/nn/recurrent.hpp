// Recurrent networks over whole sequences.
#pragma once

#include <sinter/manipulation.hpp>
#include <sinter/nn/cells.hpp>
#include <sinter/nn/dropout.hpp>
#include <sinter/scan.hpp>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace sinter {
namespace nn {

struct RecurrentOptions {
  std::int64_t num_layers = 1;
  Nonlinearity nonlinearity = Nonlinearity::tanh;  ///< Of an `RNN`.
  bool bias = true;
  bool batch_first = false;  ///< Inputs and outputs are (batch, time, ...), not (time, batch, ...).
  double dropout = 0;        ///< Between layers, in training.
  bool bidirectional = false;
  SINTER_MODULE(RecurrentOptions, num_layers, nonlinearity, bias, batch_first, dropout, bidirectional);
};

}  // namespace nn

namespace detail {

template <class T, class Kind>
class Recurrent {
 public:
  using State = typename Kind::State;

  struct Arguments {
    /// (layers x directions, batch, hidden). Zeros by default.
    std::optional<State> state{};
    /// (batch): where each sequence ends. Past that its inputs are ignored and its outputs are 0.
    std::optional<Tensor<std::int64_t>> lengths{};
  };

  Recurrent() = default;
  Recurrent(std::int64_t inputs, std::int64_t hidden, nn::RecurrentOptions options = {},
            ir::Location at = ir::Location::here())
      : dropout_(options.dropout, at), sizes_(inputs, hidden, at), options_(options) {
    if (options.num_layers < 1) fail(at, "num_layers is ", options.num_layers, ". It must be at least 1.");
    const std::int64_t rows = Kind::gates * hidden;
    for (std::int64_t run = 0; run < runs(); ++run) {
      parameters_["weight_ih" + suffix(run)] =
          sizes_.initial({rows, run < directions() ? inputs : directions() * hidden}, at);
      parameters_["weight_hh" + suffix(run)] = sizes_.initial({rows, hidden}, at);
      if (!options.bias) continue;
      parameters_["bias_ih" + suffix(run)] = sizes_.initial({rows}, at);
      parameters_["bias_hh" + suffix(run)] = sizes_.initial({rows}, at);
    }
  }

  /// The last layer's output at each step, and the last state of each layer and direction. `x` is
  /// (time, batch, inputs), or (time, inputs) for one sequence, whose states then have no batch axis either.
  std::pair<Tensor<T>, State> operator()(const Tensor<T>& x, const Arguments& given = {},
                                         ir::Location at = ir::Location::here()) const {
    const runtime::CalledFrom called_from(at);
    if ((x.rank() != 2 && x.rank() != 3) || x.shape().back() != sizes_.inputs) {
      fail(at, "the input has shape ", x.shape(), ". It must be ",
           options_.batch_first ? "(batch, time, " : "(time, batch, ", sizes_.inputs, "), or (time, ",
           sizes_.inputs, ").");
    }
    const auto swap_if_batch_first = [&](const Tensor<T>& y) {
      return options_.batch_first && y.rank() == 3 ? Tensor<T>(permute(y, {1, 0, 2})) : y;
    };
    Tensor<T> rows = swap_if_batch_first(x);
    Shape state_shape = rows.shape();
    state_shape[0] = runs();
    state_shape.back() = sizes_.hidden;
    if (given.state) sizes_.require_state(*given.state, state_shape, at);
    const State first = given.state ? *given.state : sizes_.zero_state(state_shape, x.device());

    const Mask mask = given.lengths ? Mask(within(*given.lengths, rows.shape(), at)) : std::nullopt;
    if (mask) rows = where(*mask, rows, 0);  // Padding may hold NaN, which a product would spread.
    std::vector<State> last;
    for (std::int64_t layer = 0; layer < options_.num_layers; ++layer) {
      if (layer > 0) rows = dropout_(rows);
      std::vector<Tensor<T>> outputs;
      for (std::int64_t run = layer * directions(); run < (layer + 1) * directions(); ++run) {
        auto [state, output] = pass(run, rows, part_of(first, run), mask);
        last.push_back(std::move(state));
        outputs.push_back(std::move(output));
      }
      rows = outputs.size() == 1 ? outputs[0] : concat(outputs, -1);
    }
    return {swap_if_batch_first(rows), stack_states(last)};
  }

  /// By PyTorch's name, such as "weight_hh_l0" or "bias_ih_l1_reverse".
  [[nodiscard]] Parameter<T>& parameter(const std::string& name) { return named(parameters_, name); }
  [[nodiscard]] const Parameter<T>& parameter(const std::string& name) const {
    return named(parameters_, name);
  }

  SINTER_MODULE(Recurrent, parameters_, dropout_, sizes_, options_);

 private:
  using Mask = std::optional<Tensor<bool>>;

  template <class... Parts>
  [[noreturn]] static void fail(ir::Location at, const Parts&... parts) {
    ir::Call{Kind::name, {}, nullptr, at}.fail(parts...);
  }

  static auto& named(auto& parameters, const std::string& name) {
    if (const auto found = parameters.find(name); found != parameters.end()) return found->second;
    std::string known;
    for (const auto& entry : parameters) known += (known.empty() ? "" : ", ") + entry.first;
    throw Error(ir::text(Kind::name, ": there is no parameter \"", name, "\". There are ", known, '.'));
  }

  // A run is one layer in one direction.
  [[nodiscard]] std::int64_t directions() const { return options_.bidirectional ? 2 : 1; }
  [[nodiscard]] std::int64_t runs() const { return options_.num_layers * directions(); }
  [[nodiscard]] bool is_reverse(std::int64_t run) const { return run % directions() == 1; }
  [[nodiscard]] std::string suffix(std::int64_t run) const {
    return "_l" + std::to_string(run / directions()) + (is_reverse(run) ? "_reverse" : "");
  }

  /// (time, batch, 1): whether each sequence has reached that far.
  static Tensor<bool> within(const Tensor<std::int64_t>& lengths, const Shape& rows, ir::Location at) {
    const Shape batch = rows.part(1, rows.rank() - 1);
    if (lengths.shape() != batch)
      fail(at, "the lengths have shape ", lengths.shape(), ". They must be ", batch,
           ": one for each sequence.");
    Shape ends = batch, times = ir::Ints::filled(rows.rank(), 1);
    ends.push_back(1);
    times[0] = rows[0];
    const Tensor<std::int64_t> like(runtime::filled(times, ir::DType::i64, 0, lengths.device()));
    return make_with<ir::Positions>(ir::AlongAxes::all(true), at, like) <
           reshape(ir::dispatch<ir::CheckIndex>(at, lengths, 0, rows[0] + 1), ends);
  }

  static State part_of(State states, std::int64_t run) {
    walk(states, [&](Tensor<T>& all, const Path& /*path*/) {
      all = reshape(slice(all, 0, run, run + 1), all.shape().part(1, all.rank()));
    });
    return states;
  }

  static State stack_states(const std::vector<State>& states) {
    State all = states[0];
    std::size_t next = 0;
    walk(all, [&](Tensor<T>& stacked, const Path& /*path*/) {
      std::vector<Tensor<T>> parts;
      parts.reserve(states.size());
      for (const State& state : states) parts.emplace_back(tensors_in(state)[next]);
      stacked = stack(parts, 0);
      ++next;
    });
    return all;
  }

  std::pair<State, Tensor<T>> pass(std::int64_t run, const Tensor<T>& rows, const State& first,
                                   const Mask& mask) const {
    const auto project = [&](const Tensor<T>& x, const std::string& side) {
      return affine(x, parameter("weight_" + side + suffix(run)),
                    options_.bias ? &parameter("bias_" + side + suffix(run)) : nullptr);
    };
    // scan itself moves the input's projection out of the loop.
    const auto step = [&](const State& state, const std::pair<Tensor<T>, Mask>& row) {
      State next = Kind::next(project(row.first, "ih"), project(Kind::output(state), "hh"), state,
                              options_.nonlinearity);
      Tensor<T> output = Kind::output(next);
      if (const Mask& goes_on = row.second) {
        output = where(*goes_on, output, 0);
        const runtime::Values old = tensors_in(state);
        auto kept = old.begin();
        walk(next, [&](Tensor<T>& part, const Path& /*path*/) {
          part = where(*goes_on, part, Tensor<T>(*kept++));
        });
      }
      return std::pair(next, output);
    };
    return scan(step, first, std::pair(rows, mask), {.reverse = is_reverse(run)});
  }

  Spliced<std::map<std::string, Parameter<T>>> parameters_;
  nn::Dropout dropout_;
  RecurrentSizes<T, Kind> sizes_;
  nn::RecurrentOptions options_;
};

}  // namespace detail

namespace nn {

/// As `torch.nn.RNN`: `auto [output, h] = rnn(x, {.state = h0, .lengths = lengths})`.
template <class T = float>
using RNN = detail::Recurrent<T, detail::ElmanKind<T>>;

/// As `torch.nn.LSTM`. Its state is the pair (h, c).
template <class T = float>
using LSTM = detail::Recurrent<T, detail::LstmKind<T>>;

/// As `torch.nn.GRU`.
template <class T = float>
using GRU = detail::Recurrent<T, detail::GruKind<T>>;

}  // namespace nn
}  // namespace sinter
