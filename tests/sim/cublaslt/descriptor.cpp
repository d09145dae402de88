#include "cublaslt/descriptor.hpp"

namespace sim::cublaslt {

Descriptor Descriptor::layout(cudaDataType type, std::uint64_t rows, std::uint64_t columns, std::int64_t ld) {
  Descriptor layout;
  layout.declare<std::uint32_t>(CUBLASLT_MATRIX_LAYOUT_TYPE, type);
  layout.declare<std::int32_t>(CUBLASLT_MATRIX_LAYOUT_ORDER, CUBLASLT_ORDER_COL);
  layout.declare<std::uint64_t>(CUBLASLT_MATRIX_LAYOUT_ROWS, rows);
  layout.declare<std::uint64_t>(CUBLASLT_MATRIX_LAYOUT_COLS, columns);
  layout.declare<std::int64_t>(CUBLASLT_MATRIX_LAYOUT_LD, ld);
  layout.declare<std::int32_t>(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 1);
  layout.declare<std::int64_t>(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, 0);
  return layout;
}

Descriptor Descriptor::operation(cublasComputeType_t compute_type, cudaDataType scale_type) {
  Descriptor operation;
  operation.declare<std::int32_t>(CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, compute_type);
  operation.declare<std::int32_t>(CUBLASLT_MATMUL_DESC_SCALE_TYPE, scale_type);
  operation.declare<std::int32_t>(CUBLASLT_MATMUL_DESC_POINTER_MODE, CUBLASLT_POINTER_MODE_HOST);
  operation.declare<std::int32_t>(CUBLASLT_MATMUL_DESC_TRANSA, CUBLAS_OP_N);
  operation.declare<std::int32_t>(CUBLASLT_MATMUL_DESC_TRANSB, CUBLAS_OP_N);
  operation.declare<std::int32_t>(CUBLASLT_MATMUL_DESC_TRANSC, CUBLAS_OP_N);
  operation.declare<std::uint32_t>(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_DEFAULT);
  operation.declare<std::uint64_t>(CUBLASLT_MATMUL_DESC_BIAS_POINTER, 0);
  operation.declare<std::int64_t>(CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE, 0);
  return operation;
}

Descriptor Descriptor::preference() {
  Descriptor preference;
  preference.declare<std::uint64_t>(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, 0);
  preference.declare<std::uint32_t>(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                                    CUBLASLT_REDUCTION_SCHEME_MASK);
  preference.declare<std::uint32_t>(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, 256);
  preference.declare<std::uint32_t>(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, 256);
  preference.declare<std::uint32_t>(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, 256);
  preference.declare<std::uint32_t>(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, 256);
  return preference;
}

void Descriptor::set(int attribute, const void* value, std::size_t bytes) {
  check(attribute, value, bytes);
  std::memcpy(&values_[attribute].bits, value, bytes);
}

void Descriptor::get(int attribute, void* value, std::size_t bytes, std::size_t* written) const {
  if (written) *written = size_of(attribute);
  if (written && bytes == 0) return;  // The caller asks only for the size.
  check(attribute, value, bytes);
  std::memcpy(value, &values_.at(attribute).bits, bytes);
}

void Descriptor::check(int attribute, const void* value, std::size_t bytes) const {
  if (bytes != size_of(attribute)) {
    fail(CUDA_ERROR_INVALID_VALUE, "attribute ", attribute, " has ", size_of(attribute), " bytes, not ",
         bytes);
  }
  if (!value) fail(CUDA_ERROR_INVALID_VALUE, "the attribute's buffer is null");
}

std::size_t Descriptor::size_of(int attribute) const {
  if (!values_.contains(attribute))
    fail(CUDA_ERROR_NOT_SUPPORTED, "attribute ", attribute, " is not simulated");
  return values_.at(attribute).bytes;
}

}  // namespace sim::cublaslt
