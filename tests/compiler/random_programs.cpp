// Seeded random programs, compiled whole and run statement by statement, against the reference device.
// RANDOM_PROGRAMS=FIRST:COUNT runs other seeds.
#include "support.hpp"

#include <cstdio>
#include <cstdlib>
#include <numeric>

using namespace support;

namespace {

/// The same seed always makes the same choices, so each device builds the same program.
template <class T>
class RandomProgram {
 public:
  using Tensors = std::vector<Tensor<T>>;

  explicit RandomProgram(unsigned seed) : generator_(seed) {}

  /// Dense, transposed, strided and reversed views, with sizes on both sides of every vector width.
  Tensors make_inputs() {
    static constexpr std::int64_t sizes[] = {1, 2, 3, 4, 4, 5, 8, 12, 16, 17, 33, 64, 100};
    Shape full;
    for (int rank = 1 + below(4); full.rank() < rank;) {
      const std::int64_t size = below(60) == 0 ? 0 : sizes[below(std::ssize(sizes))];
      full.push_back(full.elements() * size > 3000 ? 2 : size);
    }
    Tensors inputs;
    for (int i = 0; i < 3; ++i) {
      Shape shape = i == 0 ? full : Shape(full.part(below(full.rank()), full.rank()));
      for (std::int64_t& extent : shape) extent = i > 0 && below(4) == 0 ? 1 : extent;
      inputs.push_back(laid_out(shape));
    }
    return inputs;
  }

  Tensors run(const Tensors& inputs) {
    static constexpr Tensor<T> (RandomProgram::* kinds[])(const Tensor<T>&) = {
        &RandomProgram::compute,   &RandomProgram::compute,        &RandomProgram::rearrange,
        &RandomProgram::rearrange, &RandomProgram::apply_function, &RandomProgram::work_along_axis,
        &RandomProgram::slide};
    values_ = inputs;
    for (int steps = 3 + below(10); steps > 0; --steps) {
      Tensor<T> next = (this->*kinds[below(std::ssize(kinds))])(pick());
      if (next.size() <= 20000 && next.rank() <= 8) values_.push_back(next);
    }
    return {values_.back(), pick()};
  }

 private:
  int below(std::int64_t bound) { return static_cast<int>(generator_() % static_cast<unsigned>(bound)); }
  unsigned next_seed() { return static_cast<unsigned>(generator_()); }

  Tensor<T> laid_out(Shape shape) {
    const int axis = below(shape.rank());
    switch (below(8)) {
      case 0:
        if (shape.rank() < 2) break;
        std::swap(shape.back(), shape[shape.rank() - 2]);
        return transpose(noise<T>(shape, next_seed()));
      case 1:
        return flip(noise<T>(shape, next_seed()), axis);
      case 2: {
        const int step = 1 + below(2);
        shape[axis] = shape[axis] * step + 1;
        return slice(noise<T>(shape, next_seed()), axis, 1, shape[axis], step);
      }
      default:
        break;
    }
    return noise<T>(shape, next_seed());
  }

  /// Mostly a recent value, so that programs are deep as well as wide.
  Tensor<T> pick() {
    const std::int64_t reach = below(3) == 0 ? std::ssize(values_) : 2;
    return *(values_.end() - 1 - below(reach));
  }

  /// A value that broadcasts against `x`.
  Tensor<T> partner_of(const Tensor<T>& x) {
    for (int attempt = 0; attempt < 8; ++attempt) {
      const Tensor<T> other = pick();
      const auto fits = [](std::int64_t a, std::int64_t b) { return a == b || a == 1 || b == 1; };
      const int shared = std::min(x.rank(), other.rank());
      if (std::equal(x.shape().end() - shared, x.shape().end(), other.shape().end() - shared, fits))
        return other;
    }
    return x;
  }

  std::vector<int> some_axes(const Tensor<T>& x) {
    std::vector<int> axes;
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (below(2) == 0) axes.push_back(axis);
    }
    return axes;
  }

  /// Every op is well conditioned and keeps magnitudes near 1, so that one tolerance serves all programs.
  Tensor<T> compute(const Tensor<T>& x) {
    const Tensor<T> y = partner_of(x);
    const bool has_rows = x.rank() > 0 && x.size() > 0;
    const int axis = has_rows ? below(x.rank()) : 0;
    const std::vector<int> axes = some_axes(x);
    switch (below(has_rows ? 16 : 9)) {  // clang-format off
      case 0: return x + y;
      case 1: return x * tanh(y);
      case 2: return x - 0.5 * y;
      case 3: return x / (2 + cos(y));
      case 4: return where(x > 0.1, sin(x), y);
      case 5: return maximum(x, 0.25 * y + 0.1);
      case 6: return gelu(x) + relu(x - 0.2);
      case 7: return log1p(square(x)) - sigmoid(x);
      case 8: return sum(x, axes) / (1 + static_cast<double>(x.size()) / static_cast<double>(1 + sum(x, axes).size()));
      case 9: return x - mean(x, axes, keepdims);
      case 10: return mean(x * x, axis, keepdims);
      case 11: return max(x, axes, keepdims);
      case 12: return softmax(x, axis);
      case 13: return 0.25 * log_softmax(x, axis);
      case 14: return 0.25 * logsumexp(x, axes);
      default: return multiply(x);
    }  // clang-format on
  }

