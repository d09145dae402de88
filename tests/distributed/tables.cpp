// Copied and sharded tables, and their checkpoints, on three ranks.
#include "../io/scratch.hpp"
#include "support.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace sinter::test {
namespace {

TEST_SUITE_BEGIN("ranks");

constexpr std::int64_t table_rows = 1000, row_size = 2;
constexpr double rate = 0.5, most_norm = 1;

using Words = std::vector<std::int64_t>;

/// By step and rank. Rows repeat within and across ranks. In step 1 rank 0 sees nothing new, but must trace
/// again because rank 1 has more; in step 2 it has a trace to go back to while rank 2 makes one.
const std::vector<std::array<Words, 3>> words{{{{5, 999}, {5, 5}, {7, 0}}},
                                              {{{5, 7}, {999, 1, 5}, {0, 0}}},
                                              {{{1, 2}, {5, 2}, {}}},
                                              {{{5, 1}, {7, 7}, {2, 3}}}};

std::vector<float> first_table() {
  std::vector<float> values(table_rows * row_size);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = 2 + std::sin(static_cast<float>(i));
  return values;
}

/// Clipped Adagrad on the mean square of the rows of all ranks, in plain loops.
struct Oracle {
  double step(std::size_t number) {
    Words all;
    for (const Words& own : words[number]) all.insert(all.end(), own.begin(), own.end());
    const auto count = static_cast<double>(std::ssize(all) * row_size);
    double loss = 0, norm = 0;
    std::map<std::size_t, double> slopes;
    for (const std::int64_t word : all) {
      for (auto i = static_cast<std::size_t>(word * row_size);
           i < static_cast<std::size_t>((word + 1) * row_size); ++i) {
        loss += table[i] * table[i] / count;
        slopes[i] += 2 * table[i] / count;
      }
    }
    for (const auto& [i, slope] : slopes) norm += slope * slope;
    for (auto [i, slope] : slopes) {
      slope *= std::min(1.0, most_norm / (std::sqrt(norm) + 1e-6));
      sums[i] += slope * slope;
      table[i] -= rate * slope / (std::sqrt(sums[i]) + 1e-10);
    }
    return loss;
  }

