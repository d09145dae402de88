// Matrix products.
#pragma once

#include <sinter/ir/op.hpp>

#include <boost/hana/basic_tuple.hpp>

namespace sinter::ir {

/// (..., m, k) x (..., k, n), with the leading axes broadcast.
struct MatrixProduct : Op<Kind::special, 2> {
  static constexpr std::string_view name = "matrix_product";
  static constexpr bool is_product = true;

  static Shape batch_of(const Shape& shape) { return shape.part(0, shape.rank() - 2); }

  static Shape shape(const Call& call) {
    Shape result = call.broadcast(batch_of(call[0]), batch_of(call[1]));
    result.append(Ints{call[0][call[0].rank() - 2], call[1].back()});
    return result;
  }
};

/// A vector as a matrix of one row; anything else unchanged.
struct AsRows : Op<Kind::reshape, 1> {
  static constexpr std::string_view name = "as_rows";
  static Shape shape(const Call& call) { return call[0].rank() == 1 ? Shape{1, call[0][0]} : call[0]; }
};

/// A vector as a matrix of one column; anything else unchanged.
struct AsColumns : Op<Kind::reshape, 1> {
  static constexpr std::string_view name = "as_columns";
  static Shape shape(const Call& call) { return call[0].rank() == 1 ? Shape{call[0][0], 1} : call[0]; }
};

struct AsMatmulResult;

/// NumPy's matmul: vectors, matrices and batches of matrices.
struct Matmul : Op<Kind::composite, 2> {
  static constexpr std::string_view name = "matmul";
  static constexpr Domain domain = Domain::numeric;

  static Shape shape(const Call& call) {
    const Shape &a = call[0], &b = call[1];
    if (a.empty() || b.empty())
      call.fail("a scalar has no axis to contract: ", a, " x ", b, ". Use * to scale.");
    if (a.back() != b[b.rank() == 1 ? 0 : b.rank() - 2]) {
      const bool a_fits_transposed = a.rank() > 1 && a[a.rank() - 2] == b[b.rank() == 1 ? 0 : b.rank() - 2];
      call.fail("inner sizes differ: ", a, " x ", b, '.',
                a.back() == b.back() ? " Did you mean transpose(b)?"
                : a_fits_transposed  ? " Did you mean transpose(a)?"
                                     : " The columns of a must match the rows of b.");
    }
    Shape result = call.broadcast(MatrixProduct::batch_of(a), MatrixProduct::batch_of(b));
    if (a.rank() > 1) result.push_back(a[a.rank() - 2]);
    if (b.rank() > 1) result.push_back(b.back());
    return result;
  }

  static constexpr auto define(auto a, auto b) {
    return op<AsMatmulResult>(op<MatrixProduct>(op<AsRows>(a), op<AsColumns>(b)), a, b);
  }
};

/// (product, a, b): drops the axes that `AsRows` and `AsColumns` added.
struct AsMatmulResult : Op<Kind::reshape, 3, 1> {
  static constexpr std::string_view name = "as_matmul_result";
  static Shape shape(const Call& call) {
    return Matmul::shape({name, {&call[1], &call[2]}, nullptr, call.at});
  }
};

using MatmulOps = boost::hana::basic_tuple<MatrixProduct, AsRows, AsColumns, AsMatmulResult, Matmul>;

}  // namespace sinter::ir
