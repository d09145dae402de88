// A matrix product as its descriptors give it, and the rules that it must obey.
#pragma once

#include "cublaslt/descriptor.hpp"
#include "half.hpp"

#include <cstdint>

namespace sim::cublaslt {

/// An operand after its transpose. In memory it is `line_count()` runs of `line_length()` elements, `ld`
/// apart.
struct Matrix {
  std::int64_t rows, columns, ld, batch_stride;
  bool lines_are_columns;

  [[nodiscard]] std::int64_t line_length() const { return lines_are_columns ? rows : columns; }
  [[nodiscard]] std::int64_t line_count() const { return lines_are_columns ? columns : rows; }
  bool operator==(const Matrix&) const = default;
};

/// D = alpha * A * B + beta * C + bias
struct Problem {
  /// Faults on what cuBLASLt forbids, and on what is not simulated.
  Problem(const Descriptor& operation, const Descriptor& a, const Descriptor& b, const Descriptor& c,
          const Descriptor& d);

  /// Differs between problems for which one algorithm need not do.
  [[nodiscard]] std::uint64_t fingerprint() const;

  Matrix a{}, b{}, c{}, d{};
  std::int64_t batches;
  Element element;
  std::size_t element_bytes;
  bool rounds_to_tf32;
  bool rounds_partial_sums = false;  ///< To the type of D, as an algorithm that splits the inner axis may.
  bool has_bias;
  std::uint64_t bias;
  std::int64_t bias_batch_stride;
};

struct Operands {
  std::uint64_t a, b, c, d;
  double alpha, beta;
};

/// Faults if D overlaps itself or an input, except for being exactly C.
void check_overlap(const Problem& problem, const Operands& operands);

}  // namespace sim::cublaslt
