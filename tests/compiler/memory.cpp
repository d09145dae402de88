// What a training step launches and allocates, and when buffers are reused.
#include "support.hpp"

using namespace support;

namespace {

struct Mlp {
  nn::Linear<> first{20, 32}, second{32, 16}, out{16, 10};
  SINTER_MODULE(Mlp, first, second, out);

  Tensor<> operator()(const Tensor<>& x) const { return out(relu(second(relu(first(x))))); }
};

/// Parameters of many shapes, few of them a whole number of vectors.
struct Many {
  explicit Many(int count) {
    for (int i = 0; i < count; ++i)
      all.emplace_back(noise(i % 2 == 0 ? Shape{2 + i} : Shape{i, 3 + i % 40}, static_cast<unsigned>(i)));
  }

  std::vector<Parameter<>> all;
  SINTER_MODULE(Many, all);
};

/// The parameters after three steps of Adam, and what the last step cost.
std::pair<std::vector<Tensor<>>, Stats> after_adam(int count) {
  Many model(count);
  optim::Adam optimizer(model, {.lr = 0.1});
  const Gradients gradients = value_and_grad(model, [&] {
                                Tensor<> total = zeros({});
                                for (const Parameter<>& parameter : model.all)
                                  total += sum(square(parameter));
                                return total;
                              }).second;
  optimizer.step(gradients);
  optimizer.step(gradients);
  const Stats cost = cost_of([&] { optimizer.step(gradients); });
  return {{model.all.begin(), model.all.end()}, cost};
}

}  // namespace

TEST_SUITE("memory") {
  TEST_CASE(
      "a compiled MLP step launches at most 16 kernels beside its products, and allocates nothing once "
      "warm") {
    Mlp model;
    optim::Adam optimizer(model);
    const auto step = compile([&](const Tensor<>& x, const Tensor<std::int64_t>& labels) {
      const auto [loss, grads] = value_and_grad(model, [&] { return cross_entropy(model(x), labels); });
      optimizer.step(grads);
      return loss;
    });
    const Tensor<> x = noise({8, 20});
    const Tensor labels = tensor<std::int64_t>({0, 1, 2, 3, 9, 8, 7, 6});
    const float first = step(x, labels).item();
    step(x, labels);

    const Stats one = cost_of([&] { step(x, labels); });
    if (one.library_calls > 0) {
      CHECK(one.library_calls == 8);  // Three forward, three for the weights and two for the activations.
      CHECK(one.launches <= 16);
    } else {
      CHECK(one.launches <= 16 + 8);  // With no library, the products are generated kernels too.
    }

    const Stats many = cost_of([&] {
      for (int i = 0; i < 20; ++i) step(x, labels);
    });
    CHECK(many.compilations + many.disk_hits == 0);
    CHECK(many.allocations == 0);
    CHECK(many.live_bytes == 0);
    CHECK(step(x, labels).item() < first);
  }

  TEST_CASE(
      "an optimizer's parameters share launches, in place, with kernels that do not depend on their number") {
    // What all parameters share, their step counters, their elements. A GPU takes 4 KB of arguments at a
    // time.
    const bool is_cpu = default_device() == Device::cpu();
    check_against_reference([] { return after_adam(12).first; }, 1e-6);
    CHECK(after_adam(50).second.launches == 3);
    Stats last_step;
    const Stats all = cost_of([&] {
      check_against_reference(
          [&, is_first = true]() mutable {
            const auto [parameters, cost] = after_adam(150);
            if (std::exchange(is_first, false)) last_step = cost;
            return parameters;
          },
          1e-6);
    });
    CHECK(last_step.launches == (is_cpu ? 3 : 6));
    CHECK(last_step.allocations == 0);
    CHECK(last_step.peak_bytes == 0);
    CHECK(all.compilations + all.disk_hits <= (is_cpu ? 0 : 4));  // A GPU has other kernels for longer sums.
  }

  TEST_CASE("dead temporaries lend their memory, and a weight's gradient does not keep its operands alive") {
    constexpr std::int64_t layers = 6, rows = 4096, width = 16, activation_bytes = rows * width * 4;
    const auto activations_held = [&](const char* reuse) {
      ::setenv("SINTER_REUSE_MEMORY", reuse, 1);
      std::vector<Parameter<>> weights(layers);
      for (Parameter<>& weight : weights) weight = Parameter(noise({width, width}));
      const auto step = compile([&](const Tensor<>& x) {
        const auto [loss, grads] = value_and_grad(weights, [&] {
          Tensor<> y = x;
          for (const Parameter<>& weight : weights) y = matmul(y, weight);
          return sum(y);
        });
        for (Parameter<>& weight : weights) weight.assign(weight - 1e-9 * grads[weight]);
      });
      const Tensor<> x = noise({rows, width});
      const Tensor<> ballast =
          noise({std::max<std::int64_t>(stats().peak_bytes - stats().live_bytes, 4) / 4});
      const std::int64_t before = stats().live_bytes;  // The ballast has brought this up to the peak.
      step(x);
      ::unsetenv("SINTER_REUSE_MEMORY");
      return (stats().peak_bytes - before) / activation_bytes;
    };
    CHECK(activations_held("1") <= layers + 1);
    CHECK(activations_held("0") >= 2 * layers - 1);
  }

  TEST_CASE("a kernel never overwrites what another in its launch still reads") {
    check_against_reference(
        [] {
          const auto both = [](const Tensor<>& x, const Tensor<>& y, const Tensor<>& z) {
            return std::vector<Tensor<>>{slice(x, 0, 4, 9000) * y, x * z};
          };
          return compile(both)(noise({9004}), noise({8996}, 2), noise({9004}, 3));
        },
        1e-6);
  }

  TEST_CASE("an update overwrites a buffer only when nothing else can see it") {
    constexpr std::int64_t size = 70001;  // No other test leaves a free block of this size.
    Tensor<> x = noise({size});
    const float start = sum(slice(x, 0, 0, 1)).item();
    const Stats alone = cost_of([&] {
      x += 1;
      eval(x);
    });
    CHECK(alone.allocations == 0);

    const Tensor<> copy = x, view = slice(x, 0, 0, 1);
    x += 1;
    eval(x, view);
    CHECK(slice(x, 0, 0, 1).item() == start + 1 + 1);
    CHECK(slice(copy, 0, 0, 1).item() == start + 1);
    CHECK(view.item() == start + 1);
  }

  TEST_CASE("temporaries share memory when their lives do not overlap") {
    const Tensor<> x = noise({64, 64}) / 8;
    const auto h = matmul(matmul(matmul(matmul(matmul(x, x), x), x), x), x);
    CHECK(explain(h).find("5 steps and 32768 bytes of temporaries") != std::string::npos);
  }

  TEST_CASE("a loop that never reads a result does not keep its inputs") {
    constexpr std::int64_t size = 1 << 20, rounds = 100;
    const std::vector<float> ones(size, 1);
    Tensor<> total = zeros({1});
    const std::int64_t before = stats().live_bytes;
    std::int64_t most = 0;
    for (int i = 0; i < rounds; ++i) {
      total += slice(tensor(ones), 0, 0, 1);
      most = std::max(most, stats().live_bytes - before);
    }
    CHECK(most < rounds * size * 4 / 2);
    CHECK(total.item() == rounds);
  }
}
