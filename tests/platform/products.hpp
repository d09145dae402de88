// Every form of matrix product, checked against a plain loop.
#pragma once

#include <sinter/ir/error.hpp>
#include <sinter/runtime/devices/backend.hpp>

#include <doctest/doctest.h>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include "device.hpp"

namespace platform {

using sinter::jit::Gemm;

struct ProductShape {
  std::int64_t batch, m, n, k;
};

/// How both operands of a product are stored.
struct Storage {
  std::int64_t padding = 0;  ///< Elements after each row, and before the first: it spoils alignment too.
  bool shared_a = false, shared_b = false;
};

/// Small whole numbers in the matrices, so that any order of summation is exact, and NaN between them.
template <class T>
struct Operand {
  Operand(std::int64_t batch, std::int64_t rows, std::int64_t columns, bool transposed, std::int64_t padding,
          bool shared)
      : offset(padding) {
    const std::int64_t leading = (transposed ? rows : columns) + padding;
    const std::int64_t matrix = (transposed ? columns : rows) * leading + padding;
    layout = {transposed, leading, shared ? 0 : matrix};
    values.assign(static_cast<std::size_t>(offset + (shared ? 1 : batch) * matrix),
                  std::numeric_limits<T>::quiet_NaN());
    auto random = static_cast<std::uint32_t>(values.size());
    for (std::int64_t i = 0; i < batch * rows * columns; ++i) {
      random = random * 1664525 + 1013904223;
      at(i / columns / rows, i / columns % rows, i % columns) = static_cast<T>(random >> 28) - 8;
    }
  }

  T& at(std::int64_t matrix, std::int64_t i, std::int64_t j) {
    const std::int64_t within = layout.transposed ? j * layout.leading + i : i * layout.leading + j;
    return values[static_cast<std::size_t>(offset + matrix * layout.batch_stride + within)];
  }

  std::int64_t offset;
  Gemm::Operand layout;
  std::vector<T> values;
};

/// `multiply(gemm, a, b, c)` works on memory of `backend`.
template <class T, class Multiply>
void check_product(sinter::runtime::Backend& backend, const Multiply& multiply, ProductShape shape,
                   Storage storage, bool transpose_a, bool transpose_b) {
  const auto [batch, m, n, k] = shape;
  Operand<T> a(batch, m, k, transpose_a, storage.padding, storage.shared_a);
  Operand<T> b(batch, k, n, transpose_b, storage.padding, storage.shared_b);

  // C starts as NaN, which a product that reads it would keep, between elements that must stay as they are.
  const auto margin = static_cast<std::size_t>(storage.padding);
  std::vector<T> before(margin, 7), expected = before;
  for (std::int64_t i = 0; i < batch * m * n; ++i) {
    T sum = 0;
    for (std::int64_t p = 0; p < k; ++p) sum += a.at(i / n / m, i / n % m, p) * b.at(i / n / m, p, i % n);
    expected.push_back(sum);
    before.push_back(std::numeric_limits<T>::quiet_NaN());
  }
  expected.push_back(7);
  before.push_back(7);

  const DeviceArray<T> device_a(backend, a.values), device_b(backend, b.values), device_c(backend, before);
  multiply(Gemm{sinter::ir::dtype_of<T>, batch, m, n, k, a.layout, b.layout}, device_a.data() + a.offset,
           device_b.data() + b.offset, device_c.data() + margin);
  CHECK_MESSAGE(
      device_c.read() == expected,
      sinter::ir::text(batch, " of ", m, "x", n, "x", k, ", transposed ", transpose_a, transpose_b,
                       ", padding ", storage.padding, ", shared ", storage.shared_a, storage.shared_b));
}

template <class T, class Multiply>
void check_all_products(sinter::runtime::Backend& backend, const Multiply& multiply) {
  constexpr ProductShape shapes[] = {{1, 1, 1, 1},  {1, 1, 9, 5}, {1, 9, 1, 5},    {1, 9, 5, 1},
                                     {3, 5, 7, 11}, {4, 1, 1, 6}, {2, 32, 16, 64}, {1, 131, 150, 61}};
  for (const ProductShape& shape : shapes) {
    for (const Storage& storage : {Storage{}, Storage{1}, Storage{0, true, false}, Storage{2, false, true}}) {
      if (shape.batch == 1 && (storage.shared_a || storage.shared_b)) continue;
      for (int form = 0; form < 4; ++form)
        check_product<T>(backend, multiply, shape, storage, form / 2, form % 2);
    }
  }
  check_product<T>(backend, multiply, {70'001, 1, 3, 2}, {}, false, false);
  check_product<T>(backend, multiply, {70'001, 2, 1, 2}, {1, false, true}, true, true);
}

}  // namespace platform
