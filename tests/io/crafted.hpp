// Safetensors files put together byte by byte, independently of Sinter's writer.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>

namespace testing {

template <class T>
std::string bytes_of(std::initializer_list<T> values) {
  return {reinterpret_cast<const char*>(values.begin()), values.size() * sizeof(T)};
}

inline std::string crafted(const std::string& header, const std::string& data = "") {
  return bytes_of<std::uint64_t>({header.size()}) + header + data;
}

}  // namespace testing
