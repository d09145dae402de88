// cuBLASLt's descriptors, which are all bags of sized attributes.
#pragma once

#include "fault.hpp"

#include <cublasLt.h>

#include <cstdint>
#include <cstring>
#include <map>

namespace sim::cublaslt {

/// Holds only the attributes that the simulator honours, so setting any other is a fault.
class Descriptor {
 public:
  static Descriptor layout(cudaDataType type, std::uint64_t rows, std::uint64_t columns, std::int64_t ld);
  static Descriptor operation(cublasComputeType_t compute_type, cudaDataType scale_type);
  static Descriptor preference();

  void set(int attribute, const void* value, std::size_t bytes);
  void get(int attribute, void* value, std::size_t bytes, std::size_t* written) const;

  template <class T>
  [[nodiscard]] T as(int attribute) const {
    T value;
    get(attribute, &value, sizeof(T), nullptr);
    return value;
  }

 private:
  struct Value {
    std::size_t bytes;
    std::uint64_t bits;
  };

  template <class T>
  void declare(int attribute, T initial) {
    values_[attribute] = {sizeof(T), 0};
    set(attribute, &initial, sizeof(T));
  }
  void check(int attribute, const void* value, std::size_t bytes) const;
  [[nodiscard]] std::size_t size_of(int attribute) const;

  std::map<int, Value> values_;
};

}  // namespace sim::cublaslt
