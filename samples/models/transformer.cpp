#include "transformer.hpp"

#include <sinter/attention.hpp>
#include <sinter/elementwise.hpp>
#include <sinter/indexing.hpp>
#include <sinter/losses.hpp>

#include <cstddef>

namespace samples {

using namespace sinter;

Transformer::Transformer(const TransformerConfig& given)
    : config(given),
      wte(config.vocabulary, config.width),
      wpe(config.context, config.width),
      ln_f(config.width, {.eps = config.eps}),
      drop(config.dropout) {
  const std::int64_t width = config.width;
  h.reserve(static_cast<std::size_t>(config.layers));
  while (std::ssize(h) < config.layers) {
    h.push_back({.ln_1{width, {.eps = config.eps}},
                 .ln_2{width, {.eps = config.eps}},
                 .attn{{width, 3 * width}, {width, width}},
                 .mlp{{width, config.hidden}, {config.hidden, width}}});
  }
  if (config.ties_head) {
    lm_head.weight = tie(wte.weight);
  } else {
    lm_head = {width, config.vocabulary, {.bias = config.head_has_bias}};
  }
}

template <class Attend>
Tensor<> Transformer::features(const Tensor<Token>& tokens, const Tensor<std::int64_t>& positions,
                               const Attend& attend) const {
  const Shape by_head{tokens.shape()[0], tokens.shape()[1], 3, config.heads, -1};
  Tensor<> x = drop(wte(tokens) + wpe(positions));
  for (std::size_t layer = 0; layer < h.size(); ++layer) {
    const auto& [ln_1, ln_2, attn, mlp] = h[layer];
    const Tensor<> heads = attend(layer, permute(reshape(attn.c_attn(ln_1(x)), by_head), {2, 0, 3, 1, 4}));
    x += drop(attn.c_proj(reshape(permute(heads, {0, 2, 1, 3}), x.shape())));
    x += drop(mlp.c_proj(gelu_tanh(mlp.c_fc(ln_2(x)))));
  }
  return x;
}

Tensor<> Transformer::operator()(const Tensor<Token>& tokens) const {
  const auto attend = [&](std::size_t /*layer*/, const Tensor<>& qkv) {
    return scaled_dot_product_attention(qkv[0], qkv[1], qkv[2],
                                        {.dropout = drop.mode.is_training() ? drop.p() : 0, .causal = true});
  };
  return lm_head(ln_f(features(tokens, arange(tokens.shape()[1]), attend)));
}

Tensor<> Transformer::loss(const Tensor<Token>& windows) const {
  const Tensor<> logits = (*this)(slice(windows, 1, 0, -1));
  const Tensor<Token> targets = reshape(slice(windows, 1, 1, windows.shape()[1]), {-1});
  return cross_entropy(Tensor<>(reshape(logits, {-1, config.vocabulary})), targets);
}

std::vector<KeyValues> Transformer::make_cache(std::int64_t positions) const {
  std::vector<KeyValues> cache(h.size());
  for (KeyValues& layer : cache)
    layer = KeyValues(zeros({2, 1, config.heads, positions, config.width / config.heads}));
  return cache;
}

Tensor<> Transformer::next(const Tensor<Token>& tokens, const Tensor<std::int64_t>& position,
                           std::vector<KeyValues>& cache) const {
  const Tensor<std::int64_t> positions = position + arange(tokens.size());
  const Tensor<bool> is_past = arange(cache[0].shape()[3]) <= reshape(positions, {-1, 1});
  const auto attend = [&](std::size_t layer, const Tensor<>& qkv) {
    cache[layer].at(ellipsis, Span{position, tokens.size()}, Range{}) = qkv[Range{1}];
    return scaled_dot_product_attention(qkv[0], cache[layer][0], cache[layer][1], {.mask = is_past});
  };
  return lm_head(ln_f(features(reshape(tokens, {1, -1}), positions, attend)(0, -1)));
}

}  // namespace samples
