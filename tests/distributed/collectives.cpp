// Collectives, on three ranks.
#include "support.hpp"

#include <cmath>
#include <set>

namespace sinter::test {
namespace {

using namespace distributed;

TEST_SUITE_BEGIN("ranks");

/// Rank 0 has [[0, 1], [2, 3]], rank 1 ten more, and rank 2 twenty more.
template <class T>
Tensor<T> own_square() {
  const auto base = static_cast<T>(std::int64_t{10} * rank());
  return tensor(
      std::vector<T>{base, static_cast<T>(base + 1), static_cast<T>(base + 2), static_cast<T>(base + 3)},
      {2, 2});
}

template <class T>
void check_collectives_of() {
  const Tensor<T> x = own_square<T>();
  check_equal(all_reduce(x), {30, 33, 36, 39});
  check_equal(all_reduce(x, ReduceOp::max), {20, 21, 22, 23});
  check_equal(all_reduce(x, ReduceOp::min), {0, 1, 2, 3});
  check_equal(broadcast(x, 1), {10, 11, 12, 13});
  CHECK(all_gather(x).shape() == Shape{3, 2, 2});
  check_equal(all_gather(x), {0, 1, 2, 3, 10, 11, 12, 13, 20, 21, 22, 23});
}

TEST_CASE_FIXTURE(ThreeRanks, "collectives take every type, and empty tensors") {
  CHECK(local_rank() == rank);
  if (default_device().kind() == Device::Kind::cuda) CHECK(default_device() == Device::cuda(rank));
  check_collectives_of<float>();
  check_collectives_of<double>();
  check_collectives_of<std::uint8_t>();
  check_collectives_of<std::int32_t>();
  check_collectives_of<std::int64_t>();
  check_equal(all_reduce(cast<bfloat16>(own_square<float>())), {30, 33, 36, 39});
  check_equal(all_reduce(tensor<bool>({rank == 1, false}), ReduceOp::max), {1, 0});
  // As in one process, bytes wrap and a NaN wins.
  check_equal(all_reduce(tensor(std::vector<std::uint8_t>(256, 100))), Numbers(256, 300 - 256));
  std::vector<float> spoilt(4, 1);
  spoilt[static_cast<std::size_t>(rank)] = NAN;
  for (const ReduceOp op : {ReduceOp::max, ReduceOp::min})
    check_equal(all_reduce(tensor(spoilt), op), {NAN, NAN, NAN, 1});
  CHECK(all_gather(zeros({0, 2})).shape() == Shape{3, 0, 2});
  barrier();
}

TEST_CASE_FIXTURE(ThreeRanks, "collectives run in the order of the program, whoever reads what") {
  const auto several = [](const Tensor<>& x) {
    static_cast<void>(all_reduce(x));
    barrier();
    // Rank 0 passes one tensor twice, which must not become one call.
    const Tensor<> first = all_reduce(transpose(x)),
                   second = all_reduce(distributed::rank() == 0 ? Tensor<>(transpose(x)) : x);
    return std::vector<Tensor<>>{first, second, all_gather(broadcast(x, 2))};
  };
  const auto compiled = compile(several);
  for (int call = 0; call < 4; ++call) {
    const std::int64_t before = bytes_exchanged();
    const std::vector<Tensor<>> results =
        call == 0 ? several(own_square<float>()) : compiled(own_square<float>());
    CHECK(bytes_exchanged() - before == 16 + 4 + 16 + 16 + 16 + 48);
    if (rank == call % 3) continue;
    check_equal(results[2], {20, 21, 22, 23, 20, 21, 22, 23, 20, 21, 22, 23});
    check_equal(results[1], {30, 34, 35, 39});
    check_equal(results[0], {30, 36, 33, 39});
  }
}

TEST_CASE_FIXTURE(ThreeRanks, "a collective's gradient is that of the sum of all ranks' losses") {
  const auto slope = grad([](const Tensor<>& x, const Tensor<>& weights) {
    return sum((all_reduce(x) + 100 * broadcast(x, 1) + 10000 * all_gather(x)[2]) * weights);
  });
  // The weights add up to [30, 33, 36, 39]. Every x is in the sum, rank 1's is broadcast, and rank 2's is
  // picked.
  const double factor = rank == 0 ? 1 : rank == 1 ? 101 : 10001;
  const Tensor<> x = own_square<float>();
  check_equal(compile(slope)(x, x), {30 * factor, 33 * factor, 36 * factor, 39 * factor});
}

TEST_CASE_FIXTURE(ThreeRanks, "ranks that disagree all throw, and can go on") {
  const Tensor<> x = own_square<float>(), other = rank == 2 ? tensor<float>({1, 2, 3, 4}) : x;
  const auto both =
      compile([](const Tensor<>& a, const Tensor<>& b) { return std::pair(all_reduce(a), all_reduce(b)); });
  for (const bool compiles : {false, true}) {
    check_throws<DistributedError>(
        [&] { compiles ? both(x, other).first : all_reduce(other); },
        {"rank 0 calls all_reduce of float32 (2, 2)", "rank 2 calls all_reduce of float32 (4,)"});
  }
  check_throws<DistributedError>([&] { broadcast(x, rank % 2); },
                                 {"from rank 0", "but rank 1 calls broadcast from rank 1"});
  check_throws<DistributedError>([&] { all_reduce(rank == 1 ? zeros({0}) : x); },
                                 {"rank 1 calls a barrier, or a"});
  std::map<std::string, Parameter<>> model;
  model.emplace("weight", other);
  check_throws<DistributedError>([&] { synchronize(model); },
                                 {R"(rank 2 synchronises "weight" as float32 (4,))"});

  check_throws<IndexError>([&] { broadcast(x, 3); }, {"no rank 3", "0 to 2", this_line()});
  check_throws<Error>([] { all_reduce(tensor<bool>({true})); }, {"bools have no sum"});
  check_throws<TraceError>([&] { vmap([](const Tensor<>& row) { return all_reduce(row); })(x); },
                           {"inside vmap"});
  check_throws<Error>([] { const Session second; }, {"there is one already"});
  check_equal(all_reduce(x), {30, 33, 36, 39});
}

TEST_CASE("collectives need a session") {
  check_throws<DistributedError>([] { barrier(); }, {"distributed::Session session"});
  check_throws<Error>([] { const Session session({.bucket_bytes = 0}); }, {"bucket_bytes is 0"});
}

TEST_CASE_FIXTURE(ThreeRanks, "each rank has its own random numbers, and starts from rank 0's weights") {
  const auto mask = compile([](const Tensor<>& x) { return dropout(x, 0.5); });
  const auto masks_after_seeding = [&] {
    seed(7);
    std::vector<Numbers> masks;
    for (int call = 0; call < 5; ++call) {
      const Numbers all = numbers(all_gather(mask(ones({4096}))));
      for (auto first = all.begin(); first != all.end(); first += 4096)
        masks.emplace_back(first, first + 4096);
    }
    return masks;
  };
  const std::vector<Numbers> masks = masks_after_seeding();
  CHECK(std::set(masks.begin(), masks.end()).size() == 15);
  CHECK((masks_after_seeding() == masks));

  nn::Linear<> layer(2, 2);
  const Numbers drawn = numbers(layer.weight);
  BatchLoader loader(100, {.batch_size = 7});
  synchronize(layer);
  CHECK((numbers(layer.weight) == drawn) == (rank == 0));
  check_same_on_all_ranks<float>(layer.weight);

  const std::span<const std::int64_t> batch = loader.next_on_host(), own = shard(batch);
  check_same_on_all_ranks(tensor(batch));
  CHECK(own.data() - batch.data() == std::array{0, 3, 5}[static_cast<std::size_t>(rank)]);
  CHECK(own.size() == (rank == 0 ? 3 : 2));
  check_equal(shard(tensor(batch)), {own.begin(), own.end()});
}

TEST_SUITE_END();

}  // namespace
}  // namespace sinter::test
