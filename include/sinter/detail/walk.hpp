// Visits the leaves of modules, tuples, vectors, maps and optionals, nested in any way.
#pragma once

#include <sinter/parameter.hpp>

#include <boost/hana/basic_tuple.hpp>
#include <boost/hana/unpack.hpp>

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

namespace sinter::detail {

/// The way to a leaf. It costs nothing until it is spelt out.
struct Path {
  const Path* parent = nullptr;
  std::string_view member;
  std::size_t index = 0;  ///< If there is no member name.

  /// "blocks.0.weight", as PyTorch would name it.
  [[nodiscard]] std::string text() const {
    if (parent == nullptr) return "";
    const std::string above = parent->text();
    return (above.empty() ? "" : above + '.') +
           (member.empty() ? std::to_string(index) : std::string(member));
  }
};

/// What `SINTER_MODULE` makes: the members' names as they were written, and a Hana tuple of their addresses.
template <class... Members>
struct Reflection {
  std::string_view names;
  boost::hana::basic_tuple<Members*...> members;

  /// Removes the first name from `names`. Members that have none go by number.
  std::string_view next_name() {
    if (names.empty()) return {};
    names.remove_prefix(names.find_first_not_of(", "));
    const std::string_view name = names.substr(0, names.find_first_of(", "));
    names.remove_prefix(name.size());
    return name;
  }
};

template <class... Members>
Reflection<Members...> reflect(std::string_view names, Members&... members) {
  return {names, boost::hana::basic_tuple<Members*...>(&members...)};
}

template <class T, template <class...> class Template>
inline constexpr bool is_a = false;

template <class... Arguments, template <class...> class Template>
inline constexpr bool is_a<Template<Arguments...>, Template> = true;

template <class X>
concept Reflected = requires(X& x) { x.sinter_members(); };

template <class X>
concept VariableLike = is_a<std::remove_cvref_t<X>, Parameter> || is_a<std::remove_cvref_t<X>, State>;

/// A leaf that stands before the elements of a container whose length is not in its type.
struct Length {
  std::size_t value;
};

/// A map whose keys name members of the module that lists it: "weight_ih_l0", not "weights.weight_ih_l0".
template <class Map>
struct Spliced : Map {};

/// Calls `visit(leaf, path)` for each leaf, in order.
template <class X, class Visit>
void walk(X& x, const Visit& visit, const Path& path = {}) {
  std::size_t index = 0;
  const auto element = [&](auto& child) { walk(child, visit, {&path, {}, index++}); };
  if constexpr (Reflected<X>) {
    auto reflection = x.sinter_members();
    const auto member = [&]<class Member>(Member& child) {
      const Path own{&path, reflection.next_name(), index++};
      walk(child, visit, is_a<std::remove_const_t<Member>, Spliced> ? path : own);
    };
    boost::hana::unpack(reflection.members, [&](auto*... members) { (member(*members), ...); });
  } else if constexpr (is_a<std::remove_const_t<X>, std::optional>) {
    const Length length{x.has_value() ? 1U : 0U};
    visit(length, path);
    if (x) walk(*x, visit, path);
  } else if constexpr (requires {
                         typename X::mapped_type;
                         typename X::key_compare;
                       }) {
    const Length length{x.size()};
    visit(length, path);
    for (auto& [key, child] : x) {
      walk(key, visit, path);
      if constexpr (std::is_convertible_v<decltype(key), std::string_view>) {
        walk(child, visit, {&path, key});
      } else {
        element(child);
      }
    }
  } else if constexpr (requires { std::begin(x) + std::ssize(x); }) {
    static_assert(
        !std::ranges::borrowed_range<X> || !is_a<std::remove_cvref_t<decltype(*std::begin(x))>, Tensor>,
        "sinter: a span cannot stand for its tensors here, since it does not own them. Pass a vector.");
    const Length length{static_cast<std::size_t>(std::ssize(x))};
    visit(length, path);
    for (auto&& child : x) element(child);
  } else if constexpr (requires { std::tuple_size<std::remove_const_t<X>>::value; }) {
    std::apply([&](auto&... children) { (element(children), ...); }, x);
  } else {
    visit(x, path);
  }
}

/// Whether `X` can really be copied: a container claims so even when its elements cannot.
template <class X>
constexpr bool is_copyable() {
  if constexpr (Reflected<X>) {
    return []<class... Members>(Reflection<Members...>*) {
      return std::is_copy_constructible_v<X> && (is_copyable<Members>() && ...);
    }(static_cast<decltype(std::declval<X&>().sinter_members())*>(nullptr));
  } else if constexpr (requires { typename X::mapped_type; }) {
    return is_copyable<typename X::mapped_type>();
  } else if constexpr (requires { typename X::value_type; }) {
    return std::is_copy_constructible_v<X> && is_copyable<typename X::value_type>();
  } else if constexpr (is_a<X, std::tuple> || is_a<X, std::pair>) {
    return []<std::size_t... I>(std::index_sequence<I...>) {
      return std::is_copy_constructible_v<X> && (is_copyable<std::tuple_element_t<I, X>>() && ...);
    }(std::make_index_sequence<std::tuple_size_v<X>>{});
  } else {
    return std::is_copy_constructible_v<X>;
  }
}

/// `x` with each expression or variable, alone or in a tuple or pair, turned into a tensor.
template <class X>
auto settle(X&& x) {
  using Plain = std::remove_cvref_t<X>;
  if constexpr (TensorLike<X>) {
    return Tensor<ElementOf<X>>(std::forward<X>(x));
  } else if constexpr (is_a<Plain, std::pair>) {
    return std::pair(settle(x.first), settle(x.second));
  } else if constexpr (is_a<Plain, std::tuple>) {
    return std::apply([](const auto&... parts) { return std::make_tuple(settle(parts)...); }, x);
  } else {
    return Plain(std::forward<X>(x));
  }
}

/// A value of any element type inside a walkable class.
struct AnyTensor {
  runtime::ValueRef value;

