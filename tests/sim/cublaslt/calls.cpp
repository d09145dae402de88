// Entry points of cuBLASLt.
//
// The heuristic is as demanding as its contract allows: its algorithms rely on all the alignment that they
// were promised, and the first one uses workspace if any was offered. That one is also the slower. They round
// partial sums to the type of the result unless that was forbidden.
#include "cublaslt/multiply.hpp"
#include "driver/driver.hpp"

#include <algorithm>
#include <bit>

using namespace sim;
using namespace sim::cublaslt;

namespace {

struct Library {
  Handles<cublasLtHandle_t, int> devices{"cuBLASLt handle"};
  Handles<cublasLtMatrixLayout_t, Descriptor> layouts{"matrix layout"};
  Handles<cublasLtMatmulDesc_t, Descriptor> operations{"matmul descriptor"};
  Handles<cublasLtMatmulPreference_t, Descriptor> preferences{"matmul preference"};
};

Library& library() {
  static auto* state = new Library;  // Leaked: static destructors destroy descriptors.
  return *state;
}

cublasStatus_t call(const char* name, Needs needs, const std::function<void(Driver&)>& body) {
  switch (enter(name, needs, body)) {
    case CUDA_SUCCESS:
      return CUBLAS_STATUS_SUCCESS;
    case CUDA_ERROR_INVALID_VALUE:
    case CUDA_ERROR_INVALID_HANDLE:
      return CUBLAS_STATUS_INVALID_VALUE;
    case CUDA_ERROR_NOT_SUPPORTED:
      return CUBLAS_STATUS_NOT_SUPPORTED;
    case CUDA_ERROR_NOT_INITIALIZED:
    case CUDA_ERROR_INVALID_CONTEXT:
      return CUBLAS_STATUS_NOT_INITIALIZED;
    default:
      return CUBLAS_STATUS_EXECUTION_FAILED;
  }
}

/// Descriptors live on the host and need no context.
cublasStatus_t call(const char* name, const std::function<void(Library&)>& body) {
  return call(name, Needs::nothing, [&](Driver&) { body(library()); });
}

constexpr std::uint64_t full_alignment = 256;

/// What the simulator keeps in a cublasLtMatmulAlgo_t.
struct Algorithm {
  std::uint64_t fingerprint;
  std::uint64_t workspace_bytes;
  std::array<std::uint64_t, 4> alignments;  ///< Of A, B, C and D.
  std::uint64_t bias_alignment;
  std::uint64_t reduction_schemes;
};

Algorithm choose_algorithm(const Problem& problem, const Descriptor& preference) {
  constexpr std::uint64_t most_workspace = 1 << 20;
  constexpr std::uint64_t widest_load = 16;
  const auto promised = [&](int attribute) {
    const std::uint64_t alignment = preference.as<std::uint32_t>(attribute);
    if (!std::has_single_bit(alignment))
      fail(CUDA_ERROR_INVALID_VALUE, "an alignment of ", alignment, " bytes");
    return std::clamp<std::uint64_t>(alignment, problem.element_bytes, full_alignment);
  };
  return {
      problem.fingerprint(),
      std::min(most_workspace, preference.as<std::uint64_t>(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES)),
      {promised(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES),
       promised(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES),
       promised(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES),
       promised(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES)},
      std::max<std::uint64_t>(problem.element_bytes, 1ULL << std::countr_zero(problem.bias | widest_load)),
      preference.as<std::uint32_t>(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK)};
}

Problem read_problem(Driver& driver, cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                     const std::array<cublasLtMatrixLayout_t, 4>& layouts) {
  if (!handle) fail(CUDA_ERROR_NOT_INITIALIZED, "the handle is null");
  const Library& state = library();
  if (*state.devices[handle] != driver.current_device().ordinal) {
    fail(CUDA_ERROR_INVALID_VALUE, "the handle was created on another device");
  }
  const Problem problem(*state.operations[operation], *state.layouts[layouts[0]], *state.layouts[layouts[1]],
                        *state.layouts[layouts[2]], *state.layouts[layouts[3]]);
  if (problem.element == Element::bf16 && driver.settings.sm < 80)
    fail(CUDA_ERROR_NOT_SUPPORTED, "bfloat16 needs compute capability 8.0");
  return problem;
}

double read_scale(Driver& driver, const Problem& problem, const void* scale) {
  const Region* region = driver.memory.find(reinterpret_cast<std::uint64_t>(scale));
  if (!scale || (region && region->device != Region::any_device)) {
    fail(CUDA_ERROR_INVALID_VALUE, "alpha and beta must be host pointers");
  }
  if (problem.element != Element::f64) return *static_cast<const float*>(scale);
  return *static_cast<const double*>(scale);
}

void check_pointer(const char* name, std::uint64_t address, std::uint64_t alignment) {
  if (address == 0) fail(CUDA_ERROR_INVALID_VALUE, name, " is null");
  if (address % alignment != 0) {
    fail(CUDA_ERROR_NOT_SUPPORTED, name, " is misaligned: the algorithm counts on ", alignment, " bytes");
  }
}

void check_algorithm(const Algorithm& algorithm, const Problem& problem, const Operands& operands) {
  if (algorithm.fingerprint != problem.fingerprint()) {
    fail(CUDA_ERROR_NOT_SUPPORTED, "the algorithm was not chosen for this problem");
  }
  check_pointer("A", operands.a, algorithm.alignments[0]);
  check_pointer("B", operands.b, algorithm.alignments[1]);
  if (operands.c != 0 || operands.beta != 0) check_pointer("C", operands.c, algorithm.alignments[2]);
  check_pointer("D", operands.d, algorithm.alignments[3]);
  if (problem.has_bias) check_pointer("the bias", problem.bias, algorithm.bias_alignment);
}

std::uint64_t address_of(const void* pointer) { return reinterpret_cast<std::uint64_t>(pointer); }

struct StatusText {
  cublasStatus_t status;
  const char* name;
  const char* meaning;
};

#define NAMED(status) status, #status
constexpr auto status_texts = std::to_array<StatusText>({
    {NAMED(CUBLAS_STATUS_SUCCESS), "success"},
    {NAMED(CUBLAS_STATUS_NOT_INITIALIZED), "the library is not initialised"},
    {NAMED(CUBLAS_STATUS_INVALID_VALUE), "invalid argument"},
    {NAMED(CUBLAS_STATUS_NOT_SUPPORTED), "not supported"},
    {NAMED(CUBLAS_STATUS_EXECUTION_FAILED), "work on the device failed"},
});
#undef NAMED

const char* look_up(cublasStatus_t status, const char* StatusText::* field) {
  const auto* found = std::ranges::find(status_texts, status, &StatusText::status);
  return found == status_texts.end() ? "unknown status" : found->*field;
}

}  // namespace

