// Multi-head attention as a layer.
#pragma once

#include <sinter/attention.hpp>
#include <sinter/manipulation.hpp>
#include <sinter/nn/dropout.hpp>
#include <sinter/nn/init.hpp>
#include <sinter/nn/linear.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>

namespace sinter::nn {

struct MultiheadAttentionOptions {
  double dropout = 0;  ///< Of the weights, in training.
  bool bias = true;
  std::optional<std::int64_t> kdim{};  ///< The features of the keys, if not those of the queries.
  std::optional<std::int64_t> vdim{};
  bool batch_first = false;  ///< Inputs and outputs are (batch, length, ...), not (length, batch, ...).
};

/// PyTorch's layer, with its parameters' names and its masks' meaning: here true *hides* a key.
template <class T = float>
class MultiheadAttention {
 public:
  /// A mask that is not bool is added to the scores.
  struct Arguments {
    detail::AttentionMask<T> key_padding_mask{};  ///< (batch, keys)
    detail::AttentionMask<T> attn_mask{};         ///< (queries, keys), or (batch x heads, queries, keys).
    bool causal = false;                          ///< Query i sees keys 0 to i only. It needs no mask.
  };

  /// A layer with no parameters yet, to be assigned to.
  MultiheadAttention() = default;

  MultiheadAttention(std::int64_t features, std::int64_t heads, MultiheadAttentionOptions options = {},
                     ir::Location at = ir::Location::here())
      : sizes_{features, options.kdim.value_or(features), options.vdim.value_or(features)},
        heads_(heads),
        batch_first_(options.batch_first) {
    if (features <= 0 || heads <= 0 || features % heads != 0)
      fail(at, features, " features do not divide into ", heads, " heads. Use a positive multiple.");
    detail::require_probability(options.dropout, "MultiheadAttention", at);
    dropout_ = Dropout(options.dropout);
    const auto initial = [&](const Shape& shape) { return Parameter<T>(glorot_uniform<T>(shape, {}, at)); };
    if (sizes_[1] == features && sizes_[2] == features) {
      in_proj_weight = initial({3 * features, features});
    } else {
      q_proj_weight = initial({features, features});
      k_proj_weight = initial({features, sizes_[1]});
      v_proj_weight = initial({features, sizes_[2]});
    }
    out_proj = Linear<T>(features, features, {.bias = false}, at);
    if (!options.bias) return;
    in_proj_bias = Parameter<T>(zeros<T>({3 * features}));
    out_proj.bias = Parameter<T>(zeros<T>({features}));
  }

  /// Each input is (length, batch, features), or (length, features) for one sequence, whose masks then have
  /// no batch either. The result is shaped like `query`.
  Tensor<T> operator()(const Tensor<T>& query, const Tensor<T>& key, const Tensor<T>& value,
                       const Arguments& given = {}, ir::Location at = ir::Location::here()) const {
    const runtime::CalledFrom called_from(at);
    check({query.shape(), key.shape(), value.shape()}, at);
    std::array<Tensor<T>, 3> parts;
    if (detail::handle_of(query) == detail::handle_of(key) &&
        detail::handle_of(key) == detail::handle_of(value)) {
      const Tensor<T> all = affine(query, in_proj_weight, 0, 3);
      for (int i = 0; Tensor<T> & part : parts) part = heads_of(piece(all, -1, i++, 1));
    } else {
      parts = {project(query, 0), project(key, 1), project(value, 2)};
    }
    const Tensor<T> mixed = scaled_dot_product_attention(
        parts[0], parts[1], parts[2],
        {.mask = merged_masks(given, parts[0].shape(), parts[1].shape(), at),
         .dropout = dropout_.p() > 0 && dropout_.mode.is_training() ? dropout_.p() : 0,
         .causal = given.causal},
        at);
    const Tensor<T> rows = is_length_first(query.rank()) ? moveaxis(mixed, -2, 0) : moveaxis(mixed, -2, -3);
    return out_proj(reshape(rows, query.shape()), at);
  }

  /// Self-attention.
  Tensor<T> operator()(const Tensor<T>& x, const Arguments& given = {},
                       ir::Location at = ir::Location::here()) const {
    return (*this)(x, x, x, given, at);
  }

  /// Each head's weights before dropout: (batch, heads, queries, keys). Unlike the layer, this stores them.
  Tensor<T> weights(const Tensor<T>& query, const Tensor<T>& key, const Arguments& given = {},
                    ir::Location at = ir::Location::here()) const {
    check(
        {query.shape(), key.shape(), key.rank() > 0 ? detail::resized(key.shape(), -1, sizes_[2]) : Shape{}},
        at);
    const Tensor<T> q = project(query, 0), k = project(key, 1);
    const runtime::ValueRef mask = merged_masks(given, q.shape(), k.shape(), at).value;
    return Tensor<T>(runtime::attention_weights(
        {detail::handle_of(q), detail::handle_of(k), detail::handle_of(k), mask, 0, given.causal, {}}, at));
  }

