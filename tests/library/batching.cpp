// Automatic batching: the same answers as without it, in far fewer launches.
#include "support.hpp"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <random>
#include <tuple>
#include <vector>

using namespace sinter;
using namespace sinter::test;

namespace {

using Real = Tensor<double>;
using Reals = std::vector<Real>;
using Id = Tensor<std::int64_t>;

constexpr std::int64_t width = 5, words = 7;

std::int64_t launches_in(const std::function<void()>& action) {
  const Stats before = stats();
  action();
  return stats().launches + stats().library_calls - before.launches - before.library_calls;
}

Numbers with_batching(bool on, const std::function<Numbers()>& function) {
  set_batching(on);
  Numbers result = function();
  set_batching(true);
  return result;
}

struct Model {
  nn::Embedding<double> table{words, width};
  nn::Linear<double> left{width, width}, right{width, width};
  Parameter<double> scale{normal<double>({width})};
  SINTER_MODULE(Model, table, left, right, scale);

  std::function<Real(const Id&)> leaf = compile([this](const Id& word) { return tanh(left(table(word))); });
  std::function<Real(const Real&, const Real&)> join =
      compile([this](const Real& a, const Real& b) { return tanh(left(a) + right(b)) * scale; });
  std::function<Real(const Real&, const Id&)> loss =
      compile([this](const Real& h, const Id& label) { return cross_entropy(right(h), label); });
};

Id id(std::int64_t value) { return full({}, value); }

/// The loss, and then every gradient.
Numbers differentiate(const Model& model, const std::function<Real()>& loss) {
  const auto [value, grads] = value_and_grad(model, loss);
  Reals all{value};
  for (const auto& [name, parameter] : named_parameters<double>(model)) all.push_back(grads[parameter]);
  eval(all[0], all[1], all[2], all[3], all[4], all[5], all[6]);
  Numbers flat;
  for (const Real& part : all) {
    for (const double number : numbers(part)) flat.push_back(number);
  }
  return flat;
}

/// Each new value is made from earlier ones, by an op picked at random.
Real random_graph(const Model& model, unsigned graph) {
  std::mt19937 random(graph);
  seed(graph);
  const auto below = [&](std::int64_t bound) { return static_cast<std::int64_t>(random()) % bound; };
  Reals values{zeros<double>({width}), normal<double>({width}), flip(model.scale, 0)};
  Real total = zeros<double>({});
  for (int i = 0; i < 60; ++i) {
    const Real a = values.begin()[below(std::ssize(values))], b = values.begin()[below(std::ssize(values))];
    const std::function<Real()> ops[] = {
        [&] { return model.leaf(id(below(words))); },
        [&] { return model.join(a, b); },
        [&] { return model.right(a); },
        [&] { return Real(sin(a) * static_cast<double>(below(3)) + flip(b, 0)); },
        [&] { return Real(dropout(a, 0.25)); },
    };
    values.push_back(ops[below(std::ssize(ops))]());
    total += model.loss(values.back(), id(below(width)));
  }
  return total;
}

Real tree(const Model& model, std::mt19937& random, std::size_t leaves, Reals& losses) {
  Real h;
  if (leaves == 1) {
    h = model.leaf(id(static_cast<std::int64_t>(random() % words)));
  } else {
    const Real left = tree(model, random, leaves / 2, losses);
    h = model.join(left, tree(model, random, leaves - leaves / 2, losses));
  }
  losses.push_back(model.loss(h, id(static_cast<std::int64_t>(random() % width))));
  return h;
}

/// One step of training on balanced trees.
void train(const Model& model, optim::Optimizer& optimizer, const std::vector<std::size_t>& sizes) {
  std::mt19937 random(1);
  optimizer.step(value_and_grad(model, [&] {
                   Reals losses;
                   for (const std::size_t leaves : sizes) tree(model, random, leaves, losses);
                   return sum(losses);
                 }).second);
}

doctest::skip unless_compiled() { return doctest::skip(default_device() == Device::reference()); }

}  // namespace