const char* cublasLtGetStatusName(cublasStatus_t status) { return look_up(status, &StatusText::name); }

const char* cublasLtGetStatusString(cublasStatus_t status) { return look_up(status, &StatusText::meaning); }

std::size_t cublasLtGetVersion() { return CUBLAS_VERSION; }

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  return call(__func__, Needs::context, [&](Driver& driver) {
    driver.forbid_during_capture();
    required(handle) = library().devices.add(std::make_shared<int>(driver.current_device().ordinal));
  });
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  return call(__func__, Needs::context, [&](Driver& driver) {
    driver.forbid_during_capture();
    driver.synchronize(driver.device(*library().devices.remove(handle)));
  });
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type,
                                          std::uint64_t rows, std::uint64_t columns, std::int64_t ld) {
  return call(__func__, [&](Library& state) {
    required(layout) =
        state.layouts.add(std::make_shared<Descriptor>(Descriptor::layout(type, rows, columns, ld)));
  });
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
  return call(__func__, [&](Library& state) { state.layouts.remove(layout); });
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t attribute, const void* value,
                                                std::size_t bytes) {
  return call(__func__, [&](Library& state) { state.layouts[layout]->set(attribute, value, bytes); });
}

cublasStatus_t cublasLtMatrixLayoutGetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t attribute, void* value,
                                                std::size_t bytes, std::size_t* written) {
  return call(__func__,
              [&](Library& state) { state.layouts[layout]->get(attribute, value, bytes, written); });
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* operation, cublasComputeType_t compute_type,
                                        cudaDataType_t scale_type) {
  return call(__func__, [&](Library& state) {
    required(operation) =
        state.operations.add(std::make_shared<Descriptor>(Descriptor::operation(compute_type, scale_type)));
  });
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation) {
  return call(__func__, [&](Library& state) { state.operations.remove(operation); });
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t operation,
                                              cublasLtMatmulDescAttributes_t attribute, const void* value,
                                              std::size_t bytes) {
  return call(__func__, [&](Library& state) { state.operations[operation]->set(attribute, value, bytes); });
}

