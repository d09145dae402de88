// Compiled functions: what is traced, when, and what each call sees.
#include "support.hpp"

#include <array>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace sinter::test {

TEST_SUITE_BEGIN("compile");

namespace {

struct Scale {
  explicit Scale(float value) : factor(tensor<float>({value})) {}

  Parameter<> factor;
  SINTER_MODULE(Scale, factor);
};

struct Batch {
  Tensor<> x;
  std::optional<Tensor<>> offset;
  int repeats = 1;
  SINTER_MODULE(Batch, x, offset, repeats);
};

}  // namespace

TEST_CASE("a function is traced once for each shape, type and device") {
  int traces = 0;
  const auto twice = compile([&](const auto& x) { return ++traces, x + x; });
  check_equal(twice(tensor<float>({1, 2})), {2, 4});
  check_equal(twice(tensor<float>({3, 4})), {6, 8});
  check_equal(twice(flip(tensor<float>({3, 4}), 0)), {8, 6});
  check_equal(twice(ones({2})), {2, 2});
  CHECK(traces == 1);
  check_equal(twice(tensor<float>({1, 2, 3})), {2, 4, 6});
  check_equal(twice(tensor<double>({1, 2})), {2, 4});
  CHECK(twice(ones({2}).to(other_device())).device() == other_device());
  check_equal(twice(tensor<float>({5, 6})), {10, 12});
  CHECK(traces == 4);
}

TEST_CASE("one tensor passed twice is still two arguments") {
  const auto difference = compile([](const Tensor<>& a, const Tensor<>& b) { return a - b; });
  const Tensor x = tensor<float>({5});
  check_equal(difference(x, x), {0});
  check_equal(difference(x, tensor<float>({2})), {3});
}

TEST_CASE("a number passed for a tensor causes no new trace") {
  int traces = 0;
  const auto scaled = compile([&](const Tensor<>& x, const Tensor<>& c) { return ++traces, c * x; });
  const Tensor x = tensor<float>({2});
  check_equal(scaled(x, 10), {20});
  const Stats warm = stats();
  check_equal(scaled(x, 20), {40});
  check_equal(scaled(x, 0.5), {1});
  check_equal(scaled(x, 0), {0});
  CHECK(traces == 1);
  CHECK(stats().compilations + stats().disk_hits == warm.compilations + warm.disk_hits);
}

TEST_CASE("each plain argument selects its own trace") {
  int traces = 0;
  const auto reduce = compile([&](const Tensor<>& x, int axis, const std::string& how) {
    ++traces;
    return how == "sum" ? Tensor(sum(x, axis)) : Tensor(prod(x, axis));
  });
  const Tensor x = tensor<float>({1, 2, 3, 4}, {2, 2});
  for (int round = 0; round < 2; ++round) {
    check_equal(reduce(x, 0, "sum"), {4, 6});
    check_equal(reduce(x, 1, "sum"), {3, 7});
    check_equal(reduce(x, 1, std::string("prod")), {2, 12});
  }
  CHECK(traces == 3);

  const auto shaped = compile([](const Tensor<>& y, const Shape& shape) { return reshape(y, shape); });
  CHECK(shaped(x, Shape{4}).shape() == Shape{4});
  CHECK(shaped(x, Shape{4, 1}).shape() == Shape{4, 1});

  const auto pick = compile([](const Tensor<>& y, const std::vector<bool>& flags) { return y * flags[0]; });
  check_equal(pick(x, std::vector{true}), {1, 2, 3, 4});
  check_equal(pick(x, std::vector{false}), {0, 0, 0, 0});
}

TEST_CASE("tuples, vectors and structs pass in and out") {
  const auto rearrange =
      compile([](const std::vector<Tensor<>>& list, const std::pair<Tensor<>, int>& shift) {
        return std::tuple(std::vector<Tensor<>>{list.back() + shift.first, list.front()}, -shift.first,
                          list.size());
      });
  const Tensor a = tensor<float>({1}), b = tensor<float>({2}), c = tensor<float>({4});
  const auto [list, negated, count] = rearrange(std::vector{a, b}, std::pair(c, 0));
  check_equal(list[0], {6});
  check_equal(list[1], {1});
  check_equal(negated, {-4});
  CHECK(count == 2);
  CHECK(std::get<2>(rearrange(std::vector{a, b, c}, std::pair(c, 0))) == 3);

  const auto shifted = compile([](const Batch& batch) {
    return Batch{batch.offset ? Tensor(batch.x + *batch.offset) : batch.x, {}, batch.repeats + 1};
  });
  check_equal(shifted(Batch{a, c}).x, {5});
  check_equal(shifted(Batch{b, a}).x, {3});
  check_equal(shifted(Batch{b, {}}).x, {2});
  CHECK(shifted(Batch{b, {}, 7}).repeats == 8);
}

