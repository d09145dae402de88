// The op behind `custom_op`, which attaches a hand-written derivative to a value.
#pragma once

#include <sinter/ir/ops/arithmetic.hpp>
#include <sinter/ir/ops/views.hpp>

#include <boost/hana/basic_tuple.hpp>

namespace sinter::ir {

/// (value, x, slope): the value, whose derivative in x gains `slope`. Only a gradient computes the slope.
struct WithSlope : Elementwise<3> {
  static constexpr std::string_view name = "with_slope";

  static constexpr auto define(auto value, auto x, auto slope) {
    return op<BroadcastLike>(op<BroadcastLike>(value, x), slope);
  }
};

using CustomOps = boost::hana::basic_tuple<WithSlope>;

}  // namespace sinter::ir
