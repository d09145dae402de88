// compile: runs a whole function, with its gradients and updates, as one fused plan.
#pragma once

#include <sinter/detail/walk.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace sinter {
namespace detail {

struct Explainer;

/// The type of a function's parameter I, if it is not generic and has `Count` of them; otherwise void.
template <class Function, std::size_t I, std::size_t Count>
auto parameter_type() {
  if constexpr (requires(Function function) { std::function(function); }) {
    return []<class R, class... Parameters>(std::function<R(Parameters...)>*) {
      if constexpr (sizeof...(Parameters) == Count) {
        return std::type_identity<std::remove_cvref_t<std::tuple_element_t<I, std::tuple<Parameters...>>>>{};
      } else {
        return std::type_identity<void>{};
      }
    }(static_cast<decltype(std::function(std::declval<Function>()))*>(nullptr));
  } else {
    return std::type_identity<void>{};
  }
}

/// An argument as a trace needs it: a copy whose tensors can be replaced or, for a module, a reference.
template <class Parameter, class Argument>
decltype(auto) hold(Argument& argument) {
  if constexpr (is_a<Parameter, Tensor> && ir::Number<Argument>) {
    return Parameter(number_of<typename Parameter::Element>(argument));
  } else if constexpr (is_a<Parameter, Tensor>) {
    return Parameter(argument);
  } else if constexpr (VariableLike<Argument> || !is_copyable<std::decay_t<Argument>>()) {
    return argument;
  } else if constexpr (std::is_array_v<Argument>) {
    return std::string(argument);
  } else {
    return settle(argument);
  }
}

/// A tensor that the walk cannot see would escape from the trace, so a result may hold nothing opaque.
template <class Result>
runtime::Values results_in(const Result& result) {
  walk(result, []<class Leaf>(const Leaf& /*leaf*/, const Path& /*path*/) {
    static_assert(TensorLeaf<Leaf> || PlainLeaf<Leaf> || std::is_same_v<Leaf, runtime::VariableRef>,
                  "sinter::compile: a result must be made of tensors, numbers, tuples, vectors and structs "
                  "with a SINTER_MODULE.");
  });
  return tensors_in(result);
}

/// What a traced function returned, in the form that the runtime takes.
template <class Result>
runtime::Outcome outcome_of(Result result) {
  const auto form = std::make_shared<const Result>(std::move(result));
  return {results_in(*form), form};
}

template <class Result>
Result result_of(runtime::Outcome outcome) {
  Result result = *static_cast<const Result*>(outcome.form.get());
  change_tensors(result, [next = outcome.results.begin()](const auto& /*stand_in*/) mutable {
    return std::move(*next++);
  });
  return result;
}

/// Sorts an argument's leaves: tensors are inputs of the trace, and everything else selects the trace.
struct CallSite {
  CallSite() {
    signature.reserve(32);
    tensors.reserve(8);
  }

  template <class Held, class X>
  void add(const X& argument) {
    walk(argument, [&]<class Leaf>(const Leaf& leaf, const Path& /*path*/) {
      if constexpr (TensorLeaf<Leaf>) {
        if constexpr (!std::is_reference_v<Held>) tensors.push_back(handle_of(leaf));
      } else if constexpr (VariableLike<Leaf>) {
        sign(leaf.has_value() ? identity_of(leaf).get() : nullptr);
      } else if constexpr (HandleLeaf<Leaf>) {
        sign(leaf.get());
      } else {
        static_assert(
            PlainLeaf<Leaf>,
            "sinter::compile: an argument must be made of tensors, numbers, tuples, vectors and modules.");
        if constexpr (PlainLeaf<Leaf>) sign(leaf);
      }
    });
  }

  template <class T>
  void sign(T plain) {
    static_assert(sizeof plain <= sizeof(ir::Word));  // NOLINT(bugprone-sizeof-expression)
    signature.push_back(static_cast<std::int64_t>(ir::to_word(plain)));
  }

  runtime::Signature signature;
  runtime::Values tensors;
};

}  // namespace detail

struct CompileOptions {
  /// For debugging: trace again at every call, and throw a `TraceError` if the function has come to do
  /// something else, as it does when a captured number or flag changes.
  bool check = false;
};

