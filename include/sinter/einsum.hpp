// Sums of products over named axes.
#pragma once

#include <sinter/detail/compose.hpp>
#include <sinter/detail/equation.hpp>
#include <sinter/matmul.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <tuple>
#include <utility>
#include <vector>

namespace sinter {
namespace detail {

/// The labels that are among `others`, or those that are not.
inline Labels filtered(const Labels& labels, const Labels& others, bool among) {
  Labels result;
  for (const std::int64_t label : labels) {
    if ((occurrences(others, label) > 0) == among) result.push_back(label);
  }
  return result;
}

inline Labels shared(const Labels& a, const Labels& b) { return filtered(a, b, true); }
inline Labels without(const Labels& a, const Labels& b) { return filtered(a, b, false); }

inline Labels joined(std::initializer_list<Labels> groups) {
  Labels result;
  for (const Labels& group : groups) result.append(group);
  return result;
}

/// A tensor with a label on each axis.
template <class T>
struct Factor {
  [[nodiscard]] int axis_of(std::int64_t label) const {
    return static_cast<int>(std::find(labels.begin(), labels.end(), label) - labels.begin());
  }

  [[nodiscard]] Shape shape_of(const Labels& some) const {
    Shape shape;
    for (const std::int64_t label : some) shape.push_back(tensor.shape()[axis_of(label)]);
    return shape;
  }

  /// The tensor with its axes in this order, and then under this shape.
  [[nodiscard]] auto arranged(const Labels& order, const Shape& shape, ir::Location at) const {
    ir::Ints axes;
    for (const std::int64_t label : order) axes.push_back(axis_of(label));
    return reshape(make_with<ir::Permute>(axes, at, tensor), shape, at);
  }

  /// Leaves one axis for each label, by taking diagonals.
  void merge_repeats(ir::Location at) {
    for (int axis = labels.size() - 1; axis > 0; --axis) {
      const std::int64_t label = labels[axis], n = tensor.shape()[axis];
      if (axis_of(label) == axis) continue;
      const int first = axis_of(label);
      // The pair goes last, where the diagonal is every (n + 1)th element.
      ir::AxisSet pair;
      pair.insert(first);
      pair.insert(axis);
      const Labels order = joined({pair.remove(ir::Window::whole(tensor.shape()).source), {first, axis}});
      const Shape flat = joined({pair.remove(tensor.shape()), {n * n}});
      tensor = slice(reshape(make_with<ir::Permute>(order, at, tensor), flat, at), -1, 0, n * n, n + 1, at);
      labels = joined({pair.remove(labels), {label}});
      return merge_repeats(at);
    }
  }

  /// Sums over the axes that are not `wanted`.
  void keep_only(const Labels& wanted, ir::Location at) {
    ir::Ints axes;
    for (const std::int64_t label : without(labels, wanted)) axes.push_back(axis_of(label));
    if (axes.empty()) return;
    tensor = cast<T>(reduce<ir::Sum>(tensor, ir::AlongAxes::some(axes, false), at));
    labels = shared(labels, wanted);
  }

  Tensor<T> tensor;
  Labels labels;
};

/// The product of two factors, summed over the labels that they share and that are not `wanted`.
template <class T>
Factor<T> contract(const Factor<T>& a, const Factor<T>& b, const Labels& wanted, ir::Location at) {
  const Labels both = shared(a.labels, b.labels), batch = shared(both, wanted), inner = without(both, wanted);
  const Labels rows = without(a.labels, both), columns = without(b.labels, both);
  const std::int64_t count = a.shape_of(batch).elements(), k = a.shape_of(inner).elements(),
                     m = a.shape_of(rows).elements(), n = b.shape_of(columns).elements();
  const Shape shape = joined({a.shape_of(batch), a.shape_of(rows), b.shape_of(columns)});
  const Labels labels = joined({batch, rows, columns});

  const auto left = a.arranged(joined({batch, rows, inner}), {count, m, k}, at);
  const auto right = b.arranged(joined({batch, inner, columns}), {count, k, n}, at);
  // A library is slow on batches of outer products and of dot products, and neither reuses what it loads.
  if (k == 1) return {reshape(left * right, shape, at), labels};
  if (m == 1 && n == 1)
    return {reshape(cast<T>(sum(transpose(left, at) * right, 1, drop_axes, at)), shape, at), labels};
  return {reshape(matmul(left, right, at), shape, at), labels};
}

/// The labels that are still needed once factors `i` and `j` have been multiplied.
template <class T>
Labels needed_after(const std::vector<Factor<T>>& factors, std::size_t i, std::size_t j, Labels output) {
  for (std::size_t other = 0; other < factors.size(); ++other) {
    if (other != i && other != j) output.append(factors[other].labels);
  }
  return output;
}

/// The two factors with the smallest product, of those that share a label if any do.
template <class T>
std::pair<std::size_t, std::size_t> cheapest_pair(const std::vector<Factor<T>>& factors,
                                                  const Equation& equation) {
  std::tuple best(true, ir::infinity, std::size_t{0}, std::size_t{1});
  for (std::size_t j = 1; j < factors.size(); ++j) {
    for (std::size_t i = 0; i < j; ++i) {
      const Labels &a = factors[i].labels, &b = factors[j].labels;
      double size = 1;
      for (const auto label :
           shared(joined({a, without(b, a)}), needed_after(factors, i, j, equation.output))) {
        size *= static_cast<double>(equation.sizes.at(label));
      }
      best = std::min(best, std::tuple(shared(a, b).empty(), size, i, j));
    }
  }
  return {std::get<2>(best), std::get<3>(best)};
}

template <class T>
Tensor<T> evaluate_equation(const EquationText& text, const std::vector<Tensor<T>>& operands) {
  const ir::Location at = text.at;
  std::vector<Shape> shapes;
  shapes.reserve(operands.size());
  for (const Tensor<T>& operand : operands) shapes.push_back(operand.shape());
  const Equation equation(text, shapes);

  std::vector<Factor<T>> factors;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    ir::AxisSet broadcast;  // The operand does not vary along these, so it can do without them.
    for (int axis = 0; axis < shapes[i].rank(); ++axis) {
      if (shapes[i][axis] != equation.sizes.at(equation.inputs[i][axis])) broadcast.insert(axis);
    }
    factors.push_back(
        {reshape(operands[i], broadcast.remove(shapes[i]), at), broadcast.remove(equation.inputs[i])});
    factors.back().merge_repeats(at);
  }
  for (std::size_t i = 0; i < factors.size(); ++i)
    factors[i].keep_only(needed_after(factors, i, i, equation.output), at);

