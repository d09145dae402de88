#include "cublaslt/multiply.hpp"

#include "tf32.hpp"

#include <type_traits>
#include <vector>

namespace sim::cublaslt {
namespace {

/// Moves one matrix of a batch between device memory and a packed column-major vector.
template <class Stored, class T>
class Transfer {
 public:
  Transfer(GlobalMemory& memory, int device, std::int64_t batch)
      : memory_(memory), device_(device), batch_(batch) {}

  [[nodiscard]] std::vector<T> load(const char* name, const Matrix& matrix, std::uint64_t address) const {
    std::vector<T> values(matrix.rows * matrix.columns);
    for_each_line(name, matrix, address, [&](Region& region, std::uint64_t start, auto first, auto step) {
      const auto* line =
          reinterpret_cast<const Stored*>(region.read(start, matrix.line_length() * sizeof(Stored)));
      for (std::int64_t i = 0; i < matrix.line_length(); ++i)
        values[first + i * step] = static_cast<T>(line[i]);
    });
    return values;
  }

  void store(const char* name, const Matrix& matrix, std::uint64_t address,
             const std::vector<T>& values) const {
    for_each_line(name, matrix, address, [&](Region& region, std::uint64_t start, auto first, auto step) {
      auto* line = reinterpret_cast<Stored*>(region.write(start, matrix.line_length() * sizeof(Stored)));
      for (std::int64_t i = 0; i < matrix.line_length(); ++i)
        line[i] = static_cast<Stored>(values[first + i * step]);
    });
  }

 private:
  template <class Visit>
  void for_each_line(const char* name, const Matrix& matrix, std::uint64_t address, Visit visit) const try {
    Region& region = memory_.at(address, device_);
    for (std::int64_t line = 0; line < matrix.line_count(); ++line) {
      const std::uint64_t start =
          address + (batch_ * matrix.batch_stride + line * matrix.ld) * sizeof(Stored);
      if (matrix.lines_are_columns) {
        visit(region, start, line * matrix.rows, std::int64_t{1});
      } else {
        visit(region, start, line, matrix.rows);
      }
    }
  } catch (const Fault& fault) {
    fail(fault.code(), fault.what(), "\n  in cublasLtMatmul, operand ", name, ", batch ", batch_);
  }

  GlobalMemory& memory_;
  int device_;
  std::int64_t batch_;
};

/// The sums so far are rounded to `Partial` halfway along the inner axis.
template <class Partial, class T>
std::vector<T> product(const std::vector<T>& a, const std::vector<T>& b, std::size_t m, std::size_t n) {
  const std::size_t k = a.size() / m;
  std::vector<T> d(m * n);
  for (std::size_t column = 0; column < n; ++column) {
    for (std::size_t inner = 0; inner < k; ++inner) {
      for (std::size_t row = 0; row < m && inner == k / 2; ++row)
        d[column * m + row] = static_cast<T>(static_cast<Partial>(d[column * m + row]));
      const T factor = b[column * k + inner];
      for (std::size_t row = 0; row < m; ++row) d[column * m + row] += a[inner * m + row] * factor;
    }
  }
  return d;
}

template <class Stored, class T>
void multiply_one(const Problem& problem, const Operands& operands, const Transfer<Stored, T>& transfer) {
  std::vector<T> a = transfer.load("A", problem.a, operands.a);
  std::vector<T> b = transfer.load("B", problem.b, operands.b);
  if constexpr (std::is_same_v<T, float>) {
    if (problem.rounds_to_tf32) {
      round_to_tf32(a);
      round_to_tf32(b);
    }
  }
  const std::int64_t rows = problem.d.rows;
  std::vector<T> d =
      (problem.rounds_partial_sums ? product<Stored, T> : product<T, T>)(a, b, rows, problem.d.columns);
  for (T& value : d) value *= static_cast<T>(operands.alpha);
  if (operands.beta != 0) {
    const std::vector<T> c = transfer.load("C", problem.c, operands.c);
    for (std::size_t i = 0; i < d.size(); ++i) d[i] += static_cast<T>(operands.beta) * c[i];
  }
  if (problem.has_bias) {
    const auto bias = transfer.load("bias", {rows, 1, rows, problem.bias_batch_stride, true}, problem.bias);
    for (std::size_t i = 0; i < d.size(); ++i) d[i] += bias[i % rows];
  }
  transfer.store("D", problem.d, operands.d, d);
}

}  // namespace

void multiply(const Problem& problem, const Operands& operands, GlobalMemory& memory, int device) {
  for (std::int64_t batch = 0; batch < problem.batches; ++batch) {
    with_element(problem.element, [&]<class Stored, class T>(Stored, T) {
      multiply_one(problem, operands, Transfer<Stored, T>(memory, device, batch));
    });
  }
}

}  // namespace sim::cublaslt
