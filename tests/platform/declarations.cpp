// Our hand-written declarations against the vendors' headers. Including both also shows that they coexist.
#include <cublasLt.h>
#include <cuda.h>
#include <nvrtc.h>

#if __has_include(<cudnn_graph.h>)
#include <cudnn_graph.h>
#endif

#if __has_include(<nccl.h>)
#include <nccl.h>
#endif

// Ours come second, where the vendors' macros could harm them.
#include <sinter/runtime/cpu/blas.hpp>
#include <sinter/runtime/cuda/backend.hpp>
#include <sinter/runtime/cuda/nccl_api.hpp>

#include <doctest/doctest.h>

#include <cstddef>
#include <string>
#include <type_traits>

#if __has_include(<dnnl.h>)
#include <dnnl.h>
#endif

namespace {

namespace driver = sinter::runtime::cuda::driver;
namespace cudnn = sinter::runtime::cuda::cudnn;
namespace lt = sinter::runtime::cuda::cublaslt;
namespace nccl = sinter::runtime::cuda::nccl;
namespace nvrtc = sinter::jit::cuda::nvrtc;
using sinter::jit::system::Function;
using sinter::jit::system::SharedLibrary;

/// The vendor's type for one of ours.
template <class T>
struct Translate : std::type_identity<T> {};
template <class T>
using Real = typename Translate<T>::type;
template <class T>
struct Translate<T*> : std::type_identity<Real<T>*> {};
template <class T>
struct Translate<const T> : std::type_identity<const Real<T>> {};
template <class Result, class... Parameters>
struct Translate<Function<Result(Parameters...)>> : std::type_identity<Real<Result>(Real<Parameters>...)> {};

#define STANDS_FOR(ours, theirs)                                                     \
  static_assert(sizeof(ours) == sizeof(theirs) && alignof(ours) == alignof(theirs)); \
  template <>                                                                        \
  struct Translate<ours> : std::type_identity<theirs> {}

// NOLINTBEGIN(bugprone-sizeof-expression): handles are pointers, and their size is what is meant.
STANDS_FOR(driver::Result, CUresult);
STANDS_FOR(driver::Attribute, CUdevice_attribute);
STANDS_FOR(driver::CaptureMode, CUstreamCaptureMode);
STANDS_FOR(driver::Context, CUcontext);
STANDS_FOR(driver::CaptureStatus, CUstreamCaptureStatus);
STANDS_FOR(driver::Stream, CUstream);
STANDS_FOR(driver::Event, CUevent);
STANDS_FOR(driver::Module, CUmodule);
STANDS_FOR(driver::Kernel, CUfunction);
STANDS_FOR(driver::Graph, CUgraph);
STANDS_FOR(driver::GraphExec, CUgraphExec);
STANDS_FOR(nvrtc::Result, nvrtcResult);
STANDS_FOR(nvrtc::Program, nvrtcProgram);
STANDS_FOR(lt::Status, cublasStatus_t);
STANDS_FOR(lt::DataType, cudaDataType);
STANDS_FOR(lt::ComputeType, cublasComputeType_t);
STANDS_FOR(lt::Operation, cublasOperation_t);
STANDS_FOR(lt::Reduction, cublasLtReductionScheme_t);
STANDS_FOR(lt::Epilogue, cublasLtEpilogue_t);
STANDS_FOR(lt::MatmulAttribute, cublasLtMatmulDescAttributes_t);
STANDS_FOR(lt::LayoutAttribute, cublasLtMatrixLayoutAttribute_t);
STANDS_FOR(lt::PreferenceAttribute, cublasLtMatmulPreferenceAttributes_t);
STANDS_FOR(lt::Handle, cublasLtHandle_t);
STANDS_FOR(lt::Matmul, cublasLtMatmulDesc_t);
STANDS_FOR(lt::Layout, cublasLtMatrixLayout_t);
STANDS_FOR(lt::Preference, cublasLtMatmulPreference_t);
STANDS_FOR(lt::Algorithm, cublasLtMatmulAlgo_t);
STANDS_FOR(lt::HeuristicResult, cublasLtMatmulHeuristicResult_t);
#ifdef CUDNN_MAJOR
STANDS_FOR(cudnn::Status, cudnnStatus_t);
STANDS_FOR(cudnn::DataType, cudnnDataType_t);
STANDS_FOR(cudnn::ConvolutionMode, cudnnConvolutionMode_t);
STANDS_FOR(cudnn::HeuristicMode, cudnnBackendHeurMode_t);
STANDS_FOR(cudnn::NumericalNote, cudnnBackendNumericalNote_t);
STANDS_FOR(cudnn::Pointwise, cudnnPointwiseMode_t);
STANDS_FOR(cudnn::Reduction, cudnnReduceTensorOp_t);
STANDS_FOR(cudnn::Kind, cudnnBackendDescriptorType_t);
STANDS_FOR(cudnn::ValueType, cudnnBackendAttributeType_t);
STANDS_FOR(cudnn::Attribute, cudnnBackendAttributeName_t);
STANDS_FOR(cudnn::Handle, cudnnHandle_t);
#endif
#ifdef NCCL_MAJOR
STANDS_FOR(nccl::Result, ncclResult_t);
STANDS_FOR(nccl::DataType, ncclDataType_t);
STANDS_FOR(nccl::Reduction, ncclRedOp_t);
STANDS_FOR(nccl::Comm, ncclComm_t);
STANDS_FOR(nccl::UniqueId, ncclUniqueId);
#endif
// NOLINTEND(bugprone-sizeof-expression)

/// Checks the functions of one table, and that none of them is left out.
template <class Api>
struct Table {
  ~Table() { CHECK(sizeof(SharedLibrary) + checked_bytes == sizeof(Api)); }

