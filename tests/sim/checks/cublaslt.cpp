// The cuBLASLt stand-in multiplies correctly and enforces each of its rules.
#include "gpu.hpp"

#include <cublasLt.h>

#include <optional>

namespace {

void ok(cublasStatus_t status) { REQUIRE(status == CUBLAS_STATUS_SUCCESS); }

struct Operand {
  std::int64_t rows, columns, ld;
  std::int64_t stride = 0;
  std::int32_t batches = 1;
  std::int32_t order = CUBLASLT_ORDER_COL;
  CUdeviceptr address = 0;
};

/// A valid product of a 3 x 4 and a 4 x 5 matrix, for a test to change.
template <class T>
struct Matmul {
  static constexpr cudaDataType natural_type = sizeof(T) == 4 ? CUDA_R_32F : CUDA_R_64F;
  static constexpr std::size_t capacity = 128;

  /// Small integers, so that every sum is exact.
  static T value(int seed, std::int64_t index) { return static_cast<T>((index * 7 + seed) % 11 - 5); }

  CUdeviceptr filled(int seed) {
    std::vector<T> values(capacity);
    for (std::size_t i = 0; i < capacity; ++i) values[i] = value(seed, static_cast<std::int64_t>(i));
    return gpu.upload(values);
  }

  Matmul() {
    ok(cublasLtCreate(&handle));
    a.address = filled(1);
    b.address = filled(2);
    c.address = filled(3);
    d.address = gpu.allocate(capacity * sizeof(T));
  }

  cublasLtMatrixLayout_t describe(const Operand& m) {
    cublasLtMatrixLayout_t layout = nullptr;
    ok(cublasLtMatrixLayoutCreate(&layout, type, m.rows, m.columns, m.ld));
    ok(cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_ORDER, &m.order, 4));
    ok(cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &m.batches, 4));
    ok(cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &m.stride, 8));
    return layout;
  }

  cublasLtMatmulDesc_t describe_operation() {
    cublasLtMatmulDesc_t operation = nullptr;
    ok(cublasLtMatmulDescCreate(&operation, compute_type, scale_type));
    ok(cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_TRANSA, &transpose_a, 4));
    ok(cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_TRANSB, &transpose_b, 4));
    ok(cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue, 4));
    ok(cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &bias, 8));
    return operation;
  }

  cublasStatus_t choose() {
    cublasLtMatmulPreference_t preference = nullptr;
    ok(cublasLtMatmulPreferenceCreate(&preference));
    ok(cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &offered,
                                            8));
    if (a_alignment) {
      ok(cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES,
                                              &*a_alignment, 4));
    }
    int count = 0;
    return cublasLtMatmulAlgoGetHeuristic(handle, describe_operation(), describe(a), describe(b), describe(c),
                                          describe(d), preference, 1, &choice.emplace(), &count);
  }

  /// Whether choosing, launching and waiting all succeed.
  bool run() {
    if (!choice && choose() != CUBLAS_STATUS_SUCCESS) return false;
    const auto pointer = [](CUdeviceptr address) { return reinterpret_cast<void*>(address); };
    return cublasLtMatmul(handle, describe_operation(), &alpha, pointer(a.address), describe(a),
                          pointer(b.address), describe(b), &beta, pointer(c.address), describe(c),
                          pointer(d.address), describe(d), &choice->algo, pointer(workspace), workspace_bytes,
                          gpu.stream) == CUBLAS_STATUS_SUCCESS &&
           gpu.wait() == CUDA_SUCCESS;
  }

  Gpu gpu;
  cublasLtHandle_t handle = nullptr;
  Operand a{3, 4, 3}, b{4, 5, 4}, c{3, 5, 3}, d{3, 5, 3};
  cudaDataType type = natural_type, scale_type = natural_type;
  cublasComputeType_t compute_type = sizeof(T) == 4 ? CUBLAS_COMPUTE_32F : CUBLAS_COMPUTE_64F;
  cublasOperation_t transpose_a = CUBLAS_OP_N, transpose_b = CUBLAS_OP_N;
  std::uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  T alpha = 1, beta = 0;
  CUdeviceptr bias = 0, workspace = 0;
  std::size_t offered = 0, workspace_bytes = 0;
  std::optional<std::uint32_t> a_alignment;
  std::optional<cublasLtMatmulHeuristicResult_t> choice;
};

}  // namespace

TEST_CASE_TEMPLATE("batched products with padding, a shared operand, scales and a bias", T, float, double) {
  for (const int form : {0, 1, 2, 3}) {
    const bool transposes_a = (form & 1) != 0;
    const bool transposes_b = (form & 2) != 0;
    Matmul<T> m;
    m.a = {transposes_a ? 4 : 3, transposes_a ? 3 : 4, 6, 30, 2, CUBLASLT_ORDER_COL, m.a.address + sizeof(T)};
    m.b = {transposes_b ? 5 : 4, transposes_b ? 4 : 5, 7, 0, 2, CUBLASLT_ORDER_COL, m.b.address};
    m.c = {3, 5, 4, 20, 2, CUBLASLT_ORDER_COL, m.c.address};
    m.d = {3, 5, 3, 15, 2, CUBLASLT_ORDER_COL, m.d.address};
    m.transpose_a = transposes_a ? CUBLAS_OP_T : CUBLAS_OP_N;
    m.transpose_b = transposes_b ? CUBLAS_OP_T : CUBLAS_OP_N;
    m.a_alignment = sizeof(T);
    m.alpha = 2;
    m.beta = -3;
    m.epilogue = CUBLASLT_EPILOGUE_BIAS;
    m.bias = m.filled(4);
    m.workspace = m.gpu.allocate(m.offered = m.workspace_bytes = 4096);
    REQUIRE(m.run());

    std::vector<T> wanted;
    for (int index = 0; index < 30; ++index) {
      const int batch = index / 15, column = index % 15 / 3, row = index % 3;
      T sum = 0;
      for (int k = 0; k < 4; ++k) {
        sum += m.value(1, 1 + batch * 30 + (transposes_a ? row * 6 + k : k * 6 + row)) *
               m.value(2, transposes_b ? k * 7 + column : column * 7 + k);
      }
      wanted.push_back(2 * sum - 3 * m.value(3, batch * 20 + column * 4 + row) + m.value(4, row));
    }
    CHECK(m.gpu.template download<T>(m.d.address, 30) == wanted);
  }
}

