// The model of `gpt` and `gpt2`. Its parameters have the names that Hugging Face gives GPT-2's.
#pragma once

#include <sinter/nn/dropout.hpp>
#include <sinter/nn/embedding.hpp>
#include <sinter/nn/linear.hpp>
#include <sinter/nn/norms.hpp>

#include <cstdint>
#include <optional>
#include <vector>

#include "corpus.hpp"

namespace samples {

struct TransformerConfig {
  std::int64_t vocabulary, context, width, heads, layers;
  std::int64_t hidden = 4 * width;
  double eps = 1e-5, dropout = 0;
  bool ties_head = false;  ///< Whether the token embeddings also make the logits.
  bool head_has_bias = true;
};

/// One layer's memory of the tokens so far: (keys and values, 1, heads, positions, features).
using KeyValues = sinter::State<>;

class Transformer {
 public:
  explicit Transformer(const TransformerConfig& given);

  /// (batch, length) to (batch, length, vocabulary).
  [[nodiscard]] sinter::Tensor<> operator()(const sinter::Tensor<Token>& tokens) const;
  /// The mean loss of predicting each token of each row from those before it.
  [[nodiscard]] sinter::Tensor<> loss(const sinter::Tensor<Token>& windows) const;

  [[nodiscard]] std::vector<KeyValues> make_cache(std::int64_t positions) const;
  /// Adds `tokens` to the cache from `position` on, and gives the logits of the token that follows them.
  [[nodiscard]] sinter::Tensor<> next(const sinter::Tensor<Token>& tokens,
                                      const sinter::Tensor<std::int64_t>& position,
                                      std::vector<KeyValues>& cache) const;

  struct Attention {
    sinter::nn::Linear<> c_attn, c_proj;
    SINTER_MODULE(Attention, c_attn, c_proj);
  };

  struct Mlp {
    sinter::nn::Linear<> c_fc, c_proj;
    SINTER_MODULE(Mlp, c_fc, c_proj);
  };

  struct Block {
    sinter::nn::LayerNorm<> ln_1, ln_2;
    Attention attn;
    Mlp mlp;
    SINTER_MODULE(Block, ln_1, attn, ln_2, mlp);
  };

  TransformerConfig config;
  sinter::nn::Embedding<> wte, wpe;
  std::vector<Block> h;
  sinter::nn::LayerNorm<> ln_f;
  sinter::nn::Linear<> lm_head;
  sinter::nn::Dropout drop;
  SINTER_MODULE(Transformer, wte, wpe, h, ln_f, lm_head, drop);

 private:
  /// `attend(layer, qkv)` takes (query, key and value, batch, heads, length, features).
  template <class Attend>
  sinter::Tensor<> features(const sinter::Tensor<Token>& tokens,
                            const sinter::Tensor<std::int64_t>& positions, const Attend& attend) const;
};

}  // namespace samples
