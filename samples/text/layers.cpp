#include "layers.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>

namespace samples {

using namespace sinter;

void make_uniform(Parameter<>& parameter, double bound) {
  parameter.assign((2 * uniform(parameter.shape()) - 1) * bound);
}

void initialize_lstm(Parameter<>& weight_ih, Parameter<>& weight_hh, Parameter<>& bias_ih,
                     Parameter<>& bias_hh) {
  for (Parameter<>* weight : {&weight_ih, &weight_hh}) weight->assign(nn::glorot_uniform(weight->shape()));
  const std::int64_t hidden = weight_hh.shape()[1];
  std::vector<float> gates(static_cast<std::size_t>(4 * hidden));  // Input, forget, cell and output.
  std::fill_n(gates.begin() + hidden, hidden, 1);
  bias_ih.assign(tensor(gates));
  bias_hh.assign(zeros(bias_hh.shape()));
}

nn::Linear<> glorot_linear(std::int64_t inputs, std::int64_t outputs, nn::LinearOptions options) {
  nn::Linear<> layer;
  layer.weight = Parameter<>(nn::glorot_uniform({outputs, inputs}));
  if (options.bias) layer.bias = Parameter<>(zeros({outputs}));
  return layer;
}

nn::Embedding<> glorot_embedding(std::int64_t rows, std::int64_t size) {
  nn::Embedding<> table(rows, size);
  make_uniform(table.weight, std::sqrt(3 / static_cast<double>(size)));
  return table;
}

BiLstm::BiLstm(std::int64_t inputs, std::int64_t hidden) : forward(inputs, hidden), backward(inputs, hidden) {
  for (nn::LSTMCell<>* cell : {&forward, &backward})
    initialize_lstm(cell->weight_ih, cell->weight_hh, cell->bias_ih, cell->bias_hh);
}

std::vector<BiLstm::Context> BiLstm::operator()(const Vectors& sequence) const {
  std::vector<Context> contexts(sequence.size());
  nn::LSTMCell<>::State left, right;
  for (std::size_t i = 0, j = sequence.size() - 1; i < sequence.size(); ++i, --j) {
    left = i == 0 ? forward(sequence[i]) : forward(sequence[i], left);
    right = i == 0 ? backward(sequence[j]) : backward(sequence[j], right);
    contexts[i].left = left.first;
    contexts[j].right = right.first;
  }
  return contexts;
}

}  // namespace samples