TEST_CASE("TF32 loses precision, and only on request") {
  for (const auto compute_type : {CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_32F_FAST_TF32}) {
    Matmul<float> m;
    m.compute_type = compute_type;
    m.a.address = m.gpu.upload(std::vector<float>(12, 1 + 0x1p-16F));
    m.b.address = m.gpu.upload(std::vector<float>(20, 1));
    m.c.address = m.d.address;  // Uninitialised, and not read since beta is 0.
    REQUIRE(m.run());
    CHECK(m.gpu.download<float>(m.d.address, 1)[0] ==
          (compute_type == CUBLAS_COMPUTE_32F ? 4 + 0x1p-14F : 4));
  }
}

TEST_CASE("each rule of cuBLASLt is enforced") {
  using M = Matmul<float>;
  constexpr auto with_bias = CUBLASLT_EPILOGUE_BIAS;
  // clang-format off
  const std::vector<std::pair<const char*, void (*)(M&)>> mistakes{
      {"the leading dimension of A is 2, less than 3", [](M& m) { m.a.ld = 2; }},
      {"the leading dimension of B is -4", [](M& m) { m.b.ld = -4; }},
      {"the leading dimension of A is 3, less than 4", [](M& m) { m.a.order = CUBLASLT_ORDER_ROW; }},
      {"do not fit in 32 bits", [](M& m) { m.a.ld = 1LL << 31; }},
      {"A is empty", [](M& m) { m.a.columns = m.b.rows = 0; }},
      {"the sizes do not agree", [](M& m) { m.transpose_a = CUBLAS_OP_T; }},
      {"the sizes do not agree", [](M& m) { m.c.columns = 4; }},
      {"the batch counts differ", [](M& m) { m.a.batches = m.c.batches = m.d.batches = 2; }},
      {"type does not match", [](M& m) { m.type = CUDA_R_64F; }},
      {"the scale type does not match", [](M& m) { m.scale_type = CUDA_R_16F; }},
      {"C and D have different orders", [](M& m) { m.c.order = CUBLASLT_ORDER_ROW; m.c.ld = 5; }},
      {"epilogue 12345", [](M& m) { m.epilogue = 12345; }},
      {"needs a column-major D", [](M& m) { m.epilogue = with_bias; m.d.order = CUBLASLT_ORDER_ROW; }},
      {"the bias is null", [](M& m) { m.epilogue = with_bias; }},
      {"the bias is misaligned", [](M& m) { m.epilogue = with_bias; m.bias = m.filled(0); m.choose(); m.bias += 4; }},
      {"operand bias", [](M& m) { m.epilogue = with_bias; m.bias = m.gpu.upload<float>({1, 2}); }},
      {"A is misaligned: the algorithm counts on 256", [](M& m) { m.a.address += 16; }},
      {"A is misaligned: the algorithm counts on 16", [](M& m) { m.a_alignment = 16; m.a.address += 4; }},
      {"needs 512 bytes of workspace, not 0", [](M& m) { m.offered = 512; }},
      {"the workspace is misaligned", [](M& m) { m.workspace = m.gpu.allocate(99) + 16; m.workspace_bytes = 8; }},
      {"out-of-bounds workspace", [](M& m) { m.workspace = m.gpu.allocate(99); m.workspace_bytes = 100; }},
      {"not chosen for this problem", [](M& m) { m.choose(); m.a.ld = 4; }},
      {"D overlaps A", [](M& m) { m.d.address = m.a.address; }},
      {"different layouts", [](M& m) { m.d.address = m.c.address; m.c.ld = 4; }},
      {"overlap each other", [](M& m) { m.a.batches = m.b.batches = m.c.batches = m.d.batches = 2; }},
      {"out-of-bounds write", [](M& m) { m.d.address = m.gpu.allocate(14 * sizeof(float)); }},
      {"uninitialised read", [](M& m) { m.c.address = m.d.address; m.beta = 1; }},
      {"C is null", [](M& m) { m.c.address = 0; m.beta = 1; }},
      {"the handle is null", [](M& m) { m.handle = nullptr; }},
      {"no context is current", [](M&) { cuCtxSetCurrent(nullptr); }},
  };
  // clang-format on
  CHECK(M().run());
  for (const auto& [report, make_mistake] : mistakes) {
    M m;
    make_mistake(m);
    CHECK_FALSE(m.run());
    expect_fault(report);
  }
}

TEST_CASE("attributes have exact sizes, and unknown ones are refused") {
  Matmul<float> m;
  cublasLtMatrixLayout_t layout = m.describe(m.b);
  std::int64_t value = 0;
  ok(cublasLtMatrixLayoutGetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_COLS, &value, 8, nullptr));
  CHECK(value == 5);
  CHECK(cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &value, 8) ==
        CUBLAS_STATUS_INVALID_VALUE);
  expect_fault("has 4 bytes, not 8");
  CHECK(cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_PLANE_OFFSET, &value, 8) ==
        CUBLAS_STATUS_NOT_SUPPORTED);
  expect_fault("is not simulated");
}
