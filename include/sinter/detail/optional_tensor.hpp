// A weight or a bias that the caller may leave out.
#pragma once

#include <sinter/detail/compose.hpp>

#include <optional>
#include <type_traits>
#include <utility>

namespace sinter::detail {

/// A scalar that belongs to no device. Kernels take it as an argument.
template <class T>
Tensor<T> number(ir::Number auto value) {
  return Tensor<T>(number_of<T>(value));
}

/// A tensor, an expression or a variable; or nothing, written `{}` or as a variable that has no value. What
/// is left out becomes a number, so that one statement serves both cases.
template <class T>
class OptionalTensor {
 public:
  OptionalTensor() = default;

  template <TensorLike X>
  OptionalTensor(const X& x) {
    static_assert(std::is_same_v<ElementOf<X>, T>,
                  "sinter: a weight or a bias must have the input's element type. Use cast<T>(x).");
    if constexpr (requires { x.has_value(); }) {
      if (!x.has_value()) return;
    }
    tensor_.emplace(x);
  }

  [[nodiscard]] bool has_value() const { return tensor_.has_value(); }
  [[nodiscard]] const Tensor<T>& value() const { return *tensor_; }
  [[nodiscard]] Tensor<T> value_or(double otherwise) const {
    return tensor_ ? *tensor_ : number<T>(otherwise);
  }

  /// The tensor, which must have shape `wanted`, seen as `layout`.
  [[nodiscard]] Tensor<T> laid_out(const ir::Call& call, const char* noun, const Shape& wanted,
                                   const Shape& layout, double otherwise) const {
    if (tensor_ && tensor_->shape() != wanted)
      call.fail("the ", noun, " has shape ", tensor_->shape(), ", but this input needs ", wanted, '.');
    if (!tensor_ || wanted == layout) return value_or(otherwise);
    return reshape(*tensor_, layout, call.at);
  }

 private:
  std::optional<Tensor<T>> tensor_;
};

/// As a parameter's type, it plays no part in deduction.
template <class X>
using OptionalFor = OptionalTensor<ElementOf<X>>;

}  // namespace sinter::detail