  Tensor<T> apply_function(const Tensor<T>& x) {
    const Tensor<T> y = partner_of(x), unit = 0.8 * tanh(x);
    const auto whole = [&] { return cast<std::int32_t>(floor(5.3 * unit + 0.37)); };
    switch (below(14)) {  // clang-format off
      case 0: return asin(unit) * acos(unit) - atanh(unit);
      case 1: return tan(unit) + atan(x) * asinh(y);
      case 2: return sinh(unit) / cosh(unit) + acosh(2 + unit);
      case 3: return atan2(x, 2 + sin(y)) * hypot(unit, 1);
      case 4: return log2(2 + unit) - log10(2 + unit) * log(2 + cos(y));
      case 5: return logaddexp(x, y) - softplus(y) + silu(unit);
      case 6: return erf(x) * expm1(unit) + gelu_tanh(y) * exp(unit);
      case 7: return pow(2 + unit, sin(y)) * rsqrt(2 + unit) - sqrt(2 + unit) * reciprocal(3 + unit);
      case 8: return clip(x, -0.3, 0.4) + elu(y - 0.1) + minimum(abs(x - 0.3), 0.7);
      case 9: return copysign(unit + 1, y - 0.1) * sign(x - 0.1) + stop_gradient(y);
      case 10: return x + 0.1 * (ceil(3.1 * unit + 0.13) + round(3.3 * unit) + trunc(2.9 * unit));
      case 11: return remainder(unit + 0.11, 0.37) + fmod(unit, 0.41) + 0.1 * floor_divide(unit + 0.11, 0.37);
      case 12: return x + 0.1 * cast<T>(floor_divide(whole(), 3) + remainder(whole(), -4) + (((whole() << 1) ^ 5) & ~(whole() >> 1)));
      default: return where((isfinite(x) && !isnan(y)) ^ signbit(x - 0.1), x, nextafter(y, 9));
    }  // clang-format on
  }

  Tensor<T> work_along_axis(const Tensor<T>& x) {
    if (x.rank() == 0) return expand_dims(x, 0);
    const int axis = below(x.rank());
    const std::int64_t extent = x.shape()[axis];
    const auto size = static_cast<double>(extent + 1);
    // Ties that only rounding breaks would be ordered differently on each device.
    const auto untied = [&] { return Tensor<T>(x + 0.1 * noise<T>(x.shape(), next_seed())); };
    switch (below(x.size() > 0 ? 12 : 8)) {  // clang-format off
      case 0: return cumsum(x, axis) / size;
      case 1: return cumprod(1 + tanh(x) / size, axis);
      case 2: return prod(1 + tanh(x) / size, axis, keepdims);
      case 3: return extent > 64 ? x : sort(untied(), axis, {.descending = below(2) == 0});
      case 4: return roll(x, below(7), axis);
      case 5: return x.rank() < 2 ? x : tril(x, below(3) - 1) - 0.5 * triu(x);
      case 6: return x + 0.5 * uniform<T>(x.shape()) * normal<T>({});
      case 7: return vmap([](const Tensor<T>& part) { return part * sum(sin(part)) / (1.0 + static_cast<double>(part.size())); }, {axis})(x);
      case 8: return variance(x, axis, Correction{0}, keepdims);
      case 9: return take_along_axis(x, argmin(untied(), axis, keepdims), axis) + min(untied(), {axis}, keepdims);
      case 10: return scatter_add(x, axis, integers(0, extent, x.shape()), sin(x)) / 2;
      default: return x.rank() != 2 ? x : Tensor<T>(cross_entropy(x, integers(0, x.shape()[1], {x.shape()[0]})) / 4);
    }  // clang-format on
  }

  /// Gives its channels last, which the ops that follow must then cope with.
  Tensor<T> slide(const Tensor<T>& x) {
    if (x.rank() < 3 || x.size() == 0) return x.rank() < 2 ? x : Tensor<T>(expand_dims(x, 1));
    const Shape& shape = x.shape();
    const Tensor<T> images = reshape(x, {-1, shape[-3], shape[-2], shape[-1]});
    const std::int64_t channels = shape[-3], groups = std::gcd(channels, 1 + below(4));
    const std::int64_t height = 1 + below(std::min<std::int64_t>(3, shape[-2])),
                       width = 1 + below(std::min<std::int64_t>(3, shape[-1]));
    const int stride = 1 + below(3), padding = height > 1 && width > 1 ? below(2) : 0;
    const bool ceil_mode = below(2) == 0;
    const auto filters = [&] {
      const Shape size{channels, channels / groups, height, width};
      return Tensor<T>(noise<T>(size, next_seed()) * cos(mean(x)) /
                       static_cast<double>(size[1] * height * width));
    };
    const auto untied = [&] { return Tensor<T>(images + 0.1 * noise<T>(images.shape(), next_seed())); };
    switch (below(7)) {  // clang-format off
      case 0: return conv2d(images, filters(), {.stride = stride, .padding = padding, .groups = groups});
      case 1: return conv_transpose2d(images, filters(), {.stride = {1, stride}, .dilation = 1 + padding, .groups = groups});
      case 2: return max_pool2d(untied(), {.window = {height, width}});
      case 3: return max_pool2d(untied(), {.window = {height, width}, .stride = stride, .padding = padding, .ceil_mode = ceil_mode});
      case 4: return avg_pool2d(images, {.window = {height, width}, .stride = stride, .padding = padding, .ceil_mode = ceil_mode, .count_include_pad = below(2) == 0});
      case 5: return adaptive_avg_pool2d(images, {stride, height + width});
      default: return adaptive_max_pool2d(untied(), {height + width, stride});
    }  // clang-format on
  }