cublasStatus_t cublasLtMatmulDescGetAttribute(cublasLtMatmulDesc_t operation,
                                              cublasLtMatmulDescAttributes_t attribute, void* value,
                                              std::size_t bytes, std::size_t* written) {
  return call(__func__,
              [&](Library& state) { state.operations[operation]->get(attribute, value, bytes, written); });
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  return call(__func__, [&](Library& state) {
    required(preference) = state.preferences.add(std::make_shared<Descriptor>(Descriptor::preference()));
  });
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  return call(__func__, [&](Library& state) { state.preferences.remove(preference); });
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                    cublasLtMatmulPreferenceAttributes_t attribute,
                                                    const void* value, std::size_t bytes) {
  return call(__func__, [&](Library& state) { state.preferences[preference]->set(attribute, value, bytes); });
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int capacity,
                                              cublasLtMatmulHeuristicResult_t results[], int* count) {
  return call(__func__, Needs::context, [&](Driver& driver) {
    required(count) = 0;
    if (capacity < 1 || !results) fail(CUDA_ERROR_INVALID_VALUE, "there is no room for a result");
    const Problem problem = read_problem(driver, handle, operation, {a, b, c, d});
    Algorithm algorithm = choose_algorithm(problem, *library().preferences[preference]);
    do {
      results[(*count)++] = {std::bit_cast<cublasLtMatmulAlgo_t>(algorithm),
                             algorithm.workspace_bytes,
                             CUBLAS_STATUS_SUCCESS,
                             1,
                             {}};
    } while (std::exchange(algorithm.workspace_bytes, 0) != 0 && *count < capacity);
  });
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation, const void* alpha,
                              const void* a, cublasLtMatrixLayout_t a_layout, const void* b,
                              cublasLtMatrixLayout_t b_layout, const void* beta, const void* c,
                              cublasLtMatrixLayout_t c_layout, void* d, cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t* chosen, void* workspace,
                              std::size_t workspace_bytes, cudaStream_t stream_handle) {
  return call(__func__, Needs::context, [&](Driver& driver) {
    Problem problem = read_problem(driver, handle, operation, {a_layout, b_layout, c_layout, d_layout});
    const Operands operands{address_of(a),
                            address_of(b),
                            address_of(c),
                            address_of(d),
                            read_scale(driver, problem, alpha),
                            read_scale(driver, problem, beta)};
    const Algorithm algorithm =
        chosen ? std::bit_cast<Algorithm>(*chosen) : choose_algorithm(problem, Descriptor::preference());
    check_algorithm(algorithm, problem, operands);
    check_overlap(problem, operands);
    problem.rounds_partial_sums =
        (algorithm.reduction_schemes &
         (CUBLASLT_REDUCTION_SCHEME_INPLACE | CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE)) != 0;
    if (workspace_bytes < algorithm.workspace_bytes) {
      fail(CUDA_ERROR_INVALID_VALUE, "the algorithm needs ", algorithm.workspace_bytes,
           " bytes of workspace, not ", workspace_bytes);
    }
    const std::uint64_t scratch = address_of(workspace);
    if (workspace_bytes > 0) check_pointer("the workspace", scratch, full_alignment);

    Stream& stream = driver.stream(stream_handle);
    const bool is_slow = algorithm.workspace_bytes > 0;
    if (is_slow) ++driver.counts["cuBLASLt slow algorithm"];
    driver.submit(stream, [=, &driver, &memory = driver.memory, device = stream.device] {
      const std::int64_t multiplications =
          problem.batches * problem.d.rows * problem.d.columns * problem.a.columns;
      driver.spend_time(device, static_cast<double>(multiplications * (is_slow ? 2 : 1)));
      if (workspace_bytes > 0) {
        Region& region = memory.at(scratch, device);
        if (!region.covers(scratch - region.base, workspace_bytes)) {
          region.fail_bounds("workspace", scratch, workspace_bytes);
        }
        region.scribble(scratch, algorithm.workspace_bytes);
      }
      multiply(problem, operands, memory, device);
    });
  });
}
