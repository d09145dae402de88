// How a program carries a backward pass of its own, so that every transform can see it.
//
// The backward pass is ordinary instructions that start from an `Upstream` placeholder. Nothing reads their
// data, so they never run; differentiation copies them, with the real gradient in the placeholder's place.
#pragma once

#include <sinter/ir/ops/views.hpp>

#include <boost/hana/basic_tuple.hpp>

namespace sinter::ir {

/// Stands for the gradient that will arrive at the operand.
struct Upstream : Op<Kind::composite, 1, 0> {
  static constexpr std::string_view name = "upstream";
  static Shape shape(const Call& call) { return call[0]; }
  static constexpr auto define(auto y) { return op<BroadcastLike>(0, y); }
};

/// (y, x, dx): y, which also gives x the gradient dx. A function of several arguments has a chain of these,
/// and each dx starts from the `Upstream` of the y at the bottom of the chain.
struct Redirect : Op<Kind::reshape, 3, 1> {
  static constexpr std::string_view name = "redirect";
  static Shape shape(const Call& call) { return call[0]; }
};

/// (x, after): x, as a new value that exists only once `after` does. What is computed from it is computed
/// again, and not shared with the same work on x.
struct Afresh : Op<Kind::special, 2, 1> {
  static constexpr std::string_view name = "afresh";
  static Shape shape(const Call& call) { return call[0]; }
};

using CustomGradientOps = boost::hana::basic_tuple<Upstream, Redirect, Afresh>;

}  // namespace sinter::ir
