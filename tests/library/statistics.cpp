// Statistics, sorting and searching. The operands of CHECK_OP are in make_expected_functions.py.
#include "expected.hpp"

#include <algorithm>
#include <vector>

namespace sinter::test {

TEST_SUITE_BEGIN("statistics");

namespace {

template <class T>
Tensor<T> norms(const Tensor<T>& x) {
  std::vector<Tensor<T>> all_orders;
  for (const double p : {0.0, 1.0, 2.0, 3.0, -1.5, inf, -inf})
    all_orders.push_back(vector_norm(x, 1, Ord{p}));
  return stack(all_orders, 0);
}

}  // namespace

TEST_CASE("spreads, norms and differences") {
  CHECK_OP(variance(a));
  CHECK_OP(variance(a, {0, 2}, Correction{0}, keepdims));
  CHECK_OP(stddev(a, -1));
  CHECK_OP(vector_norm(a, 0, keepdims));
  CHECK_OP(norms(a));
  CHECK_OP(diff(a));
  CHECK_OP(diff(a, {.n = 2, .axis = 0}));
}

TEST_CASE("a large mean does not cancel the variance") {
  const Tensor x = 10000 + arange<float>(4);
  check_equal(variance(x, Correction{0}), {1.25});
  check_close((x - mean(x)) * rsqrt(variance(x, Correction{0}) + 1e-5),
              {-1.3416354199689269, -0.447211806656309, 0.447211806656309, 1.3416354199689269});
}

TEST_CASE("a norm written with variance is one kernel" *
          doctest::skip(default_device() == Device::reference())) {
  const Tensor x = tensor({{1, 3, 1, 3}, {0, 0, 8, 8}});
  const Stats before = stats();
  check_close((x - mean(x, -1, keepdims)) / stddev(x, -1, Correction{0}, keepdims),
              {-1, 1, -1, 1, -1, -1, 1, 1});
  CHECK(stats().launches == before.launches + 1);
}

TEST_CASE("axes of one element, and of none") {
  const Tensor column = tensor({{5}, {7}}), empty = zeros({2, 0});
  check_equal(variance(column, 1, Correction{0}), {0, 0});
  check_equal(variance(column, 1), {not_a_number, not_a_number});
  check_equal(variance(empty, 1), {not_a_number, not_a_number});
  check_equal(stddev(empty, 0), {});
  check_equal(vector_norm(empty, 1, Ord{inf}), {0, 0});
  check_equal(all(empty, 1), {1, 1});
  check_equal(any(empty, 1), {0, 0});
  check_equal(count_nonzero(empty), {0});
  CHECK(diff(column, {.n = 3}).shape() == empty.shape());
  check_equal(sort(empty), {});
  check_equal(topk(column, 0).first, {});
}

TEST_CASE("norms and deviations have gradient 0 where they are 0") {
  const Tensor origin = tensor({0, 0});
  check_equal(gradient_of_sum([](const Tensor<>& x) { return vector_norm(x); }, origin), {0, 0});
  check_equal(gradient_of_sum([](const Tensor<>& x) { return square(vector_norm(x)); }, origin), {0, 0});
  check_equal(gradient_of_sum([](const Tensor<>& x) { return vector_norm(x, Ord{0.5}); }, origin), {0, 0});
  check_equal(gradient_of_sum([](const Tensor<>& x) { return stddev(x); }, tensor({2, 2})), {0, 0});
}

TEST_CASE("truth and counts") {
  const Tensor x = tensor({{0, 0, 0}, {1, 0, not_a_number}, {-1, 2, 0.5}});
  check_equal(all(x, 1), {0, 0, 1});
  check_equal(any(x, 1), {0, 1, 1});
  check_equal(count_nonzero(x, 0), {2, 1, 2});
  CHECK(any(x > 1).item());
  CHECK(all(x, keepdims).shape() == Shape{1, 1});
  check_equal(diff(tensor<bool>({true, true, false, true})), {0, 1, 1});
}

TEST_CASE("sorting") {
  CHECK_OP(sort(a));
  CHECK_OP(sort(a, 0, {.descending = true}));
  CHECK_OP(topk(a, 2).first);
  CHECK_OP(topk(a, 1, 0, {.largest = false}).first);

  const Tensor x = tensor({2, not_a_number, -inf, 2, 1});
  check_equal(sort(x), {-inf, 1, 2, 2, not_a_number});
  const auto [values, positions] = topk(x, 3);
  check_equal(values, {not_a_number, 2, 2});
  check_equal(positions, {1, 0, 3});
}

TEST_CASE("searchsorted agrees with the standard library at every length") {
  const Numbers keys{-1, 0, 0.5, 1, 2, 3, 9};
  Numbers sorted;
  for (const int next : {0, 0, 1, 1, 1, 2, 3, 3, 4, 5}) {
    Numbers left, right;
    for (const double key : keys) {
      left.push_back(static_cast<double>(std::ranges::lower_bound(sorted, key) - sorted.begin()));
      right.push_back(static_cast<double>(std::ranges::upper_bound(sorted, key) - sorted.begin()));
    }
    check_equal(searchsorted(tensor<float>(sorted), tensor<float>(keys)), left);
    check_equal(searchsorted(tensor<float>(sorted), tensor<float>(keys), {.right = true}), right);
    sorted.push_back(next);
  }
}

TEST_CASE("searchsorted takes NaN, rows and any shape of values") {
  const Tensor with_nan = tensor({1, inf, not_a_number});
  check_equal(searchsorted(with_nan, with_nan), {0, 1, 2});
  check_equal(searchsorted(with_nan, with_nan, {.right = true}), {1, 2, 3});
  check_equal(searchsorted(tensor({{1, 3, 5}, {2, 4, 6}}), tensor({{4, 6}, {4, 0}})), {2, 3, 1, 0});
  CHECK(searchsorted(with_nan, tensor(2)).shape() == Shape{});
  CHECK(searchsorted(with_nan, zeros({2, 0})).shape() == Shape{2, 0});
}

TEST_CASE("errors name the function that was called") {
  const Tensor x = zeros({2, 3});
  check_throws<ShapeError>([&] { stddev(x, 2); }, {"stddev: axis 2", "(2, 3)", this_line()});
  check_throws<ShapeError>([&] { any(x, {1, -1}); }, {"any: axis 1 is named twice", this_line()});
  check_throws<ShapeError>([&] { vector_norm(zeros({0}), Ord{-inf}); }, {"vector_norm", this_line()});
  check_throws<ShapeError>([&] { diff(x, {.n = -1}); }, {"diff: n is -1", this_line()});
  check_throws<ShapeError>([&] { sort(x, 2); }, {"sort: axis 2", this_line()});
  check_throws<ShapeError>([&] { topk(x, 4); }, {"topk: k is 4", "0 to 3", this_line()});
  check_throws<ShapeError>([&] { searchsorted(x, zeros({3})); }, {"searchsorted", "(3,)", this_line()});
}

TEST_SUITE_END();

}  // namespace sinter::test
