// A table of vectors, looked up by index.
#pragma once

#include <sinter/gather.hpp>
#include <sinter/module.hpp>
#include <sinter/random.hpp>

#include <cstdint>
#include <optional>
#include <utility>

namespace sinter {
namespace nn {

struct EmbeddingOptions {
  /// A row that gets no gradient from lookups. A negative one counts from the end.
  std::optional<std::int64_t> padding_idx{};
};

}  // namespace nn

namespace detail {

struct HeldWhere {
  static constexpr auto define(auto is_held, auto x) { return where(is_held, stop_gradient(x), x); }
};

inline std::optional<std::int64_t> padding_row(const ir::Call& call, std::optional<std::int64_t> given,
                                               std::int64_t rows) {
  if (given && (*given < -rows || *given >= rows)) {
    throw IndexError(ir::text(call.name, ": padding_idx is ", *given, ", but the table has ", rows,
                              " rows. Name one of them.", call.at));
  }
  return given && *given < 0 ? *given + rows : given;
}

/// The `rows` that were found at `indices`, with no gradient for those of the padding row.
template <class T, class Indices, class Rows>
Tensor<T> holding_padding(const ir::Call& call, const Indices& indices, std::optional<std::int64_t> padding,
                          Rows rows) {
  if (!padding) return rows;
  const Shape column = resized(rows.shape(), -1, 1);
  return compose<HeldWhere, T>(call, reshape(cast<std::int64_t>(indices), column, call.at) == *padding,
                               std::move(rows));
}

}  // namespace detail

/// The rows of `weight` at `indices`, along a new last axis. Unlike in `take`, a negative index is out of
/// range, and so makes the next read throw an `IndexError`.
template <detail::TensorLike Indices, detail::TensorLike Weight, class T = detail::ElementOf<Weight>>
Tensor<T> embedding(const Indices& indices, Weight&& weight, nn::EmbeddingOptions options = {},
                    ir::Location at = ir::Location::here()) {
  const ir::Call call = detail::call_of("embedding", at);
  if (weight.rank() != 2) call.fail("the weight has shape ", weight.shape(), ". It must be (rows, size).");
  const std::int64_t count = weight.shape()[0];
  const std::optional<std::int64_t> padding = detail::padding_row(call, options.padding_idx, count);
  auto rows =
      detail::make_with<ir::Gather>(ir::AlongAxes::one(0), at, std::forward<Weight>(weight),
                                    detail::checked(call, indices, count, detail::Negatives::refused));
  return detail::holding_padding<T>(call, indices, padding, std::move(rows));
}

namespace nn {

/// `embedding` with a table of its own. As in PyTorch, it starts normal, with zeros in the padding row.
template <class T = float>
class Embedding {
 public:
  /// A layer with no parameters yet, to be assigned to.
  Embedding() = default;

  Embedding(std::int64_t rows, std::int64_t size, EmbeddingOptions options = {},
            ir::Location at = ir::Location::here()) {
    Tensor<T> table = detail::sample<ir::RandomNormal, T>({rows, size}, "Embedding", at);
    padding_ = detail::padding_row(detail::call_of("Embedding", at), options.padding_idx, rows);
    if (padding_) table = where(detail::positions<detail::Int64For<T>>({rows, 1}, at) == *padding_, 0, table);
    weight = Parameter<T>(table);
  }

  template <detail::TensorLike Indices>
  Tensor<T> operator()(const Indices& indices, ir::Location at = ir::Location::here()) const {
    return embedding(indices, weight, {padding_}, at);
  }

  Parameter<T> weight;  ///< (rows, size)
  SINTER_MODULE(Embedding, weight, padding_);

 private:
  std::optional<std::int64_t> padding_;
};

}  // namespace nn
}  // namespace sinter
