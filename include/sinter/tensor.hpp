// Tensor: an immutable array of any rank, on some device.
#pragma once

#include <sinter/detail/readable.hpp>

#include <array>
#include <concepts>
#include <type_traits>
#include <utility>

namespace sinter {

/// Copies are cheap and never alias observably: `x += e` gives `x` a new value and leaves its copies alone.
/// The elements are computed when they are first needed. A const tensor may be read from any thread.
template <class T = float>
class Tensor : public detail::Readable<Tensor<T>, T> {
  static_assert(ir::Element<T>,
                "sinter::Tensor holds float, double, bfloat16, float16, bool, uint8_t, int32_t or int64_t.");

 public:
  /// A tensor with no value yet, to be assigned to.
  Tensor() = default;

  /// From an expression, a `Parameter` or a `State`.
  template <detail::TensorLike X>
    requires(std::is_same_v<detail::ElementOf<X>, T> && !std::is_same_v<std::remove_cvref_t<X>, Tensor>)
  Tensor(X&& x, ir::Location at = ir::Location::here()) {  // NOLINT(bugprone-forwarding-reference-overload)
    if constexpr (requires { x.handle(at); }) {
      value_ = std::forward<X>(x).handle(at);
    } else {
      value_ = detail::handle_of(std::forward<X>(x));
    }
  }

  explicit Tensor(runtime::ValueRef value) : value_(std::move(value)) {}

  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) noexcept = default;
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & noexcept = default;
  ~Tensor() = default;

  template <class X>
  void operator=(X&& /*value*/) && {
    static_assert(sizeof(X) == 0, "sinter: x[i] and x(i, j) only read. To write, use x.at(i, j) = value.");
  }

  [[nodiscard]] const Shape& shape() const { return handle()->shape; }
  [[nodiscard]] Device device() const { return handle()->device; }

  // clang-format off
  template <class X> Tensor& operator+=(X&& x) & { return *this = *this + std::forward<X>(x); }
  template <class X> Tensor& operator-=(X&& x) & { return *this = *this - std::forward<X>(x); }
  template <class X> Tensor& operator*=(X&& x) & { return *this = *this * std::forward<X>(x); }
  template <class X> Tensor& operator/=(X&& x) & { return *this = *this / std::forward<X>(x); }
  template <class X> Tensor& operator&=(X&& x) & { return *this = *this & std::forward<X>(x); }
  template <class X> Tensor& operator|=(X&& x) & { return *this = *this | std::forward<X>(x); }
  template <class X> Tensor& operator^=(X&& x) & { return *this = *this ^ std::forward<X>(x); }
  // clang-format on

  /// Takes the subscripts of `operator()`, to write: `x.at(0, Range{1}) = value`, or `+=` and the like. That
  /// gives `x` a new value and leaves its copies alone. Where indices repeat, the last one wins.
  template <std::convertible_to<detail::Subscript>... Rest>
  detail::Destination<Tensor> at(const detail::Subscript& first, const Rest&... rest) & {
    return {*this, std::array{first, detail::Subscript(rest)...}};
  }

  /// For Sinter's own use.
  [[nodiscard]] const runtime::ValueRef& handle() const& {
    if (!value_) refuse_without_value();
    return value_;
  }

  [[nodiscard]] runtime::ValueRef handle() && {
    static_cast<void>(handle());
    return std::move(value_);
  }

 private:
  [[noreturn, gnu::noinline]] static void refuse_without_value() {
    throw Error("this Tensor has no value: it was default-constructed or moved from. Assign to it first.");
  }

  runtime::ValueRef value_;
};

template <detail::TensorLike X>
Tensor(X&&) -> Tensor<detail::ElementOf<X>>;

/// Computes the tensors now and waits until they are done. Reading one does that too.
template <detail::TensorLike... Xs>
void eval(const Xs&... xs) {
  runtime::evaluate(std::array<runtime::ValueRef, sizeof...(Xs)>{detail::handle_of(xs)...});
}

}  // namespace sinter
