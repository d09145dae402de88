#include "kernels.hpp"

#include <sinter/sinter.hpp>

#include <cmath>
#include <limits>
#include <memory>

using namespace sinter;

namespace bench {
namespace {

using Tensors = std::vector<Tensor<>>;

Tensors random_tensors(const std::vector<Shape>& shapes) {
  Tensors tensors;
  for (const Shape& shape : shapes) tensors.push_back(normal(shape));
  eval(tensors);
  return tensors;
}

std::int64_t bytes_in(const Tensors& tensors) {
  std::int64_t bytes = 0;
  for (const Tensor<>& x : tensors) bytes += x.size() * 4;
  return bytes;
}

/// `function` maps `inputs` to tensors that take `output_bytes`.
template <class Function>
Prepared repeat(const Function& function, const Tensors& inputs, std::int64_t output_bytes) {
  return {[compiled = compile(function), inputs](int repeats) {
            std::vector<Tensors> results;
            results.reserve(static_cast<std::size_t>(repeats));
            for (int i = 0; i < repeats; ++i) results.push_back(compiled(inputs));
            eval(results);
          },
          bytes_in(inputs) + output_bytes};
}

template <class Forward>
Prepared both_passes(const Forward& forward, const std::vector<Shape>& input_shapes,
                     const std::vector<Shape>& output_shapes) {
  Tensors arguments = random_tensors(input_shapes);
  const Tensors upstream = random_tensors(output_shapes);
  arguments.insert(arguments.end(), upstream.begin(), upstream.end());
  const auto both = [forward, inputs = std::ssize(input_shapes)](const Tensors& all) {
    auto [results, pullback] = vjp(forward, Tensors(all.begin(), all.begin() + inputs));
    const auto [gradients] = pullback(Tensors(all.begin() + inputs, all.end()));
    results.insert(results.end(), gradients.begin(), gradients.end());
    return results;
  };
  return repeat(both, arguments, bytes_in(arguments));
}

std::int64_t scaled(std::int64_t size, double scale) {
  return std::llround(static_cast<double>(size) * scale);
}

template <Prepared (*Prepare)(double)>
Prepared at_whole_scale(std::int64_t scale) {
  return Prepare(static_cast<double>(scale));
}

/// Forward only, on 4M elements in rows of `Width`.
template <std::int64_t Width>
Prepared softmax_rows(std::int64_t scale) {
  const Tensors inputs = random_tensors({{4'194'304 * scale / Width, Width}});
  return repeat([](const Tensors& x) { return Tensors{softmax(x[0], -1)}; }, inputs, bytes_in(inputs));
}

/// The least that a kernel can do: the ceiling for the others.
Prepared scale_by_two(std::int64_t scale) {
  const Tensors inputs = random_tensors({{4'194'304 * scale}});
  return repeat([](const Tensors& x) { return Tensors{2 * x[0]}; }, inputs, bytes_in(inputs));
}

Prepared transpose_and_add(std::int64_t scale) {
  const Tensors inputs = random_tensors({{2048 * scale, 2048}, {2048, 2048 * scale}});
  return repeat([](const Tensors& x) { return Tensors{x[0] + transpose(x[1])}; }, inputs,
                bytes_in(inputs) / 2);
}

}  // namespace

Prepared bias_gelu(double scale) {
  const Shape rows{scaled(4096, scale), 1024};
  return both_passes([](const Tensors& x) { return Tensors{gelu_tanh(x[0] + x[1])}; }, {rows, {1024}},
                     {rows});
}

Prepared softmax_xent(double scale) {
  const Tensor labels = cast<std::int64_t>(uniform({scaled(512, scale)}) * 9999);
  eval(labels);
  return both_passes([labels](const Tensors& x) { return Tensors{cross_entropy(x[0], constant(labels))}; },
                     {{scaled(512, scale), 10000}}, {Shape{}});
}

Prepared layernorm_residual(double scale) {
  const auto forward = [](const Tensors& x) {
    const auto centred = x[0] + x[1] - mean(x[0] + x[1], -1, keepdims);
    return Tensors{centred * rsqrt(mean(square(centred), -1, keepdims) + 1e-5) * x[2] + x[3]};
  };
  const Shape rows{scaled(4096, scale), 768};
  Prepared prepared = both_passes(forward, {rows, rows, {768}, {768}}, {rows});
  prepared.least_bytes -= rows.elements() * 4;  // The two inputs have one gradient between them.
  return prepared;
}

Prepared masked_softmax(double scale) {
  const auto forward = [](const Tensors& x) {
    const Tensor position = arange<std::int32_t>(256);
    const auto is_visible = position <= reshape(position, {256, 1});
    return Tensors{softmax(where(is_visible, x[0] * 0.125, -std::numeric_limits<float>::infinity()), -1)};
  };
  const Shape scores{scaled(8, scale), 12, 256, 256};
  return both_passes(forward, {scores}, {scores});
}

Prepared lstm_gates(double scale) {
  const auto forward = [](const Tensors& x) {
    const auto gate = [&](int i) { return slice(x[0], 1, 512 * i, 512 * (i + 1)); };
    const Tensor<> cell = sigmoid(gate(1)) * x[1] + sigmoid(gate(0)) * tanh(gate(2));
    return Tensors{sigmoid(gate(3)) * tanh(cell), cell};
  };
  const Shape state{scaled(256, scale), 512};
  return both_passes(forward, {{scaled(256, scale), 2048}, state}, {state, state});
}

Prepared adam(double scale) {
  const Tensors data = random_tensors({{scaled(4'194'304, scale)}, {scaled(4'194'304, scale)}});
  const auto weights = std::make_shared<Parameter<>>(data[0]);
  const auto optimizer = std::make_shared<optim::Adam>(*weights);
  const Gradients gradients = value_and_grad(*weights, [&] { return sum(*weights * data[1]); }).second;
  return {[weights, optimizer, gradients](int repeats) {
            for (int i = 0; i < repeats; ++i) optimizer->step(gradients);
            eval(*weights);
          },
          7 * data[0].size() * 4};
}

Prepared broadcast_reduce(double scale) {
  const Tensors inputs = random_tensors(
      {{scaled(16, scale), 1, 16, 1, 16, 8}, {1, 16, 1, 16, 16, 8}, {scaled(16, scale), 16, 1, 1, 1, 8}});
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
  }};
}

std::vector<Workload> kernel_workloads() {
  return {{"copy", scale_by_two},
          {"bias_gelu", at_whole_scale<bias_gelu>},
          {"softmax_xent", at_whole_scale<softmax_xent>},
          {"layernorm_residual", at_whole_scale<layernorm_residual>},
          {"masked_softmax", at_whole_scale<masked_softmax>},
          {"lstm_gates", at_whole_scale<lstm_gates>},
          {"adam", at_whole_scale<adam>},
          {"broadcast_reduce", at_whole_scale<broadcast_reduce>},
          {"sigmoid_chain", at_whole_scale<sigmoid_chain>},
          {"sigmoid_chain_uncompiled", at_whole_scale<sigmoid_chain_uncompiled>},
          {"softmax_8", softmax_rows<8>},
          {"softmax_33", softmax_rows<33>},
          {"softmax_128", softmax_rows<128>},
          {"softmax_1024", softmax_rows<1024>},
          {"softmax_1025", softmax_rows<1025>},
          {"softmax_8192", softmax_rows<8192>},
          {"softmax_32768", softmax_rows<32768>},
          {"softmax_131072", softmax_rows<131072>},
          {"transpose", transpose_and_add}};
}

}  // namespace bench
