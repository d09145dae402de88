// The NCCL stand-in enforces its rules. Several ranks use it in tests/distributed.
#include "gpu.hpp"

#include <nccl.h>

#include <vector>

TEST_CASE("NCCL: a collective runs in its stream, and bad calls fault") {
  Gpu gpu;
  ncclUniqueId id;
  ncclComm_t comm = nullptr;
  REQUIRE(ncclGetUniqueId(&id) == ncclSuccess);
  CHECK(ncclCommInitRank(&comm, 1, id, 1) == ncclInvalidArgument);
  expect_fault("no rank 1 of 1");
  REQUIRE(ncclCommInitRank(&comm, 1, id, 0) == ncclSuccess);

  const CUdeviceptr from = gpu.upload<float>({1, 2, 3}), to = gpu.allocate(12);
  const auto all_reduce = [&](CUdeviceptr send, CUdeviceptr receive, std::size_t count, CUstream stream) {
    return ncclAllReduce(reinterpret_cast<void*>(send), reinterpret_cast<void*>(receive), count, ncclFloat32,
                         ncclSum, comm, stream);
  };
  CHECK(all_reduce(from, from, 3, gpu.stream) == ncclSuccess);
  CHECK(all_reduce(from, to, 3, gpu.stream) == ncclSuccess);
  CHECK(gpu.download<float>(to, 3) == std::vector<float>{1, 2, 3});

  CHECK(all_reduce(from, from + 4, 2, gpu.stream) == ncclInvalidArgument);
  expect_fault("the buffers overlap");
  CHECK(ncclBroadcast(nullptr, nullptr, 1, ncclFloat32, 1, comm, gpu.stream) == ncclInvalidArgument);
  expect_fault("no rank 1 to be the root");
  CHECK(all_reduce(from, to, 4, gpu.stream) == ncclSuccess);
  gpu.wait();
  expect_fault("out-of-bounds");

  CUstream other = nullptr;  // It does not wait for the upload.
  ok(cuStreamCreate(&other, CU_STREAM_NON_BLOCKING));
  CHECK(all_reduce(gpu.upload<float>({4, 5, 6}), to, 3, other) == ncclSuccess);
  cuStreamSynchronize(other);
  expect_fault("uninitialised");

  CHECK(ncclCommDestroy(comm) == ncclSuccess);
  CHECK(all_reduce(from, to, 3, gpu.stream) == ncclInvalidArgument);
  expect_fault("not a live NCCL communicator");
  CHECK(ncclCommInitRank(&comm, 1, id, 0) == ncclInvalidArgument);
  expect_fault("or has been used");
}
