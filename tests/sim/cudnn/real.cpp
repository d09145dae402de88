#include "cudnn/real.hpp"

#include "fault.hpp"
#include "real_library.hpp"

namespace sim::cudnn {
namespace {

// As cuDNN 9.19 serialised it on a real one.
constexpr char h100[] = R"(
    {"maxGridSize":[2147483647,65535,65535], "maxBlockSize":[1024,1024,64], "regsPerBlock":65536,
    "multiProcessorCount":132, "warpSize":32, "maxSharedMemoryPerBlock":49152,
    "maxSharedMemoryPerBlockOptin":232448, "reservedSharedMemoryPerBlock":1024,
    "maxRegistersPerSM":65536, "maxCtasPerSM":32, "maxThreadsPerBlock":1024, "maxThreadsPerSM":2048,
    "pciDeviceId":6, "isTccDriver":0, "supportCoopLaunch":1, "totalGlobalMem":85017493504,
    "smClockRateKHz":1980000, "memClockRateKHz":2619000, "l2CacheSize":52428800, "cudaDeviceId":0,
    "deviceVer":900, "driverVer":13000, "deviceName":"NVIDIA H100 80GB HBM3"})";

}  // namespace

void* real_symbol(const char* name) {
  static const RealLibrary library(SINTER_SIM_CUDNN);
  return library.symbol(name);
}

void load_driver_stub() { static const RealLibrary stub(SINTER_SIM_DRIVER_STUB); }

void check(cudnnStatus_t status) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  char reason[512] = {};
  REAL_CUDNN(cudnnGetLastErrorString)(reason, sizeof reason - 1);
  fail(CUDA_ERROR_INVALID_VALUE, REAL_CUDNN(cudnnGetErrorString)(status), ": ", reason);
}

std::shared_ptr<void> make_descriptor(cudnnBackendDescriptorType_t type) {
  cudnnBackendDescriptor_t descriptor = nullptr;
  check(REAL_CUDNN(cudnnBackendCreateDescriptor)(type, &descriptor));
  return {descriptor, REAL_CUDNN(cudnnBackendDestroyDescriptor)};
}

cudnnBackendDescriptor_t device_description() {
  static const cudnnBackendDescriptor_t description = [] {
    cudnnBackendDescriptor_t made = nullptr;
    check(REAL_CUDNN(cudnnBackendCreateDescriptor)(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, &made));
    check(REAL_CUDNN(cudnnBackendSetAttribute)(made, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION,
                                               CUDNN_TYPE_CHAR, sizeof h100, h100));
    check(REAL_CUDNN(cudnnBackendFinalize)(made));
    return made;
  }();
  return description;
}

}  // namespace sim::cudnn
