// The value of an expression. It depends only on how many leaves and attributes the tree has, so expressions
// share its code; and that is not inlined, as a copy for every op would double the time to compile a
// statement.
#pragma once

#include <sinter/detail/access.hpp>

#include <array>
#include <cstddef>
#include <iterator>
#include <string>
#include <type_traits>
#include <utility>

namespace sinter::detail {

/// Tells an expression from a leaf.
struct Subtree {};

template <std::size_t Count, std::size_t Attributes>
class Leaves : Subtree {
 public:
  [[nodiscard]] const Shape& shape() const { return shape_; }

 protected:
  [[gnu::noinline]] Leaves(Shape&& shape, ir::Location at, const ir::Attribute* own)
      : shape_(std::move(shape)), at_(at) {
    if constexpr (Attributes > 0) {
      if (own != nullptr) attributes_.back() = *own;
    }
  }

  Leaves(const Leaves&) = default;
  Leaves(Leaves&&) noexcept = default;
  Leaves& operator=(const Leaves&) = default;
  Leaves& operator=(Leaves&&) noexcept = default;
  [[gnu::noinline]] ~Leaves() = default;

  [[nodiscard, gnu::noinline]] runtime::ValueRef run(const runtime::RoutineRef& statement,
                                                     ir::Location at) const& {
    return runtime::run_statement(statement, {leaves_.begin(), leaves_.end()}, attributes_, line_or(at));
  }

  [[nodiscard, gnu::noinline]] runtime::ValueRef run(const runtime::RoutineRef& statement,
                                                     ir::Location at) && {
    return runtime::run_statement(
        statement, {std::make_move_iterator(leaves_.begin()), std::make_move_iterator(leaves_.end())},
        attributes_, line_or(at));
  }

  [[nodiscard]] std::string explain(const runtime::RoutineRef& statement, runtime::Medium medium) const {
    return runtime::explain(statement, {leaves_.begin(), leaves_.end()}, attributes_, medium);
  }

 private:
  friend class LeafCursor;

  [[nodiscard]] ir::Location line_or(ir::Location other) const { return at_.file != nullptr ? at_ : other; }

  std::array<runtime::ValueRef, Count> leaves_;
  std::array<ir::Attribute, Attributes> attributes_;
  Shape shape_;
  ir::Location at_;
};

/// Fills an expression from its operands, left to right.
class LeafCursor {
 public:
  template <std::size_t Count, std::size_t Attributes>
  explicit LeafCursor(Leaves<Count, Attributes>& whole)
      : leaf_(whole.leaves_.data()), attribute_(whole.attributes_.data()), at_(whole.at_) {}

  template <class Leaf>
    requires(!std::is_base_of_v<Subtree, std::remove_cvref_t<Leaf>>)
  [[gnu::noinline]] void take(Leaf&& leaf) {
    *leaf_++ = handle_of(std::forward<Leaf>(leaf));
  }

  template <std::size_t Count, std::size_t Attributes>
  [[gnu::noinline]] void take(const Leaves<Count, Attributes>& part) {
    take_options(part);
    for (const runtime::ValueRef& leaf : part.leaves_) *leaf_++ = leaf;
  }

  template <std::size_t Count, std::size_t Attributes>
  [[gnu::noinline]] void take(Leaves<Count, Attributes>&& part) {
    take_options(part);
    for (runtime::ValueRef& leaf : part.leaves_) (leaf_++)->swap(leaf);
  }

 private:
  template <std::size_t Count, std::size_t Attributes>
  void take_options(const Leaves<Count, Attributes>& part) {
    if (at_.file == nullptr) at_ = part.at_;
    for (const ir::Attribute& attribute : part.attributes_) *attribute_++ = attribute;
  }

  runtime::ValueRef* leaf_;
  ir::Attribute* attribute_;
  ir::Location& at_;
};

}  // namespace sinter::detail
