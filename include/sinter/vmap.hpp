// vmap: a function of one example, applied to a whole batch at once.
#pragma once

#include <sinter/compile.hpp>
#include <sinter/views.hpp>

#include <cstddef>
#include <memory>
#include <numeric>
#include <optional>
#include <tuple>
#include <vector>

namespace sinter {
namespace detail {

/// A copy whose tensors can be replaced or, for a module, a reference. A lone variable counts as its tensor.
template <class Argument>
decltype(auto) hold_for_mapping(const Argument& argument) {
  if constexpr (VariableLike<Argument>) {
    return settle(argument);
  } else {
    return hold<void>(argument);
  }
}

/// The tensors that vmap maps over, each with its batch axis first.
class Batch {
 public:
  explicit Batch(ir::Location at) : call_{"vmap", {}, nullptr, at} {}

  template <class T>
  void add(const Tensor<T>& x, int given_axis) {
    const int axis = call_.axis(given_axis, x.shape());
    std::vector<int> order(static_cast<std::size_t>(x.rank()));
    std::iota(order.begin(), order.end(), 0);
    std::rotate(order.begin(), order.begin() + axis, order.begin() + axis + 1);
    tensors_.push_back(axis == 0 ? handle_of(x) : handle_of(permute(x, order)));
    if (x.shape()[axis] != tensors_[0]->shape[0]) {
      call_.fail("the mapped axes have sizes ", tensors_[0]->shape[0], " and ", x.shape()[axis],
                 ". Give `unmapped` as the axis of an argument that all examples share.");
    }
  }

  runtime::Values take() && {
    if (tensors_.empty()) call_.fail("no argument is a tensor with an axis to map over.");
    return std::move(tensors_);
  }

 private:
  ir::Call call_;
  runtime::Values tensors_;
};

}  // namespace detail

/// In vmap's list of axes: the same argument goes to every example.
inline constexpr std::nullopt_t unmapped = std::nullopt;

/// A function that applies `function` to each slice of its arguments, and stacks the results along axis 0.
///
/// `axes` gives each argument's batch axis, or `unmapped`; by default all are 0. An argument may be a tuple,
/// a vector or a reflected struct of tensors. Captured tensors are shared by all examples, and each example
/// gets its own random numbers. `function` is traced, so it cannot read a tensor's elements.
template <class Function>
auto vmap(Function function, std::vector<std::optional<int>> axes = {},
          ir::Location at = ir::Location::here()) {
  return [function = std::move(function), axes = std::move(axes),
          at]<class... Arguments>(const Arguments&... arguments) {
    if (!axes.empty() && axes.size() != sizeof...(Arguments)) {
      throw ShapeError(ir::text("vmap: there are ", axes.size(), " axes for ", sizeof...(Arguments),
                                " arguments. Give one for each.", at));
    }
    std::tuple<decltype(detail::hold_for_mapping(arguments))...> held{detail::hold_for_mapping(arguments)...};
    const auto for_each_mapped = [&](const auto& visit) {
      std::size_t next = 0;
      const auto each = [&](auto& argument) {
        const std::optional<int> axis = axes.empty() ? 0 : axes[next++];
        detail::walk(argument, [&]<class Leaf>(Leaf& leaf, const detail::Path& /*path*/) {
          if constexpr (detail::is_a<Leaf, Tensor>) {
            if (axis) visit(leaf, *axis);
          } else if (axis && !detail::PlainLeaf<std::remove_const_t<Leaf>>) {
            throw ShapeError(
                ir::text("vmap: only tensors can be mapped, and an argument holds something else, such as a "
                         "Parameter. Give `unmapped` as its axis.",
                         at));
          }
        });
      };
      std::apply([&](auto&... all) { (each(all), ...); }, held);
    };

    detail::Batch batch(at);
    for_each_mapped([&](const auto& x, int axis) { batch.add(x, axis); });
    const auto call = [&] { return detail::settle(std::apply(function, std::as_const(held))); };
    return detail::result_of<decltype(call())>(
        runtime::map_over_batch(std::move(batch).take(), [&](runtime::Values examples) {
          auto next = examples.begin();
          for_each_mapped([&]<class T>(Tensor<T>& x, int /*axis*/) { x = Tensor<T>(*next++); });
          return detail::outcome_of(call());
        }));
  };
}

}  // namespace sinter
