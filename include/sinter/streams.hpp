// Running on a CUDA stream of the host program.
#pragma once

#include <sinter/detail/walk.hpp>
#include <sinter/runtime/api/sharing.hpp>

#include <memory>
#include <tuple>

namespace sinter {

/// While one exists, the work that this thread issues for `device` goes to `stream`, a `cudaStream_t` or a
/// `CUstream`. It follows what is queued there, and all of Sinter's earlier work. Once the scope has ended,
/// the stream may be destroyed. Scopes nest.
class CudaStreamScope {
 public:
  explicit CudaStreamScope(CUstream_st* stream, Device device = Device::cuda())
      : binding_(runtime::bind_stream(device, stream)) {}
  CudaStreamScope(const CudaStreamScope&) = delete;
  CudaStreamScope& operator=(const CudaStreamScope&) = delete;
  ~CudaStreamScope() = default;

 private:
  std::shared_ptr<const void> binding_;
};

/// Issues the work that these tensors, or containers of them, need, as `eval` does, but does not wait for a
/// GPU to finish it.
template <class... Xs>
void submit(const Xs&... xs) {
  runtime::submit(detail::tensors_in(std::tie(xs...)));
}

}  // namespace sinter
