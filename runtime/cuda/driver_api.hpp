// The part of cuda.h that we use, declared by hand so that building needs no toolkit.
#pragma once

#include <sinter/jit/system/shared_library.hpp>

#include <cstddef>
#include <cstdint>

namespace sinter::runtime::cuda::driver {

using jit::system::Function;

enum class Result : int {
  success = 0,
  out_of_memory = 2,
  stub_library = 34,
  no_device = 100,
  invalid_context = 201,
  invalid_handle = 400,
  not_ready = 600,
  illegal_address = 700,
  misaligned_address = 716,
  launch_failed = 719,
};
enum class Attribute : int { multiprocessor_count = 16, capability_major = 75, capability_minor = 76 };
enum class CaptureMode : int { relaxed = 2 };
enum class CaptureStatus : int { none = 0 };

inline constexpr unsigned stream_non_blocking = 1;
inline constexpr unsigned event_default = 0, event_disable_timing = 2;
/// As a handle: another stream in each thread.
inline constexpr std::uintptr_t stream_per_thread = 2;

using Device = int;
using Address = unsigned long long;
using Context = struct OpaqueContext*;
using Stream = struct OpaqueStream*;
using Event = struct OpaqueEvent*;
using Module = struct OpaqueModule*;
using Kernel = struct OpaqueKernel*;
using Graph = struct OpaqueGraph*;
using GraphExec = struct OpaqueGraphExec*;

/// The driver exports old and new forms of a function side by side, and the plain name is often an old
/// one. These are the exact symbols that cuda.h links to, the same in CUDA 12 and 13.
struct Api {
  jit::system::SharedLibrary library;

  Function<Result(unsigned)> init{library, "cuInit"};
  Function<Result(int*)> get_version{library, "cuDriverGetVersion"};
  Function<Result(Result, const char**)> get_error_name{library, "cuGetErrorName"};
  Function<Result(Result, const char**)> get_error_string{library, "cuGetErrorString"};

  Function<Result(int*)> device_get_count{library, "cuDeviceGetCount"};
  Function<Result(Device*, int)> device_get{library, "cuDeviceGet"};
  Function<Result(char*, int, Device)> device_get_name{library, "cuDeviceGetName"};
  Function<Result(int*, Attribute, Device)> device_get_attribute{library, "cuDeviceGetAttribute"};
  Function<Result(Context*, Device)> primary_context_retain{library, "cuDevicePrimaryCtxRetain"};
  Function<Result(Context)> context_set_current{library, "cuCtxSetCurrent"};

  Function<Result(Address*, std::size_t)> mem_alloc{library, "cuMemAlloc_v2"};
  Function<Result(Address)> mem_free{library, "cuMemFree_v2"};
  Function<Result(std::size_t*, std::size_t*)> mem_get_info{library, "cuMemGetInfo_v2"};
  Function<Result(void**, std::size_t)> mem_alloc_host{library, "cuMemAllocHost_v2"};
  Function<Result(Address, const void*, std::size_t, Stream)> copy_to_device{library, "cuMemcpyHtoDAsync_v2"};
  Function<Result(void*, Address, std::size_t, Stream)> copy_to_host{library, "cuMemcpyDtoHAsync_v2"};
  Function<Result(Address, Address, std::size_t, Stream)> copy_on_device{library, "cuMemcpyDtoDAsync_v2"};

  Function<Result(Stream*, unsigned)> stream_create{library, "cuStreamCreate"};
  Function<Result(Stream)> stream_synchronize{library, "cuStreamSynchronize"};
  Function<Result(Stream, Event, unsigned)> stream_wait_event{library, "cuStreamWaitEvent"};
  Function<Result(Stream)> stream_destroy{library, "cuStreamDestroy_v2"};
  Function<Result(Event*, unsigned)> event_create{library, "cuEventCreate"};
  Function<Result(Event, Stream)> event_record{library, "cuEventRecord"};
  Function<Result(Event)> event_query{library, "cuEventQuery"};
  Function<Result(Event)> event_destroy{library, "cuEventDestroy_v2"};
  Function<Result(Event)> event_synchronize{library, "cuEventSynchronize"};
  // cuda.h has moved on to a _v2 of the same type, which drivers before CUDA 12.8 lack.
  Function<Result(float*, Event, Event)> event_elapsed_time{library, "cuEventElapsedTime"};

  Function<Result(Module*, const void*)> module_load_data{library, "cuModuleLoadData"};
  Function<Result(Module)> module_unload{library, "cuModuleUnload"};
  Function<Result(Kernel*, Module, const char*)> module_get_function{library, "cuModuleGetFunction"};
  Function<Result(Kernel, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Stream,
                  void**, void**)>
      launch_kernel{library, "cuLaunchKernel"};

  Function<Result(Stream, CaptureMode)> stream_begin_capture{library, "cuStreamBeginCapture_v2"};
  Function<Result(Stream, CaptureStatus*)> stream_is_capturing{library, "cuStreamIsCapturing"};
  Function<Result(Stream, Graph*)> stream_end_capture{library, "cuStreamEndCapture"};
  Function<Result(GraphExec*, Graph, unsigned long long)> graph_instantiate{library,
                                                                            "cuGraphInstantiateWithFlags"};
  Function<Result(GraphExec, Stream)> graph_launch{library, "cuGraphLaunch"};
  Function<Result(Graph)> graph_destroy{library, "cuGraphDestroy"};
  Function<Result(GraphExec)> graph_exec_destroy{library, "cuGraphExecDestroy"};
};

inline Address address_of(const void* pointer) { return reinterpret_cast<Address>(pointer); }

}  // namespace sinter::runtime::cuda::driver
