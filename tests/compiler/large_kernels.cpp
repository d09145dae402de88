// The forms that only large kernels take on a CPU, and the matrix kernels. Small whole numbers make every
// order of summation exact.
#include "support.hpp"

using namespace support;

namespace {

template <class T = float>
std::vector<T> whole_numbers(std::int64_t count, unsigned seed) {
  std::vector<T> values(static_cast<std::size_t>(count));
  for (T& value : values) value = static_cast<T>((seed = seed * 1664525 + 1013904223) >> 28U) - 8;
  return values;
}

template <class T>
void check_product(std::int64_t m, std::int64_t n, std::int64_t k, bool turns_a, bool turns_b) {
  INFO(m, " x ", n, " x ", k, ", transposed ", turns_a, turns_b);
  const std::vector<T> a = whole_numbers<T>(m * k, 1), b = whole_numbers<T>(k * n, 2);
  std::vector<T> expected(static_cast<std::size_t>(m * n));
  const T *left = a.data(), *right = b.data();
  for (std::int64_t i = 0; i < m * n; ++i) {
    T sum = 0;
    for (std::int64_t p = 0, row = i / n, column = i % n; p < k; ++p)
      sum += left[turns_a ? p * m + row : row * k + p] * right[turns_b ? column * k + p : p * n + column];
    expected[static_cast<std::size_t>(i)] = sum;
  }
  const auto matrix = [](const std::vector<T>& values, std::int64_t rows, std::int64_t columns, bool turned) {
    return turned ? Tensor<T>(transpose(tensor<T>(values, {columns, rows})))
                  : tensor<T>(values, {rows, columns});
  };
  CHECK(matmul(matrix(a, m, k, turns_a), matrix(b, k, n, turns_b)).to_vector() == expected);
}

}  // namespace

TEST_SUITE("large-kernels") {
  TEST_CASE_TEMPLATE("products of every height, with ragged edges and more than one block", T, float,
                     double) {
    for (const Shape& sizes : {Shape{1, 83, 41},
                               {83, 1, 41},
                               {3, 19, 300},
                               {5, 277, 67},
                               {13, 70, 5},
                               {29, 131, 259},
                               {391, 7, 3},
                               {2, 2, 1}}) {
      for (int form = 0; form < 4; ++form)
        check_product<T>(sizes[0], sizes[1], sizes[2], form / 2 == 1, form % 2 == 1);
    }
  }

  TEST_CASE("a short last axis shares a vector with the one before it") {
    for (const std::int64_t last : {2, 3, 4, 7}) {
      check_against_reference(
          [&] {
            const Tensor<> x = noise({8200 / last / 2 * 2 + 1, 1, last}), y = noise({5, 1, last}, 2);
            const Tensor<> rows = reshape(x, {-1, last}), column = noise({rows.shape()[0], 1}, 3);
            return std::vector<Tensor<>>{sum(tanh(rows * column + y), {0}), rows * column + y};
          },
          1e-6);
    }
  }

  TEST_CASE_TEMPLATE("transposed operands are read in squares", T, float, double) {
    check_against_reference(
        [] {
          const Tensor<T> x = noise<T>({83, 3, 135}), y = noise<T>({135, 3, 83}, 2);
          return std::vector<Tensor<T>>{exp(x) * permute(y, {2, 1, 0})};
        },
        1e-6);
  }

  TEST_CASE("narrow and wide columns are reduced, and read again") {
    for (const Shape& shape : {Shape{2, 811, 21}, {1, 31, 1101}}) {
      check_against_reference([&] { return std::vector<Tensor<>>{softmax(noise(shape), 1)}; }, 1e-6);
    }
  }

  TEST_CASE("rows go in step, with some left over, and so do the sums of their columns") {
    const auto run = [](std::int64_t rows) {
      const auto both = compile([](const Tensor<>& x, const Tensor<>& weight, const Tensor<>& upstream) {
        const auto [y, pullback] =
            vjp([](const Tensor<>& a, const Tensor<>& b) { return Tensor(softmax(a, -1) * b); }, x, weight);
        const auto [of_x, of_weight] = pullback(upstream);
        return std::vector<Tensor<>>{y, of_x, of_weight};
      });
      return both(noise({rows, 261}), noise({261}, 2), noise({rows, 261}, 3));
    };
    check_against_reference([&] { return run(1039); }, 1e-5);  // A prime: 64 pieces of 16 rows, and 15 more.
    CHECK(launches_of(run(1039)) == 3);  // The pieces, the rest, and the sum of their sums.
    CHECK(launches_of(run(1040)) == 2);
  }

  TEST_CASE("columns of a prime length are reduced in the pass that makes them") {
    const auto run = [] {
      const auto both = compile([](const Tensor<>& x) {
        const Tensor<> y = tanh(x);
        return std::vector<Tensor<>>{y, sum(y, {0, 1}), max(y, {0, 1}), y - mean(y, {0, 1})};
      });
      return both(noise({1, 1153, 3, 5}));
    };
    check_against_reference(run, 1e-6);
  }

  TEST_CASE("results that go past the caches arrive whole, however their rows are aligned") {
    for (const std::int64_t width : {64, 131}) {
      const std::int64_t rows = (std::int64_t{3} << 20) / width + 3;
      const std::vector<float> values = whole_numbers(rows * width, 3);
      const Tensor<> x = tensor<float>(values, {rows, width});
      const std::vector<float> shifted = (x + arange<float>(width)).to_vector();
      const std::vector<float> centred = (x - sum(x, -1, keepdims)).to_vector();
      std::int64_t wrong = 0;
      for (std::int64_t start = 0; start < rows * width; start += width) {
        const float *row = values.data() + start, *a = shifted.data() + start, *b = centred.data() + start;
        float total = 0;
        for (std::int64_t i = 0; i < width; ++i) total += row[i];
        for (std::int64_t i = 0; i < width; ++i)
          wrong += a[i] != row[i] + static_cast<float>(i) || b[i] != row[i] - total ? 1 : 0;
      }
      CHECK(wrong == 0);
    }
  }
}