  std::vector<float> first = first_table();
  Numbers table{first.begin(), first.end()}, sums = Numbers(table.size());
};

/// Takes steps from `begin` up to `end` on this rank's words, and checks each loss. Step 3 is not compiled.
template <class Table>
void train(Table& table, optim::Adagrad& optimizer, Oracle& oracle, std::size_t begin, std::size_t end) {
  const auto step = [&](const Tensor<std::int64_t>& own) {
    const auto [loss, grads] =
        distributed::value_and_grad(table, own.size(), [&] { return mean(square(table(own))); });
    optimizer.step(optim::clip_by_norm(grads, most_norm));
    return loss;
  };
  const auto compiled = compile(step);
  for (std::size_t number = begin; number < end; ++number) {
    Words own;
    for (int part = distributed::rank(); part < 3; part += distributed::size()) {
      const Words& some = words[number][static_cast<std::size_t>(part)];
      own.insert(own.end(), some.begin(), some.end());
    }
    check_close(number < 3 ? compiled(tensor(own)) : step(tensor(own)), {oracle.step(number)});
  }
}

TEST_CASE_FIXTURE(ThreeRanks, "of a table that every rank has, only the rows that were read travel") {
  nn::Embedding<> table;
  table.weight = Parameter<>(tensor(first_table(), {table_rows, row_size}));
  optim::Adagrad optimizer(table, {.lr = rate});
  distributed::synchronize(table);
  Oracle oracle;
  const std::int64_t before = distributed::bytes_exchanged();
  train(table, optimizer, oracle, 0, 1);
  CHECK(distributed::bytes_exchanged() - before == 8 + 4 + 6 * (8 + 4 * row_size));
  train(table, optimizer, oracle, 1, 4);
  check_close(table.weight, oracle.table);
  check_same_on_all_ranks<float>(table.weight);
}

TEST_CASE_FIXTURE(ThreeRanks, "a bad index stops the job though its rank reads nothing") {
  nn::Embedding<> table;
  table.weight = Parameter<>(tensor(first_table(), {table_rows, row_size}));
  distributed::synchronize(table);
  const auto step = compile([&](const Tensor<std::int64_t>& own) {
    return distributed::value_and_grad(table, own.size(), [&] { return mean(square(table(own))); }).first;
  });
  const auto train_blindly = [&] {
    for (int i = 0; i < 100; ++i) step(tensor(Words{5, rank == 1 ? table_rows : 7}));
  };
  rank == 1 ? check_throws<IndexError>(train_blindly, {"index 1000", "distributed::synchronize"})
            : check_throws<DistributedError>(train_blindly, {"rank 1 has ended its session"});
}

TEST_CASE_FIXTURE(ThreeRanks, "a sharded table's padding row starts as zeros and stays so") {
  distributed::ShardedEmbedding<> table(5, 1, {.padding_idx = -1});
  optim::SGD optimizer(table, {.lr = 1});
  distributed::synchronize(table);
  Numbers expected = numbers(table.table());
  CHECK(std::count(expected.begin(), expected.end(), 0) == 1);
  CHECK(expected[4] == 0);
  const auto loss = [&] { return sum(table(tensor(Words{4, 1}))); };
  compile([&] { optimizer.step(distributed::value_and_grad(table, 2, loss).second); })();
  expected[1] -= 1;
  check_close(table.table(), expected);

  table.weight = Parameter<>(zeros({5, 1}));
  check_throws<Error>(loss, {"its weight has been replaced", "ShardedEmbedding(table)"});
}

TEST_CASE("only a row's owner updates it, and the checkpoint resumes under any number of ranks") {
  const testing::Scratch folder;  // Each rank has its own, as if on its own host.
  const auto path = folder / "table.safetensors";
  Oracle oracle;
  int own_rank = 0;
  const auto total = compile([](const Tensor<>& x) { return distributed::all_reduce(x); });
  {
    const ThreeRanks job;
    own_rank = job.rank;
    check_equal(total(tensor<float>({1})), {3});
    distributed::ShardedEmbedding<> table(tensor(first_table(), {table_rows, row_size}));
    optim::Adagrad optimizer(table, {.lr = rate});
    distributed::synchronize(table, optimizer);
    CHECK(table.weight.shape() == Shape{335, row_size});
    train(table, optimizer, oracle, 0, 3);
    check_close(table.table(), oracle.table);

    check_throws<Error>([&] { sinter::save(path, table); },
                        {"only a shard of \"weight\"", "distributed::save"});
    check_throws<IoError>([&] { distributed::load(path, table); }, {"table.safetensors"});
    distributed::save(path, table, optimizer);
    CHECK(distributed::exists(path));
    CHECK(folder.entries() == (job.rank == 0 ? 1 : 0));
    if (job.rank == 0) check_close(load_safetensors(path).get("optimizer.weight.sum"), oracle.sums);
  }

  MPI_Comm first_two = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, own_rank < 2 ? 0 : MPI_UNDEFINED, own_rank, &first_two);
  if (own_rank == 2) return;
  const distributed::Session session({.communicator = first_two});
  MPI_Comm_free(&first_two);
  check_equal(total(tensor<float>({1})), {2});
  distributed::ShardedEmbedding<> table(table_rows, row_size);
  optim::Adagrad optimizer(table, {});
  distributed::load(path, table, optimizer);
  CHECK(optimizer.lr() == rate);
  train(table, optimizer, oracle, 3, 4);
  check_close(table.table(), oracle.table);
}

TEST_SUITE_END();

}  // namespace
}  // namespace sinter::test