  template <class Theirs, class Ours>
  void check(const Ours& function, const std::string& symbol) {
    static_assert(std::is_same_v<Real<Ours>, Theirs>);
    CHECK(std::string(function.name()) == symbol);
    checked_bytes += sizeof function;
  }

  Api api;
  std::size_t checked_bytes = 0;
};

// The header's macros turn `theirs` into the symbol that a linked program would use, such as cuMemAlloc_v2.
#define SPELLING(name) #name
#define CHECK_FUNCTION(ours, theirs) check<decltype(theirs)>(api.ours, SPELLING(theirs))

template <class Ours, class Theirs>
bool same_value(Ours ours, Theirs theirs) {
  static_assert(!std::is_enum_v<Ours> || std::is_same_v<Real<Ours>, Theirs>);
  return static_cast<long>(ours) == static_cast<long>(theirs);
}

#define CHECK_FIELD(Ours, ours, Theirs, theirs)            \
  CHECK(offsetof(Ours, ours) == offsetof(Theirs, theirs)); \
  static_assert(std::is_same_v<Real<decltype(Ours::ours)>, decltype(Theirs::theirs)>)

}  // namespace

TEST_CASE_FIXTURE(Table<driver::Api>, "driver functions") {
  CHECK_FUNCTION(init, cuInit);
  CHECK_FUNCTION(get_version, cuDriverGetVersion);
  CHECK_FUNCTION(get_error_name, cuGetErrorName);
  CHECK_FUNCTION(get_error_string, cuGetErrorString);
  CHECK_FUNCTION(device_get_count, cuDeviceGetCount);
  CHECK_FUNCTION(device_get, cuDeviceGet);
  CHECK_FUNCTION(device_get_name, cuDeviceGetName);
  CHECK_FUNCTION(device_get_attribute, cuDeviceGetAttribute);
  CHECK_FUNCTION(primary_context_retain, cuDevicePrimaryCtxRetain);
  CHECK_FUNCTION(context_set_current, cuCtxSetCurrent);
  CHECK_FUNCTION(mem_alloc, cuMemAlloc);
  CHECK_FUNCTION(mem_free, cuMemFree);
  CHECK_FUNCTION(mem_get_info, cuMemGetInfo);
  CHECK_FUNCTION(mem_alloc_host, cuMemAllocHost);
  CHECK_FUNCTION(copy_to_device, cuMemcpyHtoDAsync);
  CHECK_FUNCTION(copy_to_host, cuMemcpyDtoHAsync);
  CHECK_FUNCTION(copy_on_device, cuMemcpyDtoDAsync);
  CHECK_FUNCTION(stream_create, cuStreamCreate);
  CHECK_FUNCTION(stream_synchronize, cuStreamSynchronize);
  CHECK_FUNCTION(stream_wait_event, cuStreamWaitEvent);
  CHECK_FUNCTION(stream_destroy, cuStreamDestroy);
  CHECK_FUNCTION(event_create, cuEventCreate);
  CHECK_FUNCTION(event_query, cuEventQuery);
  CHECK_FUNCTION(event_destroy, cuEventDestroy);
  CHECK_FUNCTION(event_record, cuEventRecord);
  CHECK_FUNCTION(event_synchronize, cuEventSynchronize);
  check<decltype(cuEventElapsedTime)>(api.event_elapsed_time, "cuEventElapsedTime");
  CHECK_FUNCTION(module_load_data, cuModuleLoadData);
  CHECK_FUNCTION(module_unload, cuModuleUnload);
  CHECK_FUNCTION(module_get_function, cuModuleGetFunction);
  CHECK_FUNCTION(launch_kernel, cuLaunchKernel);
  CHECK_FUNCTION(stream_begin_capture, cuStreamBeginCapture);
  CHECK_FUNCTION(stream_is_capturing, cuStreamIsCapturing);
  CHECK_FUNCTION(stream_end_capture, cuStreamEndCapture);
  CHECK_FUNCTION(graph_instantiate, cuGraphInstantiate);
  CHECK_FUNCTION(graph_launch, cuGraphLaunch);
  CHECK_FUNCTION(graph_destroy, cuGraphDestroy);
  CHECK_FUNCTION(graph_exec_destroy, cuGraphExecDestroy);
}

