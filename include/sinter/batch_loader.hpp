// Deals out a data set's examples in shuffled batches, from a position that a checkpoint can hold.
#pragma once

#include <sinter/module.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <numeric>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace sinter {
namespace detail {

/// SplitMix64 (Steele, Lea and Flood, 2014).
struct SplitMix {
  std::uint64_t state;

  std::uint64_t operator()() {
    std::uint64_t z = state += 0x9e3779b97f4a7c15U;
    z = (z ^ (z >> 30U)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27U)) * 0x94d049bb133111ebU;
    return z ^ (z >> 31U);
  }
};

/// Checkpoints rely on this order, so it must never change; that of `std::shuffle` differs between libraries.
inline void shuffle(std::span<std::int64_t> order, std::int64_t seed, std::int64_t epoch) {
  SplitMix random{SplitMix{static_cast<std::uint64_t>(seed)}() + static_cast<std::uint64_t>(epoch)};
  random.state = random();
  for (std::size_t left = order.size(); left > 1; --left) std::swap(order[left - 1], order[random() % left]);
}

/// What a checkpoint holds of a loader. It is on the CPU, so that no batch waits for a GPU.
struct PlaceInData {
  State<std::int64_t>
      examples;  ///< Empty, of shape (examples, 0), so `load` refuses another data set's place.
  State<std::int64_t> seed, epoch;
  State<std::int64_t> position;  ///< How many of this epoch's examples have been dealt out.
  SINTER_MODULE(PlaceInData, examples, seed, epoch, position);
};

}  // namespace detail

struct BatchLoaderOptions {
  std::int64_t batch_size = 1;
  bool shuffle = true;                  ///< Anew for each epoch.
  bool drop_last = false;               ///< Whether an epoch leaves out the examples that fill no batch.
  std::optional<std::uint64_t> seed{};  ///< By default it comes from the generator that `seed` restarts.
};

/// Gives the indices of each batch, with which a step gathers its examples: `images[batch]`. Pass it to
/// `save` and `load`, and it goes on from the same place, even in mid-epoch.
class BatchLoader {
 public:
  class Iterator;

  explicit BatchLoader(std::int64_t size, const BatchLoaderOptions& options = {},
                       ir::Location at = ir::Location::here())
      : options_(options) {
    if (size < 1 || options.batch_size < 1 || (options.drop_last && options.batch_size > size)) {
      throw Error(ir::text("BatchLoader: ", size, " examples make no batch of ", options.batch_size,
                           ". Both must be at least 1, and with drop_last a whole batch must fit.", at));
    }
    saved_.examples = Count(Indices(runtime::filled({size, 0}, ir::DType::i64, 0, Device::cpu())));
    saved_.seed = Count(on_host(static_cast<std::int64_t>(options.seed ? *options.seed : drawn_seed())));
    saved_.epoch = Count(on_host(0));
    saved_.position = Count(on_host(0));
  }

  /// How many epochs have been dealt out whole.
  [[nodiscard]] std::int64_t epoch() const { return saved_.epoch.item(); }

  [[nodiscard]] std::int64_t batches_per_epoch() const {
    return options_.drop_last ? size() / options_.batch_size : (size() - 1) / options_.batch_size + 1;
  }

  /// The next batch, on `device`. After an epoch's last comes the next epoch's first.
  Tensor<std::int64_t> next(Device device = default_device()) {
    const std::span<const std::int64_t> batch = next_on_host();
    return Indices(runtime::upload({batch.size()}, ir::DType::i64, batch.data(), device));
  }

  /// The same for examples that are not in a tensor, such as sentences. It is valid until the next batch.
  std::span<const std::int64_t> next_on_host() {
    const auto [epoch, position] = place();
    const std::int64_t count = std::min(options_.batch_size, size() - position);
    arrange(epoch);
    const bool is_last = ends_epoch(position + count);
    runtime::write(detail::identity_of(saved_.epoch),
                   detail::handle_of(on_host(is_last ? epoch + 1 : epoch)));
    runtime::write(detail::identity_of(saved_.position),
                   detail::handle_of(on_host(is_last ? 0 : position + count)));
    return {order_.data() + position, static_cast<std::size_t>(count)};
  }

  /// `for (const auto& batch : loader)` runs through what is left of this epoch.
  Iterator begin();
  static std::default_sentinel_t end() { return {}; }

  // For Sinter's own use.
  static constexpr std::string_view sinter_section = "data";
  [[nodiscard]] auto sinter_members() const { return saved_.sinter_members(); }

 private:
  using Indices = Tensor<std::int64_t>;
  using Count = State<std::int64_t>;

  static Indices on_host(std::int64_t number) {
    return Indices(runtime::upload({}, ir::DType::i64, &number, Device::cpu()));
  }

  static std::uint64_t drawn_seed() {
    const runtime::RandomState generator = runtime::random_state();
    runtime::next_random_key();
    return detail::SplitMix{generator.seed}() + generator.draws;
  }

  [[nodiscard]] std::int64_t size() const { return saved_.examples.shape()[0]; }

  [[nodiscard]] bool ends_epoch(std::int64_t position) const {
    return size() - position < (options_.drop_last ? options_.batch_size : 1);
  }

  /// The epoch and position of the next batch. What a smaller batch size left over may now fill no batch.
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> place() const {
    const std::int64_t now = epoch(), position = saved_.position.item();
    if (now < 0 || now >= INT64_MAX - 1 || position < 0 || position >= size()) {
      throw IoError(ir::text("BatchLoader: it was loaded with position ", position, " of ", size(),
                             " in epoch ", now, ", so the checkpoint is damaged. Load another."));
    }
    if (ends_epoch(position)) return {now + 1, 0};
    return {now, position};
  }

  void arrange(std::int64_t epoch) {
    const std::pair key(saved_.seed.item(), epoch);
    if (key == arranged_for_) return;
    order_.resize(static_cast<std::size_t>(size()));
    std::iota(order_.begin(), order_.end(), std::int64_t{0});
    if (options_.shuffle) detail::shuffle(order_, key.first, epoch);
    arranged_for_ = key;
  }

  BatchLoaderOptions options_;
  detail::PlaceInData saved_;
  std::vector<std::int64_t> order_;
  std::pair<std::int64_t, std::int64_t> arranged_for_{0, -1};  ///< The seed and the epoch of `order_`.
};

/// It draws a batch as it reaches it, so a checkpoint saved in the loop's body goes on with the one after.
class BatchLoader::Iterator {
 public:
  explicit Iterator(BatchLoader& loader)
      : loader_(&loader), epoch_(loader.place().first), batch_(loader.next()) {}

  const Tensor<std::int64_t>& operator*() const { return *batch_; }
  bool operator==(std::default_sentinel_t /*end*/) const { return !batch_; }

  Iterator& operator++() {
    batch_.reset();
    if (loader_->epoch() == epoch_) batch_ = loader_->next();
    return *this;
  }

 private:
  BatchLoader* loader_;
  std::int64_t epoch_;
  std::optional<Tensor<std::int64_t>> batch_;
};

inline BatchLoader::Iterator BatchLoader::begin() { return Iterator(*this); }

}  // namespace sinter
