// Forward-mode products, Jacobians and Hessians, all from `vjp` and `vmap`.
#pragma once

#include <sinter/grad.hpp>
#include <sinter/vmap.hpp>

#include <tuple>
#include <utility>

namespace sinter {
namespace detail {

/// The pullback is linear in its gradient, so its own pullback is the Jacobian's product from the other side.
template <class Result, class Pullback>
auto pushforward_of(Result value, const Pullback& pullback) {
  change_tensors(value, [](const runtime::ValueRef& like) { return filled_like(like, 0); });
  return [transposed = vjp(pullback, value).second](const auto& tangents) {
    return std::get<0>(transposed(tangents));
  };
}

/// One tensor shaped like `x` for each of its elements, holding 1 there and 0 elsewhere.
template <class T>
Tensor<T> basis_like(const Tensor<T>& x) {
  const Tensor<std::int64_t> like(runtime::filled({x.size()}, ir::DType::i64, 0, x.device()));
  const auto position = make_with<ir::Positions>(ir::AlongAxes::all(true), {}, like);
  Shape shape{x.size()};
  shape.append(x.shape());
  return reshape(cast<T>(reshape(position, {x.size(), 1}) == position), shape);
}

}  // namespace detail

/// Returns `function(primals...)` and its derivative in the direction of `tangents`. Both are tuples, with
/// one entry for each argument.
template <class Function, class... Primals, class... Tangents>
auto jvp(Function&& function, const std::tuple<Primals...>& primals, const std::tuple<Tangents...>& tangents,
         ir::Location at = ir::Location::here()) {
  const auto settled = detail::settle(primals);
  const decltype(settled) directions = detail::settle(tangents);
  detail::require_alike("jvp", "tangent", detail::tensors_in(directions), "argument",
                        detail::tensors_in(settled), at);
  const auto [value, pullback] = std::apply([&](const auto&... xs) { return vjp(function, xs...); }, settled);
  return std::pair(value, detail::pushforward_of(value, pullback)(directions));
}

/// For a function of one argument.
template <class Function, class Primal, class Tangent>
  requires(!detail::is_a<Primal, std::tuple>)
auto jvp(Function&& function, const Primal& primal, const Tangent& tangent,
         ir::Location at = ir::Location::here()) {
  return jvp(function, std::tie(primal), std::tie(tangent), at);
}

/// A function that gives the derivative of each element of `function`'s result with respect to each element
/// of its first argument. Its shape is the result's followed by the argument's.
template <class Function>
auto jacobian(Function function) {
  return [function = std::move(function)](const auto& first, const auto&... rest) {
    static_assert(detail::TensorLike<decltype(first)>,
                  "sinter::jacobian: the first argument must be a tensor.");
    const Tensor x = first;  // NOLINT(performance-unnecessary-copy-initialization): it may be an expression.
    const auto [y, pullback] = vjp([&](const auto& varied) { return function(varied, rest...); }, x);
    static_assert(detail::TensorLike<decltype(y)>, "sinter::jacobian: the function must return one tensor.");
    Shape shape = y.shape();
    shape.append(x.shape());

    // One batched pass, from whichever end has fewer elements.
    if (y.size() <= x.size()) {
      return Tensor(reshape(std::get<0>(vmap(pullback)(detail::basis_like(y))), shape));
    }
    const auto push = [pushforward = detail::pushforward_of(y, pullback)](const auto& v) {
      return pushforward(std::tuple(v));
    };
    using T = detail::ElementOf<decltype(x)>;
    return Tensor<T>(
        cast<T>(reshape(transpose(reshape(vmap(push)(detail::basis_like(x)), {x.size(), y.size()})), shape)));
  };
}

/// A function that gives the second derivatives of a scalar `function` with respect to its first argument.
template <class Function>
auto hessian(Function function, ir::Location at = ir::Location::here()) {
  return jacobian(grad(std::move(function), at));
}

}  // namespace sinter