  Parameter<T> in_proj_weight;  ///< (3 x features, features), or absent if `kdim` or `vdim` differs.
  Parameter<T> q_proj_weight, k_proj_weight, v_proj_weight;  ///< Present only then.
  Parameter<T> in_proj_bias;                                 ///< (3 x features), or absent.
  Linear<T> out_proj;
  SINTER_MODULE(MultiheadAttention, in_proj_weight, q_proj_weight, k_proj_weight, v_proj_weight, in_proj_bias,
                out_proj, dropout_, sizes_, heads_, batch_first_);

 private:
  template <class... Parts>
  [[noreturn]] static void fail(ir::Location at, const Parts&... parts) {
    detail::call_of("MultiheadAttention", at).fail(parts...);
  }

  [[nodiscard]] bool is_length_first(int rank) const { return rank == 2 || !batch_first_; }

  void check(const std::array<Shape, 3>& shapes, ir::Location at) const {
    const int rank = shapes[0].rank(), length = is_length_first(rank) ? 0 : 1;
    bool fits = rank == 2 || rank == 3;
    for (std::size_t i = 0; fits && i < shapes.size(); ++i) {
      fits = shapes[i].rank() == rank && shapes[i][-1] == sizes_[i] &&
             (rank == 2 || shapes[i][1 - length] == shapes[0][1 - length]);
    }
    if (fits && shapes[1][length] == shapes[2][length]) return;
    fail(at, "the query, key and value have shapes ", shapes[0], ", ", shapes[1], " and ", shapes[2],
         ". They must all be ", batch_first_ ? "(batch, length, features)" : "(length, batch, features)",
         " or all (length, features), with ", sizes_[0], ", ", sizes_[1], " and ", sizes_[2],
         " features, and one value for each key.");
  }

  /// Some of the query's, the key's and the value's thirds of an axis.
  [[nodiscard]] Tensor<T> piece(const Tensor<T>& x, int axis, int first, int count) const {
    return slice(x, axis, first * sizes_[0], (first + count) * sizes_[0]);
  }

  [[nodiscard]] Tensor<T> affine(const Tensor<T>& x, const Tensor<T>& weight, int first, int count) const {
    if (!in_proj_bias.has_value()) return matmul(x, transpose(weight));
    return matmul(x, transpose(weight)) + piece(in_proj_bias, 0, first, count);
  }

  /// A view of `x` as (batch, heads, length, features of a head).
  [[nodiscard]] Tensor<T> heads_of(const Tensor<T>& x) const {
    const Shape apart = detail::spliced(x.shape(), x.rank() - 1, x.rank(), {heads_, sizes_[0] / heads_});
    return moveaxis(reshape(x, apart), is_length_first(x.rank()) ? 0 : 1, -2);
  }

  [[nodiscard]] Tensor<T> project(const Tensor<T>& x, int which) const {
    if (in_proj_weight.has_value()) return heads_of(affine(x, piece(in_proj_weight, 0, which, 1), which, 1));
    return heads_of(affine(x,
                           which == 0   ? q_proj_weight
                           : which == 1 ? k_proj_weight
                                        : v_proj_weight,
                           which, 1));
  }

  /// One mask for `scaled_dot_product_attention`, given the shapes of its query and key.
  [[nodiscard]] detail::AttentionMask<T> merged_masks(const Arguments& given, const Shape& query,
                                                      const Shape& key, ir::Location at) const {
    std::optional<Tensor<bool>> shown;
    std::optional<Tensor<T>> terms;
    const auto add = [&](const runtime::ValueRef& mask, const Shape& shape) {
      if (mask->dtype == ir::DType::boolean) {
        const Tensor<bool> own = !reshape(Tensor<bool>(mask), shape);
        shown = shown ? Tensor<bool>(*shown && own) : own;
      } else {
        const Tensor<T> own = reshape(Tensor<T>(mask), shape);
        terms = terms ? Tensor<T>(*terms + own) : own;
      }
    };
    const Shape batch = query.part(0, query.rank() - 3), scores = detail::resized(query, -1, key[-2]);
    if (const runtime::ValueRef& mask = given.key_padding_mask.value) {
      const Shape wanted = detail::spliced(batch, batch.rank(), batch.rank(), {key[-2]});
      if (mask->shape != wanted)
        fail(at, "key_padding_mask has shape ", mask->shape, ". It must be ", wanted, '.');
      add(mask, detail::spliced(wanted, batch.rank(), batch.rank(), {1, 1}));
    }
    if (const runtime::ValueRef& mask = given.attn_mask.value) {
      const Shape shared{query[-2], key[-2]}, apart{batch.elements() * heads_, query[-2], key[-2]};
      if (mask->shape != shared && mask->shape != apart)
        fail(at, "attn_mask has shape ", mask->shape, ". It must be ", shared, " or ", apart, '.');
      add(mask, mask->shape == shared ? shared : scores);
    }
    if (shown && terms) return where(*shown, *terms, -std::numeric_limits<double>::infinity());
    if (shown) return *shown;
    return terms ? *terms : detail::AttentionMask<T>();
  }

  Dropout dropout_{0};
  std::array<std::int64_t, 3> sizes_{};  // The features of queries, keys and values.
  std::int64_t heads_ = 1;
  bool batch_first_ = false;
};

}  // namespace sinter::nn
