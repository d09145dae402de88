// Fused kernels. Unless a workload says otherwise, it computes its outputs and every gradient.
#include "source.hpp"
#include "workloads.hpp"

#include <limits>
#include <memory>

using namespace sinter;

namespace bench {
namespace {

using Shapes = std::vector<Shape>;
using Function = std::function<Tensors(const Tensors&)>;

Tensors random_tensors(const Shapes& shapes, Source source = {}) {
  Tensors tensors;
  for (const Shape& shape : shapes) tensors.push_back(source.bell(shape));
  return tensors;
}

std::int64_t bytes_in(const Tensors& tensors) {
  std::int64_t bytes = 0;
  for (const Tensor<>& x : tensors) bytes += x.size() * 4;
  return bytes;
}

/// `function` maps `inputs` to tensors that take `output_bytes`.
Prepared repeat(const Function& function, const Tensors& inputs, std::int64_t output_bytes) {
  return {[compiled = compile([function](const Tensors& x) { return function(x); }), inputs](int repeats) {
            std::vector<Tensors> results;
            results.reserve(static_cast<std::size_t>(repeats));
            for (int i = 0; i < repeats; ++i) results.push_back(compiled(inputs));
            eval(results);
            return std::move(results.back());
          },
          bytes_in(inputs) + output_bytes};
}

Prepared both_passes(const Function& forward, Shapes shapes, const Shapes& output_shapes,
                     const Source& source = {}) {
  const auto both = [forward, inputs = std::ssize(shapes)](const Tensors& all) {
    auto [results, pullback] =
        vjp([&](const Tensors& x) { return forward(x); }, Tensors(all.begin(), all.begin() + inputs));
    const auto [gradients] = pullback(Tensors(all.begin() + inputs, all.end()));
    results.insert(results.end(), gradients.begin(), gradients.end());
    return results;
  };
  shapes.insert(shapes.end(), output_shapes.begin(), output_shapes.end());
  const Tensors arguments = random_tensors(shapes, source);
  return repeat(both, arguments, bytes_in(arguments));
}

Prepared bias_gelu(const Shape& rows) {
  return both_passes([](const Tensors& x) { return Tensors{gelu_tanh(x[0] + x[1])}; }, {rows, {rows[1]}},
                     {rows});
}

Prepared softmax_xent(const Shape& logits) {
  Source source;
  const Tensor labels = source.integers({logits[0]}, logits[1]);
  return both_passes([labels](const Tensors& x) { return Tensors{cross_entropy(x[0], constant(labels))}; },
                     {logits}, {Shape{}}, source);
}

Prepared layernorm_residual(const Shape& rows) {
  const Shape row{rows[1]};
  const auto forward = [row](const Tensors& x) { return Tensors{layer_norm(x[0] + x[1], row, x[2], x[3])}; };
  Prepared prepared = both_passes(forward, {rows, rows, row, row}, {rows});
  prepared.least_bytes -= rows.elements() * 4;  // The two inputs have one gradient between them.
  return prepared;
}

Prepared masked_softmax(const Shape& scores) {
  const auto forward = [](const Tensors& x) {
    const Tensor position = arange<std::int32_t>(x[0].shape().back());
    const auto is_visible = position <= reshape(position, {-1, 1});
    return Tensors{softmax(where(is_visible, x[0] * 0.125, -std::numeric_limits<float>::infinity()), -1)};
  };
  return both_passes(forward, {scores}, {scores});
}

/// Causal, on one projection of shape (batch, length, 3, heads, features).
Prepared attention(const Shape& projection) {
  const auto forward = [](const Tensors& x) {
    const Tensors parts = unstack(permute(x[0], {2, 0, 3, 1, 4}));
    return Tensors{
        permute(scaled_dot_product_attention(parts[0], parts[1], parts[2], {.causal = true}), {0, 2, 1, 3})};
  };
  const Shape output{projection[0], projection[1], projection[3], projection[4]};
  Prepared prepared = both_passes(forward, {projection}, {output});
  prepared.multiply_adds = 3 * output.elements() * output[1];  // Six products, each half hidden.
  return prepared;
}

Prepared lstm_gates(const Shape& state) {
  const auto forward = [width = state[1]](const Tensors& x) {
    const auto gate = [&](int i) { return slice(x[0], 1, width * i, width * (i + 1)); };
    const Tensor<> cell = sigmoid(gate(1)) * x[1] + sigmoid(gate(0)) * tanh(gate(2));
    return Tensors{sigmoid(gate(3)) * tanh(cell), cell};
  };
  return both_passes(forward, {{state[0], 4 * state[1]}, state}, {state, state});
}

Prepared adam(const Shape& shape) {
  const Tensors data = random_tensors({shape, shape});
  const auto weights = std::make_shared<Parameter<>>(data[0]);
  const auto optimizer = std::make_shared<optim::Adam>(*weights);
  const Gradients gradients = value_and_grad(*weights, [&] { return sum(*weights * data[1]); }).second;
  return {[weights, optimizer, gradients](int repeats) {
            for (int i = 0; i < repeats; ++i) optimizer->step(gradients);
            eval(*weights);
            return Tensors{*weights};
          },
          7 * data[0].size() * 4};
}

/// Forward only. `sizes` are those of the first axis, the middle four and the last.
Prepared broadcast_reduce(const Shape& sizes) {
  const std::int64_t batch = sizes[0], side = sizes[1], last = sizes[2];
  const Tensors inputs = random_tensors(
      {{batch, 1, side, 1, side, last}, {1, side, 1, side, side, last}, {batch, side, 1, 1, 1, last}});
  return {
      repeat([](const Tensors& x) { return Tensors{sum(tanh(x[0] * x[1] + x[2]), {1, 3})}; }, inputs, 0).run};
}

Tensor<> hundred_sigmoids(Tensor<> x) {
  for (int i = 0; i < 100; ++i) x = sigmoid(x);
  return sum(x);
}

Prepared sigmoid_chain(double /*scale*/) {
  return {
      both_passes([](const Tensors& x) { return Tensors{hundred_sigmoids(x[0])}; }, {{5}}, {Shape{}}).run};
}

/// Builds, runs and differentiates the graph anew each time: the cost of a node.
Prepared sigmoid_chain_uncompiled(double /*scale*/) {
  return {[x = std::make_shared<Parameter<>>(normal({5}))](int repeats) {
    for (int i = 0; i < repeats; ++i) {
      const auto [total, grads] = value_and_grad(*x, [&] { return hundred_sigmoids(*x); });
      eval(total, grads[*x]);
    }
    return Tensors{};
  }};
}

// Three formulas that the library has no function for.

Prepared mish(const Shape& rows) {
  return both_passes([](const Tensors& x) { return Tensors{x[0] * tanh(softplus(x[0]))}; }, {rows}, {rows});
}

Prepared gated_rms(const Shape& rows) {
  const auto forward = [](const Tensors& x) {
    return Tensors{x[0] * rsqrt(mean(square(x[0]), -1, keepdims) + 1e-5) * x[2] * silu(x[1])};
  };
  return both_passes(forward, {rows, rows, {rows[1]}}, {rows});
}

Prepared cosine(const Shape& rows) {
  const auto forward = [](const Tensors& x) {
    return Tensors{sum(x[0] * x[1], -1) * rsqrt(sum(square(x[0]), -1) * sum(square(x[1]), -1))};
  };
  return both_passes(forward, {rows, rows}, {{rows[0]}});
}

/// Forward only, on 4M elements in rows of `width`.
auto softmax_rows(std::int64_t width) {
  return [width](double scale) {
    const Tensors inputs = random_tensors({{scaled(4'194'304, scale) / width, width}});
    return repeat([](const Tensors& x) { return Tensors{softmax(x[0], -1)}; }, inputs, bytes_in(inputs));
  };
}

Prepared transpose_and_add(const Shape& shape) {
  const Tensors inputs = random_tensors({shape, {shape[1], shape[0]}});
  return repeat([](const Tensors& x) { return Tensors{x[0] + transpose(x[1])}; }, inputs,
                bytes_in(inputs) / 2);
}

/// The batch is the first axis.
auto on(Prepared (*prepare)(const Shape&), const Shape& shape) {
  return [prepare, shape](double scale) {
    Shape own = shape;
    own[0] = scaled(shape[0], scale);
    return prepare(own);
  };
}

}  // namespace

Prepared copy_of(std::int64_t bytes) {
  const Tensors inputs = random_tensors({{bytes / 8}});
  return repeat([](const Tensors& x) { return Tensors{2 * x[0]}; }, inputs, bytes_in(inputs));
}

Prepared square_product() {
  constexpr std::int64_t side = 1152;
  const Tensors inputs = random_tensors({{side, side}, {side, side}});
  return {repeat([](const Tensors& x) { return Tensors{matmul(x[0], x[1])}; }, inputs, 0).run, 0,
          side * side * side};
}

std::vector<Workload> kernel_workloads() {
  return {{"copy", [](double scale) { return copy_of(scaled(32 << 20, scale)); }},
          {"bias_gelu", on(bias_gelu, {4096, 1024})},
          {"softmax_xent", on(softmax_xent, {512, 10000})},
          {"layernorm_residual", on(layernorm_residual, {4096, 768})},
          {"masked_softmax", on(masked_softmax, {8, 12, 256, 256})},
          {"lstm_gates", on(lstm_gates, {256, 512})},
          {"adam", on(adam, {4'194'304})},
          {"broadcast_reduce", on(broadcast_reduce, {16, 16, 8})},
          {"sigmoid_chain", sigmoid_chain},
          {"sigmoid_chain_uncompiled", sigmoid_chain_uncompiled},
          {"mish", on(mish, {4096, 1024})},
          {"gated_rms", on(gated_rms, {4096, 768})},
          {"cosine", on(cosine, {8192, 384})},
          {"attention", on(attention, {16, 128, 3, 4, 32})},
          {"attention_long", on(attention, {2, 1024, 3, 8, 64})},
          {"bias_gelu_odd", on(bias_gelu, {4093, 1021})},
          {"softmax_xent_odd", on(softmax_xent, {509, 10007})},
          {"layernorm_residual_odd", on(layernorm_residual, {4093, 769})},
          {"masked_softmax_odd", on(masked_softmax, {8, 11, 263, 263})},
          {"broadcast_reduce_odd", on(broadcast_reduce, {16, 17, 7})},
          {"softmax_8", softmax_rows(8)},
          {"softmax_33", softmax_rows(33)},
          {"softmax_128", softmax_rows(128)},
          {"softmax_1024", softmax_rows(1024)},
          {"softmax_1025", softmax_rows(1025)},
          {"softmax_8192", softmax_rows(8192)},
          {"softmax_32768", softmax_rows(32768)},
          {"softmax_131072", softmax_rows(131072)},
          {"transpose", on(transpose_and_add, {2048, 2048})}};
}

}  // namespace bench