  Tensor<T> multiply(const Tensor<T>& x) {
    const auto inner = static_cast<double>(x.shape().back());
    if (x.rank() >= 2 && below(2) == 0) return matmul(x, transpose(x)) / inner;
    const Shape shape{1 + below(4), x.shape().back()};
    const Tensor<T> weight = sin(reshape(mean(x) + arange<T>(shape.elements()), shape) / 64);
    if (x.rank() >= 2 && below(2) == 0) return transpose(matmul(weight, transpose(x))) / inner;
    return matmul(x, transpose(weight)) / inner;
  }

  Tensor<T> rearrange(const Tensor<T>& x) {
    if (x.rank() == 0) return broadcast_to(x, {1 + below(5)});
    const int axis = below(x.rank());
    const std::int64_t extent = x.shape()[axis];
    switch (below(8)) {
      case 0: {
        std::vector<int> order(static_cast<std::size_t>(x.rank()));
        std::iota(order.begin(), order.end(), 0);
        for (auto i = order.begin(); i != order.end(); ++i) std::iter_swap(i, i + below(order.end() - i));
        return permute(x, order);
      }
      case 1:
        return reshape(x, factors_of(x.size()));
      case 2: {
        const int start = below(extent / 2 + 1), step = 1 + below(2);
        return below(4) == 0 ? Tensor<T>(slice(x, axis, -1, start, -step))
                             : slice(x, axis, start, extent, step);
      }
      case 3:
        return flip(x, axis);
      case 4:
        return concat({x, tanh(x), slice(x, axis, 0, 1)}, axis);
      case 5: {
        std::vector<std::int64_t> indices(extent == 0 ? 0 : static_cast<std::size_t>(1 + below(20)));
        for (std::int64_t& index : indices) index = below(2 * extent) - extent;
        return take(x, tensor(indices), axis);
      }
      case 6: {
        Shape grown{2};
        grown.append(x.shape());
        return broadcast_to(x, grown);
      }
      default:
        return slice(x, axis, 0, extent / 2) * slice(x, axis, extent - extent / 2, extent);
    }
  }

  Shape factors_of(std::int64_t size) {
    Shape shape;
    for (int attempt = 0; attempt < 3 && size > 0; ++attempt) {
      const std::int64_t factor = std::gcd(size, 1 + below(24));
      shape.push_back(factor);
      size /= factor;
    }
    shape.push_back(size);
    return shape;
  }

  std::mt19937 generator_;
  Tensors values_;
};

/// The program's outputs, then the gradients of a weighted sum of them.
template <class T>
std::vector<Tensor<T>> values_and_gradients(unsigned seed, bool compiled) {
  using Tensors = std::vector<Tensor<T>>;
  sinter::seed(seed);
  RandomProgram<T> program(seed);
  const auto both = [&](const Tensors& inputs) {
    auto [results, pullback] = vjp([&](const Tensors& xs) { return program.run(xs); }, inputs);
    const Tensors upstream{cos(results[0]), results[1] + 0.5};
    const auto [gradients] = pullback(upstream);
    results.insert(results.end(), gradients.begin(), gradients.end());
    return results;
  };
  const Tensors inputs = program.make_inputs();
  return compiled ? compile(both)(inputs) : both(inputs);
}

template <class T>
void check_programs(bool compiled, unsigned first, unsigned count, double tolerance) {
  if (const char* range = std::getenv("RANDOM_PROGRAMS"))
    REQUIRE(std::sscanf(range, "%u:%u", &first, &count) == 2);
  for (unsigned seed = first; seed < first + count; ++seed) {
    CAPTURE(seed);
    check_against_reference([&] { return values_and_gradients<T>(seed, compiled); }, tolerance);
  }
}

}  // namespace

TEST_SUITE("random-programs") {
  TEST_CASE("compiled, in float") { check_programs<float>(true, 0, 40, 2e-5); }
  TEST_CASE("compiled, in double") { check_programs<double>(true, 100, 20, 1e-12); }
  TEST_CASE("statement by statement, in float") { check_programs<float>(false, 200, 8, 2e-5); }
}
