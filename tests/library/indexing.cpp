// Subscripts, gathers and scatters. The operands of CHECK_OP are in make_expected_functions.py.
#include "expected.hpp"

#include <cstddef>
#include <cstdint>
#include <random>
#include <utility>
#include <vector>

namespace sinter::test {

TEST_SUITE_BEGIN("indexing");

namespace {

Tensor<std::int64_t> rows() { return indices({2, 0, -1}); }
Tensor<std::int64_t> pairs() { return indices({3, 0, 1, 1}, {2, 2}); }
Tensor<std::int32_t> column() { return tensor<std::int32_t>({{1}, {3}}); }

template <class T>
Tensor<T> written(Tensor<T> x, const Tensor<T>& value, const auto&... subscripts) {
  x.at(subscripts...) = value;
  return x;
}

}  // namespace

TEST_CASE("reading") {
  CHECK_OP(a[-2]);
  CHECK_OP(a(Range{1, 4}, ellipsis, newaxis, -1));
  CHECK_OP(a(Range{.step = -1}, Range{.stop = -1, .step = 2}));
  CHECK_OP(a[rows()]);
  CHECK_OP(a(Range{1}, pairs(), newaxis));
  CHECK_OP(a(rows(), column()));
  CHECK_OP(a(rows(), Range{}, column()));
  CHECK_OP(a(1, Range{}, rows()));
}

TEST_CASE("writing") {
  CHECK_OP(written(a, b, -1));
  CHECK_OP(written(a, b, Range{1}, Range{1, 3}));
  CHECK_OP(written(a, b, ellipsis, Range{.step = -2}));
  CHECK_OP(written(a, b, Range{1}, column()));
  CHECK_OP(written(a, b, indices({2, 0}), Range{}, column()));
}

TEST_CASE("gathers and scatters") {
  CHECK_OP(take_along_axis(a, indices({3, -4}, {1, 2})));
  CHECK_OP(take_along_axis(a, pairs(), 0));
  CHECK_OP(gather(a, 1, pairs()));
  CHECK_OP(scatter_add(a, 1, pairs(), b));
  CHECK_OP(scatter_add(a, 0, pairs(), b));
  check_equal(scatter_add(indices({0, 10}), 0, indices({1, 1, 0}), indices({1, 2, 3})), {3, 13});
  check_equal(one_hot(column(), 4), {0, 1, 0, 0, 0, 0, 0, 1});
  CHECK(one_hot<float>(column(), 4).shape() == Shape{2, 1, 4});
}

TEST_CASE("expressions and parameters take subscripts, and plain ones run nothing") {
  const Parameter weights(tensor({{1, 2}, {3, 4}}));
  const Stats before = stats();
  CHECK(weights(std::size_t{1}, 0).item() == 3);
  check_equal(weights[Range{{}, {}, -1}], {3, 4, 1, 2});
  if (default_device() != Device::reference()) CHECK(stats().launches == before.launches);
  check_equal((weights * 2)[0][1], {4});
  CHECK(tensor(5)(ellipsis, newaxis).shape() == Shape{1});
}

TEST_CASE("a write leaves copies alone, and may overlap what it reads") {
  Tensor x = tensor({1, 2, 3, 4});
  const Tensor copy = x, view = x[Range{2}];
  x.at(Range{1, 4}) = x[Range{0, 3}];
  check_equal(x, {1, 1, 2, 3});
  x.at(-1) = 9;
  x.at(Range{.step = 2}) *= 10;
  x.at(indices({1})) += tensor({0.5});
  check_equal(x, {10, 1.5, 20, 9});
  check_equal(copy, {1, 2, 3, 4});
  check_equal(view, {3, 4});

  Tensor mask = zeros<bool>({4});
  mask.at(Range{1, {}, 2}) = true;
  mask.at(indices({0})) = true;
  check_equal(mask, {1, 1, 0, 1});
}

TEST_CASE("a long write may overlap what it reads" * cpu_only()) {
  constexpr std::int64_t n = 1 << 21;
  Tensor x = arange(n);
  x.at(Range{1}) = x[Range{.stop = -1}];
  CHECK(all(x == maximum(arange(n) - 1, 0)).item());
}

TEST_CASE("argmin after a write and a transpose gives the logical position") {
  Tensor x = tensor({{3, 9, 9}, {4, 5, 8}});
  x.at(0, 2) -= 8;
  check_equal(argmin(transpose(x)), {4});
}

TEST_CASE("repeated indices add up in a read's gradient, and the last one wins a write") {
  const Tensor x = tensor({10, 20, 30}), values = tensor({1, 2, 3, 4});
  const Tensor repeats = indices({2, 0, -1, 2});
  check_equal(gradient_of_sum([&](const Tensor<>& y) { return y[repeats]; }, x), {1, 0, 3});
  check_equal(written(x, values, repeats), {2, 20, 4});
  check_equal(gradient_of_sum([&](const Tensor<>& v) { return written(x, v, repeats); }, values),
              {0, 1, 0, 1});
}

TEST_CASE("empty lists of indices, and empty tensors") {
  const Tensor x = tensor({10, 20, 30}), empty = zeros({0});
  const Tensor none = indices({});
  check_equal(gradient_of_sum([&](const Tensor<>& y) { return y[none]; }, x), {0, 0, 0});
  check_equal(written(x, empty, none), {10, 20, 30});
  check_equal(written(x, tensor(1), Range{2, 1}), {10, 20, 30});
  check_equal(written(x, tensor(1), Range{0, 2, -2}), {10, 20, 30});
  check_equal(written(empty, tensor(1), Range{.step = -1}), {});
  check_equal(scatter_add(x, 0, none, empty), {10, 20, 30});
  check_equal(gather(x, 0, none), {});
  check_equal(empty[none], {});
  check_equal(take_along_axis(empty, none), {});
  CHECK(one_hot(none, 3).shape() == Shape{0, 3});
}

TEST_CASE("subscripts work in a compiled function") {
  const auto swap_in = compile([](Tensor<> x, const Tensor<std::int64_t>& places) {
    x.at(0, places) = x(1, places);
    return x;
  });
  check_equal(swap_in(tensor({{1, 2}, {3, 4}}), indices({0})), {3, 2, 3, 4});
  check_equal(swap_in(tensor({{1, 2}, {3, 4}}), indices({1})), {1, 4, 3, 4});
}

TEST_CASE("each example of a mapped function has its own indices") {
  const auto edit = [](Tensor<> row, const Tensor<std::int64_t>& places) -> Tensor<> {
    row.at(places) = row[Range{.step = -2}];
    return scatter_add(row, 0, places, take_along_axis(row, places));
  };
  const Tensor places = tensor<std::int64_t>({{1, 0}, {2, 2}});
  check_equal(vmap(edit)(tensor({{1, 2, 3}, {4, 5, 6}}), places), {2, 6, 3, 4, 5, 12});
}

TEST_CASE("a span may start at a tensor, to read, write, differentiate and map") {
  const Tensor x = tensor({{1, 2, 3}, {4, 5, 6}}), values = tensor({{7, 8}, {9, 10}});
  const Tensor one = indices({1}, {}), starts = indices({1, 0});
  check_equal(x(Range{}, Span{one, 2}), {2, 3, 5, 6});
  check_equal(x(Span{1, 1}, Span{one + 1, 1}), {6});
  check_equal(written(x, values, Range{}, Span{one, 2}), {1, 7, 8, 4, 9, 10});
  check_equal(written(x, values[0], -one, Span{0, 2}), {1, 2, 3, 7, 8, 6});

  const auto [y, pullback] =
      vjp([&](const Tensor<>& whole,
              const Tensor<>& part) { return written(whole, part, Range{}, Span{one, 2}); },
          x, values);
  const auto [d_whole, d_part] = pullback(x);
  check_equal(d_whole, {1, 0, 0, 4, 0, 0});
  check_equal(d_part, {2, 3, 5, 6});

  const auto edit = [](const Tensor<>& row, const Tensor<>& part, const Tensor<std::int64_t>& start) {
    return written(row, part, Span{start, 2});
  };
  check_equal(vmap(edit)(x, values, starts), {1, 7, 8, 9, 10, 6});

  check_throws<IndexError>([&] { eval(x(Range{}, Span{one + 1, 2})); }, {"index 2"});
  check_throws<IndexError>([&] { eval(x[Span{1, 2}]); }, {"span of 2 from 1", "size 2", this_line()});
  check_throws<IndexError>([&] { eval(x[Span{one, 3}]); }, {"span of 3", "size 2", this_line()});
  check_throws<ShapeError>([&] { eval(x[Span{starts, 1}]); }, {"(2,)", "no axes", this_line()});
}

TEST_CASE("a write takes the tensor's memory, unless something else can see that") {
  const auto launches_of = [](const auto& action) {
    const std::int64_t before = stats().launches;
    action();
    return stats().launches - before;
  };
  Tensor x = tensor({1, 2, 3, 4});
  const auto write = [&] {
    x.at(Range{1, 3}) = 9;
    eval(x);
  };
  const Tensor original = x;
  const std::int64_t with_copy = launches_of(write), in_place = launches_of(write);
  State kept(x);
  x = {};
  const std::int64_t in_state = launches_of([&] { kept.at(Range{2}) = 0; });
  check_equal(kept, {1, 9, 0, 0});
  check_equal(original, {1, 2, 3, 4});
  if (default_device() == Device::reference()) return;
  CHECK(with_copy == 2);
  CHECK(in_place == 1);
  CHECK(in_state == 1);
}

TEST_CASE("a compiled function fills a cache in place, and a bad position leaves it as it was") {
  State cache(zeros({2, 3, 2}));  // (layer, position, feature)
  int traces = 0;
  const auto step = compile([&](const Tensor<>& key, const Tensor<std::int64_t>& position) {
    ++traces;
    cache.at(0, position) = key;
    cache.at(1, Span{position, 1}) += sum(cache[0], 0);  // Reads what has just been written.
    return sum(cache[1]);
  });
  const Tensor key = tensor({1, 2});
  const Tensor<> before = cache;
  const Stats start = stats();
  CHECK(step(key, 0).item() == 3);
  const Stats first = stats();
  CHECK(step(key, 2).item() == 9);
  const Stats second = stats();
  check_throws<IndexError>([&] { eval(step(key, 3)); }, {"index 3"});
  check_equal(cache, {1, 2, 0, 0, 1, 2, 1, 2, 0, 0, 2, 4});
  check_equal(before, Numbers(12));
  CHECK(traces == 1);
  CHECK(second.compilations == first.compilations);
  // Only the first call had to copy, for the sake of `before`.
  if (default_device() != Device::reference())
    CHECK(second.launches - first.launches == first.launches - start.launches - 1);
}

TEST_CASE("random writes and reads, compiled, agree with the reference device") {
  const auto run_on = [](Device device, unsigned number) {
    const Tensor start = Tensor(reshape(arange<float>(16), {4, 4})).to(device);
    State kept(Tensor(start * 2));
    const auto edit = compile([&](const Tensor<>& given, const Tensor<std::int64_t>& offset) {
      std::mt19937 random(number);
      std::vector<Tensor<>> versions{given};
      const auto any_version = [&]() -> Tensor<> {
        const std::size_t choice = random() % (versions.size() + 2);
        return choice < versions.size()    ? versions[choice]
               : choice == versions.size() ? versions.back()
                                           : Tensor<>(kept);
      };
      for (int i = 0; i < 6; ++i) {
        const Tensor<> source = any_version();
        const Tensor<> part = random() % 2 == 0 ? source[Range{1, 3}] : transpose(source)[Span{offset, 2}];
        if (random() % 3 == 0) {
          kept.at(Span{offset, 2}) = part;
        } else {
          Tensor<> next = any_version();
          next.at(Range{.step = -2}) += part;
          versions.push_back(next);
        }
      }
      return std::pair(versions.back(), any_version());
    });
    const auto [first, second] = edit(start, 2);
    const auto [third, fourth] = edit(first + 1, 1);  // Nothing else holds this argument.
    return numbers(concat({start, first, second, third, fourth, Tensor<>(kept)}));
  };
  for (unsigned number = 0; number < 6; ++number) {
    INFO(number);
    CHECK(run_on(default_device(), number) == run_on(Device::reference(), number));
  }
}

TEST_CASE("a bad integer subscript throws at once") {
  Tensor x = zeros({2, 3});
  const auto read = [](const Tensor<>& /*result*/) {};
  check_throws<IndexError>([&] { read(x[2]); }, {"index 2", "size 2", "-2 to 1", this_line()});
  check_throws<IndexError>([&] { read(x(ellipsis, -4)); }, {"index -4", "axis 1", "size 3", this_line()});
  check_throws<IndexError>([&] { read(x[SIZE_MAX]); }, {"out of range", this_line()});
  check_throws<IndexError>([&] { read(x(0, 0, 0)); }, {"(2, 3)", "subscripts for 3", this_line()});
  check_throws<IndexError>([&] { read(x(ellipsis, ellipsis)); }, {"2 ellipses", this_line()});
  check_throws<IndexError>([&] { read(zeros({0})[rows()]); }, {"size 0", this_line()});
  check_throws<ShapeError>([&] { read(x[Range{.step = 0}]); }, {"subscript: the step is 0", this_line()});
  check_throws<ShapeError>([&] { read(x(rows(), pairs())); }, {"subscript", "(3,) and (2, 2)", this_line()});
  check_throws<ShapeError>([&] { x.at(0) = zeros({2}); }, {"(2,)", "(3,)", this_line()});
  check_throws<ShapeError>([&] { take_along_axis(x, rows()); }, {"take_along_axis", "(3,)", this_line()});
  check_throws<ShapeError>([&] { gather(x, 0, indices({0, 0, 0, 0}, {1, 4})); }, {"gather", this_line()});
  check_throws<ShapeError>([&] { scatter_add(x, 1, pairs(), ones({2, 1})); }, {"scatter_add", this_line()});
}

TEST_CASE("a bad index in a tensor is reported with its own axis's bound, and the program goes on") {
  const Tensor x = tensor({{1, 2, 3}, {4, 5, 6}});
  const Tensor zero = indices({0}), three = indices({3}), minus_one = indices({-1}, {1, 1});
  check_throws<IndexError>([&] { eval(x(zero, three)); }, {"index 3", "size 3"});
  check_throws<IndexError>([&] { eval(x[three]); }, {"index 3", "size 2"});
  check_throws<IndexError>([&] { eval(written(x, tensor(0), 1, three)); }, {"index 3", "size 3"});
  check_throws<IndexError>([&] { eval(take_along_axis(x, pairs())); }, {"index 3", "size 3"});
  check_throws<IndexError>([&] { eval(gather(x, 0, minus_one)); }, {"index -1", "size 2"});
  check_throws<IndexError>([&] { eval(scatter_add(x, 1, minus_one, x)); }, {"index -1", "size 3"});
  check_throws<IndexError>([&] { eval(one_hot(three, 3)); }, {"index 3", "size 3"});
  check_equal(x(minus_one, zero), {4});
}

TEST_SUITE_END();

}  // namespace sinter::test
