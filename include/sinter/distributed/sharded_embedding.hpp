// A table of vectors whose rows are dealt out among the ranks.
#pragma once

#include <sinter/distributed/collectives.hpp>
#include <sinter/nn/embedding.hpp>

#include <cstdint>
#include <optional>

namespace sinter::distributed {

/// `nn::Embedding` as a parameter server keeps it. A row lies with one rank alone, which has its optimizer
/// state, gets every rank's gradient for it, and updates it. A checkpoint holds the whole table, as that of
/// an `nn::Embedding`.
template <class T = float>
class ShardedEmbedding {
 public:
  /// A layer with no parameters yet, to be assigned to.
  ShardedEmbedding() = default;

  /// Each rank draws its own rows from the normal distribution. The padding row is zeros.
  ShardedEmbedding(std::int64_t rows, std::int64_t size, nn::EmbeddingOptions options = {},
                   ir::Location at = ir::Location::here()) {
    const ir::Call call = detail::call_of("ShardedEmbedding", at);
    Tensor<T> own = detail::sample<ir::RandomNormal, T>(shard_of(call, {rows, size}), "ShardedEmbedding", at);
    padding_ = detail::padding_row(call, options.padding_idx, rows);
    if (padding_ && *padding_ % distributed::size() == rank()) {
      const auto places = detail::positions<detail::Int64For<T>>({own.shape()[0], 1}, at);
      own = where(places == *padding_ / distributed::size(), 0, own);
    }
    weight = Parameter<T>(own);
    detail::identity_of(weight)->sharded_rows = rows;
  }

  /// Deals out the rows of rank 0's table as they are. Of the others', only the shape counts. This is a
  /// collective.
  explicit ShardedEmbedding(const Tensor<T>& table, nn::EmbeddingOptions options = {},
                            ir::Location at = ir::Location::here()) {
    const ir::Call call = detail::call_of("ShardedEmbedding", at);
    weight = Parameter<T>(detail::filled_on(default_device(), shard_of(call, table.shape()), T{}));
    padding_ = detail::padding_row(call, options.padding_idx, table.shape()[0]);
    detail::identity_of(weight)->sharded_rows = table.shape()[0];
    runtime::deal_out_shards(detail::identity_of(weight), detail::handle_of(table));
  }

  /// The rows at `indices`, along a new last axis. This is a collective, though each rank may ask for any
  /// number.
  template <detail::TensorLike Indices>
  Tensor<T> operator()(const Indices& indices, ir::Location at = ir::Location::here()) const {
    const ir::Call call = detail::call_of("ShardedEmbedding", at);
    require_shard(call);
    const auto valid =
        detail::checked(call, indices, detail::identity_of(weight)->sharded_rows, detail::Negatives::refused);
    return detail::holding_padding<T>(
        call, indices, padding_,
        Tensor<T>(runtime::look_up_shards(detail::handle_of(weight), detail::handle_of(valid))));
  }

  /// The whole table, on the CPU. This is a collective.
  [[nodiscard]] Tensor<T> table(ir::Location at = ir::Location::here()) const {
    require_shard(detail::call_of("ShardedEmbedding", at));
    return Tensor<T>(runtime::collect_shards(detail::identity_of(weight), true));
  }

  /// This rank's rows: `rank()`, `rank() + size()` and so on. One or two unused rows follow.
  Parameter<T> weight;
  SINTER_MODULE(ShardedEmbedding, weight, padding_);

 private:
  static Shape shard_of(const ir::Call& call, const Shape& table) {
    if (table.rank() != 2 || table[0] < 1 || table[1] < 1)
      call.fail("the table has shape ", table, ". It must be (rows, size), and not empty.");
    return runtime::shape_of_shard(table);
  }

  void require_shard(const ir::Call& call) const {
    const std::int64_t rows = detail::identity_of(weight)->sharded_rows;
    if (rows == 0 || weight.shape() != shard_of(call, {rows, weight.shape()[1]})) {
      call.fail(
          "its weight has been replaced, or was dealt out in another session. Make a new layer, as with "
          "ShardedEmbedding(table).");
    }
  }

  std::optional<std::int64_t> padding_;
};

}  // namespace sinter::distributed
