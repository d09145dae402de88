// scan, and the recurrent layers.
#include "expected.hpp"

#include <algorithm>
#include <functional>
#include <tuple>
#include <utility>
#include <vector>

using namespace sinter;
using namespace sinter::test;

namespace {

using Real = Tensor<double>;
using Reals = std::vector<Real>;
/// From a state, a row and a weight, to a state and an output.
using Step = std::pair<Real, Real> (*)(const Real&, const Real&, const Real&);
using Function = std::function<Real(const Reals&)>;

Real score(const Real& last, const Real& outputs) { return sum(sin(last)) + sum(square(outputs)); }

/// Both take the first state, the rows and the weight.
Function with_scan(Step step, bool reverse) {
  return [=](const Reals& x) {
    const auto [last, outputs] = scan(
        [&](const Real& state, const Real& row) { return step(state, row, x[2]); }, x[0], x[1], {reverse});
    return score(last, outputs);
  };
}

Function with_loop(Step step, bool reverse) {
  return [=](const Reals& x) {
    Real state = x[0];
    Reals rows = unstack(x[1]);
    for (std::size_t turn = 0; turn < rows.size(); ++turn) {
      Real& row = rows[reverse ? rows.size() - 1 - turn : turn];
      std::tie(state, row) = step(state, row, x[2]);
    }
    return score(state, stack(rows, 0));
  };
}

Real all_of(const Reals& parts) {
  Reals flat;
  for (const Real& part : parts) flat.emplace_back(reshape(part, {-1}));
  return concat(flat, 0);
}

Function gradient_of(const Function& function) {
  return [=](const Reals& x) { return all_of(grad(function)(x)); };
}

Function compiled(const Function& function) { return compile(function); }

Reals arguments(std::int64_t length) {
  seed(3);
  return {normal<double>({2, 3}), normal<double>({length, 2, 3}), 0.5 * normal<double>({3, 3})};
}

std::pair<Real, Real> dense_step(const Real& h, const Real& x, const Real& w) {
  const Real next = tanh(matmul(h, transpose(w)) + matmul(x, w) + w[0]);
  return {next, matmul(next, w)};
}

constexpr Step steps[] = {
    dense_step,
    [](const Real& total, const Real& x, const Real& /*w*/) {
      return std::pair<Real, Real>(total + x, total);
    },
    [](const Real& h, const Real& x, const Real& w) {  // The state is replaced, and is a view.
      return std::pair<Real, Real>(flip(x, 1), sum(h * w[1], 1));
    },
    [](const Real& h, const Real& x, const Real& w) {  // A weight used whole, sliced, and as a table.
      const Real looked_up = take(w, cast<std::int64_t>(x(Range{}, 0) > 0), 0);
      return std::pair<Real, Real>(sin(h * slice(w, 0, 0, 2) + looked_up), w * sum(h));
    },
    [](const Real& h, const Real& /*x*/, const Real& w) {  // The state picks the row, as in decoding.
      const Real looked_up = take(w, cast<std::int64_t>(h(Range{}, 0) > 0), 0);
      return dense_step(h, looked_up, w);
    },
    [](const Real& h, const Real& x, const Real& w) {
      const Real next = recompute([&](const Real& y) { return dense_step(y, x, w).first; })(h);
      return std::pair(next, next);
    },
};

template <class Layer>
using Run = std::function<std::pair<Tensor<>, typename Layer::State>(const Layer&, const Tensor<>&,
                                                                     typename Layer::State)>;

/// Three steps of SGD from PyTorch's weights, the last two compiled.
template <class Layer>
void check_training(const std::string& heading, Layer layer, const Run<Layer>& run) {
  INFO(heading);
  const Example& want = examples_of(heading)[0];
  std::size_t count = 0;
  for (auto& [name, parameter] : named_parameters(layer))
    parameter.assign(want.at(name).template as<float>());
  const auto outputs = [&] {
    typename Layer::State first;
    std::int64_t next = 0;
    detail::walk(first,
                 [&](Tensor<>& part, const auto& /*path*/) { part = want.at("first").as<float>()[next++]; });
    const auto [output, last] = run(layer, want.at("x").as<float>(), first);
    std::vector<Tensor<>> parts;
    for (const auto& part : detail::tensors_in(last)) parts.emplace_back(part);
    return std::pair(output, stack(parts, 0));
  };
  optim::SGD optimizer(layer, {.lr = 0.125});
  const std::function<void()> step = [&] {
    optimizer.step(value_and_grad(layer, [&] {
                     const auto [output, last] = outputs();
                     return mean(square(output)) + mean(sin(last));
                   }).second);
  };
  step();
  const auto fast = compile(step);
  fast();
  fast();

  const auto [output, last] = outputs();
  CHECK(output.shape() == want.at("output").shape);
  CHECK(last.shape() == want.at("last").shape);
  check_close(output, want.at("output").elements);
  check_close(last, want.at("last").elements);
  for (const auto& [name, parameter] : named_parameters(layer)) {
    check_close(parameter, want.at("trained." + name).elements);
    ++count;
  }
  CHECK(want.size() == 2 * count + 4);
}

template <class Layer>
Run<Layer> whole(const std::optional<std::vector<std::int64_t>>& lengths = {}) {
  return [=](const Layer& layer, const Tensor<>& x, const typename Layer::State& first) {
    return lengths ? layer(x, {first, tensor<std::int64_t>(*lengths)}) : layer(x, {first});
  };
}

template <class Cell>
Run<Cell> row_by_row() {
  return [](const Cell& cell, const Tensor<>& x, typename Cell::State state) {
    std::vector<Tensor<>> rows = unstack(x);
    for (Tensor<>& row : rows) row = Tensor<>(detail::tensors_in(state = cell(row, state))[0]);
    return std::pair(stack(rows, 0), state);
  };
}

}  // namespace

