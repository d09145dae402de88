// A table of vectors whose rows are dealt out among the ranks.
#pragma once

#include <sinter/distributed/collectives.hpp>
#include <sinter/gather.hpp>
#include <sinter/module.hpp>
#include <sinter/random.hpp>

#include <cstdint>

namespace sinter::distributed {

/// `nn::Embedding` as a parameter server keeps it. A row lies with one rank alone, which has its optimizer
/// state, gets every rank's gradient for it, and updates it. A checkpoint holds the whole table, as that of
/// an `nn::Embedding`.
template <class T = float>
class ShardedEmbedding {
 public:
  /// A layer with no parameters yet, to be assigned to.
  ShardedEmbedding() = default;

  /// Each rank draws its own rows from the normal distribution.
  ShardedEmbedding(std::int64_t rows, std::int64_t size, ir::Location at = ir::Location::here()) {
    weight =
        Parameter<T>(detail::sample<ir::RandomNormal, T>(shard_of({rows, size}, at), "ShardedEmbedding", at));
    weight.identity()->sharded_rows = rows;
  }

  /// Deals out the rows of rank 0's table. Of the others', only the shape counts.
  explicit ShardedEmbedding(const Tensor<T>& table, ir::Location at = ir::Location::here()) {
    weight = Parameter<T>(detail::filled_on(default_device(), shard_of(table.shape(), at), T{}));
    weight.identity()->sharded_rows = table.shape()[0];
    runtime::deal_out_shards(weight.identity(), table.handle());
  }

  /// The rows at `indices`, along a new last axis. This is a collective, though each rank may ask for any
  /// number.
  template <detail::TensorLike Indices>
  Tensor<T> operator()(const Indices& indices, ir::Location at = ir::Location::here()) const {
    const auto valid = detail::checked(detail::call_of("ShardedEmbedding", at), indices,
                                       weight.identity()->sharded_rows, detail::Negatives::refused);
    return Tensor<T>(runtime::look_up_shards(weight.handle(), valid.handle()));
  }

  /// The whole table, on the CPU. This is a collective.
  [[nodiscard]] Tensor<T> table() const {
    return Tensor<T>(runtime::collect_shards(weight.identity(), true));
  }

  Parameter<T>
      weight;  ///< This rank's rows: `rank()`, `rank() + size()` and so on. One or two unused rows follow.
  SINTER_MODULE(ShardedEmbedding, weight);

 private:
  static Shape shard_of(const Shape& table, ir::Location at) {
    if (table.rank() != 2 || table[0] < 1 || table[1] < 1)
      detail::call_of("ShardedEmbedding", at)
          .fail("the table has shape ", table, ". It must be (rows, size), and not empty.");
    return runtime::shape_of_shard(table);
  }
};

}  // namespace sinter::distributed
