// Exact kernel counts. Each result is also compared with the reference device's, so that fewer kernels
// cannot come at the price of wrong numbers.
#include "support.hpp"

#include <cstdlib>

using namespace support;

namespace {

using Tensors = std::vector<Tensor<>>;

/// `build` makes its inputs and returns tensors that have not been computed.
template <class Build>
void check_kernels(std::int64_t expected, Build build) {
  const Tensors results = build();
  CHECK(cost_of([&] {
          for (const Tensor<>& result : results) eval(result);
        }).launches == expected);
  check_against_reference(build, 1e-5);
}

auto layer_norm(const auto& x, const Tensor<>& gain, const Tensor<>& bias) {
  const auto centred = x - mean(x, -1, keepdims);
  return centred * rsqrt(mean(centred * centred, -1, keepdims) + 1e-5) * gain + bias;
}

const Shape row_shapes[] = {{2, 3}, {37, 100}, {3, 5, 64}, {40, 1000}, {2, 40000}};

}  // namespace

TEST_SUITE("fusion") {
  TEST_CASE("softmax of an elementwise chain is one kernel, and so is its gradient") {
    for (const Shape& shape : row_shapes) {
      CAPTURE(shape);
      const auto activation = [&](const Tensor<>& x) {
        return softmax(tanh(x * noise({shape.back()}, 2) + noise({shape.back()}, 3)), -1);
      };
      check_kernels(1, [&] { return Tensors{activation(noise(shape))}; });
      check_kernels(
          1, [&] { return Tensors{std::get<0>(vjp(activation, noise(shape)).second(noise(shape, 4)))}; });
      check_kernels(1, [&] {
        return Tensors{
            grad([&](const Tensor<>& x) { return sum(activation(x) * noise(shape, 4)); })(noise(shape))};
      });
    }
  }

  TEST_CASE("a hand-composed layer norm is one kernel, and so is its gradient for x") {
    for (const Shape& shape : row_shapes) {
      CAPTURE(shape);
      const auto normalise = [&](const Tensor<>& x) {
        return layer_norm(x, noise({shape.back()}, 2), noise({shape.back()}, 3));
      };
      check_kernels(1, [&] { return Tensors{normalise(noise(shape))}; });
      check_kernels(
          1, [&] { return Tensors{std::get<0>(vjp(normalise, noise(shape)).second(noise(shape, 4)))}; });
    }
  }

  TEST_CASE("the gradients of a large layer norm's weights ride in the kernel of its input's") {
    // It takes enough rows to fill the machine. CTest makes the simulated GPU a small one.
    const bool is_large_gpu = default_device() != Device::cpu() && std::getenv("SINTER_SIM") == nullptr;
    const std::int64_t rows = is_large_gpu ? 4096 : 2048, aligned = is_large_gpu ? 2200 : 132;
    for (const std::int64_t width : {aligned, aligned - 1}) {
      CAPTURE(width);
      const auto gradients = [&] {
        const auto all = [](const Tensors& x) {
          const auto [dx, dgain, dbias] =
              vjp([](const auto&... xs) { return layer_norm(xs...); }, x[0], x[1], x[2]).second(x[3]);
          return Tensors{dx, dgain, dbias};
        };
        return compile(all)(
            Tensors{noise({rows, width}), noise({width}, 2), noise({width}, 3), noise({rows, width}, 4)});
      };
      check_kernels(2, gradients);  // The other adds up both weights' partial sums.
    }
  }

  TEST_CASE("reductions along any one axis fuse with what comes before and after") {
    for (const int axis : {0, 1, 2}) {
      CAPTURE(axis);
      check_kernels(1, [&] { return Tensors{log_softmax(exp(noise({20, 7, 36})), axis) * 2}; });
    }
    check_kernels(1, [] {
      const Tensor<> x = noise({6, 4, 5, 8});
      const auto centred = x - mean(x, {0, 2, 3}, keepdims);
      return Tensors{centred / sqrt(mean(square(centred), {0, 2, 3}, keepdims))};
    });
  }

  TEST_CASE("views and gathers fuse into a reduction") {
    check_kernels(1, [] {
      const auto rows = take(noise({50, 24}), tensor<std::int64_t>({3, 49, 3, -1, 0}), 0);
      return Tensors{sqrt(sum(square(flip(slice(transpose(rows), 0, 2, 20, 3), 1)), 0))};
    });
    check_kernels(1, [] { return Tensors{max(reshape(noise({6, 8}) + noise({8}, 2), {-1, 4}), {1})}; });
  }

  TEST_CASE("a view launches nothing") {
    check_kernels(
        0, [] { return Tensors{reshape(flip(slice(transpose(noise({6, 8})), 0, 1, 7), 1), {2, 3, 6})}; });
  }

  TEST_CASE("compile fuses across statements") {
    check_kernels(1, [] {
      const auto steps = [](const Tensor<>& x) {
        const Tensor<> peak = max(x, {1}, keepdims);
        const Tensor<> weights = exp(x - peak);
        const Tensor<> total = sum(weights, 1, keepdims);
        return Tensors{weights / total, log(total) + peak};
      };
      return compile(steps)(noise({9, 70}));
    });
  }

  TEST_CASE("cross-entropy and its gradient share one pass over the logits") {
    check_kernels(2, [] {  // The second kernel averages the examples' losses.
      const auto both = [](const Tensor<>& logits, const Tensor<std::int64_t>& labels) {
        const auto [loss, gradient] =
            value_and_grad([&](const Tensor<>& x) { return cross_entropy(x, labels); })(logits);
        return Tensors{loss, gradient};
      };
      return compile(both)(noise({4, 100}), tensor<std::int64_t>({0, 99, 7, 7}));
    });
  }

  TEST_CASE("the gradients of disjoint slices are written side by side") {
    check_kernels(1, [] {
      const auto gates = [](const Tensor<>& x) {
        return sum(sigmoid(slice(x, 1, 0, 8)) * tanh(slice(x, 1, 8, 16)));
      };
      return Tensors{grad(gates)(noise({5, 16}))};
    });
  }

  TEST_CASE("a product that a statement uses three times is computed once") {
    const Tensor<> x = noise({4, 8}), w = noise({8, 8}, 2);
    const auto statement = [&](const Tensor<>& weight) {
      const auto h = matmul(x, weight);
      return h * h + h;
    };
    const std::int64_t one = cost_of([&] { eval(matmul(x, w)); }).library_calls;
    CHECK(cost_of([&] { eval(statement(w)); }).library_calls == one);
    CHECK(cost_of([&] {
            eval(grad([&](const Tensor<>& weight) { return sum(statement(weight)); })(w));
          }).library_calls == 2 * one);
  }

  TEST_CASE("a kernel is split before it has too many arguments") {
    const auto total = [] {
      Tensors terms;
      for (unsigned i = 0; i < 300; ++i) terms.push_back(noise({10}, i));
      return Tensors{compile([](const Tensors& xs) {
        Tensor<> sum = xs[0];
        for (std::size_t i = 1; i < xs.size(); ++i) sum += xs[i] * (1.0 / static_cast<double>(i));
        return sum;
      })(terms)};
    };
    CHECK(launches_of(total()[0]) > 1);
    check_against_reference(total, 1e-5);
  }

  TEST_CASE("long reductions are split, with or without a remainder") {
    for (const Shape& shape :
         {Shape{131072}, Shape{100003}, Shape{2048, 8}, Shape{1031, 5}, Shape{3, 1500, 2, 4}}) {
      CAPTURE(shape);
      check_against_reference(
          [&] {
            const Tensor<> x = noise(shape) + 1;
            return Tensors{sum(x), mean(x, shape.rank() / 3), max(x, {shape.rank() / 3})};
          },
          1e-5);
    }
  }

  TEST_CASE("sizes and numbers are arguments, not part of a kernel") {
    const auto kernels_for = [](int first, int last) {
      const Stats cost = cost_of([&] {
        for (int n = first; n < last; ++n)
          CHECK(sum(n * tensor(std::vector<float>(static_cast<std::size_t>(n), 1)) + 1).item() ==
                n * (n + 1));
      });
      return cost.compilations + cost.disk_hits;
    };
    CHECK(kernels_for(1, 300) <= (default_device() == Device::cpu() ? 2 : 10));
    CHECK(kernels_for(300, 500) == 0);
  }
}
