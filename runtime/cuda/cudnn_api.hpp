// The part of cudnn_graph.h (cuDNN 9) that we use, declared by hand so that building needs no toolkit.
#pragma once

#include <sinter/jit/system/shared_library.hpp>
#include <sinter/runtime/cuda/driver_api.hpp>

#include <cstddef>
#include <cstdint>

namespace sinter::runtime::cuda::cudnn {

using jit::system::Function;

enum class Status : int { success = 0 };
enum class DataType : int { f32 = 0, f64 = 1, f16 = 2, i32 = 4, bf16 = 9, boolean = 11 };
enum class ConvolutionMode : int { cross_correlation = 1 };
enum class HeuristicMode : int { fallback = 2, ranked = 3 };
enum class Reduction : int { add = 0, max = 3 };
enum class Pointwise : int {
  add = 0,
  multiply = 1,
  divide = 6,
  subtract = 9,
  exp = 13,
  log = 15,
  identity = 21,
  at_least = 303,
  index = 501,
  select = 601,
};
enum class NumericalNote : int {
  tensor_core = 0,
  down_converts_inputs = 1,
  reduced_precision_reduction = 2,
  nondeterministic = 4,
};

inline constexpr std::size_t numerical_note_count = 10;

/// What a descriptor describes.
enum class Kind : int {
  pointwise = 0,
  convolution = 1,
  engine = 2,
  engine_config = 3,
  heuristics = 4,
  plan = 5,
  forward = 10,
  weight_gradient = 11,
  input_gradient = 12,
  pointwise_operation = 13,
  graph = 15,
  variant_pack = 16,
  tensor = 17,
  matmul = 18,
  matmul_operation = 19,
  reduction = 21,
  reduction_operation = 22,
  reshape_operation = 31,
};

/// The type of an attribute's elements.
enum class ValueType : int {
  handle = 0,
  data_type = 1,
  boolean = 2,
  i64 = 3,
  f32 = 4,
  f64 = 5,
  pointer = 6,
  convolution_mode = 7,
  heuristic_mode = 8,
  numerical_note = 11,
  pointwise_mode = 14,
  descriptor = 15,
  reduction_operator = 18,
};

enum class Attribute : int {
  pointwise_mode = 0,
  pointwise_compute_type = 1,
  pointwise_axis = 9,

  compute_type = 100,
  convolution_mode = 101,
  dilations = 102,
  filter_strides = 103,
  padding_after = 104,
  padding_before = 105,
  spatial_rank = 106,

  heuristic_mode = 200,
  heuristic_graph = 201,
  heuristic_results = 202,
  config_engine = 300,
  plan_handle = 400,
  plan_config = 401,
  plan_workspace_bytes = 402,

  forward_alpha = 700,
  forward_beta = 701,
  forward_convolution = 702,
  forward_w = 703,
  forward_x = 704,
  forward_y = 705,
  input_gradient_alpha = 706,
  input_gradient_beta = 707,
  input_gradient_convolution = 708,
  input_gradient_w = 709,
  input_gradient_x = 710,
  input_gradient_y = 711,
  weight_gradient_alpha = 712,
  weight_gradient_beta = 713,
  weight_gradient_convolution = 714,
  weight_gradient_w = 715,
  weight_gradient_x = 716,
  weight_gradient_y = 717,

  pointwise_settings = 750,
  pointwise_x = 751,
  pointwise_b = 752,
  pointwise_y = 753,
  pointwise_t = 758,

  graph_handle = 800,
  graph_operations = 801,

  tensor_alignment = 900,
  tensor_type = 901,
  tensor_extents = 902,
  tensor_strides = 903,
  tensor_id = 906,
  tensor_is_virtual = 907,
  tensor_is_by_value = 908,

  pack_ids = 1000,
  pack_pointers = 1001,
  pack_workspace = 1003,

  engine_notes = 1303,

  matmul_compute_type = 1500,
  matmul_a = 1520,
  matmul_b = 1521,
  matmul_c = 1522,
  matmul_settings = 1523,

  reduction_operator = 1600,
  reduction_compute_type = 1601,
  reduction_x = 1610,
  reduction_y = 1611,
  reduction_settings = 1612,

  reshape_x = 2200,
  reshape_y = 2201,
};

using Handle = struct OpaqueState*;
using RawDescriptor = void*;

struct Api {
  jit::system::SharedLibrary library;

  Function<std::size_t()> get_version{library, "cudnnGetVersion"};
  Function<std::size_t()> get_toolkit_version{library, "cudnnGetCudartVersion"};
  Function<const char*(Status)> get_status_name{library, "cudnnGetErrorString"};
  Function<void(char*, std::size_t)> get_last_error{library, "cudnnGetLastErrorString"};

  Function<Status(Handle*)> create{library, "cudnnCreate"};
  Function<Status(Handle, driver::Stream)> set_stream{library, "cudnnSetStream"};

  Function<Status(Kind, RawDescriptor*)> create_descriptor{library, "cudnnBackendCreateDescriptor"};
  Function<Status(RawDescriptor)> destroy_descriptor{library, "cudnnBackendDestroyDescriptor"};
  Function<Status(RawDescriptor, Attribute, ValueType, std::int64_t, const void*)> set_attribute{
      library, "cudnnBackendSetAttribute"};
  Function<Status(RawDescriptor, Attribute, ValueType, std::int64_t, std::int64_t*, void*)> get_attribute{
      library, "cudnnBackendGetAttribute"};
  Function<Status(RawDescriptor)> finalize{library, "cudnnBackendFinalize"};
  Function<Status(Handle, RawDescriptor, RawDescriptor)> execute{library, "cudnnBackendExecute"};
};

}  // namespace sinter::runtime::cuda::cudnn