TEST_SUITE("batching") {
  TEST_CASE("random graphs have the same values and gradients both ways") {
    const Model model;
    for (unsigned graph = 0; graph < 3; ++graph) {
      INFO("graph ", graph);
      const auto run = [&] { return differentiate(model, [&] { return random_graph(model, graph); }); };
      check_numbers(with_batching(true, run), with_batching(false, run), 1e-12);
    }
  }

  TEST_CASE("launches grow with the depth of trees, and not with their number" * unless_compiled()) {
    const Model model;
    optim::SGD optimizer(model, {.lr = 0.001});
    const auto launches = [&](std::size_t trees, std::size_t leaves) {
      return launches_in([&] { train(model, optimizer, std::vector<std::size_t>(trees, leaves)); });
    };
    const std::int64_t few = launches(16, 4), many = launches(64, 4), deeper = launches(32, 8);
    CHECK(many <= few + 4);
    CHECK(deeper <= many + 20);
    CHECK(many < 80);
    set_batching(false);
    CHECK(launches(4, 4) > 4 * 7 * 4);
    set_batching(true);
  }

  TEST_CASE("a shared weight is multiplied once, and so is its gradient" * unless_compiled()) {
    const nn::Linear<double> layer(width, width);
    const Real inputs = normal<double>({11, width});
    const Stats before = stats();
    const auto grads = value_and_grad(layer, [&] {
                         Real total = zeros<double>({});
                         for (const Real& x : unstack(inputs)) total += sum(sin(layer(x)));
                         return total;
                       }).second;
    eval(grads[layer.weight], grads[layer.bias]);
    CHECK(stats().library_calls - before.library_calls == 2);
    const auto whole = value_and_grad(layer, [&] { return sum(sin(layer(inputs))); }).second;
    check_close(grads[layer.weight], numbers(whole[layer.weight]));
    check_close(grads[layer.bias], numbers(whole[layer.bias]));
  }

  TEST_CASE("a recurrence's first and last steps join the others' product" * unless_compiled()) {
    const nn::Linear<double> layer(width, width);
    const auto cell = compile([&](const Real& h, const Real& c) {
      const Real next = c + tanh(layer(h));
      return std::pair(Real(sin(next)), next);
    });
    const Real start = normal<double>({2, width});
    const auto gradient = [&](const Real& x) {
      const auto three_steps = [&] {
        std::pair state(x, x);
        for (int i = 0; i < 3; ++i) state = cell(state.first, state.second);
        return sum(state.first);
      };
      return value_and_grad(layer, three_steps).second[layer.weight];
    };
    const Stats before = stats();
    const Numbers batched = numbers(gradient(start));
    CHECK(stats().library_calls - before.library_calls == 3 + 2 + 1);  // Forward, backward, and the weight's.
    check_close(compile(gradient)(start), batched);
  }

  TEST_CASE("a weight's gradient is whole when its uses are summed in several parts") {
    const nn::Linear<double> layer(width, width);
    const auto thrice = [&](const Real& x) -> Real { return sum(sin(layer(layer(layer(x))))); };
    const Real inputs = normal<double>({130, width});
    const auto grads = value_and_grad(layer, [&] {
                         Reals losses;
                         for (const Real& x : unstack(inputs)) losses.push_back(thrice(x));
                         return sum(losses);
                       }).second;
    const auto whole = value_and_grad(layer, [&] { return thrice(inputs); }).second;
    check_close(grads[layer.weight], numbers(whole[layer.weight]));
    check_close(grads[layer.bias], numbers(whole[layer.bias]));
  }

  TEST_CASE("new shapes of trees compile nothing once warm, and take no more memory" * cpu_only()) {
    const Model model;
    optim::SGD optimizer(model, {.lr = 0.001});
    std::mt19937 random(2);
    const auto steps = [&](int count) {
      for (int i = 0; i < count; ++i)
        train(model, optimizer, {2 + random() % 9, 2 + random() % 9, 3 + random() % 9});
    };
    steps(20);
    const Stats warm = stats();
    steps(40);
    CHECK(stats().compilations + stats().disk_hits == warm.compilations + warm.disk_hits);
    CHECK(stats().live_bytes == warm.live_bytes);
  }

  TEST_CASE("a long run of additions is one sum, and its parts keep their values" * unless_compiled()) {
    Tensor<> total = zeros({}), halfway;
    for (int i = 1; i <= 1500; ++i) {
      total += full({}, static_cast<float>(i));
      if (i == 100) halfway = total;
    }
    CHECK(launches_in([&] { CHECK(total.item() == 1500 * 1501 / 2); }) <= 4);
    CHECK(halfway.item() == 5050);
  }

  TEST_CASE("a list is summed in a trace and under two gradients, and misuse is named") {
    const auto cubes = [](const Real& x) { return sum(Reals{x * x * x, x * x * x, Real(full({}, 1.0))}); };
    const Real x = full({}, 2.0);
    CHECK(compile(cubes)(x).item() == 17);
    CHECK(grad(cubes)(x).item() == 24);
    CHECK(grad(grad(cubes))(x).item() == 24);
    check_throws<ShapeError>([] { sum(Reals{}); }, {"empty"});
    check_throws<ShapeError>([&] { sum(Reals{x, zeros<double>({2})}); }, {"()", "(2,)"});
  }

  TEST_CASE("a bad label in a batch is named, and changes no parameter") {
    const Model model;
    optim::SGD optimizer(model, {.lr = 1});
    const Numbers before = numbers(model.right.weight);
    const auto step = [&] {
      const auto losses = [&] {
        return sum(Reals{model.loss(model.leaf(id(0)), id(1)), model.loss(model.leaf(id(1)), id(9))});
      };
      optimizer.step(value_and_grad(model, losses).second);
      eval(model.scale);
    };
    check_throws<IndexError>(step, {"9"});
    check_equal(model.right.weight, before);
  }

  TEST_CASE("scalars are gathered rightly when a long plan's buffers keep moving") {
    const Model model;
    const auto deep = compile([&](const Id& word) {
      Real h = model.table(word);
      for (int layer = 0; layer < 5; ++layer) h = tanh(model.left(h));
      return h;
    });
    const Numbers first = numbers(deep(id(1))), second = numbers(deep(id(2)));
    std::vector<Id> clutter;  // It takes the memory that the last batch has freed.
    for (int round = 0; round < 12; ++round) {
      const Real a = deep(id(1)), b = deep(id(2));
      eval(a, b);
      check_close(a, first);
      check_close(b, second);
      for (int i = 0; i < 3; ++i) clutter.push_back(indices({0, 0, 0, 0}));
    }
  }

  TEST_CASE("the gradient of a stack of matrices is not kept for each use" * cpu_only()) {
    const Parameter<double> stacked(ones<double>({4, 128, 128}));
    const Real x = ones<double>({128});
    const Stats before = stats();
    const auto grads = value_and_grad(stacked, [&] {
                         Reals terms;
                         for (int i = 0; i < 256; ++i) terms.emplace_back(sum(matmul(x, stacked)));
                         return sum(terms);
                       }).second;
    check_equal(max(abs(grads[stacked] - 256)), {0});
    CHECK(stats().peak_bytes <= std::max(before.peak_bytes, before.live_bytes + (16 << 20)));
  }

  TEST_CASE("gradients stay on their model's device, and one from elsewhere is refused") {
    Model model;
    move_to(model, other_device());
    const Numbers before = numbers(model.table.weight[2]);
    const auto lookup = compile([&](const Id& word) { return model.table(word); });
    optim::SGD optimizer(model.table, {.lr = 1});
    optimizer.step(value_and_grad(model.table, [&] { return sum(lookup(2)); }).second);
    check_close(model.table.weight[2] + 1, before);

    const Real x = ones<double>({2, 2}), away = x.to(other_device());
    const auto pullback = vjp([&](const Real& w) { return Reals{matmul(x, w), matmul(x, w)}; }, x).second;
    check_throws<DeviceError>([&] { pullback(Reals{away, away}); }, {"cannot be combined"});
  }
}
