#include "support.hpp"

#include <sinter/ir/print.hpp>

#include <cmath>
#include <cstddef>

namespace sinter::test {
namespace {

bool agree(double got, double want, double tolerance) {
  if (std::isnan(want)) return std::isnan(got);
  if (std::isinf(want)) return got == want;
  return std::abs(got - want) <= tolerance * (std::abs(want) + 0.125);
}

/// Empty if there is none.
std::string first_difference(const Numbers& got, const Numbers& want, double tolerance) {
  if (got.size() != want.size()) return ir::text(got.size(), " elements, not ", want.size());
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (agree(got[i], want[i], tolerance)) continue;
    return ir::text("element ", i, " is ", ir::shortest(got[i]), ", not ", ir::shortest(want[i]));
  }
  return "";
}

}  // namespace

void check_numbers(const Numbers& got, const Numbers& want, double tolerance, Location at) {
  const std::string difference = first_difference(got, want, tolerance);
  CHECK_MESSAGE(difference.empty(), difference, at);
}

void check_mentions(const std::string& text, std::initializer_list<std::string_view> parts, Location at) {
  for (const std::string_view part : parts) {
    const bool is_mentioned = text.find(part) != std::string::npos;
    CHECK_MESSAGE(is_mentioned, "\"", part, "\" is not in \"", text, "\"", at);
  }
}

Tensor<std::int64_t> indices(std::initializer_list<std::int64_t> values) {
  return tensor<std::int64_t>(values);
}

Tensor<std::int64_t> indices(std::initializer_list<std::int64_t> values, const Shape& shape) {
  return tensor<std::int64_t>(values, shape);
}

}  // namespace sinter::test
