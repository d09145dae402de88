// Errors name the op, the values, a remedy and the user's line, and the program can carry on after them.
#include "support.hpp"

#include <cstdint>
#include <utility>
#include <vector>

namespace sinter::test {

TEST_SUITE_BEGIN("errors");

/// The expression must throw a `ShapeError` with these words in it, and with its line.
#define CHECK_REFUSED(expression, ...) \
  check_throws<ShapeError>([&] { static_cast<void>(expression); }, {this_line(), __VA_ARGS__})

TEST_CASE("shapes that do not fit") {
  const Tensor x = ones({2, 3}), y = ones({4});
  check_throws<ShapeError>([&] { x + y; }, {"ShapeError: add", "(2, 3) and (4,)", "equal or 1"});
  CHECK_REFUSED(maximum(x, y), "maximum", "(2, 3) and (4,)");
  CHECK_REFUSED(where(x > 0, y, 0), "where", "(2, 3) and (4,)");
  CHECK_REFUSED(matmul(x, x), "matmul", "(2, 3) x (2, 3)", "transpose(b)");
  CHECK_REFUSED(matmul(x, ones({2, 4})), "transpose(a)");
  CHECK_REFUSED(matmul(x, ones({})), "scalar", "Use *");
  CHECK_REFUSED(matmul(ones({2, 1, 1}), ones({3, 1, 1})), "matmul", "broadcast");
  CHECK_REFUSED(concat({x, y}, 0), "concat", "(2, 3) and (4,)");
  CHECK_REFUSED(concat(std::vector<Tensor<>>{}, 0), "concat", "empty");
  CHECK_REFUSED(stack({x, y}, 0), "stack", "(2, 3) and (4,)");
  CHECK_REFUSED(cross_entropy(x, indices({0})), "cross_entropy", "(2,)", "not (1,)");
  CHECK_REFUSED(cross_entropy(ones({}), indices({0})), "cross_entropy", "scalar");
  CHECK_REFUSED(x.item(), "item", "6 elements", "to_vector");
  CHECK_REFUSED(State<>(x).assign(y), "assign", "(4,)", "(2, 3)");
  check_equal(sum(x), {6});
}

TEST_CASE("axes that do not exist") {
  const Tensor x = ones({2, 3});
  CHECK_REFUSED(sum(x, 2), "sum", "axis 2", "(2, 3)", "-2 to 1");
  CHECK_REFUSED(mean(x, {1, -1}), "mean", "axis 1 is named twice");
  CHECK_REFUSED(softmax(x, -3), "softmax", "axis -3");
  CHECK_REFUSED(flip(x, std::int64_t{1} << 32), "flip", "axis 4294967296");
  CHECK_REFUSED(take(x, indices({0}), 2), "take", "axis 2");
  CHECK_REFUSED(concat({x}, 2), "concat", "axis 2");
  CHECK_REFUSED(stack({x}, 3), "stack", "axis 3", "-3 to 2");
  CHECK_REFUSED(permute(x, {0, 0}), "permute", "(0, 0)", "once");
  CHECK_REFUSED(transpose(ones({3})), "transpose", "(3,)", "reshape");
  CHECK_REFUSED(transpose(x, 0, 2), "transpose: axis 2", "-2 to 1");
  CHECK_REFUSED(max(zeros({2, 0}), {1}), "max", "size 0", "(2, 0)");
  CHECK_REFUSED(argmin(zeros({0})), "argmin", "size 0");
}

TEST_CASE("shapes that cannot be") {
  constexpr std::int64_t huge = std::int64_t{1} << 40;
  const Tensor x = ones({2, 3});
  CHECK_REFUSED(tensor<float>({1, 2}, {3}), "tensor", "3 values, not 2");
  CHECK_REFUSED(zeros({2, -1}), "zeros", "(2, -1)", "negative");
  CHECK_REFUSED(normal({huge, huge}), "normal", "too many");
  CHECK_REFUSED(ones(std::vector<std::int64_t>(63, 1)), "ones", "62 axes");
  CHECK_REFUSED(maximum(ones({huge, 1}), ones({huge})), "maximum", "too many");
  CHECK_REFUSED(reshape(x, {4, -1}), "reshape", "6 elements", "(4, -1)");
  CHECK_REFUSED(reshape(x, {-1, -1}), "only one");
  CHECK_REFUSED(reshape(zeros({0}), {0, -1}), "could be anything");
  CHECK_REFUSED(broadcast_to(x, {3}), "broadcast_to", "(2, 3)", "(3,)");
  CHECK_REFUSED(slice(x, 0, 0, 1, 0), "slice", "step is 0");
  constexpr auto product = formula([](auto a, auto b) { return a * b; });
  check_throws<ShapeError>([&] { product(ones({huge, 1}), ones({huge})); }, {"formula", "too many"});
}

TEST_CASE("an index or label out of range is reported once, by the next read") {
  const Tensor table = tensor<float>({10, 20, 30});
  const auto lookup = [&](std::int64_t index) { return take(table, indices({0, index}), 0); };
  check_throws<IndexError>([&] { eval(lookup(3)); }, {"index 3", "size 3"});
  check_throws<IndexError>([&] { numbers(lookup(-4)); }, {"index -4", "size 3"});
  check_throws<IndexError>([&] { eval(lookup(std::int64_t{1} << 32)); }, {"index 4294967296"});
  check_equal(lookup(-1), {10, 30});

  const auto loss = [](const Tensor<>& logits, int label) {
    return cross_entropy(logits, indices({label}, {}));
  };
  check_throws<IndexError>([&] { eval(loss(table, -1)); }, {"index -1", "size 3"});
  check_throws<IndexError>([&] { eval(grad(loss)(table, 3)); }, {"index 3", "size 3"});
  check_throws<IndexError>([] { take(zeros({0}), indices({0}), 0); }, {"take", "size 0", this_line()});
  check_equal(lookup(1), {10, 20});
}

TEST_CASE("an axis of size 1 is checked too") {
  check_throws<IndexError>([] { eval(take(tensor<float>({1}), indices({1}), 0)); }, {"index 1", "size 1"});
  check_throws<IndexError>([] { eval(take(ones({3}), indices({5}), 0)); }, {"index 5", "size 3"});
  check_throws<IndexError>([] { eval(cross_entropy(ones({1, 1}), indices({1}))); }, {"index 1", "size 1"});
}

TEST_CASE("a number that does not fit the tensor's type") {
  check_throws<Error>([] { ones<std::uint8_t>({1}) + 256; }, {"256", "uint8", "wider"});
  check_throws<Error>([] { maximum(ones<std::uint8_t>({1}), -1); }, {"-1", "uint8", this_line()});
}

TEST_CASE("tensors and parameters with no value") {
  check_throws<Error>([] { Tensor<>() + 1; }, {"no value", "Assign"});
  check_throws<Error>([] { Parameter<>() + 1; }, {"no value"});
}

TEST_CASE("devices do not mix") {
  const Tensor here = ones({2, 2}), there = here.to(other_device());
  const std::string name = ir::text(other_device());
  check_throws<DeviceError>([&] { eval(here + there); }, {name, "x.to(device)"});
  check_throws<DeviceError>([&] { eval(matmul(here, there)); }, {name, this_line()});
  check_throws<DeviceError>([&] { State<>(here).assign(there); }, {name, this_line()});
  check_throws<DeviceError>([] { set_default_device(Device::cuda(99)); }, {});
  check_throws<DeviceError>([] { Device::parse("gpu"); }, {"\"gpu\"", "cuda:N"});
  check_equal(here + there.to(default_device()), {2, 2, 2, 2});
}

TEST_CASE("gradients that cannot be taken") {
  const Parameter<> w(ones({2})), stranger(ones({2}));
  const auto twice = [](const Tensor<>& x) { return x * 2; };
  CHECK_REFUSED(grad(twice)(w), "grad", "(2,)", "sum or mean");
  CHECK_REFUSED(vjp(twice, w).second(ones({3})), "vjp", "(2,)", "not float32 (3,)");
  const Tensor early = sum(w);
  check_throws<TraceError>([&] { value_and_grad(w, [&] { return early * 2; }); }, {"none of", this_line()});
  const auto failing = [&] { return sum(w, 1); };
  check_throws<ShapeError>([&] { value_and_grad(w, failing); }, {"axis 1"});

  const Gradients gradients = value_and_grad(w, [&] { return sum(w * stranger); }).second;
  check_throws<Error>([&] { gradients[stranger]; }, {"not in the module"});
  check_equal(gradients[w], {1, 1});
}

TEST_SUITE_END();

}  // namespace sinter::test
