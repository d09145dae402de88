// What tensors, expressions and variables have in common.
#pragma once

#include <sinter/detail/access.hpp>
#include <sinter/detail/subscript.hpp>
#include <sinter/runtime/runtime.hpp>

#include <array>
#include <concepts>
#include <cstddef>
#include <memory>
#include <type_traits>
#include <vector>

namespace sinter {

template <class T>
class Tensor;

namespace detail {

struct TensorLanguage;

/// A tensor, an expression, a `Parameter` or a `State`.
template <class X>
concept TensorLike = std::is_same_v<typename std::remove_cvref_t<X>::sinter_language, TensorLanguage>;

template <TensorLike X>
using ElementOf = typename std::remove_cvref_t<X>::Element;

// A call with a tensor among its arguments is looked up in the namespaces of the tensor's bases too. Were
// that `detail`, a function there could take the place of a user's own of the same name.
namespace bases {

/// `Self` provides `shape()`, and `handle()`: its value as the runtime knows it.
template <class Self, class T>
class Readable {
 public:
  using Element = T;
  using sinter_language = TensorLanguage;

  [[nodiscard]] int rank() const { return self().shape().rank(); }
  /// The number of elements.
  [[nodiscard]] std::int64_t size() const { return self().shape().elements(); }

  /// The only element.
  [[nodiscard]] T item(ir::Location at = ir::Location::here()) const {
    if (size() != 1) {
      throw ShapeError(ir::text("item: shape ", self().shape(), " has ", size(),
                                " elements, not one. Reduce it first, or use to_vector().", at));
    }
    const runtime::CalledFrom called_from(at);
    T element;
    runtime::download(handle_of(self()), &element);
    return element;
  }

  /// The elements in row-major order, whatever their layout.
  [[nodiscard]] std::vector<T> to_vector() const {
    std::vector<std::conditional_t<std::is_same_v<T, bool>, unsigned char, T>> elements;
    try {
      elements.resize(static_cast<std::size_t>(size()));
    } catch (const std::exception&) {
      throw DeviceError(ir::text("out of memory: to_vector cannot hold shape ", self().shape(),
                                 ". Reduce or slice it first."));
    }
    runtime::download(handle_of(self()), elements.data());
    if constexpr (std::is_same_v<T, bool>) {
      return {elements.begin(), elements.end()};
    } else {
      return elements;
    }
  }

  /// The same values on `device`. Gradients flow back through the copy.
  [[nodiscard]] Tensor<T> to(Device device) const {
    return Tensor<T>(runtime::transfer(handle_of(self()), device));
  }

  /// The entry, the range or the entries at a tensor of indices, along the first axis.
  [[nodiscard]] Tensor<T> operator[](const Subscript& subscript) const { return (*this)(subscript); }

  /// Python's `x[1:4, ..., None, -1]` is `x(Range{1, 4}, ellipsis, newaxis, -1)`. Without tensors among the
  /// subscripts, this is a view.
  template <std::convertible_to<Subscript>... Rest>
  [[nodiscard]] Tensor<T> operator()(const Subscript& first, const Rest&... rest) const {
    return Selection<T>(self(), std::array{first, Subscript(rest)...}).read();
  }

 private:
  Readable() = default;
  friend Self;

  [[nodiscard]] const Self& self() const { return static_cast<const Self&>(*this); }
};

}  // namespace bases

using bases::Readable;

}  // namespace detail
}  // namespace sinter