TEST_CASE_FIXTURE(Table<nvrtc::Api>, "NVRTC functions") {
  CHECK_FUNCTION(version, nvrtcVersion);
  CHECK_FUNCTION(get_error_string, nvrtcGetErrorString);
  CHECK_FUNCTION(get_num_supported_archs, nvrtcGetNumSupportedArchs);
  CHECK_FUNCTION(get_supported_archs, nvrtcGetSupportedArchs);
  CHECK_FUNCTION(create_program, nvrtcCreateProgram);
  CHECK_FUNCTION(destroy_program, nvrtcDestroyProgram);
  CHECK_FUNCTION(compile_program, nvrtcCompileProgram);
  CHECK_FUNCTION(get_program_log_size, nvrtcGetProgramLogSize);
  CHECK_FUNCTION(get_program_log, nvrtcGetProgramLog);
  CHECK_FUNCTION(get_cubin_size, nvrtcGetCUBINSize);
  CHECK_FUNCTION(get_cubin, nvrtcGetCUBIN);
  CHECK_FUNCTION(get_ptx_size, nvrtcGetPTXSize);
  CHECK_FUNCTION(get_ptx, nvrtcGetPTX);
}

TEST_CASE_FIXTURE(Table<lt::Api>, "cuBLASLt functions") {
  CHECK_FUNCTION(create, cublasLtCreate);
  CHECK_FUNCTION(get_version, cublasLtGetVersion);
  CHECK_FUNCTION(get_status_name, cublasLtGetStatusName);
  CHECK_FUNCTION(matmul_create, cublasLtMatmulDescCreate);
  CHECK_FUNCTION(matmul_destroy, cublasLtMatmulDescDestroy);
  CHECK_FUNCTION(matmul_set, cublasLtMatmulDescSetAttribute);
  CHECK_FUNCTION(layout_create, cublasLtMatrixLayoutCreate);
  CHECK_FUNCTION(layout_destroy, cublasLtMatrixLayoutDestroy);
  CHECK_FUNCTION(layout_set, cublasLtMatrixLayoutSetAttribute);
  CHECK_FUNCTION(preference_create, cublasLtMatmulPreferenceCreate);
  CHECK_FUNCTION(preference_destroy, cublasLtMatmulPreferenceDestroy);
  CHECK_FUNCTION(preference_set, cublasLtMatmulPreferenceSetAttribute);
  CHECK_FUNCTION(get_heuristic, cublasLtMatmulAlgoGetHeuristic);
  CHECK_FUNCTION(matmul, cublasLtMatmul);
}

