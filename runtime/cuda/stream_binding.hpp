// A thread's wish to have one GPU's work on a stream of the host program.
#pragma once

#include <sinter/runtime/cuda/driver_api.hpp>

#include <utility>

namespace sinter::runtime::cuda {

class Queue;

/// It must be destroyed by the thread that made it.
class StreamBinding {
 public:
  StreamBinding(const Queue& queue, driver::Stream chosen)
      : stream(chosen), queue_(&queue), outer_(std::exchange(innermost, this)) {}
  StreamBinding(const StreamBinding&) = delete;
  StreamBinding& operator=(const StreamBinding&) = delete;

  ~StreamBinding() {
    StreamBinding** link = &innermost;
    while (*link != nullptr && *link != this) link = &(*link)->outer_;
    if (*link == this) *link = outer_;
  }

  /// This thread's latest for that queue, or null.
  static const StreamBinding* find(const Queue& queue) {
    const StreamBinding* binding = innermost;
    while (binding != nullptr && binding->queue_ != &queue) binding = binding->outer_;
    return binding;
  }

  const driver::Stream stream;

 private:
  static inline constinit thread_local StreamBinding* innermost = nullptr;

  const Queue* queue_;
  StreamBinding* outer_;
};

}  // namespace sinter::runtime::cuda