  while (factors.size() > 1) {
    const auto [i, j] = cheapest_pair(factors, equation);
    factors[i] = contract(factors[i], factors[j], needed_after(factors, i, j, equation.output), at);
    factors.erase(factors.begin() + static_cast<std::ptrdiff_t>(j));
  }
  return factors[0].arranged(equation.output, factors[0].shape_of(equation.output), at);
}

}  // namespace detail

/// Einstein summation, as in `einsum("bij,bjk->bik", a, b)`. A label that repeats in one operand takes a
/// diagonal, `...` stands for the unnamed axes, and axes of size 1 broadcast. Without `->`, the result has
/// the labels that appear once, in alphabetical order. Operands meet in matrix products, smallest result
/// first.
template <detail::TensorLike X, detail::TensorLike... Rest>
Tensor<detail::ElementOf<X>> einsum(const detail::EquationText& equation, X&& x, Rest&&... rest) {
  using T = decltype(detail::common_element<X, Rest...>());
  return detail::evaluate_equation<T>(
      equation, {Tensor<T>(std::forward<X>(x)), Tensor<T>(std::forward<Rest>(rest))...});
}

/// Sums the products over each of `a_axes` paired with the same entry of `b_axes`. The result has the other
/// axes of `a`, and then those of `b`.
template <detail::TensorLike A, detail::TensorLike B>
Tensor<detail::ElementOf<A>> tensordot(const A& a, const B& b, const detail::AxisList& a_axes,
                                       const detail::AxisList& b_axes,
                                       ir::Location at = ir::Location::here()) {
  using T = decltype(detail::common_element<A, B>());
  const ir::Call call = detail::call_of("tensordot", at);
  const Shape &a_shape = a.shape(), &b_shape = b.shape();
  detail::Factor<T> left{a, ir::Window::whole(a_shape).source}, right{b, {}};
  for (int axis = 0; axis < b_shape.rank(); ++axis) right.labels.push_back(a_shape.rank() + axis);

  detail::axes_of(call, ir::AlongAxes::some(a_axes.indices, true), a_shape);
  detail::axes_of(call, ir::AlongAxes::some(b_axes.indices, true), b_shape);
  const auto refuse = [&] {
    call.fail("axes ", Shape(a_axes.indices), " of shape ", a_shape, " do not match axes ",
              Shape(b_axes.indices), " of shape ", b_shape, ". They must pair off, with equal sizes.");
  };
  if (a_axes.indices.size() != b_axes.indices.size()) refuse();
  for (int i = 0; i < a_axes.indices.size(); ++i) {
    const int from_a = call.axis(a_axes.indices[i], a_shape), from_b = call.axis(b_axes.indices[i], b_shape);
    if (a_shape[from_a] != b_shape[from_b]) refuse();
    right.labels[from_b] = from_a;
  }
  return detail::contract(left, right, {}, at).tensor;
}

/// The same, over the last `count` axes of `a` and the first `count` of `b`.
template <detail::TensorLike A, detail::TensorLike B>
auto tensordot(A&& a, B&& b, detail::Integer auto count, ir::Location at = ir::Location::here()) {
  const int most = std::min(a.rank(), b.rank());
  if (std::cmp_less(+count, 0) || std::cmp_greater(+count, most)) {
    detail::call_of("tensordot", at)
        .fail("shapes ", a.shape(), " and ", b.shape(), " cannot share ", +count, " axes. Use 0 to ", most,
              '.');
  }
  std::vector<int> last, first;
  for (int i = 0; i < static_cast<int>(count); ++i) {
    last.push_back(a.rank() - static_cast<int>(count) + i);
    first.push_back(i);
  }
  return tensordot(std::forward<A>(a), std::forward<B>(b), last, first, at);
}

/// The same, with a count of 2.
template <detail::TensorLike A, detail::TensorLike B>
auto tensordot(A&& a, B&& b, ir::Location at = ir::Location::here()) {
  return tensordot(std::forward<A>(a), std::forward<B>(b), 2, at);
}

/// The dot products along one axis, on which the sizes must be equal. The other axes broadcast.
template <detail::TensorLike A, detail::TensorLike B>
auto vecdot(A&& a, B&& b, detail::Axis axis = -1, ir::Location at = ir::Location::here()) {
  using T = decltype(detail::common_element<A, B>());
  const ir::Call call = detail::call_of("vecdot", at);
  const Shape shape = call.broadcast(a.shape(), b.shape());
  const int from_end = call.axis(axis.index, shape) - shape.rank();
  if (a.shape()[call.axis(from_end, a.shape())] != b.shape()[call.axis(from_end, b.shape())]) {
    call.fail("shapes ", a.shape(), " and ", b.shape(), " differ on axis ", from_end,
              ". Its sizes must be equal.");
  }
  return cast<T>(sum(std::forward<A>(a) * std::forward<B>(b), from_end, detail::drop_axes, at));
}

}  // namespace sinter