TEST_CASE("constants") {
  CHECK(same_value(driver::Result::success, CUDA_SUCCESS));
  CHECK(same_value(driver::Result::out_of_memory, CUDA_ERROR_OUT_OF_MEMORY));
  CHECK(same_value(driver::Result::stub_library, CUDA_ERROR_STUB_LIBRARY));
  CHECK(same_value(driver::Result::no_device, CUDA_ERROR_NO_DEVICE));
  CHECK(same_value(driver::Result::invalid_context, CUDA_ERROR_INVALID_CONTEXT));
  CHECK(same_value(driver::Result::invalid_handle, CUDA_ERROR_INVALID_HANDLE));
  CHECK(same_value(driver::Result::illegal_address, CUDA_ERROR_ILLEGAL_ADDRESS));
  CHECK(same_value(driver::Result::misaligned_address, CUDA_ERROR_MISALIGNED_ADDRESS));
  CHECK(same_value(driver::Result::launch_failed, CUDA_ERROR_LAUNCH_FAILED));
  CHECK(same_value(driver::Attribute::multiprocessor_count, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
  CHECK(same_value(driver::Attribute::capability_major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR));
  CHECK(same_value(driver::Attribute::capability_minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR));
  CHECK(same_value(driver::CaptureMode::relaxed, CU_STREAM_CAPTURE_MODE_RELAXED));
  CHECK(same_value(driver::CaptureStatus::none, CU_STREAM_CAPTURE_STATUS_NONE));
  CHECK(driver::stream_per_thread == reinterpret_cast<std::uintptr_t>(CU_STREAM_PER_THREAD));
  CHECK(same_value(driver::stream_non_blocking, CU_STREAM_NON_BLOCKING));
  CHECK(same_value(driver::event_default, CU_EVENT_DEFAULT));
  CHECK(same_value(driver::event_disable_timing, CU_EVENT_DISABLE_TIMING));

  CHECK(same_value(nvrtc::Result::success, NVRTC_SUCCESS));
  CHECK(same_value(nvrtc::Result::builtin_operation_failure, NVRTC_ERROR_BUILTIN_OPERATION_FAILURE));

  CHECK(same_value(lt::Status::success, CUBLAS_STATUS_SUCCESS));
  CHECK(same_value(lt::Status::not_supported, CUBLAS_STATUS_NOT_SUPPORTED));
  CHECK(same_value(lt::DataType::f32, CUDA_R_32F));
  CHECK(same_value(lt::DataType::f64, CUDA_R_64F));
  CHECK(same_value(lt::DataType::f16, CUDA_R_16F));
  CHECK(same_value(lt::DataType::bf16, CUDA_R_16BF));
  CHECK(same_value(lt::Reduction::in_compute_type, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE));
  CHECK(same_value(lt::PreferenceAttribute::reduction_schemes, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK));
  CHECK(same_value(lt::ComputeType::f32, CUBLAS_COMPUTE_32F));
  CHECK(same_value(lt::ComputeType::f64, CUBLAS_COMPUTE_64F));
  CHECK(same_value(lt::ComputeType::tf32, CUBLAS_COMPUTE_32F_FAST_TF32));
  CHECK(same_value(lt::Operation::none, CUBLAS_OP_N));
  CHECK(same_value(lt::Operation::transpose, CUBLAS_OP_T));
  CHECK(same_value(lt::MatmulAttribute::transform_a, CUBLASLT_MATMUL_DESC_TRANSA));
  CHECK(same_value(lt::MatmulAttribute::transform_b, CUBLASLT_MATMUL_DESC_TRANSB));
  CHECK(same_value(lt::MatmulAttribute::epilogue, CUBLASLT_MATMUL_DESC_EPILOGUE));
  CHECK(same_value(lt::MatmulAttribute::bias, CUBLASLT_MATMUL_DESC_BIAS_POINTER));
  CHECK(same_value(lt::Epilogue::bias, CUBLASLT_EPILOGUE_BIAS));
  CHECK(same_value(lt::LayoutAttribute::batch_count, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT));
  CHECK(same_value(lt::LayoutAttribute::batch_stride, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET));
  CHECK(same_value(lt::PreferenceAttribute::max_workspace_bytes, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES));
  CHECK(same_value(lt::PreferenceAttribute::alignment_a, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES));
  CHECK(same_value(lt::PreferenceAttribute::alignment_b, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES));
  CHECK(same_value(lt::PreferenceAttribute::alignment_c, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES));
  CHECK(same_value(lt::PreferenceAttribute::alignment_d, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES));
}

#ifdef CUDNN_MAJOR
TEST_CASE_FIXTURE(Table<cudnn::Api>, "cuDNN functions") {
  CHECK_FUNCTION(get_version, cudnnGetVersion);
  CHECK_FUNCTION(get_toolkit_version, cudnnGetCudartVersion);
  CHECK_FUNCTION(get_status_name, cudnnGetErrorString);
  CHECK_FUNCTION(get_last_error, cudnnGetLastErrorString);
  CHECK_FUNCTION(create, cudnnCreate);
  CHECK_FUNCTION(set_stream, cudnnSetStream);
  CHECK_FUNCTION(create_descriptor, cudnnBackendCreateDescriptor);
  CHECK_FUNCTION(destroy_descriptor, cudnnBackendDestroyDescriptor);
  CHECK_FUNCTION(set_attribute, cudnnBackendSetAttribute);
  CHECK_FUNCTION(get_attribute, cudnnBackendGetAttribute);
  CHECK_FUNCTION(finalize, cudnnBackendFinalize);
  CHECK_FUNCTION(execute, cudnnBackendExecute);
}

TEST_CASE("cuDNN constants") {
  using namespace cudnn;
  CHECK(numerical_note_count <= CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
  CHECK(same_value(Status::success, CUDNN_STATUS_SUCCESS));
  CHECK(same_value(DataType::f32, CUDNN_DATA_FLOAT));
  CHECK(same_value(DataType::f64, CUDNN_DATA_DOUBLE));
  CHECK(same_value(DataType::f16, CUDNN_DATA_HALF));
  CHECK(same_value(DataType::bf16, CUDNN_DATA_BFLOAT16));
  CHECK(same_value(ConvolutionMode::cross_correlation, CUDNN_CROSS_CORRELATION));
  CHECK(same_value(HeuristicMode::fallback, CUDNN_HEUR_MODE_FALLBACK));
  CHECK(same_value(HeuristicMode::ranked, CUDNN_HEUR_MODE_A));
  CHECK(same_value(NumericalNote::tensor_core, CUDNN_NUMERICAL_NOTE_TENSOR_CORE));
  CHECK(same_value(NumericalNote::down_converts_inputs, CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS));
  CHECK(same_value(NumericalNote::reduced_precision_reduction,
                   CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION));
  CHECK(same_value(NumericalNote::nondeterministic, CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC));
  CHECK(same_value(Kind::convolution, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR));
  CHECK(same_value(Kind::engine, CUDNN_BACKEND_ENGINE_DESCRIPTOR));
  CHECK(same_value(Kind::engine_config, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR));
  CHECK(same_value(Kind::heuristics, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR));
  CHECK(same_value(Kind::plan, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR));
  CHECK(same_value(Kind::forward, CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR));
  CHECK(same_value(Kind::weight_gradient, CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR));
  CHECK(same_value(Kind::input_gradient, CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR));
  CHECK(same_value(Kind::graph, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR));
  CHECK(same_value(Kind::variant_pack, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR));
  CHECK(same_value(Kind::tensor, CUDNN_BACKEND_TENSOR_DESCRIPTOR));
  CHECK(same_value(ValueType::handle, CUDNN_TYPE_HANDLE));
  CHECK(same_value(ValueType::data_type, CUDNN_TYPE_DATA_TYPE));
  CHECK(same_value(ValueType::i64, CUDNN_TYPE_INT64));
  CHECK(same_value(ValueType::f32, CUDNN_TYPE_FLOAT));
  CHECK(same_value(ValueType::f64, CUDNN_TYPE_DOUBLE));
  CHECK(same_value(ValueType::pointer, CUDNN_TYPE_VOID_PTR));
  CHECK(same_value(ValueType::convolution_mode, CUDNN_TYPE_CONVOLUTION_MODE));
  CHECK(same_value(ValueType::heuristic_mode, CUDNN_TYPE_HEUR_MODE));
  CHECK(same_value(ValueType::numerical_note, CUDNN_TYPE_NUMERICAL_NOTE));
  CHECK(same_value(ValueType::descriptor, CUDNN_TYPE_BACKEND_DESCRIPTOR));
  CHECK(same_value(Attribute::compute_type, CUDNN_ATTR_CONVOLUTION_COMP_TYPE));
  CHECK(same_value(Attribute::convolution_mode, CUDNN_ATTR_CONVOLUTION_CONV_MODE));
  CHECK(same_value(Attribute::dilations, CUDNN_ATTR_CONVOLUTION_DILATIONS));
  CHECK(same_value(Attribute::filter_strides, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES));
  CHECK(same_value(Attribute::padding_after, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS));
  CHECK(same_value(Attribute::padding_before, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS));
  CHECK(same_value(Attribute::spatial_rank, CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS));
  CHECK(same_value(Attribute::heuristic_mode, CUDNN_ATTR_ENGINEHEUR_MODE));
  CHECK(same_value(Attribute::heuristic_graph, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH));
  CHECK(same_value(Attribute::heuristic_results, CUDNN_ATTR_ENGINEHEUR_RESULTS));
  CHECK(same_value(Attribute::config_engine, CUDNN_ATTR_ENGINECFG_ENGINE));
  CHECK(same_value(Attribute::plan_handle, CUDNN_ATTR_EXECUTION_PLAN_HANDLE));
  CHECK(same_value(Attribute::plan_config, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG));
  CHECK(same_value(Attribute::plan_workspace_bytes, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE));
  CHECK(same_value(Attribute::forward_alpha, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA));
  CHECK(same_value(Attribute::forward_beta, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA));
  CHECK(same_value(Attribute::forward_convolution, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC));
  CHECK(same_value(Attribute::forward_w, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W));
  CHECK(same_value(Attribute::forward_x, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X));
  CHECK(same_value(Attribute::forward_y, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y));
  CHECK(same_value(Attribute::input_gradient_alpha, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA));
  CHECK(same_value(Attribute::input_gradient_beta, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA));
  CHECK(
      same_value(Attribute::input_gradient_convolution, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC));
  CHECK(same_value(Attribute::input_gradient_w, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W));
  CHECK(same_value(Attribute::input_gradient_x, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX));
  CHECK(same_value(Attribute::input_gradient_y, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY));
  CHECK(same_value(Attribute::weight_gradient_alpha, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA));
  CHECK(same_value(Attribute::weight_gradient_beta, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA));
  CHECK(same_value(Attribute::weight_gradient_convolution,
                   CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC));
  CHECK(same_value(Attribute::weight_gradient_w, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW));
  CHECK(same_value(Attribute::weight_gradient_x, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X));
  CHECK(same_value(Attribute::weight_gradient_y, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY));
  CHECK(same_value(Attribute::graph_handle, CUDNN_ATTR_OPERATIONGRAPH_HANDLE));
  CHECK(same_value(Attribute::graph_operations, CUDNN_ATTR_OPERATIONGRAPH_OPS));
  CHECK(same_value(Attribute::tensor_alignment, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT));
  CHECK(same_value(Attribute::tensor_type, CUDNN_ATTR_TENSOR_DATA_TYPE));
  CHECK(same_value(Attribute::tensor_extents, CUDNN_ATTR_TENSOR_DIMENSIONS));
  CHECK(same_value(Attribute::tensor_strides, CUDNN_ATTR_TENSOR_STRIDES));
  CHECK(same_value(Attribute::tensor_id, CUDNN_ATTR_TENSOR_UNIQUE_ID));
  CHECK(same_value(Attribute::pack_ids, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS));
  CHECK(same_value(Attribute::pack_pointers, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS));
  CHECK(same_value(Attribute::pack_workspace, CUDNN_ATTR_VARIANT_PACK_WORKSPACE));
  CHECK(same_value(Attribute::engine_notes, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE));
}

TEST_CASE("cuDNN constants for graphs of several operations") {
  using namespace cudnn;
  CHECK(same_value(DataType::i32, CUDNN_DATA_INT32));
  CHECK(same_value(DataType::boolean, CUDNN_DATA_BOOLEAN));
  CHECK(same_value(Pointwise::add, CUDNN_POINTWISE_ADD));
  CHECK(same_value(Pointwise::multiply, CUDNN_POINTWISE_MUL));
  CHECK(same_value(Pointwise::divide, CUDNN_POINTWISE_DIV));
  CHECK(same_value(Pointwise::subtract, CUDNN_POINTWISE_SUB));
  CHECK(same_value(Pointwise::exp, CUDNN_POINTWISE_EXP));
  CHECK(same_value(Pointwise::log, CUDNN_POINTWISE_LOG));
  CHECK(same_value(Pointwise::identity, CUDNN_POINTWISE_IDENTITY));
  CHECK(same_value(Pointwise::at_least, CUDNN_POINTWISE_CMP_GE));
  CHECK(same_value(Pointwise::index, CUDNN_POINTWISE_GEN_INDEX));
  CHECK(same_value(Pointwise::select, CUDNN_POINTWISE_BINARY_SELECT));
  CHECK(same_value(Reduction::add, CUDNN_REDUCE_TENSOR_ADD));
  CHECK(same_value(Reduction::max, CUDNN_REDUCE_TENSOR_MAX));
  CHECK(same_value(Kind::pointwise, CUDNN_BACKEND_POINTWISE_DESCRIPTOR));
  CHECK(same_value(Kind::pointwise_operation, CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR));
  CHECK(same_value(Kind::matmul, CUDNN_BACKEND_MATMUL_DESCRIPTOR));
  CHECK(same_value(Kind::matmul_operation, CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR));
  CHECK(same_value(Kind::reduction, CUDNN_BACKEND_REDUCTION_DESCRIPTOR));
  CHECK(same_value(Kind::reduction_operation, CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR));
  CHECK(same_value(Kind::reshape_operation, CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR));
  CHECK(same_value(ValueType::boolean, CUDNN_TYPE_BOOLEAN));
  CHECK(same_value(ValueType::pointwise_mode, CUDNN_TYPE_POINTWISE_MODE));
  CHECK(same_value(ValueType::reduction_operator, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE));
  CHECK(same_value(Attribute::pointwise_mode, CUDNN_ATTR_POINTWISE_MODE));
  CHECK(same_value(Attribute::pointwise_compute_type, CUDNN_ATTR_POINTWISE_MATH_PREC));
  CHECK(same_value(Attribute::pointwise_axis, CUDNN_ATTR_POINTWISE_AXIS));
  CHECK(same_value(Attribute::pointwise_settings, CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR));
  CHECK(same_value(Attribute::pointwise_x, CUDNN_ATTR_OPERATION_POINTWISE_XDESC));
  CHECK(same_value(Attribute::pointwise_b, CUDNN_ATTR_OPERATION_POINTWISE_BDESC));
  CHECK(same_value(Attribute::pointwise_y, CUDNN_ATTR_OPERATION_POINTWISE_YDESC));
  CHECK(same_value(Attribute::pointwise_t, CUDNN_ATTR_OPERATION_POINTWISE_TDESC));
  CHECK(same_value(Attribute::tensor_is_virtual, CUDNN_ATTR_TENSOR_IS_VIRTUAL));
  CHECK(same_value(Attribute::tensor_is_by_value, CUDNN_ATTR_TENSOR_IS_BY_VALUE));
  CHECK(same_value(Attribute::matmul_compute_type, CUDNN_ATTR_MATMUL_COMP_TYPE));
  CHECK(same_value(Attribute::matmul_a, CUDNN_ATTR_OPERATION_MATMUL_ADESC));
  CHECK(same_value(Attribute::matmul_b, CUDNN_ATTR_OPERATION_MATMUL_BDESC));
  CHECK(same_value(Attribute::matmul_c, CUDNN_ATTR_OPERATION_MATMUL_CDESC));
  CHECK(same_value(Attribute::matmul_settings, CUDNN_ATTR_OPERATION_MATMUL_DESC));
  CHECK(same_value(Attribute::reduction_operator, CUDNN_ATTR_REDUCTION_OPERATOR));
  CHECK(same_value(Attribute::reduction_compute_type, CUDNN_ATTR_REDUCTION_COMP_TYPE));
  CHECK(same_value(Attribute::reduction_x, CUDNN_ATTR_OPERATION_REDUCTION_XDESC));
  CHECK(same_value(Attribute::reduction_y, CUDNN_ATTR_OPERATION_REDUCTION_YDESC));
  CHECK(same_value(Attribute::reduction_settings, CUDNN_ATTR_OPERATION_REDUCTION_DESC));
  CHECK(same_value(Attribute::reshape_x, CUDNN_ATTR_OPERATION_RESHAPE_XDESC));
  CHECK(same_value(Attribute::reshape_y, CUDNN_ATTR_OPERATION_RESHAPE_YDESC));
}
#endif

#ifdef NCCL_MAJOR
TEST_CASE_FIXTURE(Table<nccl::Api>, "NCCL functions and constants") {
  CHECK_FUNCTION(get_error_string, ncclGetErrorString);
  CHECK_FUNCTION(get_unique_id, ncclGetUniqueId);
  CHECK_FUNCTION(comm_init_rank, ncclCommInitRank);
  CHECK_FUNCTION(comm_get_async_error, ncclCommGetAsyncError);
  CHECK_FUNCTION(comm_destroy, ncclCommDestroy);
  CHECK_FUNCTION(comm_abort, ncclCommAbort);
  CHECK_FUNCTION(all_reduce, ncclAllReduce);
  CHECK_FUNCTION(reduce_scatter, ncclReduceScatter);
  CHECK_FUNCTION(broadcast, ncclBroadcast);
  CHECK_FUNCTION(all_gather, ncclAllGather);
  CHECK(same_value(driver::Result::not_ready, CUDA_ERROR_NOT_READY));
  CHECK(same_value(nccl::Result::success, ncclSuccess));
  CHECK(same_value(nccl::Result::invalid_usage, ncclInvalidUsage));
  CHECK(same_value(nccl::DataType::u8, ncclUint8));
  CHECK(same_value(nccl::DataType::i32, ncclInt32));
  CHECK(same_value(nccl::DataType::i64, ncclInt64));
  CHECK(same_value(nccl::DataType::f32, ncclFloat32));
  CHECK(same_value(nccl::DataType::f64, ncclFloat64));
  CHECK(same_value(nccl::Reduction::sum, ncclSum));
  CHECK(same_value(nccl::Reduction::max, ncclMax));
  CHECK(same_value(nccl::Reduction::min, ncclMin));
}
#endif

TEST_CASE("structures") {
  CHECK_FIELD(lt::Algorithm, data, cublasLtMatmulAlgo_t, data);
  CHECK_FIELD(lt::HeuristicResult, algorithm, cublasLtMatmulHeuristicResult_t, algo);
  CHECK_FIELD(lt::HeuristicResult, workspace_bytes, cublasLtMatmulHeuristicResult_t, workspaceSize);
  CHECK_FIELD(lt::HeuristicResult, state, cublasLtMatmulHeuristicResult_t, state);
  CHECK_FIELD(lt::HeuristicResult, waves, cublasLtMatmulHeuristicResult_t, wavesCount);
  CHECK_FIELD(lt::HeuristicResult, reserved, cublasLtMatmulHeuristicResult_t, reserved);
}

#if __has_include(<dnnl.h>)
namespace {
template <class Status, class... Parameters>
auto returning_int(Status (*)(Parameters...))
    -> std::enable_if_t<sizeof(Status) == sizeof(int), int (*)(Parameters...)>;
}

TEST_CASE("oneDNN") {
  namespace ours = sinter::runtime::cpu::dnnl;
  static_assert(std::is_same_v<ours::Sgemm*, decltype(returning_int(dnnl_sgemm))>);
  CHECK(dnnl_success == 0);
  CHECK(ours::runtime_sequential == DNNL_RUNTIME_SEQ);
  CHECK(ours::runtime_openmp == DNNL_RUNTIME_OMP);
  CHECK_FIELD(ours::Version, cpu_runtime, dnnl_version_t, cpu_runtime);
}
#endif