TEST_SUITE("recurrence") {
  TEST_CASE("scan gives what a loop gives, and so do its gradients") {
    const Reals x = arguments(3);
    int number = 0;
    for (const Step step : steps) {
      INFO("step ", number);
      const bool reverse = number++ % 2 == 1;
      const Function ours = with_scan(step, reverse), plain = with_loop(step, reverse);
      check_close(ours(x), numbers(plain(x)));
      const Numbers gradient = numbers(gradient_of(plain)(x));
      check_close(gradient_of(ours)(x), gradient);
      check_close(compiled(gradient_of(ours))(x), gradient);
    }
  }

  TEST_CASE("scan composes with the other transforms") {
    const Reals x = arguments(2);
    const Function ours = with_scan(dense_step, false), plain = with_loop(dense_step, false);
    const auto curvature = [](const Function& function) {
      return gradient_of([=](const Reals& y) -> Real { return sum(square(gradient_of(function)(y))); });
    };
    check_close(curvature(ours)(x), numbers(curvature(plain)(x)));
    check_close(gradient_of(compiled(ours))(x), numbers(gradient_of(plain)(x)));

    const Real starts = stack({x[0], Real(-x[0])}, 0);
    const auto each = [&](const Function& function) {
      return vmap([&](const Real& h) { return function({h, x[1], x[2]}); })(starts);
    };
    check_close(each(ours), numbers(each(plain)));

    const auto add = [](const Real& total, const Real& row) {
      return std::pair<Real, Real>(total + row, total);
    };
    const Real nested = scan([&](const Real& total, const Real& rows) { return scan(add, total, rows); },
                             zeros<double>({}), tensor<double>({1, 2, 3, 4}, {2, 2}))
                            .second;
    check_equal(nested, {0, 1, 3, 6});
  }

  TEST_CASE("a step is traced once, and a new length compiles nothing") {
    int traces = 0;
    const auto total = [&](std::int64_t length) {
      const auto step = [&](const Tensor<>& so_far, const Tensor<>& row) {
        ++traces;
        return std::pair(so_far + sum(row), std::tuple());
      };
      return scan(step, zeros({}), arange<float>(length * 4) * 0 + 1).first.item();
    };
    CHECK(total(2) == 8);
    const Stats warm = stats();
    CHECK(total(100) == 400);
    CHECK(total(0) == 0);
    CHECK(traces == 3);
    CHECK(stats().compilations == warm.compilations);
  }

  TEST_CASE("only the products that the state waits for are made in each step" *
            doctest::skip(default_device() == Device::reference())) {
    const auto products = [](const Function& function, std::int64_t length) {
      const Reals x = arguments(length);
      const Stats before = stats();
      eval(function(x));
      return stats().library_calls - before.library_calls;
    };
    const Function forward = with_scan(dense_step, false);
    for (const Function& both : {gradient_of(forward), compiled(gradient_of(forward))}) {
      CHECK(products(both, 5) - products(both, 2) == 3 * 2);
    }
    CHECK(products(forward, 5) == 5 + 2);
  }

  TEST_CASE("the gradient of a table, or of what is attended to, is not kept for each step" * cpu_only()) {
    const Step reads[] = {
        [](const Real& h, const Real& x, const Real& table) {
          const Real rows = take(table, cast<std::int64_t>(h(Range{}, 0) > 0), 0);
          const Real next = tanh(mean(matmul(rows, transpose(x))) - 1.5 * h);
          return std::pair(next, next);
        },
        [](const Real& h, const Real& x, const Real& memory) {
          const Real next = tanh(mean(matmul(x * mean(h), memory)) - 1.5 * h);
          return std::pair(next, next);
        },
    };
    const Shape shapes[] = {{512, 128}, {5, 128, 128}};
    for (const std::size_t i : {0U, 1U}) {
      const Reals x{ones<double>({2, 3}), full({256, 1, 128}, 0.125), full(shapes[i], 0.125)};
      const Stats before = stats();
      const Real gradient = grad(with_scan(reads[i], false))(x)[2];
      eval(gradient);
      CHECK(stats().peak_bytes <= std::max(before.peak_bytes, before.live_bytes + (16 << 20)));
      check_close(gradient, numbers(grad(with_loop(reads[i], false))(x)[2]));
    }
  }

  TEST_CASE("inputs, states and outputs are independent, and a first state broadcasts") {
    const auto fibonacci = [](const std::pair<Tensor<std::int64_t>, Tensor<std::int64_t>>& two) {
      return std::pair(std::pair(two.second, two.first + two.second), std::tuple(two.first, two.first > 1));
    };
    const auto [last, outputs] = scan(fibonacci, std::pair(indices({0}, {}), indices({1}, {})), 6);
    CHECK(last.first.item() == 8);
    check_equal(std::get<0>(outputs), {0, 1, 1, 2, 3, 5});
    check_equal(std::get<1>(outputs), {0, 0, 0, 1, 1, 1});

    const auto add = [](const Real& total, const Reals& rows) {
      return std::pair<Real, Real>(total + rows[0] * rows[1], total);
    };
    const auto [total, before] =
        scan(add, zeros<double>({}), Reals{tensor<double>({1, 2, 3, 4}, {2, 2}), tensor<double>({1, 10})});
    check_equal(total, {31, 42});
    check_equal(before, {0, 0, 1, 2});
    CHECK(scan(add, zeros<double>({2}), Reals{zeros<double>({0, 2}), zeros<double>({0})}).second.shape() ==
          Shape{0, 2});
  }

  TEST_CASE("each step has its own random numbers, and sees what the last one assigned") {
    State<> count(zeros({}));
    const auto masks = [&](const Tensor<>& x) {
      const auto step = [&](std::tuple<> none, const Tensor<>& row) {
        count.assign(count + 1);
        return std::pair(none, std::pair(dropout(row, 0.5), Tensor<>(count)));
      };
      return scan(step, std::tuple(), x).second;
    };
    seed(1);
    const auto [both, pullback] = vjp(masks, ones({2, 64}));
    const Numbers drawn = numbers(both.first);
    CHECK(numbers(both.first[0]) != numbers(both.first[1]));
    check_equal(std::get<0>(pullback({ones({2, 64}), zeros({2})})), drawn);
    check_equal(both.second, {1, 2});

    seed(1);
    const auto fast = compile(masks);
    check_equal(fast(ones({2, 64})).first, drawn);
    CHECK(numbers(fast(ones({2, 64})).first) != drawn);
    CHECK(count.item() == 6);
  }

  TEST_CASE("the layers train as PyTorch's do") {
    const std::vector<std::int64_t> lengths{2, 4, 1};
    check_training("RNN", nn::RNN<>(2, 3), whole<nn::RNN<>>());
    check_training(
        "RNN relu",
        nn::RNN<>(2, 3, {.nonlinearity = nn::Nonlinearity::relu, .bias = false, .batch_first = true}),
        whole<nn::RNN<>>());
    check_training("LSTM", nn::LSTM<>(2, 3, {.num_layers = 2, .bidirectional = true}),
                   whole<nn::LSTM<>>(lengths));
    check_training("GRU", nn::GRU<>(2, 3, {.bidirectional = true}), whole<nn::GRU<>>(lengths));
    check_training("LSTMCell", nn::LSTMCell<>(2, 3), row_by_row<nn::LSTMCell<>>());
    check_training("GRUCell", nn::GRUCell<>(2, 3), row_by_row<nn::GRUCell<>>());

    const nn::LSTMCell<> cell(2, 3);
    const Tensor<> x = normal({2});
    check_close(cell(x, cell(x)).second, numbers(cell(x(newaxis), cell(x(newaxis))).second));
  }

  TEST_CASE("padding is ignored, one sequence needs no batch axis, and dropout follows the mode") {
    nn::RNN<> rnn(1, 2, {.num_layers = 2, .dropout = 0.5});
    const Tensor<> x = tensor<float>({1, 2, std::numeric_limits<float>::quiet_NaN()}, {3, 1});
    const auto padded = [&] { return rnn(reshape(x, {3, 1, 1}), {.lengths = indices({2})}).second; };
    const auto [value, grads] = value_and_grad(rnn, [&] { return sum(padded()); });
    CHECK(all(isfinite(grads[rnn.parameter("weight_ih_l0")])).item());

    const Tensor<> many = ones({8, 8, 1});
    CHECK(numbers(rnn(many).first) != numbers(rnn(many).first));
    set_training(rnn, false);
    const Tensor<> alone = rnn(slice(x, 0, 0, 2)).second;
    CHECK(alone.shape() == Shape{2, 2});
    check_close(padded(), numbers(alone));
    check_equal(clone(rnn)(slice(x, 0, 0, 2)).second, numbers(alone));
  }

  TEST_CASE("misuse is named") {
    const auto grow = [](const Real& all, const Reals& rows) {
      return std::pair<Real, Real>(concat({all, rows[0]}, 0), all);
    };
    const Real start = zeros<double>({2}), rows = zeros<double>({3, 2});
    check_throws<ShapeError>([&] { scan(grow, start, Reals{rows}); },
                             {"(2,)", "(4,)", "output", "recurrence.cpp:"});
    check_throws<ShapeError>([&] { scan(grow, start, Reals{rows, start}); }, {"(3, 2)", "first axes"});
    check_throws<ShapeError>([&] { scan(grow, start, Reals{zeros<double>({})}); }, {"scalar"});
    check_throws<ShapeError>([&] { scan(grow, start, Reals{}); }, {"Give the length"});
    const auto add = [](const Real& total, const Real& row) {
      return std::pair<Real, Real>(total + row, total);
    };
    const auto pullback = vjp([&](const Real& all) { return scan(add, start, all).second; }, rows).second;
    check_throws<DeviceError>([&] { pullback(rows.to(other_device())); }, {"cannot be combined"});

    const nn::GRU<> gru(2, 3);
    const Tensor<> x = zeros({4, 1, 2});
    check_throws<ShapeError>([&] { gru(zeros({4, 1, 5})); },
                             {"GRU", "(4, 1, 5)", "(time, batch, 2)", "recurrence.cpp:"});
    check_throws<ShapeError>([&] { gru(x, {.state = zeros({1, 3})}); }, {"(1, 3)", "(1, 1, 3)"});
    check_throws<ShapeError>([&] { gru(x, {.lengths = indices({1, 2})}); }, {"lengths", "(2,)"});
    check_throws<IndexError>([&] { eval(gru(x, {.lengths = indices({5})}).first); }, {"5"});
    check_throws<Error>([&] { static_cast<void>(gru.parameter("weight")); }, {"weight_ih_l0"});
    check_throws<ShapeError>([&] { nn::GRU<>(2, 0); }, {"at least 1"});
  }
}
