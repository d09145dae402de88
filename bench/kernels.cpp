// Fused kernels. Unless a workload says otherwise, it computes its outputs and every gradient.
#include "workloads.hpp"

#include <sinter/sinter.hpp>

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

Prepared bias_gelu(std::int64_t scale) {
  const Shape rows{4096 * scale, 1024};
  return both_passes([](const Tensors& x) { return Tensors{gelu_tanh(x[0] + x[1])}; }, {rows, {1024}},
                     {rows});
}

Prepared softmax_xent(std::int64_t scale) {
  const Tensor labels = cast<std::int64_t>(uniform({512 * scale}) * 9999);
  return both_passes([labels](const Tensors& x) { return Tensors{cross_entropy(x[0], constant(labels))}; },
                     {{512 * scale, 10000}}, {Shape{}});
}

Prepared layernorm_residual(std::int64_t scale) {
  const auto forward = [](const Tensors& x) {
    const auto centred = x[0] + x[1] - mean(x[0] + x[1], -1, keepdims);
    return Tensors{centred * rsqrt(mean(square(centred), -1, keepdims) + 1e-5) * x[2] + x[3]};
  };
  const Shape rows{4096 * scale, 768};
  Prepared prepared = both_passes(forward, {rows, rows, {768}, {768}}, {rows});
  prepared.least_bytes -= rows.elements() * 4;  // The two inputs have one gradient between them.
  return prepared;
}

Prepared masked_softmax(std::int64_t scale) {
  const auto forward = [](const Tensors& x) {
    const Tensor position = arange<std::int32_t>(256);
    const auto is_visible = position <= reshape(position, {256, 1});
    return Tensors{softmax(where(is_visible, x[0] * 0.125, -std::numeric_limits<float>::infinity()), -1)};
  };
  const Shape scores{8 * scale, 12, 256, 256};
  return both_passes(forward, {scores}, {scores});
}

Prepared lstm_gates(std::int64_t scale) {
  const auto forward = [](const Tensors& x) {
    const auto gate = [&](int i) { return slice(x[0], 1, 512 * i, 512 * (i + 1)); };
    const Tensor<> cell = sigmoid(gate(1)) * x[1] + sigmoid(gate(0)) * tanh(gate(2));
    return Tensors{sigmoid(gate(3)) * tanh(cell), cell};
  };
  const Shape state{256 * scale, 512};
  return both_passes(forward, {{256 * scale, 2048}, state}, {state, state});
}

Prepared adam(std::int64_t scale) {
  const Tensors data = random_tensors({{4'194'304 * scale}, {4'194'304 * scale}});
  const auto weights = std::make_shared<Parameter<>>(data[0]);
  const auto optimizer = std::make_shared<optim::Adam>(*weights);
  const Gradients gradients = value_and_grad(*weights, [&] { return sum(*weights * data[1]); }).second;
  return {[weights, optimizer, gradients](int repeats) {
            for (int i = 0; i < repeats; ++i) optimizer->step(gradients);
            eval(*weights);
          },
          7 * data[0].size() * 4};
}

/// Forward only.
Prepared broadcast_reduce(std::int64_t scale) {
  const Tensors inputs =
      random_tensors({{16 * scale, 1, 16, 1, 16, 8}, {1, 16, 1, 16, 16, 8}, {16 * scale, 16, 1, 1, 1, 8}});
  return {
      repeat([](const Tensors& x) { return Tensors{sum(tanh(x[0] * x[1] + x[2]), {1, 3})}; }, inputs, 0).run};
}

Prepared sigmoid_chain(std::int64_t /*scale*/) {
  const auto forward = [](const Tensors& x) {
    Tensor<> y = x[0];
    for (int i = 0; i < 100; ++i) y = sigmoid(y);
    return Tensors{sum(y)};
  };
  return {both_passes(forward, {{5}}, {Shape{}}).run};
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

}  // namespace

std::vector<Workload> kernel_workloads() {
  return {{"copy", scale_by_two},
          {"bias_gelu", bias_gelu},
          {"softmax_xent", softmax_xent},
          {"layernorm_residual", layernorm_residual},
          {"masked_softmax", masked_softmax},
          {"lstm_gates", lstm_gates},
          {"adam", adam},
          {"broadcast_reduce", broadcast_reduce},
          {"sigmoid_chain", sigmoid_chain},
          {"softmax_8", softmax_rows<8>},
          {"softmax_128", softmax_rows<128>},
          {"softmax_1024", softmax_rows<1024>},
          {"softmax_1025", softmax_rows<1025>},
          {"softmax_8192", softmax_rows<8192>},
          {"softmax_32768", softmax_rows<32768>},
          {"softmax_131072", softmax_rows<131072>}};
}

}  // namespace bench
