// Ops in which each result depends on many elements along one axis: running totals, and sorting.
#pragma once

#include <sinter/ir/ops/reductions.hpp>

#include <boost/hana/basic_tuple.hpp>

namespace sinter::ir {

template <Domain D>
struct AlongOneAxis : Op<Kind::special, 1> {
  static constexpr Domain domain = D;
  static Shape shape(const Call& call) { return call[0]; }
  static void check(const Call& call) { static_cast<void>(call.only_axis(call[0])); }
};

struct Cumsum : AlongOneAxis<Domain::numeric> {
  static constexpr std::string_view name = "cumsum";
};

struct Cumprod : AlongOneAxis<Domain::numeric> {
  static constexpr std::string_view name = "cumprod";
};

/// The int64 positions that put a row in order. Equal elements keep theirs, and NaN is the largest.
struct ArgSort : AlongOneAxis<Domain::any> {
  static constexpr std::string_view name = "argsort";
};

struct ArgSortDescending : AlongOneAxis<Domain::any> {
  static constexpr std::string_view name = "argsort";
};

using ScanOps = boost::hana::basic_tuple<Cumsum, Cumprod, ArgSort, ArgSortDescending>;

}  // namespace sinter::ir
