// Making, rearranging and printing tensors. The operands of CHECK_OP are in make_expected_functions.py.
#include "expected.hpp"

#include <cstdint>
#include <iomanip>
#include <tuple>

namespace sinter::test {

TEST_SUITE_BEGIN("manipulation");

TEST_CASE("moving and repeating") {
  CHECK_OP(squeeze(expand_dims(a, {0, -1, 2}), {0, 2}));
  CHECK_OP(moveaxis(a, {0, -1}, {-1, 1}));
  CHECK_OP(roll(a, {-4, 1}, {0, 1}));
  CHECK_OP(roll(a, 5));
  CHECK_OP(tile(a, {2, 1, 2}));
  CHECK_OP(tile(a, 2));
  CHECK_OP(repeat(a, 2, 0));
  CHECK_OP(repeat(a, 3));
  CHECK_OP(std::get<0>(broadcast_arrays(a, b)));
}

TEST_CASE("transposing any two axes") {
  const Tensor x = tensor<float>({0, 1, 2, 3, 4, 5}, {2, 1, 3});
  CHECK(transpose(x, 0, 1).shape() == Shape{1, 2, 3});
  CHECK(transpose(x, 1, 1).shape() == x.shape());
  check_equal(transpose(x, -1, 0), {0, 3, 1, 4, 2, 5});
}

/// A list that begins with 0 is not taken for the last argument, which is the caller's line.
template <class T>
concept TakesStrayList =
    requires(Tensor<T> x) { transpose(x, {0, 1}); } || requires { normal<T>({2}, {0, 5}); };
static_assert(!TakesStrayList<float>);

TEST_CASE("cutting and padding") {
  CHECK_OP(concat(unstack(a, 1), 0));
  CHECK_OP(stack(split(a, 2, -1), 0));
  CHECK_OP(split(a, {1, 0, 2})[2]);
  CHECK_OP(tril(a));
  CHECK_OP(triu(a, 1) - tril(a, -2));
  CHECK_OP(pad(a, {{1, 2}}, 0.5));
  CHECK_OP(pad(a, {{0, 2}, {3, 1}}));
  CHECK_OP(pad(a, {{0, 2}, {3, 1}}, PadMode::edge));
  CHECK_OP(pad(a, {{0, 2}, {3, 1}}, PadMode::reflect));
  CHECK_OP(pad(a, {{0, 2}, {3, 1}}, PadMode::wrap));
  check_equal(triu(ones<bool>({2, 2}), 1), {0, 1, 0, 0});
}

TEST_CASE("empty tensors") {
  const Tensor empty = zeros({2, 0});
  CHECK(roll(empty, 3, {0, 1}).shape() == Shape{2, 0});
  CHECK(roll(empty, 3).shape() == Shape{2, 0});
  CHECK(tile(empty, {2, 3}).shape() == Shape{4, 0});
  CHECK(repeat(ones({2, 3}), 0, 1).shape() == Shape{2, 0});
  CHECK(unstack(empty, 1).empty());
  CHECK(split(empty, 3, 1).size() == 3);
  check_equal(tril(empty), {});
  check_equal(pad(empty, {{1, 0}}, 7), {7, 7});
  check_equal(eye(0), {});
  check_equal(linspace(0, 1, 0), {});
  check_equal(arange(3, 3), {});
}

TEST_CASE("errors name the function that was called") {
  const Tensor x = zeros({2, 3});
  check_throws<ShapeError>([&] { expand_dims(x, 3); }, {"expand_dims: axis 3", "-3 to 2", this_line()});
  check_throws<ShapeError>([&] { squeeze(x, 1); }, {"squeeze", "size 3", this_line()});
  check_throws<ShapeError>([&] { moveaxis(x, {0, 1}, 0); }, {"moveaxis", "(0, 1)", this_line()});
  check_throws<ShapeError>([&] { roll(x, {1, 2}, 0); }, {"roll", "(1, 2)", this_line()});
  check_throws<ShapeError>([&] { tile(x, -1); }, {"tile: the count is -1", this_line()});
  check_throws<ShapeError>([&] { repeat(x, INT64_MAX); }, {"repeat", "too many", this_line()});
  check_throws<ShapeError>([&] { split(x, 2, 1); }, {"split", "2 equal parts", this_line()});
  check_throws<ShapeError>([&] { split(x, {1}); }, {"split", "add up to 2", this_line()});
  check_throws<ShapeError>([&] { tril(x[0]); }, {"tril", "(3,)", this_line()});
  check_throws<ShapeError>([&] { pad(x, {{-1, 0}}); }, {"pad", "-1", this_line()});
  check_throws<ShapeError>([&] { pad(x[0], {{1, 1}, {1, 1}}); }, {"pad", "2 axes", this_line()});
  check_throws<ShapeError>([&] { pad(x, {{3, 0}}, PadMode::reflect); }, {"pad", "needs 4", this_line()});
  check_throws<ShapeError>([&] { broadcast_arrays(x, zeros({2})); }, {"broadcast_arrays", "(2,)"});
  check_throws<ShapeError>([] { arange(0, 5, 0); }, {"arange", "not 0", this_line()});
  check_throws<ShapeError>([] { arange(0, 1e30); }, {"arange", "too many", this_line()});
  check_throws<ShapeError>([] { linspace(0, 1, -2); }, {"linspace", "negative", this_line()});
}

TEST_CASE("ranges and diagonals") {
  static_assert(std::is_same_v<decltype(arange(1, 5)), Tensor<std::int64_t>>);
  static_assert(std::is_same_v<decltype(arange(1, 5, 0.5)), Tensor<float>>);
  check_equal(arange(2, 9, 3), {2, 5, 8});
  check_equal(arange(3, -3, -3), {3, 0});
  check_equal(arange(1, 2.1, 0.5), {1, 1.5, 2});
  CHECK(arange(INT64_MIN, INT64_MAX, INT64_MAX).to_vector() ==
        std::vector<std::int64_t>{INT64_MIN, -1, INT64_MAX - 1});
  check_equal(linspace(-1, 1, 5), {-1, -0.5, 0, 0.5, 1});
  check_equal(linspace(0, 1, 4, {.endpoint = false}), {0, 0.25, 0.5, 0.75});
  check_equal(linspace(3, 9, 1), {3});
  check_equal(linspace<double>(0.1, 0.7, 50)[Range{.step = 49}], {0.1, 0.7});
  check_equal(eye(2), {1, 0, 0, 1});
  check_equal(eye<bool>(2, 3, {.k = 1}), {0, 1, 0, 0, 0, 1});
}

TEST_CASE("a tensor that is like another is on its device") {
  const Tensor x = indices({4, 5}).to(other_device());
  check_equal(zeros_like(x) + ones_like(x) + full_like(x + 1, 3) + x, {8, 9});
  static_assert(std::is_same_v<decltype(ones_like<float>(x)), Tensor<float>>);
  CHECK(Tensor(tril(reshape(x, {1, 2}))).device() == x.device());
  CHECK(pad(x, {{1, 1}}).device() == x.device());
}

TEST_CASE("nested braces") {
  CHECK(tensor<float>(3).shape() == Shape{});
  CHECK(tensor<float>({3}).shape() == Shape{1});
  CHECK(tensor<float>({{3}}).shape() == Shape{1, 1});
  CHECK(tensor<float>({{1}, {2}}).shape() == Shape{2, 1});
  CHECK(tensor<float>({{1, 2}}).shape() == Shape{1, 2});
  CHECK(tensor<float>({{}, {}}).shape() == Shape{2, 0});
  CHECK(tensor<float>({1, 2, 3, 4}, {2, 2}).shape() == Shape{2, 2});
  const Tensor deep = tensor<int>({{{{{1, 2}}, {{3, 4}}, {{5, 6}}}}});
  CHECK(deep.shape() == Shape{1, 1, 3, 1, 2});
  check_equal(deep, {1, 2, 3, 4, 5, 6});
  check_throws<ShapeError>([] { tensor({{1, 2}, {3}}); }, {"ragged", "(2,)", "(1,)", this_line()});
  check_throws<ShapeError>([] { tensor({1, {2}}); }, {"ragged", this_line()});
  check_throws<Error>([] { tensor<std::uint8_t>({1, 256}); }, {"256", "uint8", this_line()});
}

TEST_CASE("printing aligns decimal points") {
  CHECK(ir::text(tensor({{1, -2.5}, {30, 0.1}})) == "[[ 1. , -2.5],\n [30. ,  0.1]]");
  CHECK(ir::text(tensor({1e-5, -250, 0})) == "[ 1.0e-05, -2.5e+02,  0.0e+00]");
  CHECK(ir::text(tensor<double>({1e100, 1})) == "[1.e+100, 1.e+000]");
  CHECK(ir::text(tensor({not_a_number, -inf, 1.0 / 3})) == "[     nan,     -inf, 0.333333]");
  CHECK(ir::text(std::setprecision(2), tensor({0.999, 0.126})) == "[1.  , 0.13]");
  CHECK(ir::text(std::fixed, std::setprecision(2), tensor({1, 5000})) == "[   1.00, 5000.00]");
  CHECK(ir::text(tensor(2.5)) == "2.5");
  CHECK(ir::text(tensor<int>({{{1}, {2}}, {{3}, {4}}})) == "[[[1],\n  [2]],\n\n [[3],\n  [4]]]");
  check_mentions(ir::text(arange(30)), {"16, 17,\n 18, 19"});
}

TEST_CASE("printing a huge tensor reads only its edges" * cpu_only()) {
  const Tensor huge = broadcast_to(arange(8), {std::int64_t{1} << 40, 8});
  const std::string row = "[0, 1, 2, ..., 5, 6, 7]", three = row + ",\n " + row + ",\n " + row;
  CHECK(ir::text(huge) == "[" + three + ",\n ...,\n " + three + "]");
}

TEST_SUITE_END();

}  // namespace sinter::test
