// Each way of sharing a kernel among threads gives the reference device's values.
#include "../compiler/support.hpp"

#include <cstdlib>
#include <limits>

using namespace support;

namespace {

/// It takes this many times the elements to fill a real GPU, and so to be given the same kernels.
std::int64_t times() { return std::getenv("SINTER_SIM") == nullptr ? 17 : 1; }

template <class T>
std::vector<Tensor<T>> on_rows(std::int64_t rows, std::int64_t width) {
  rows *= width < 2048 ? times() : 1;
  const Tensor<T> x = noise<T>({rows, width}), gain = noise<T>({width}, 2);
  const Tensor<T> shifted = slice(noise<T>({rows + 1, width}, 3), 0, 1, rows + 1);
  return {softmax(x * gain, -1), logsumexp(x + shifted, -1), x * gain + arange<T>(width)};
}

template <class T>
std::vector<Tensor<T>> transposed(std::int64_t rows, std::int64_t columns) {
  const std::int64_t count = 3 * times();
  const Tensor<T> x = noise<T>({count, rows, columns}), y = transpose(noise<T>({count, columns, rows}, 2));
  return {x * y + noise<T>({rows, 1}, 3), y * y + transpose(noise<T>({count, columns, rows}, 4))};
}

/// Some of the softmax, then the logsumexp, of rows in which a few elements differ from the most.
std::vector<float> of_extremes(std::size_t width) {
  constexpr float inf = std::numeric_limits<float>::infinity(), nan = std::numeric_limits<float>::quiet_NaN();
  constexpr std::pair<float, float> rows[] = {{-inf, -inf}, {-inf, -1000},  {0, inf},    {inf, inf},
                                              {-inf, inf},  {0, nan},       {-inf, nan}, {inf, nan},
                                              {1, -inf},    {-3e38F, 3e38F}};
  std::vector<float> values;
  for (const auto& [most, few] : rows) {
    values.insert(values.end(), 40000, most);
    values.insert(values.end(), 2, few);
    values.insert(values.end(), width - 40002, most);
  }
  const Tensor<> x = tensor<float>(values, {std::size(rows), width}), weights = softmax(x, -1);
  values = slice(weights, 1, 39999, 40003).to_vector();
  for (const float total : logsumexp(x, -1).to_vector()) values.push_back(total);
  return values;
}

}  // namespace

TEST_SUITE("routes") {
  TEST_CASE("rows of odd lengths") {
    for (const Shape& shape :
         {Shape{2731, 3}, {301, 33}, {41, 127}, {41, 129}, {9, 1026}, {3, 50257}, {2, 70001}}) {
      CAPTURE(shape);
      check_against_reference([&] { return on_rows<float>(shape[0], shape[1]); }, 1e-6);
    }
    for (const Shape& shape : {Shape{301, 33}, {41, 129}, {2, 50257}, {2, 81920}}) {
      CAPTURE(shape);
      check_against_reference([&] { return on_rows<double>(shape[0], shape[1]); }, 1e-14);
    }
  }

  TEST_CASE("halves, eight to a thread where they can be") {
    for (const Shape& shape : {Shape{301, 33}, {41, 132}, {41, 129}, {9, 1024}}) {
      CAPTURE(shape);
      check_against_reference([&] { return on_rows<float16>(shape[0], shape[1]); }, 0x1p-10);
    }
    check_against_reference([] { return transposed<bfloat16>(36, 100); }, 0x1p-7);
  }

  TEST_CASE("tiles, whole and cut") {
    for (const Shape& shape : {Shape{64, 32}, {36, 100}, {33, 47}}) {
      CAPTURE(shape);
      check_against_reference([&] { return transposed<float>(shape[0], shape[1]); }, 1e-6);
      check_against_reference([&] { return transposed<double>(shape[0], shape[1]); }, 1e-14);
    }
  }

  TEST_CASE("a row that is summed online, whole or in pieces, has the same infinities and NaNs") {
    for (const std::size_t width : {45000U, 70001U}) {
      CAPTURE(width);
      const auto got = of_extremes(width), want = on(Device::reference(), [&] { return of_extremes(width); });
      for (std::size_t i = 0; i < want.size(); ++i) {
        const float a = got[i], b = want[i];
        INFO(i, ": ", a, " for ", b);
        CHECK((std::isnan(b) ? std::isnan(a)
                             : a == b || (std::isfinite(b) && std::abs(a - b) <= 1e-6F * std::abs(b))));
      }
    }
  }
}

TEST_SUITE("modes") {
  TEST_CASE("a deterministic scatter sums each row's values before it adds them atomically") {
    const auto table_gradient = [](const Tensor<std::int64_t>& indices, const Tensor<>& upstream) {
      const auto look_up = [&](const Tensor<>& table) { return take(table, indices, 1); };
      return std::get<0>(vjp(look_up, noise({2, 9, 3})).second(upstream));
    };
    set_deterministic(true);
    for (const std::int64_t count : {3, 16, 17, 300}) {
      CAPTURE(count);
      check_against_reference(
          [&] {
            const Tensor<std::int64_t> indices = cast<std::int64_t>(pow(noise({count}), 3) * 8);
            return std::vector{table_gradient(indices, noise({2, count, 3}, 2))};
          },
          1e-6);
    }

    // One by one, the ones that come after 2^24 would all be lost. In blocks, only those in its own block
    // are.
    std::vector<float> values(320, 1);
    values[0] = 0x1p24F;
    const Tensor<> total = table_gradient(zeros<std::int64_t>({320}),
                                          broadcast_to(tensor<float>(values, {320, 1}), {2, 320, 3}));
    set_deterministic(false);  // What counts is the mode when a statement is made.
    CHECK(total.to_vector()[0] >= 0x1p24F + 304);
  }

  TEST_CASE("a mode cannot change inside a compiled function") {
    const auto changes_mode = compile([](const Tensor<>& x) {
      set_tf32(true);
      return x;
    });
    CHECK_THROWS_AS(changes_mode(noise({2})), TraceError);
    CHECK_FALSE(is_tf32_allowed());
  }
}
