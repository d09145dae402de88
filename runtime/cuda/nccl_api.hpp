// The part of nccl.h that we use, declared by hand so that building needs no toolkit.
#pragma once

#include <sinter/runtime/cuda/driver_api.hpp>

#include <cstddef>

namespace sinter::runtime::cuda::nccl {

using driver::Stream;
using jit::system::Function;

enum class Result : int { success = 0, invalid_usage = 5 };
enum class DataType : int { u8 = 1, i32 = 2, i64 = 4, f32 = 7, f64 = 8 };
enum class Reduction : int { sum = 0, max = 2, min = 3 };

using Comm = struct OpaqueComm*;

struct UniqueId {
  char bytes[128];
};

struct Api {
  jit::system::SharedLibrary library;

  Function<const char*(Result)> get_error_string{library, "ncclGetErrorString"};
  Function<Result(UniqueId*)> get_unique_id{library, "ncclGetUniqueId"};
  Function<Result(Comm*, int, UniqueId, int)> comm_init_rank{library, "ncclCommInitRank"};
  Function<Result(Comm, Result*)> comm_get_async_error{library, "ncclCommGetAsyncError"};
  Function<Result(Comm)> comm_destroy{library, "ncclCommDestroy"};
  Function<Result(Comm)> comm_abort{library, "ncclCommAbort"};

  using Reduce = Result(const void*, void*, std::size_t, DataType, Reduction, Comm, Stream);
  Function<Reduce> all_reduce{library, "ncclAllReduce"};
  Function<Reduce> reduce_scatter{library, "ncclReduceScatter"};
  Function<Result(const void*, void*, std::size_t, DataType, int, Comm, Stream)> broadcast{library,
                                                                                           "ncclBroadcast"};
  Function<Result(const void*, void*, std::size_t, DataType, Comm, Stream)> all_gather{library,
                                                                                       "ncclAllGather"};
};

}  // namespace sinter::runtime::cuda::nccl