  [[nodiscard]] const runtime::ValueRef& handle() const { return value; }
};

template <class X>
concept TensorLeaf =
    is_a<std::remove_cvref_t<X>, Tensor> || std::is_same_v<std::remove_cvref_t<X>, AnyTensor>;

/// A leaf that is neither a tensor nor a variable, and can hide neither.
template <class Leaf>
concept PlainLeaf =
    ir::Number<Leaf> || std::is_enum_v<Leaf> || std::is_same_v<Leaf, Length> || std::is_same_v<Leaf, Device>;

/// A leaf that stands for something shared, and is told from others by its address.
template <class Leaf>
concept HandleLeaf = std::is_same_v<Leaf, runtime::VariableRef> || std::is_same_v<Leaf, runtime::SwitchRef>;

/// A transform would pass over a tensor that the walk cannot see, and give a wrong result.
template <class X>
void require_visible(const X& x) {
  walk(x, []<class Leaf>(const Leaf& /*leaf*/, const Path& /*path*/) {
    static_assert(TensorLeaf<Leaf> || PlainLeaf<Leaf> || VariableLike<Leaf> || HandleLeaf<Leaf>,
                  "sinter: a transform sees only tensors, numbers, tuples, vectors, std::map and structs "
                  "with a SINTER_MODULE.");
  });
}

template <class X>
runtime::Values tensors_in(const X& x) {
  runtime::Values values;
  walk(x, [&]<class Leaf>(const Leaf& leaf, const Path& /*path*/) {
    if constexpr (TensorLeaf<Leaf>) values.push_back(handle_of(leaf));
  });
  return values;
}

/// Replaces each tensor's value `v` by `change(v)`.
template <class X, class Change>
void change_tensors(X& x, Change change) {
  walk(x, [&]<class Leaf>(Leaf& leaf, const Path& /*path*/) {
    static_assert(!TensorLeaf<Leaf> || !std::is_const_v<Leaf>,
                  "sinter: a transform must replace this tensor. Remove its const.");
    if constexpr (TensorLeaf<Leaf> && !std::is_const_v<Leaf>) leaf = Leaf{change(handle_of(leaf))};
  });
}

}  // namespace sinter::detail
