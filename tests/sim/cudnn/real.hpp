// The real cuDNN, which can do everything but execute without a GPU.
#pragma once

#include <cudnn_graph.h>

#include <cstdint>
#include <memory>
#include <vector>

namespace sim::cudnn {

void* real_symbol(const char* name);

#define REAL_CUDNN(function) reinterpret_cast<decltype(&(function))>(sim::cudnn::real_symbol(#function))

/// cuDNN offers no engine that compiles a kernel unless it finds a driver. The toolkit's stub will do.
void load_driver_stub();

/// Faults, with cuDNN's reason, unless it succeeded.
void check(cudnnStatus_t status);

std::shared_ptr<void> make_descriptor(cudnnBackendDescriptorType_t type);

/// Stands in for a handle wherever cuDNN only wants to know the device: an H100.
cudnnBackendDescriptor_t device_description();

template <class T>
std::vector<T> read(cudnnBackendDescriptor_t descriptor, cudnnBackendAttributeName_t attribute,
                    cudnnBackendAttributeType_t type, std::int64_t capacity) {
  std::vector<T> values(capacity);
  std::int64_t count = 0;
  check(REAL_CUDNN(cudnnBackendGetAttribute)(descriptor, attribute, type, capacity, &count, values.data()));
  values.resize(count);
  return values;
}

}  // namespace sim::cudnn
