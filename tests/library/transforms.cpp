// vmap, jvp, Jacobians, custom gradients and recomputation, alone and in every order.
#include "support.hpp"

#include <cmath>
#include <map>
#include <string>
#include <tuple>

namespace sinter::test {
namespace {

using X = Tensor<double>;
using Function = std::function<X(const X&, const X&)>;

X wave(const Shape& shape, double phase = 0) {
  Numbers values;
  for (std::int64_t i = 0; i < shape.elements(); ++i)
    values.push_back(std::sin(1.7 * static_cast<double>(i) + phase));
  return tensor(values, shape);
}

X example(const X& batch, int i) {
  return reshape(slice(batch, 0, i, i + 1), batch.shape().part(1, batch.rank()));
}

/// The oracle for vmap.
X loop(const Function& function, const X& a, const X& b, bool maps_b) {
  std::vector<X> results;
  results.reserve(static_cast<std::size_t>(a.shape()[0]));
  for (int i = 0; i < a.shape()[0]; ++i)
    results.push_back(function(example(a, i), maps_b ? example(b, i) : b));
  return stack(results, 0);
}

/// Runs on the reference device, where the loop's many small statements compile nothing.
template <class Work>
Numbers by_reference(Work work) {
  const Device before = default_device();
  set_default_device(Device::reference());
  const Numbers result = numbers(work());
  set_default_device(before);
  return result;
}

X flat(const std::vector<X>& parts) {
  std::vector<X> rows;
  rows.reserve(parts.size());
  for (const X& part : parts) rows.emplace_back(reshape(part, {-1}));
  return concat(rows, 0);
}

/// Values, the gradients of the mapped function, and the mapped gradients; with b mapped and shared.
void check_vmap(const Function& function, const Shape& a_shape, const Shape& b_shape,
                Location at = Location::here()) {
  for (const bool maps_b : {true, false}) {
    const auto all = [&](const auto& map) {
      Shape a_batch{3}, b_batch = maps_b ? Shape{3} : Shape{};
      a_batch.append(a_shape);
      b_batch.append(b_shape);
      const Function slope = [&](const X& a, const X& b) {
        return grad([&](const X& x) { return sum(sin(function(x, b))); })(a);
      };
      const auto everything = [&](const X& a, const X& b) {
        const auto [y, pullback] = vjp([&](const X& p, const X& q) { return map(function, p, q); }, a, b);
        const auto [da, db] = pullback(cos(y));
        return flat({y, da, db, map(slope, a, b)});
      };
      return compile(everything)(wave(a_batch), wave(b_batch, 1));
    };
    const auto mapped = [&](const Function& f, const X& a, const X& b) {
      return vmap(f, {0, maps_b ? std::optional(0) : unmapped})(a, b);
    };
    const auto looped = [&](const Function& f, const X& a, const X& b) { return loop(f, a, b, maps_b); };
    check_numbers(numbers(all(mapped)), by_reference([&] { return all(looped); }), 1e-12, at);
  }
}

/// The gradient is limited to [-1, 1], which no linear rule could do.
const auto clipping = custom_gradient([](const X& x) { return 1 * x; },
                                      [](const X& g, const X& /*x*/) { return clip(g, -1, 1); });

struct Point {
  X position, velocity;
  SINTER_MODULE(Point, position, velocity);
};

}  // namespace

TEST_SUITE_BEGIN("transforms");

TEST_CASE("vmap equals a loop, for each kind of op") {
  check_vmap([](const X& a, const X& b) -> X { return where(a > 0, relu(a * b), b) - mean(a * b, 0); }, {4},
             {2, 1});
  check_vmap([](const X& a, const X& b) -> X { return softmax(matmul(a, b), 0) * max(a) + logsumexp(b); },
             {2, 3}, {3});
  check_vmap(
      [](const X& a, const X& b) -> X { return concat({flip(slice(transpose(a), 0, -1, -9, -2), 1), b}, 0); },
      {2, 3}, {1, 2});
  check_vmap(
      [](const X& a, const X& b) -> X { return permute(reshape(a, {2, 1, 3}), {2, 0, 1}) * cumsum(b, 0); },
      {6}, {2});
  check_vmap(
      [](const X& a, const X& b) -> X { return take(b, argsort(a), 1) * take(a, indices({1, 1, 0}), 0); },
      {3}, {2, 3});
  check_vmap([](const X& a, const X& b) -> X { return cross_entropy(a, argmax(b, 1)); }, {2, 3}, {2, 3});
}

TEST_CASE("vmap maps any axis, nests, and takes structs") {
  const X a = tensor<double>({1, 2, 3, 4, 5, 6}, {2, 3}), b = tensor<double>({10, 20});
  check_equal(vmap([](const X& column, const X& w) { return sum(column * w); }, {-1, unmapped})(a, b),
              {90, 120, 150});
  const auto times = [](const X& p, const X& q) { return p * q; };
  check_equal(vmap(vmap(times, {unmapped, 0}), {0, unmapped})(b, tensor<double>({1, 2, 3})),
              {10, 20, 30, 20, 40, 60});

  const auto [moved, fixed] = vmap([&](const Point& p, double dt) {
    return std::pair(Point{p.position + dt * p.velocity, p.velocity}, b);
  })(Point{b, tensor<double>({2, 4})}, 0.5);
  check_equal(moved.position, {11, 22});
  check_equal(fixed, {10, 20, 10, 20});
  CHECK(vmap([](const X& x) { return sum(x, keepdims); })(zeros<double>({0, 3})).shape() == Shape{0, 1});
}

TEST_CASE("vmap reaches captured parameters, and repeating it compiles nothing") {
  const Parameter w(tensor<double>({1, 2}));
  const auto loss = [&] {
    return sum(vmap([&](const X& x) { return sum(square(w * x)); })(tensor<double>({1, 1, 2, 3}, {2, 2})));
  };
  check_equal(value_and_grad(w, loss).second[w], {10, 40});
  const Stats warm = stats();
  check_equal(value_and_grad(w, loss).second[w], {10, 40});
  CHECK(stats().compilations + stats().disk_hits == warm.compilations + warm.disk_hits);
}

TEST_CASE("each example of a vmap, and each call, has its own random numbers") {
  const auto noisy = [](const X& x) { return x + uniform<double>({2}); };
  const auto draw = compile(vmap(vmap(noisy)));
  seed(5);
  Numbers all = numbers(concat({draw(zeros<double>({3, 3, 2})), draw(zeros<double>({3, 3, 2}))}, 0));
  seed(5);
  check_equal(vmap(vmap(noisy))(zeros<double>({3, 3, 2})), Numbers(all.begin(), all.begin() + 18));
  std::sort(all.begin(), all.end());
  CHECK(std::adjacent_find(all.begin(), all.end()) == all.end());
}

TEST_CASE("vmap says what is wrong") {
  const auto add = [](const X& a, const X& b) { return a + b; };
  check_throws<ShapeError>([&] { vmap(add)(wave({2}), wave({3})); }, {"2 and 3", "unmapped", this_line()});
  check_throws<ShapeError>([&] { vmap(add, {0})(wave({2}), wave({2})); }, {"1 axes for 2 arguments"});
  check_throws<ShapeError>([&] { vmap(add)(wave({}), wave({})); }, {"a scalar has no axes"});
  check_throws<TraceError>([&] { vmap([](const X& x) { return x * x.item(); })(wave({2})); },
                           {"cannot be read"});
  State total(zeros<double>({}));
  const auto write = [&](const X& x) { return total.assign(x), x; };
  check_throws<TraceError>([&] { vmap(write)(wave({2})); }, {"different value for each example"});
  check_throws<IndexError>(
      [&] {
        eval(vmap([](const X& row, const Tensor<std::int64_t>& i) { return take(row, i, 0); })(
            wave({2, 3}), indices({3, 0})));
      },
      {"index 3", "size 3"});
}

TEST_CASE("jvp is the derivative along a direction") {
  const auto f = [](const X& a, const X& b) { return softmax(matmul(a, b), 0) * sum(square(a)); };
  const auto along = [&](double t) {
    return f(wave({3, 2}) + t * wave({3, 2}, 2), wave({2}, 1) + t * wave({2}, 3));
  };
  const auto [value, slope] =
      jvp(f, std::tuple(wave({3, 2}), wave({2}, 1)), std::tuple(wave({3, 2}, 2), wave({2}, 3)));
  check_close(value, by_reference([&] { return along(0); }));
  check_numbers(numbers(slope), by_reference([&] { return (along(1e-6) - along(-1e-6)) / 2e-6; }), 1e-7);

  // A zero tangent stays zero, even against an infinite slope.
  check_equal(jvp([](const X& x) { return sqrt(x); }, tensor<double>({0, 4}), tensor<double>({0, 1})).second,
              {0, 0.25});
  check_throws<ShapeError>([&] { jvp([](const X& x) { return -x; }, wave({2}), wave({3})); },
                           {"jvp", "(2,)", "(3,)"});
}

TEST_CASE("Jacobians and Hessians have the result's axes first") {
  const X matrix = tensor<double>({1, 2, 3, 4, 5, 6}, {2, 3}), x = tensor<double>({1, 2});
  const X wide = jacobian([&](const X& v) { return matmul(matrix, square(v)); })(tensor<double>({1, 2, 3}));
  CHECK(wide.shape() == Shape{2, 3});
  check_equal(wide, {2, 8, 18, 8, 20, 36});
  const X tall = jacobian([](const X& v, const X& m) { return matmul(square(v), m); })(x, matrix);
  CHECK(tall.shape() == Shape{3, 2});
  check_equal(tall, {2, 16, 4, 20, 6, 24});

  const auto f = [](const X& v) { return prod(v) * sum(v); };  // a²b + ab²
  check_equal(hessian(f)(x), {4, 6, 6, 2});
  check_equal(compile(vmap(hessian(f)))(stack({x, 2 * x}, 0)), {4, 6, 6, 2, 8, 12, 12, 4});
  check_equal(jacobian(hessian(compile(f)))(x), {0, 2, 2, 2, 2, 2, 2, 0});
  check_equal(jvp(grad(f), x, tensor<double>({1, 0})).second, {4, 6});
  check_equal(grad([&](const X& v) { return jvp(f, v, tensor<double>({0, 1})).second; })(x), {6, 2});
}

TEST_CASE("a checked compile notices a captured number that has changed") {
  double c = 10;
  const auto scale =
      compile([&](const X& x) { return c * x + sum(tensor<double>({1, 2})) * uniform<double>({}) * 0; },
              {.check = true});
  check_equal(scale(full({}, 2.0)), {20});
  check_equal(scale(full({}, 3.0)), {30});
  c = 20;
  check_throws<TraceError>([&] { scale(full({}, 2.0)); }, {"was 10 and is now 20", "argument"});

  bool training = true;
  const auto branch = compile([&](const X& x) { return training ? X(sin(x)) : X(cos(x)); }, {.check = true});
  check_equal(branch(full({}, 0.0)), {0});
  training = false;
  check_throws<TraceError>([&] { branch(full({}, 0.0)); }, {"different operations"});
}

TEST_CASE("transforms see into maps, and map over a lone parameter") {
  using Named = std::map<std::string, X>;
  const Named named{{"b", full({}, 2.0)}, {"w", tensor<double>({3, 4})}};
  const Named slopes =
      compile(grad([](const Named& p) { return sum(square(p.at("w"))) * p.at("b"); }))(named);
  check_equal(slopes.at("w"), {12, 16});
  check_equal(slopes.at("b"), {25});
  CHECK(grad([](const std::pair<X, double>& p) { return p.first * p.second; })(std::pair(full({}, 1.0), 3.0))
            .second == 0);

  const Parameter w(tensor<double>({0, 1, 2, 3}, {2, 2}));
  check_equal(vmap([](const X& a, const X& b) { return sum(a * b); })(w, X(w)), {1, 13});
  const nn::Linear<double> layer(2, 1);
  const auto run = [](const nn::Linear<double>& module, const X& x) { return module(x); };
  check_throws<ShapeError>([&] { vmap(run)(layer, w); }, {"only tensors can be mapped", "unmapped"});
  check_close(vmap(run, {unmapped, 0})(layer, w), numbers(layer(w)));
}

TEST_CASE("a compiled function follows a parameter that is replaced or swapped") {
  Parameter a(full({}, 1.0)), b(full({}, 2.0));
  const optim::SGD keeps_the_old_one(a);
  const auto read = compile([&] { return a * 10; });
  check_equal(read(), {10});
  std::swap(a, b);
  check_equal(read(), {20});
  a = Parameter(full({}, 3.0));
  check_equal(read(), {30});
}

TEST_CASE("a number passed for a tensor is on the default device") {
  check_equal(compile([](const X& x, const X& s) { return x + ones_like(s); })(tensor<double>({1, 2}), 2.0),
              {2, 3});
  CHECK(compile([](const X& s) { return grad([](const X& v) { return v * v; })(s); })(2.0).device() ==
        default_device());
}

TEST_CASE("the branch not taken does not spoil second derivatives") {
  const auto check_flat = [](const auto& f, double at, Location line = Location::here()) {
    check_equal(grad(grad(f))(full({}, at)), {0}, line);
    check_equal(jvp(grad(f), full({}, at), full({}, 1.0)).second, {0}, line);
  };
  check_flat([](const X& x) { return where(x > 0, x * sqrt(x), 0); }, -1);
  check_flat([](const X& x) { return where(x > 0, x * log(x), 0); }, 0);
  check_flat([](const X& x) { return where(x < 20, log1p(exp(x)), x); }, 1000);
  check_equal(grad(grad([](const X& x) { return square(sin(x)); }))(full({}, 0.0)), {2});
}

TEST_CASE("an output that is not used sends no gradient back") {
  const Parameter a(full({1, 1, 1}, -1.0)), b(ones<double>({1}));
  const auto two = [&](const X& x) { return std::pair(x * 2, matmul(log(x), log(x)) * b); };
  const auto check_first = [&](const auto& function) {
    const Gradients grads = value_and_grad(std::tie(a, b), [&] { return sum(function(a).first); }).second;
    check_equal(grads[a], {2});
    CHECK_FALSE(grads.contains(b));
  };
  check_first(compile(two));
  check_first(recompute(two));
  check_first(vmap(two));
}

TEST_CASE("value_and_grad returns what comes with the loss") {
  const Parameter w(tensor<double>({1, -2}));
  const auto [outputs, grads] = value_and_grad(w, [&] { return std::tuple(sum(w * w), argmin(w), 7); });
  check_equal(std::get<0>(outputs), {5});
  check_equal(std::get<1>(outputs), {1});
  CHECK(std::get<2>(outputs) == 7);
  check_equal(grads[w], {2, -4});
  const auto [pair, slope] =
      value_and_grad([](const X& x) { return std::pair(sum(3 * x), exp(x)); })(zeros<double>({1}));
  check_equal(pair.second, {1});
  check_equal(slope, {3});
}

TEST_CASE("a custom gradient holds under every transform") {
  const X x = tensor<double>({0.25, 2, -3});
  const auto loss = [](const X& v) { return sum(square(clipping(v))); };
  const Numbers clipped{0.5, 1, -1};
  check_equal(grad(loss)(x), clipped);
  check_equal(compile(grad(loss))(x), clipped);
  check_equal(grad(compile(loss))(x), clipped);
  check_equal(vmap(grad(loss))(x), clipped);
  check_equal(grad([&](const X& v) { return sum(vmap(loss)(v)); })(x), clipped);
  check_equal(grad(recompute(loss))(x), clipped);
  check_equal(hessian(loss)(x), {1, 0, 0, 0, 0, 0, 0, 0, 0});  // The second pass is clipped too, from 2.

  // A shared argument gets the sum of the examples' gradients, and a captured tensor its ordinary one.
  const auto [value, pullback] = vjp(
      [](const X& a, const X& b, const X& captured) {
        const auto odd = custom_gradient(
            [&](const X& p, const X& q, int /*plain*/) { return p * q * captured; },
            [](const X& g, const X& p, const X& /*q*/, int n) { return std::pair(n * g, g * p); });
        return vmap(odd, {0, unmapped, unmapped})(a, b, 5);
      },
      x, full({}, 2.0), full({}, 10.0));
  const auto [da, db, dc] = pullback(ones<double>({3}));
  check_equal(flat({value, da, db, dc}), {5, 40, -60, 5, 5, 5, -0.75, -1.5});

  State seen(zeros<double>({3}));
  const auto spy = custom_gradient([](const X& v) { return -v; },
                                   [&](const X& g, const X& /*v*/) { return seen.assign(g), g; });
  check_throws<TraceError>([&] { spy(x); }, {"backward function cannot assign"});

  const auto wrong =
      custom_gradient([](const X& v) { return -v; }, [](const X& g, const X& /*v*/) { return sum(g); });
  check_throws<ShapeError>([&] { wrong(x); }, {"custom_gradient", "(3,)", "not float64 ()"});
}

TEST_CASE("recomputation gives the same gradients, with the same random numbers and one write") {
  const Parameter w(wave({4, 4}));
  State calls(zeros<std::int64_t>({}));
  const auto block = [&](const X& x) {
    calls.assign(calls + 1);
    return std::pair(tanh(matmul(sin(matmul(x, w)) * uniform<double>({2, 4}), w)), sum(x * x));
  };
  const auto gradient_with = [&](const auto& function) {
    return value_and_grad(w,
                          [&] {
                            const auto [y, size] = function(function(wave({2, 4}, 1)).first);
                            return sum(y) * size;
                          })
        .second[w];
  };
  seed(3);
  const Numbers plain = numbers(gradient_with(block));
  seed(3);
  check_close(gradient_with(recompute(block)), plain);
  seed(3);
  check_close(compile([&] { return gradient_with(recompute(block)); })(), plain);
  seed(3);
  check_close(gradient_with(compile(recompute(block))), plain);
  check_equal(calls, {8});
}

TEST_CASE("recomputation keeps less" * doctest::skip(default_device() == Device::reference())) {
  constexpr std::int64_t rows = 4096, activation = rows * 8 * 4;
  const Tensor<> w = cast<float>(wave({8, 8})) / 4, x = cast<float>(wave({rows, 8}));
  eval(w, x);
  const auto block = [](Tensor<> h, const Tensor<>& weight) {
    for (int i = 0; i < 6; ++i) h = tanh(matmul(h, weight));
    return h;
  };
  const auto deep = [](auto layer) {
    return [layer](const Tensor<>& weight, Tensor<> h) {
      for (int i = 0; i < 6; ++i) h = layer(h, weight);
      return sum(h);
    };
  };
  const auto held_by = [&](const auto& function) {
    const std::int64_t before = stats().live_bytes;
    const auto kept = vjp(function, w, x);
    eval(kept.first);
    return (stats().live_bytes - before) / activation;
  };
  CHECK(held_by(deep(block)) == 36);
  CHECK(held_by(deep(recompute(block))) == 5);

  // Under compile the two passes are one program, in which the second must not reuse the first.
  const auto products_in = [&](const auto& function) {
    const Stats before = stats();
    eval(compile(value_and_grad(function))(w, x));
    return stats().library_calls - before.library_calls;
  };
  const std::int64_t plain = products_in(deep(block));
  CHECK(products_in(deep(recompute(block))) == (plain == 0 ? 0 : plain + 36));
}

TEST_SUITE_END();

}  // namespace sinter::test
