// The opaque handles that the interfaces give out.
#pragma once

#include "fault.hpp"

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <utility>

namespace sim {

/// No number is given out twice, so a stale handle, or one of another kind, is always recognised.
inline std::uintptr_t new_handle_number() {
  static std::atomic<std::uintptr_t> next = 0x1000;
  return next += 16;
}

template <class Handle, class Object>
class Handles {
 public:
  explicit Handles(const char* noun) : noun_(noun) {}

  Handle add(std::shared_ptr<Object> object) {
    const auto handle = reinterpret_cast<Handle>(new_handle_number());
    objects_.emplace(handle, std::move(object));
    return handle;
  }

  const std::shared_ptr<Object>& operator[](Handle handle) const {
    const auto found = objects_.find(handle);
    if (found == objects_.end()) {
      fail(CUDA_ERROR_INVALID_HANDLE, Hex{reinterpret_cast<std::uintptr_t>(handle)}, " is not a live ",
           noun_);
    }
    return found->second;
  }

  std::shared_ptr<Object> remove(Handle handle) {
    auto object = (*this)[handle];
    objects_.erase(handle);
    return object;
  }

 private:
  const char* noun_;
  std::map<Handle, std::shared_ptr<Object>> objects_;
};

/// Faults on a null pointer argument.
template <class T>
T& required(T* pointer) {
  if (!pointer) fail(CUDA_ERROR_INVALID_VALUE, "a required pointer is null");
  return *pointer;
}

}  // namespace sim
