// A small kernel and an array that work on either back end.
#pragma once

#include <sinter/runtime/devices/backend.hpp>

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace platform {

template <class T>
class DeviceArray {
 public:
  DeviceArray(sinter::runtime::Backend& backend, const std::vector<T>& values)
      : backend_(backend), size_(values.size()), data_(static_cast<T*>(backend.allocate(size_ * sizeof(T)))) {
    backend.upload(data_, values.data(), size_ * sizeof(T));
  }
  DeviceArray(const DeviceArray&) = delete;
  ~DeviceArray() { backend_.release(data_, size_ * sizeof(T)); }

  [[nodiscard]] T* data() const { return data_; }
  [[nodiscard]] std::size_t size() const { return size_; }

  [[nodiscard]] std::vector<T> read() const {
    std::vector<T> values(size_);
    backend_.download(values.data(), data_, size_ * sizeof(T));
    return values;
  }

 private:
  sinter::runtime::Backend& backend_;
  std::size_t size_;
  T* data_;
};

/// x = x * scale + `offset`, in place. Every offset makes another kernel of the same name.
inline sinter::jit::KernelSource affine_source(const sinter::runtime::Backend& backend, int offset) {
  const std::string statement = "x[i] = x[i] * scale + " + std::to_string(offset) + ";";
  if (backend.target().kind == sinter::jit::Target::Kind::cuda) {
    return {"affine", R"(
      extern "C" __global__ void affine(float* x, float scale, long long size) {
        const long long i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < size) )" + statement +
                          "}"};
  }
  return {"affine", R"(
    void* memcpy(void*, const void*, unsigned long);
    void affine(const unsigned long* arguments, long begin, long end) {
      float *x = (float*)arguments[0], scale;
      memcpy(&scale, &arguments[1], sizeof scale);
      for (long i = begin * 64; i < end * 64 && i < (long)arguments[2]; ++i) )" +
                        statement + "}"};
}

inline void launch_affine(sinter::runtime::Backend& backend, const sinter::runtime::KernelHandle& kernel,
                          const DeviceArray<float>& x, float scale) {
  using sinter::ir::to_word;
  const auto size = static_cast<std::int64_t>(x.size());
  const sinter::ir::Word arguments[] = {to_word(x.data()), to_word(scale), to_word(size)};
  backend.launch(kernel, {.tasks = (size + 63) / 64, .threads = 64, .work = size}, arguments);
}

}  // namespace platform
