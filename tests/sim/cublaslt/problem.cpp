#include "cublaslt/problem.hpp"

#include <algorithm>
#include <vector>

namespace sim::cublaslt {
namespace {

constexpr CUresult invalid = CUDA_ERROR_INVALID_VALUE;
constexpr CUresult unsupported = CUDA_ERROR_NOT_SUPPORTED;

/// The type of all four matrices, which must go with the compute type and the scale type.
Element element_of(const Descriptor& operation, const Descriptor& layout) {
  const auto compute = operation.as<std::int32_t>(CUBLASLT_MATMUL_DESC_COMPUTE_TYPE);
  const bool is_double = compute == CUBLAS_COMPUTE_64F || compute == CUBLAS_COMPUTE_64F_PEDANTIC;
  if (!is_double && compute != CUBLAS_COMPUTE_32F && compute != CUBLAS_COMPUTE_32F_PEDANTIC &&
      compute != CUBLAS_COMPUTE_32F_FAST_TF32) {
    fail(unsupported, "compute type ", compute, " is not simulated");
  }
  const cudaDataType type = is_double ? CUDA_R_64F : CUDA_R_32F;
  if (operation.as<std::int32_t>(CUBLASLT_MATMUL_DESC_SCALE_TYPE) != type) {
    fail(unsupported, "the scale type does not match the compute type");
  }
  const auto stored = layout.as<std::int32_t>(CUBLASLT_MATRIX_LAYOUT_TYPE);
  if (stored == type) return is_double ? Element::f64 : Element::f32;
  if (compute != CUBLAS_COMPUTE_32F || (stored != CUDA_R_16F && stored != CUDA_R_16BF))
    fail(unsupported, "a matrix's type does not match the compute type");
  return stored == CUDA_R_16F ? Element::f16 : Element::bf16;
}

bool is_row_major(const Descriptor& layout) {
  const auto order = layout.as<std::int32_t>(CUBLASLT_MATRIX_LAYOUT_ORDER);
  if (order != CUBLASLT_ORDER_COL && order != CUBLASLT_ORDER_ROW) {
    fail(unsupported, "order ", order, " is not simulated");
  }
  return order == CUBLASLT_ORDER_ROW;
}

Matrix read_matrix(const char* name, const Descriptor& layout, std::int32_t transpose) {
  Matrix matrix{layout.as<std::int64_t>(CUBLASLT_MATRIX_LAYOUT_ROWS),
                layout.as<std::int64_t>(CUBLASLT_MATRIX_LAYOUT_COLS),
                layout.as<std::int64_t>(CUBLASLT_MATRIX_LAYOUT_LD),
                layout.as<std::int64_t>(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET), !is_row_major(layout)};
  if (std::min(matrix.rows, matrix.columns) < 1) fail(invalid, name, " is empty");
  if (std::max({matrix.rows, matrix.columns, matrix.ld}) > INT32_MAX) {
    fail(unsupported, "the sizes of ", name, " do not fit in 32 bits");
  }
  if (matrix.ld < matrix.line_length()) {
    fail(invalid, "the leading dimension of ", name, " is ", matrix.ld, ", less than ", matrix.line_length());
  }
  if (transpose == CUBLAS_OP_N) return matrix;
  if (transpose != CUBLAS_OP_T && transpose != CUBLAS_OP_C) fail(invalid, "unknown transpose for ", name);
  return {matrix.columns, matrix.rows, matrix.ld, matrix.batch_stride, !matrix.lines_are_columns};
}

std::string shape(const Matrix& matrix) { return concat(matrix.rows, " x ", matrix.columns); }

struct Span {
  std::uint64_t begin, end;
};

std::vector<Span> lines_of(const Problem& problem, const Matrix& matrix, std::uint64_t address) {
  std::vector<Span> lines;
  for (std::int64_t batch = 0; batch < problem.batches; ++batch) {
    for (std::int64_t line = 0; line < matrix.line_count(); ++line) {
      const std::uint64_t begin =
          address + (batch * matrix.batch_stride + line * matrix.ld) * problem.element_bytes;
      lines.push_back({begin, begin + matrix.line_length() * problem.element_bytes});
    }
  }
  return lines;
}

}  // namespace

Problem::Problem(const Descriptor& operation, const Descriptor& a_layout, const Descriptor& b_layout,
                 const Descriptor& c_layout, const Descriptor& d_layout)
    : batches(d_layout.as<std::int32_t>(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT)),
      element(element_of(operation, d_layout)),
      element_bytes(bytes_of(element)),
      rounds_to_tf32(operation.as<std::int32_t>(CUBLASLT_MATMUL_DESC_COMPUTE_TYPE) ==
                     CUBLAS_COMPUTE_32F_FAST_TF32),
      has_bias(operation.as<std::uint32_t>(CUBLASLT_MATMUL_DESC_EPILOGUE) == CUBLASLT_EPILOGUE_BIAS),
      bias(operation.as<std::uint64_t>(CUBLASLT_MATMUL_DESC_BIAS_POINTER)),
      bias_batch_stride(operation.as<std::int64_t>(CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE)) {
  if (batches < 1) fail(invalid, "the batch count is ", batches);
  for (const Descriptor* layout : {&a_layout, &b_layout, &c_layout, &d_layout}) {
    if (element_of(operation, *layout) != element)
      fail(unsupported, "only matrices of one type are simulated");
    if (layout->as<std::int32_t>(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT) != batches) {
      fail(invalid, "the batch counts differ. To share a matrix, give it the full count and a stride of 0.");
    }
  }
  if (operation.as<std::int32_t>(CUBLASLT_MATMUL_DESC_POINTER_MODE) != CUBLASLT_POINTER_MODE_HOST) {
    fail(unsupported, "only the host pointer mode is simulated");
  }
  if (operation.as<std::int32_t>(CUBLASLT_MATMUL_DESC_TRANSC) != CUBLAS_OP_N) {
    fail(unsupported, "C cannot be transposed");
  }
  const auto epilogue = operation.as<std::uint32_t>(CUBLASLT_MATMUL_DESC_EPILOGUE);
  if (!has_bias && epilogue != CUBLASLT_EPILOGUE_DEFAULT)
    fail(unsupported, "epilogue ", epilogue, " is not simulated");
  if (has_bias && is_row_major(d_layout)) fail(unsupported, "the bias epilogue needs a column-major D");

  a = read_matrix("A", a_layout, operation.as<std::int32_t>(CUBLASLT_MATMUL_DESC_TRANSA));
  b = read_matrix("B", b_layout, operation.as<std::int32_t>(CUBLASLT_MATMUL_DESC_TRANSB));
  c = read_matrix("C", c_layout, CUBLAS_OP_N);
  d = read_matrix("D", d_layout, CUBLAS_OP_N);
  if (a.columns != b.rows || a.rows != d.rows || b.columns != d.columns || shape(c) != shape(d)) {
    fail(invalid, "the sizes do not agree: op(A) is ", shape(a), ", op(B) ", shape(b), ", C ", shape(c),
         " and D ", shape(d));
  }
  if (c.lines_are_columns != d.lines_are_columns) fail(unsupported, "C and D have different orders");
}

std::uint64_t Problem::fingerprint() const {
  std::string text = concat(batches, " ", static_cast<int>(element), " ", rounds_to_tf32, " ", has_bias);
  for (const Matrix& m : {a, b, c, d}) {
    text += concat(" ", shape(m), " ", m.ld, " ", m.batch_stride, " ", m.lines_are_columns);
  }
  return std::hash<std::string>{}(text);
}

void check_overlap(const Problem& problem, const Operands& operands) {
  std::vector<Span> outputs = lines_of(problem, problem.d, operands.d);
  std::ranges::sort(outputs, {}, &Span::begin);
  if (std::ranges::adjacent_find(outputs, [](Span x, Span y) { return x.end > y.begin; }) != outputs.end()) {
    fail(invalid, "the matrices of D's batch overlap each other");
  }
  const auto check_input = [&](const char* name, const Matrix& matrix, std::uint64_t address) {
    for (const Span line : lines_of(problem, matrix, address)) {
      const auto output = std::ranges::upper_bound(outputs, line.begin, {}, &Span::end);
      if (output != outputs.end() && output->begin < line.end) fail(invalid, "D overlaps ", name);
    }
  };
  check_input("A", problem.a, operands.a);
  check_input("B", problem.b, operands.b);
  if (operands.c == operands.d) {
    if (problem.c != problem.d) fail(invalid, "C and D are the same memory but have different layouts");
  } else if (operands.beta != 0) {
    check_input("C", problem.c, operands.c);
  }
}

}  // namespace sim::cublaslt
