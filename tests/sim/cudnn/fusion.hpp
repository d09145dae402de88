// Graphs of several operations, such as attention's. The real cuDNN decides whether it has an engine for one,
// but cannot finish a plan, which loads a kernel. So what is executed is what the program described.
#pragma once

#include "memory/global_memory.hpp"

#include <cudnn_graph.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <vector>

namespace sim::cudnn {

/// The attributes that a descriptor was given.
struct Description {
  using Ref = std::shared_ptr<const Description>;

  cudnnBackendDescriptorType_t type;
  std::map<cudnnBackendAttributeName_t, std::vector<std::int64_t>> numbers{};
  std::map<cudnnBackendAttributeName_t, std::vector<Ref>> parts{};
};

/// By tensor id.
using Pointers = std::map<std::int64_t, std::uint64_t>;

/// Checks the pointers and reads the scalars on the host, as a launch does. Returns the device's work.
std::function<void()> launch_fusion(const Description::Ref& graph, const Pointers& pointers,
                                    GlobalMemory& memory, int device);

}  // namespace sim::cudnn