TEST_CASE("a module argument is read and written by reference") {
  const auto grow = compile([](Scale& scale, const Tensor<>& x) { scale.factor.assign(scale.factor * x); });
  Scale first(2), second(3);
  for (Scale* scale : {&first, &second, &first}) grow(*scale, 10);
  check_equal(first.factor, {200});
  check_equal(second.factor, {30});

  const auto read = compile([](const Scale& scale) { return scale.factor + 1; });
  for (const float value : {1.0F, 2.0F, 3.0F}) check_equal(read(Scale(value)), {value + 1});
}

TEST_CASE("gradients pass between compiled functions") {
  Scale scale(3);
  optim::SGD optimizer(scale, {.lr = 0.25});
  const auto gradients =
      compile([&] { return value_and_grad(scale, [&] { return sum(square(scale.factor)); }).second; });
  const auto update = compile([&](const Gradients& found) { optimizer.step(found); });
  update(gradients());
  update(gradients());
  check_equal(scale.factor, {0.75});
}

TEST_CASE("a captured tensor is refused, unless it is declared constant") {
  Tensor c = tensor<float>({10});
  const Tensor x = tensor<float>({2});
  check_throws<TraceError>([&] { compile([&](const Tensor<>& y) { return c * y; })(x); },
                           {"captured tensor", "(1,)", "argument", "constant(t)"});
  check_throws<TraceError>([&] { compile([&] { return c; })(); }, {"captured tensor"});

  const auto scaled =
      compile([&](const Tensor<>& y) { return constant(c) * y + tensor<float>({1}) + ones({1}); });
  check_equal(scaled(x), {22});
  c = tensor<float>({20});
  check_equal(scaled(x), {22});
}

TEST_CASE("traced values cannot be read, inside or afterwards") {
  const Tensor x = tensor<float>({2});
  check_throws<TraceError>([&] { compile([](const Tensor<>& y) { return y * y.item(); })(x); },
                           {"cannot be read", "where()"});
  Tensor<> escaped;
  compile([&](const Tensor<>& y) { escaped = y + 1; })(x);
  check_throws<TraceError>([&] { eval(escaped); }, {"no value outside", "Return it"});
  check_throws<TraceError>([&] { eval(escaped + x); }, {"no value outside"});
  check_throws<TraceError>([] { compile([] { const State<> made(ones({1})); })(); }, {"outside it"});
  check_equal(x + 1, {3});
}

TEST_CASE("state is read and written on every call, in program order") {
  State<> a(tensor<float>({1})), b(tensor<float>({2}));
  const auto fibonacci = compile([&] {
    const Tensor old = a;
    a.assign(b);
    b.assign(old + a);
    return old;
  });
  const std::array results{fibonacci(), fibonacci(), fibonacci()};
  fibonacci();
  check_equal(concat({results[0], results[1], results[2], a, b}, 0), {1, 2, 3, 8, 13});
  a.assign(tensor<float>({-1}));
  check_equal(fibonacci(), {-1});
}

TEST_CASE("a write in place may read the old value at other positions") {
  State<> matrix(tensor<float>({1, 2, 3, 4}, {2, 2})), other(zeros({2, 2}));
  const auto turn = compile([&] {
    matrix.assign(transpose(matrix));
    other.assign(matrix);
  });
  turn();
  matrix.assign(matrix + transpose(matrix));
  check_equal(matrix, {2, 5, 5, 8});
  check_equal(other, {1, 3, 2, 4});
}

TEST_CASE("a trace that throws changes nothing") {
  State<> count(zeros({1}));
  const auto add = compile([&](const Tensor<>& x) {
    count.assign(count + 1);
    return reshape(x, {2});
  });
  check_throws<ShapeError>([&] { add(ones({3})); }, {"reshape"});
  check_equal(count, {0});
  add(ones({2}));
  check_equal(count, {1});
}

TEST_CASE("each call owns its results") {
  const auto both = compile([](const Tensor<>& x) { return std::pair(x * 2, x); });
  std::vector<Tensor<>> results;
  for (const float value : {1.0F, 2.0F, 3.0F}) {
    const auto [doubled, same] = both(tensor<float>({value}));
    eval(doubled);
    results.insert(results.end(), {doubled, same});
  }
  check_equal(concat(results, 0), {2, 1, 4, 2, 6, 3});
}

TEST_CASE("a compiled function may call another") {
  State<> calls(zeros({}));
  const auto inner = compile([&](const Tensor<>& x, const Tensor<>& c) {
    calls.assign(calls + 1);
    return x * c;
  });
  const auto outer = compile([&](const Tensor<>& x) { return inner(inner(x, 2), x); });
  check_equal(inner(tensor<float>({3}), 2), {6});
  check_equal(outer(tensor<float>({3})), {18});
  check_equal(outer(tensor<float>({4})), {32});
  check_equal(calls, {5});
}

TEST_SUITE_END();

}  // namespace sinter::test