/// What `compile` returns.
template <class Function>
class Compiled {
 public:
  Compiled(Function function, CompileOptions options, ir::Location at = {})
      : function_(std::move(function)), traces_(options.check), at_(at) {}

  template <class... Arguments>
  auto operator()(Arguments&&... arguments) const {
    return call(hold_all(std::index_sequence_for<Arguments...>{}, arguments...));
  }

 private:
  friend struct detail::Explainer;

  template <class... Arguments>
  [[nodiscard]] std::string explanation(runtime::Medium medium, Arguments&&... arguments) const {
    auto held = hold_all(std::index_sequence_for<Arguments...>{}, arguments...);
    return runtime::explain(site_of(held).tensors, traceable(held), medium);
  }

  template <std::size_t I, std::size_t Count>
  using Parameter = typename decltype(detail::parameter_type<Function, I, Count>())::type;

  template <std::size_t... I, class... Arguments>
  static auto hold_all(std::index_sequence<I...> /*places*/, Arguments&... arguments) {
    return std::tuple<decltype(detail::hold<Parameter<I, sizeof...(I)>>(arguments))...>{
        detail::hold<Parameter<I, sizeof...(I)>>(arguments)...};
  }

  template <class... Held>
  static detail::CallSite site_of(const std::tuple<Held...>& held) {
    // Its address tells apart calls whose arguments differ only in type.
    static constexpr char these_types = 0;
    detail::CallSite site;
    site.sign(&these_types);
    std::apply([&](const auto&... each) { (site.add<Held>(each), ...); }, held);
    return site;
  }

  /// The function gets copies, so it must not seem able to change the caller's tensors.
  template <class... Held>
  auto invoke(const std::tuple<Held...>& held) const {
    if constexpr (std::is_void_v<std::invoke_result_t<Function&, const Held&...>>) {
      return std::apply(function_, held), std::tuple();
    } else {
      return detail::settle(std::apply(function_, held));
    }
  }

  template <class... Held>
  runtime::Traceable traceable(std::tuple<Held...>& held) const {
    return [this, &held](runtime::Values stand_ins) {
      auto next = stand_ins.begin();
      const auto substitute = [&]<class H>(std::type_identity<H>, auto& each) {
        if constexpr (!std::is_reference_v<H>)
          detail::change_tensors(each, [&](const auto&) { return *next++; });
      };
      std::apply([&](auto&... each) { (substitute(std::type_identity<Held>{}, each), ...); }, held);
      return detail::outcome_of(invoke(held));
    };
  }

  template <class... Held>
  auto call(std::tuple<Held...> held) const {
    const runtime::CalledFrom called_from(at_);
    detail::CallSite site = site_of(held);
    auto outcome = traces_.call(std::move(site.signature), std::move(site.tensors), traceable(held));
    if constexpr (!std::is_void_v<std::invoke_result_t<Function&, const Held&...>>) {
      return detail::result_of<decltype(invoke(held))>(std::move(outcome));
    }
  }

  mutable Function function_;
  mutable runtime::TraceCache traces_;
  ir::Location at_;
};

/// A function that does what `function` does, fused across statements and with its memory planned.
///
/// `function` runs only to be traced: once for each set of argument shapes and plain values. It may read its
/// arguments, and read and assign `Parameter`s and `State`s. A captured tensor, or reading a tensor's
/// elements, throws a `TraceError`. A number passed for a `Tensor` parameter is a run-time value and causes
/// no new trace.
template <class Function>
Compiled<Function> compile(Function function, CompileOptions options = {},
                           ir::Location at = ir::Location::here()) {
  return Compiled<Function>(std::move(function), options, at);
}

/// Lets a compiled function use a tensor from outside it. The function keeps the value that it saw when
/// traced.
template <detail::TensorLike X>
auto constant(const X& x) {
  static_assert(detail::is_a<X, Tensor>,
                "sinter::constant takes a Tensor. Wrap each one, as in constant(x) * 2.");
  return Tensor<detail::ElementOf<X>>(runtime::capture(detail::handle_of(x)));
}

}  // namespace sinter
