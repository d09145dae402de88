// Layers of any types, applied one after another.
#pragma once

#include <sinter/module.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <tuple>
#include <type_traits>
#include <utility>

namespace sinter {
namespace detail {

inline constinit std::atomic<std::int64_t> function_layers_made{0};

/// A lambda or another function, as a module with no variables.
template <class Function>
class FunctionLayer {
  static_assert(std::is_copy_constructible_v<Function>,
                "sinter::nn::Sequential: a layer that holds parameters must list them with SINTER_MODULE.");

 public:
  explicit FunctionLayer(Function given) : function(std::move(given)) {}

  Function function;
  SINTER_MODULE(FunctionLayer, serial_);

 private:
  std::int64_t serial_ = ++function_layers_made;  ///< `compile` cannot see captures, so it goes by this.
};

template <class Layer>
using AsModule = std::conditional_t<Reflected<Layer>, Layer, FunctionLayer<Layer>>;

}  // namespace detail

namespace nn {

/// `Sequential net{Linear(784, 128), ReLU(), [](const Tensor<>& x) { return x * 2; }, Linear(128, 10)};`
/// As in PyTorch, its parameters are named by position: "0.weight", "0.bias", "3.weight", "3.bias".
template <class... Layers>
class Sequential {
 public:
  Sequential() = default;
  Sequential(Layers... layers)
    requires(sizeof...(Layers) > 0)
      : layers_(detail::AsModule<Layers>(std::move(layers))...) {}

  template <class X>
  auto operator()(X&& x, ir::Location at = ir::Location::here()) const {
    return run_from<0>(*this, detail::settle(std::forward<X>(x)), at);
  }

  template <class X>
  auto operator()(X&& x, ir::Location at = ir::Location::here()) {
    return run_from<0>(*this, detail::settle(std::forward<X>(x)), at);
  }

  /// The layer at position `I`.
  template <std::size_t I>
  auto& get() {
    return layer_of<I>(*this);
  }

  template <std::size_t I>
  const auto& get() const {
    return layer_of<I>(*this);
  }

  // The rest is for Sinter's own use.

  auto sinter_members() {
    return std::apply([](auto&... layers) { return detail::reflect({}, layers...); }, layers_);
  }

  auto sinter_members() const {
    return std::apply([](auto&... layers) { return detail::reflect({}, layers...); }, layers_);
  }

  /// Lambdas can be neither default-constructed nor assigned, as `clone` would otherwise have it.
  template <class Cloner>
  Sequential sinter_clone(Cloner& cloner) const {
    return Sequential(std::in_place, cloner.copy_of(layers_));
  }

 private:
  using Modules = std::tuple<detail::AsModule<Layers>...>;

  Sequential(std::in_place_t /*tag*/, Modules layers) : layers_(std::move(layers)) {}

  template <std::size_t I, class Self>
  static auto& layer_of(Self& self) {
    if constexpr (detail::is_a<std::tuple_element_t<I, Modules>, detail::FunctionLayer>) {
      return std::get<I>(self.layers_).function;
    } else {
      return std::get<I>(self.layers_);
    }
  }

  template <std::size_t I, class Self, class X>
  static auto run_from(Self& self, const X& x, ir::Location at) {
    const runtime::CalledFrom called_from(at);
    if constexpr (I == sizeof...(Layers)) {
      return x;
    } else if constexpr (requires {
                           requires detail::Reflected<std::tuple_element_t<I, std::tuple<Layers...>>>;
                           layer_of<I>(self)(x, at);
                         }) {
      return run_from<I + 1>(self, detail::settle(layer_of<I>(self)(x, at)), at);
    } else {
      return run_from<I + 1>(self, detail::settle(layer_of<I>(self)(x)), at);
    }
  }

  Modules layers_;
};

template <class... Layers>
Sequential(Layers...) -> Sequential<Layers...>;

}  // namespace nn
}  // namespace sinter
