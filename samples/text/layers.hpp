// The layers that the text samples share, with the initial weights of DyNet's benchmarks.
#pragma once

#include <sinter/sinter.hpp>

#include <cstdint>
#include <vector>

#include "common/flags.hpp"

namespace samples {

using Id = sinter::Tensor<std::int64_t>;
using Vectors = std::vector<sinter::Tensor<>>;

inline Recipe text_recipe(std::int64_t batch, const char* unit) {
  return {.batch = batch, .unit = unit, .data = "Read train.txt and dev.txt from DIR", .held_out = "dev"};
}

void make_uniform(sinter::Parameter<>& parameter, double bound);

/// Glorot's weights, and a bias of 1 on the forget gate.
void initialize_lstm(sinter::Parameter<>& weight_ih, sinter::Parameter<>& weight_hh,
                     sinter::Parameter<>& bias_ih, sinter::Parameter<>& bias_hh);

/// A bias starts at 0.
sinter::nn::Linear<> glorot_linear(std::int64_t inputs, std::int64_t outputs,
                                   sinter::nn::LinearOptions options = {});

/// Its rows are about 1 long.
sinter::nn::Embedding<> glorot_embedding(std::int64_t rows, std::int64_t size);

/// Two LSTMs that read a sequence from either end, a vector at a time.
struct BiLstm {
  /// What each has read up to and including one position.
  struct Context {
    sinter::Tensor<> left, right;
    SINTER_MODULE(Context, left, right);
  };

  BiLstm(std::int64_t inputs, std::int64_t hidden);
  std::vector<Context> operator()(const Vectors& sequence) const;

  sinter::nn::LSTMCell<> forward, backward;
  SINTER_MODULE(BiLstm, forward, backward);
};

}  // namespace samples
