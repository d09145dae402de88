// The gradients of lookups, which are lists of rows, and the updates that touch only those rows.
#include "expected.hpp"

#include <algorithm>
#include <functional>
#include <random>
#include <string>
#include <tuple>
#include <vector>

namespace sinter::test {

TEST_SUITE_BEGIN("sparse");

namespace {

using Table = Parameter<double>;
using Values = Tensor<double>;
using Indices = Tensor<std::int64_t>;
using Step = std::function<void(const Indices&)>;
using Change = std::function<Gradients(const Gradients&)>;

Gradients gradients_of(const Table& table, const std::function<Values()>& loss) {
  return value_and_grad(table, loss).second;
}

Values lookup(const Table& table, const Indices& rows) { return take(table, rows, 0); }
Values total(const Values& x) { return sum(x); }
Values waves(const Table& table, const Indices& rows) { return sum(sin(take(table, rows, 0))); }

bool is_list(const Gradients& gradients) { return gradients.entries()[0].indices.has_value(); }

Step compiled_if(bool compiles, const Step& step) { return compiles ? Step(compile(step)) : step; }

Step training(const Table& table, optim::Optimizer& optimizer, bool compiles,
              const Change& change = std::identity()) {
  return compiled_if(compiles, [&, change](const Indices& rows) {
    optimizer.step(change(gradients_of(table, [&] { return waves(table, rows); })));
  });
}

/// The table of make_expected_optimizers.py, followed by rows that are never read.
Table example_table(std::int64_t rows) {
  Numbers elements = examples_of("untrained table").front().at("table").elements;
  elements.resize(static_cast<std::size_t>(3 * rows));
  return Table(tensor(elements, {rows, 3}));
}

void check_table(const std::string& heading, const std::function<optim::Optimizer(const Table&)>& make,
                 const Change& change = std::identity()) {
  for (const bool compiles : {false, true}) {
    INFO(heading, ", compiled: ", compiles);
    const Table table = example_table(100);
    optim::Optimizer optimizer = make(table);
    const Step step = training(table, optimizer, compiles, change);
    for (const Indices& rows :
         {indices({0, 2, 0}), indices({3, 3, 3}), indices({2, 1, 0}), indices({1, 2, 1})})
      step(rows);
    Numbers want = examples_of(heading).front().at("table").elements;
    want.resize(300);
    check_close(table, want);
  }
}

optim::Optimizer plain_sgd(const Table& table) { return optim::SGD(table, {.lr = 0.1}); }

optim::Optimizer sparse_adam(const Table& table) {
  return optim::Adam(table, {.lr = 0.1, .eps = 1e-3, .sparse = true});
}

std::vector<std::int64_t> random_rows(int count, std::int64_t below) {
  std::mt19937 random(static_cast<unsigned>(count));
  std::vector<std::int64_t> rows(static_cast<std::size_t>(count));
  for (std::int64_t& row : rows) row = static_cast<std::int64_t>(random()) % below;
  return rows;
}

}  // namespace

TEST_CASE("tables are trained as in PyTorch") {
  check_table("table by SGD", plain_sgd);
  check_table("table by Adagrad", [](const Table& table) { return optim::Adagrad(table, {.lr = 0.1}); });
  check_table("table by SparseAdam", sparse_adam);
  check_table("table by Adam",
              [](const Table& table) { return optim::Adam(table, {.lr = 0.1, .eps = 1e-3}); });
  check_table("table by SGD with decay",
              [](const Table& table) { return optim::SGD(table, {.lr = 0.1, .weight_decay = 0.5}); });
  check_table("table clipped by norm", plain_sgd,
              [](const Gradients& all) { return optim::clip_by_norm(all, 0.5); });
  check_table("table clipped by value", plain_sgd,
              [](const Gradients& all) { return optim::clip_by_value(all, 0.75); });
}

TEST_CASE("every kind of lookup gives a list, and any other use the right dense sum") {
  const Table table(tensor<double>({1, 2, 3, 4, 5, 6}, {3, 2}));
  const auto compiled = compile([&](const Indices& rows) { return lookup(table, rows); });
  const auto rows = [] { return indices({2, 0, 2, 2}, {2, 2}); };
  const auto none = [&] { return lookup(table, indices({})); };
  const struct {
    const char* name;
    std::function<Values()> result;
    bool is_list;
    Numbers want;
  } uses[] = {
      {"take", [&] { return lookup(table, indices({-1, 0, 2})); }, true, {1, 1, 0, 0, 2, 2}},
      {"subscript", [&] { return table[rows()]; }, true, {1, 1, 0, 0, 3, 3}},
      {"number", [&] { return table[-1] + table[2] + table[0]; }, true, {1, 1, 0, 0, 2, 2}},
      {"embedding", [&] { return embedding(rows(), table, {.padding_idx = 0}); }, true, {0, 0, 0, 0, 3, 3}},
      {"compiled", [&] { return compiled(rows()); }, true, {1, 1, 0, 0, 3, 3}},
      {"twice in a statement",
       [&] { return take(table, indices({0}), 0) * take(table, indices({1}), 0); },
       true,
       {3, 4, 1, 2, 0, 0}},
      {"no rows", none, true, Numbers(6, 0)},
      {"one unused",
       [&] { return lookup(table, rows()), lookup(table, indices({1})); },
       true,
       {0, 0, 1, 1, 0, 0}},
      {"tied", [&] { return total(lookup(table, rows())) + total(table); }, false, {2, 2, 1, 1, 4, 4}},
      {"tied in a statement",
       [&] { return take(table, indices({2}), 0) + table; },
       false,
       {1, 1, 1, 1, 4, 4}},
      {"columns", [&] { return take(table, indices({1, 1}), 1); }, false, {0, 2, 0, 2, 0, 2}},
      {"of a view", [&] { return take(flip(table, 0), indices({0}), 0); }, false, {0, 0, 0, 0, 1, 1}},
  };
  for (const auto& use : uses) {
    const std::function<Gradients()> find = [&] {
      return gradients_of(table, [&] { return total(use.result()); });
    };
    for (const Gradients& gradients : {find(), compile(find)()}) {
      INFO(std::string(use.name));
      CHECK(is_list(gradients) == use.is_list);
      CHECK(gradients[table].shape() == table.shape());
      check_equal(gradients[table], use.want);
    }
  }
}

TEST_CASE("a lookup's gradient can be differentiated again") {
  const Table table(tensor<double>({1, 2, 3}));
  const auto cubes = [&] {
    const Values x = lookup(table, indices({2, 0, 2}));
    return total(x * x * x);
  };
  // The first gradient is 3 n x^2 for a row that is read n times.
  check_equal(gradients_of(table, [&] { return total(gradients_of(table, cubes)[table]); })[table],
              {6, 0, 36});
}

TEST_CASE("repeated rows are summed in short lists, long lists and small tables") {
  for (const auto& [count, size] :
       {std::pair(40, 100), std::pair(1100, 3000), std::pair(1100, 140000), std::pair(40, 7)}) {
    const std::vector<std::int64_t> rows = random_rows(count, size);
    const Table table(zeros<double>({size}));
    optim::Optimizer optimizer = optim::Adagrad(table, {.lr = 1, .eps = 1});
    training(table, optimizer, false)(tensor(rows));
    Numbers want(static_cast<std::size_t>(size));
    for (const std::int64_t row : rows) ++want[static_cast<std::size_t>(row)];
    for (double& reads : want) reads = -reads / (reads + 1);
    check_close(table, want);
  }
}

// The reference device copies every value that it reads.
TEST_CASE("a step takes the same launches, and no new memory, with ten times the rows" *
          doctest::skip(default_device() == Device::reference())) {
  for (const bool compiles : {false, true}) {
    const auto launches_with = [&](std::int64_t size, bool is_warm) {
      const Table table(zeros<double>({size, 8}));
      optim::Optimizer optimizer = sparse_adam(table);
      const Step step = training(table, optimizer, compiles,
                                 [](const Gradients& all) { return optim::clip_by_norm(all, 0.5); });
      const Stats before = stats();
      for (int i = 0; i < 3; ++i) step(indices({5, 70, 5}));
      const Stats after = stats();
      if (is_warm) {
        CHECK(after.allocations == before.allocations);
        INFO("a copy of the table would have shown");
        const Values held = table;
        step(indices({5, 70, 5}));
        CHECK(stats().allocations > after.allocations);
      }
      return after.launches - before.launches;
    };
    const std::int64_t size = compiles ? 1300 : 700, launches = launches_with(size, false);
    CHECK(launches_with(10 * size, true) == launches);
  }
}

TEST_CASE("a different number of lookups in each step compiles nothing, and makes one list") {
  const Table table(zeros<double>({300, 2}));
  optim::Optimizer optimizer = optim::SGD(table, {.lr = 1});
  Numbers want(600);
  std::int64_t kernels = 0;
  for (const int count : {100, 65, 77, 128, 90}) {
    const Gradients gradients = gradients_of(table, [&] {
      Values sum_so_far = zeros<double>({2});
      for (const std::int64_t row : random_rows(count, 300)) {
        sum_so_far += lookup(table, indices({row}, {}));
        for (const std::int64_t i : {2 * row, 2 * row + 1}) --want[static_cast<std::size_t>(i)];
      }
      return total(sum_so_far);
    });
    CHECK(gradients.entries()[0].indices->value->shape == Shape{128});
    optimizer.step(gradients);
    if (count == 100) kernels = stats().compilations + stats().disk_hits;
  }
  CHECK(stats().compilations + stats().disk_hits == kernels);
  check_equal(table, want);
}

TEST_CASE("rows are not written where they are frozen, seen by a tensor, or after a bad index") {
  for (const bool compiles : {false, true}) {
    const Table table(zeros<double>({100, 2}));
    optim::Optimizer optimizer = plain_sgd(table);
    const Step step = training(table, optimizer, compiles);
    freeze(table, 1, 0);
    const Values before = table;
    step(indices({1, 0}));
    check_equal(before, Numbers(200, 0));
    Numbers want{-0.1, -0.1, 0, -0.1};
    want.resize(200);
    check_close(table, want);

    step(indices({2, 100}));
    check_throws<IndexError>([&] { eval(table); }, {"index 100"});
    check_close(table, want);
    const Gradients gradients = gradients_of(table, [&] { return total(lookup(table, indices({1, 1}))); });
    check_close(optim::gradient_norm<double>(gradients), {2});
  }
}

TEST_CASE("a compiled function sees the rows that it has written") {
  const Table table = example_table(100);
  optim::Optimizer optimizer = sparse_adam(table);
  const Step step = training(table, optimizer, false);
  const Step two_steps = compiled_if(true, [&](const Indices& rows) { step(rows[0]), step(rows[1]); });
  two_steps(indices({0, 2, 0, 3, 3, 3}, {2, 3}));
  two_steps(indices({2, 1, 0, 1, 2, 1}, {2, 3}));
  Numbers want = examples_of("table by SparseAdam").front().at("table").elements;
  want.resize(300);
  check_close(table, want);
}

TEST_CASE("a decay that is set or loaded later reaches every row") {
  for (const bool loads : {false, true}) {
    const Table table(ones<double>({100}));
    optim::Optimizer optimizer = plain_sgd(table);
    const Step step = training(table, optimizer, true);
    step(indices({0}));
    for (const auto& [name, variable] : optimizer.sinter_variables()) {
      if (loads && name == "optimizer.weight_decay")
        runtime::write(variable, detail::handle_of(tensor<double>({5}, {})));
    }
    if (!loads) optimizer.set("weight_decay", 5);
    step(indices({0}));
    CHECK(numbers(table)[99] == 0.5);
  }
}

TEST_CASE_TEMPLATE("narrower tables are written by row too, though a row is no whole word", T, float,
                   bfloat16) {
  const Parameter<T> table(zeros<T>({100, 3}));
  optim::SGD(table, {.lr = 1}).step(value_and_grad(table, [&] {
                                      return sum(take(table, indices({1, 1}), 0));
                                    }).second);
  Numbers want{0, 0, 0, -2, -2, -2};
  want.resize(300);
  check_equal(table, want);
}

TEST_CASE("gradients accumulate, and lists of rows stay lists") {
  for (const bool compiles : {false, true}) {
    INFO("compiled: ", compiles);
    const Table table(zeros<double>({4, 1})), other(zeros<double>({4, 1}));
    optim::SGD optimizer(std::tie(table, other), {.lr = 1});
    const auto of_lookup = [](const Table& in, const Indices& rows) {
      return gradients_of(in, [&] { return total(lookup(in, rows)); });
    };
    compiled_if(compiles, [&](const Indices& rows) {
      Gradients sum;
      sum += of_lookup(table, rows);
      sum += of_lookup(table, rows + 1);
      sum += of_lookup(other, rows);
      sum += gradients_of(other, [&] { return total(other); });
      CHECK(is_list(sum));
      optimizer.step(sum);
    })(indices({0, 1, 1}));
    check_equal(table, {-1, -3, -2, 0});
    check_equal(other, {-2, -3, -1, -1});
  }
}

TEST_SUITE_END();

}  // namespace sinter::test
