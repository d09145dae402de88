// Parameter and State: the only mutable things.
#pragma once

#include <sinter/creation.hpp>

#include <array>
#include <concepts>
#include <cstdint>
#include <utility>
#include <variant>

namespace sinter {
namespace detail {

/// The positions of a variable's `frozen` switch. Each higher one stands for a mask.
inline constexpr std::int64_t none_frozen = 0, all_frozen = 1;

inline bool is_wholly_frozen(const runtime::VariableRef& variable) {
  return runtime::consult(variable->frozen) == all_frozen;
}

namespace bases {

/// An expression takes a variable's value at the moment that it is built. Variables cannot be copied, so
/// two never alias by accident, and one keeps its identity when moved.
template <class T>
class Variable : public Readable<Variable<T>, T> {
 public:
  /// An absent variable, such as the bias of a layer that has none.
  Variable() = default;
  explicit Variable(const Tensor<T>& initial) : variable_(runtime::make_variable(handle_of(initial))) {}
  Variable(Variable&&) noexcept = default;
  ~Variable() = default;

  /// Compiled functions that have read either variable trace again, since their names now mean something
  /// else.
  Variable& operator=(Variable&& other) noexcept {
    if (variable_) ++variable_->rebindings;
    variable_ = std::move(other.variable_);
    if (variable_) ++variable_->rebindings;
    return *this;
  }

  [[nodiscard]] bool has_value() const { return variable_ != nullptr; }
  [[nodiscard]] const Shape& shape() const { return identity()->value->shape; }
  [[nodiscard]] Device device() const { return identity()->value->device; }

  /// Gives it a new value of the same shape, in place if nothing else holds the old one. No gradient flows
  /// through this, and it does nothing while an `IndexError` is waiting to be thrown.
  template <TensorLike X>
  void assign(X&& value, ir::Location at = ir::Location::here()) {
    static_assert(std::same_as<ElementOf<X>, T>,
                  "sinter: assign takes a value of the same element type. Use cast<T>(x).");
    runtime::ValueRef next = handle_of(make<ir::Commit, T>(at, nullptr, std::forward<X>(value), *this));
    runtime::write(identity(), std::move(next));
  }

  /// Assigns to the elements that the subscripts name, as in `cache.at(Span{position, 1}) = key`.
  template <std::convertible_to<Subscript>... Rest>
  Destination<Variable> at(const Subscript& first, const Rest&... rest) & {
    return {*this, std::array{first, Subscript(rest)...}};
  }

  /// For Sinter's own use.
  [[nodiscard]] runtime::ValueRef handle() const { return runtime::read(identity()); }

  [[nodiscard]] const runtime::VariableRef& identity() const {
    if (!variable_)
      throw Error("this Parameter or State has no value: it was default-constructed or moved from.");
    return variable_;
  }

  /// Another handle to the same variable.
  explicit Variable(runtime::VariableRef variable) : variable_(std::move(variable)) {}

 private:
  runtime::VariableRef variable_;
};

}  // namespace bases

using bases::Variable;

}  // namespace detail

/// A tensor that is trained: `value_and_grad` differentiates with respect to it, and optimizers update it.
template <class T = float>
class Parameter : public detail::Variable<T> {
  static_assert(ir::Floating<T>,
                "sinter::Parameter holds float, double, bfloat16 or float16. Use State for other types.");

 public:
  using detail::Variable<T>::Variable;

  /// As for a tensor, but one row of a matrix is a lookup and not a view, so that its gradient is that row.
  [[nodiscard]] Tensor<T> operator[](const detail::Subscript& subscript) const {
    const std::int64_t* row = std::get_if<std::int64_t>(&subscript.what);
    const Shape& shape = this->shape();
    if (row == nullptr || shape.rank() != 2 || *row < -shape[0] || *row >= shape[0])
      return (*this)(subscript);
    detail::Subscript lookup = subscript;
    lookup.what = runtime::filled({}, ir::DType::i64, ir::to_word(*row), this->device());
    return (*this)(lookup);
  }
};

/// A tensor that is computed and kept, such as a running mean. It is saved, but never trained.
template <class T = float>
class State : public detail::Variable<T> {
 public:
  using detail::Variable<T>::Variable;
};

template <detail::TensorLike X>
Parameter(X&&) -> Parameter<detail::ElementOf<X>>;

template <detail::TensorLike X>
State(X&&) -> State<detail::ElementOf<X>>;

}  // namespace sinter
