// Functions without parameters, as layers for a `Sequential`.
#pragma once

#include <sinter/detail/compose.hpp>
#include <sinter/module.hpp>

#include <cstdint>
#include <utility>

namespace sinter::nn {

// NOLINTBEGIN(bugprone-macro-parentheses): Layer is a name.
#define SINTER_ACTIVATION(Layer, result)                                                                \
  struct Layer {                                                                                        \
    template <detail::TensorLike X>                                                                     \
    Tensor<detail::ElementOf<X>> operator()(const X& x, ir::Location at = ir::Location::here()) const { \
      const runtime::CalledFrom called_from(at);                                                        \
      return result;                                                                                    \
    }                                                                                                   \
    [[nodiscard]] static auto sinter_members() { return detail::reflect({}); }                          \
  }
// NOLINTEND(bugprone-macro-parentheses)

SINTER_ACTIVATION(Identity, x);
SINTER_ACTIVATION(ReLU, relu(x));
SINTER_ACTIVATION(GELU, gelu(x));
SINTER_ACTIVATION(SiLU, silu(x));
SINTER_ACTIVATION(Sigmoid, sigmoid(x));
SINTER_ACTIVATION(Softplus, softplus(x));
SINTER_ACTIVATION(Tanh, tanh(x));

#undef SINTER_ACTIVATION

struct LeakyReLU {
  template <detail::TensorLike X>
  Tensor<detail::ElementOf<X>> operator()(const X& x, ir::Location at = ir::Location::here()) const {
    return where(x > 0, x, x * negative_slope, at);
  }

  double negative_slope = 0.01;
  SINTER_MODULE(LeakyReLU, negative_slope);
};

struct ELU {
  template <detail::TensorLike X>
  Tensor<detail::ElementOf<X>> operator()(const X& x, ir::Location at = ir::Location::here()) const {
    const runtime::CalledFrom called_from(at);
    return elu(x, alpha);
  }

  double alpha = 1;
  SINTER_MODULE(ELU, alpha);
};

struct Softmax {
  template <detail::TensorLike X>
  Tensor<detail::ElementOf<X>> operator()(const X& x, ir::Location at = ir::Location::here()) const {
    return softmax(x, axis, at);
  }

  std::int64_t axis = -1;
  SINTER_MODULE(Softmax, axis);
};

struct LogSoftmax {
  template <detail::TensorLike X>
  Tensor<detail::ElementOf<X>> operator()(const X& x, ir::Location at = ir::Location::here()) const {
    return log_softmax(x, axis, at);
  }

  std::int64_t axis = -1;
  SINTER_MODULE(LogSoftmax, axis);
};

/// Merges the axes from `start` to `end`, both included: by default, all but the batch.
struct Flatten {
  template <detail::TensorLike X>
  Tensor<detail::ElementOf<X>> operator()(const X& x, ir::Location at = ir::Location::here()) const {
    const ir::Call call = detail::call_of("Flatten", at);
    const Shape& shape = x.shape();
    const int first = call.axis(start, shape), last = call.axis(end, shape);
    if (first > last)
      call.fail("axis ", start, " comes after axis ", end, " in shape ", shape, ". Swap them.");
    return reshape(
        x, detail::spliced(shape, first, last + 1, {Shape(shape.part(first, last + 1)).elements()}), at);
  }

  std::int64_t start = 1, end = -1;
  SINTER_MODULE(Flatten, start, end);
};

}  // namespace sinter::nn
