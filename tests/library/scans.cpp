// Running totals and sorting, against the standard library.
#include "support.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

namespace sinter::test {
namespace {

/// Small integers, so that sums are exact and ties are many.
Numbers digits(std::int64_t count) {
  std::mt19937 generator(7);
  Numbers values(static_cast<std::size_t>(count));
  for (double& value : values) value = static_cast<double>(generator() % 19) - 9;
  return values;
}

/// `values`, of shape (outer, n, inner), with `change` done to each row along the middle axis.
template <class Change>
Numbers along_middle(Numbers values, const Shape& shape, Change change) {
  const auto n = static_cast<std::size_t>(shape[1]), inner = static_cast<std::size_t>(shape[2]);
  for (std::size_t row = 0; row * n < values.size(); ++row) {
    const auto at = [&](std::size_t i) -> double& {
      return values[(row / inner * n + i) * inner + row % inner];
    };
    Numbers elements(n);
    for (std::size_t i = 0; i < n; ++i) elements[i] = at(i);
    elements = change(elements);
    for (std::size_t i = 0; i < n; ++i) at(i) = elements[i];
  }
  return values;
}

}  // namespace

TEST_SUITE_BEGIN("scans");

TEST_CASE("cumsum is exact on integers, at lengths around its blocks") {
  for (const Shape& shape :
       {Shape{2, 1, 1}, Shape{3, 16, 1}, Shape{1, 17, 1}, Shape{2, 300, 3}, Shape{1, 4096, 1}}) {
    CAPTURE(shape);
    const Numbers values = digits(shape.elements());
    check_equal(cumsum(tensor<float>(values, shape), 1), along_middle(values, shape, [](Numbers row) {
                  std::partial_sum(row.begin(), row.end(), row.begin());
                  return row;
                }));
  }
  check_equal(cumsum(tensor<bool>({true, false, true}), 0), {1, 1, 2});
  check_equal(cumsum(tensor<float>({1, INFINITY, 2, -INFINITY}), -1), {1, inf, inf, not_a_number});
  CHECK(cumsum(zeros({2, 0}), 1).to_vector().empty());
  check_throws<ShapeError>([] { cumsum(zeros({2}), 1); }, {"cumsum", "axis 1", this_line()});
}

TEST_CASE("cumprod has the right gradient at zeros") {
  Numbers powers;
  for (int i = 1; i <= 20; ++i) powers.push_back(std::ldexp(1, i));
  check_equal(cumprod(full({20}, 2.0), 0), powers);

  // The sum of the results is a + ab + abc + abcd.
  const auto products = [](const Tensor<double>& x) -> Tensor<double> { return cumprod(x, 1); };
  const Tensor rows = tensor<double>({2, 3, 4, 5, 2, 0, 4, 5, 2, 0, 4, 0}, {3, 4});
  check_equal(gradient_of_sum(products, rows), {76, 50, 36, 24, 1, 50, 0, 0, 1, 10, 0, 0});
  check_equal(hessian([](const Tensor<double>& x) { return sum(cumprod(x, 0)); })(tensor<double>({2, 0, 4})),
              {0, 5, 0, 5, 0, 2, 0, 2, 0});
}

TEST_CASE("argsort is stable in both directions") {
  for (const Shape& shape : {Shape{2, 1, 1}, Shape{3, 8, 1}, Shape{2, 21, 3}, Shape{1, 1000, 1}}) {
    for (const bool descending : {false, true}) {
      CAPTURE(shape);
      const Numbers values = digits(shape.elements());
      check_equal(argsort(tensor<float>(values, shape), 1, {.descending = descending}),
                  along_middle(values, shape, [&](const Numbers& row) {
                    std::vector<std::size_t> order(row.size());
                    std::iota(order.begin(), order.end(), 0);
                    std::sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) {
                      if (row[a] == row[b]) return a < b;
                      return descending ? row[a] > row[b] : row[a] < row[b];
                    });
                    return Numbers(order.begin(), order.end());
                  }));
    }
  }
  const Tensor odd = tensor<float>({NAN, 1, INFINITY, -0.0F, NAN, 0, -INFINITY});
  check_equal(argsort(odd), {6, 3, 5, 1, 2, 0, 4});
  check_equal(argsort(odd, 0, {.descending = true}), {0, 4, 2, 1, 3, 5, 6});
  check_equal(argsort(indices({(1LL << 60) + 1, 1LL << 60})), {1, 0});
  CHECK(argsort(zeros({0, 3})).shape() == Shape{0, 3});
}

TEST_SUITE_END();

}  // namespace sinter::test
