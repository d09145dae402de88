// A CUBIN that carries its PTX.
//
// The image is NVRTC's CUBIN, untouched, followed by a marker and the PTX text. A real driver reads only the
// ELF file at the front, so the simulator and a GPU can share a kernel cache.
#pragma once

#include <string>
#include <string_view>

namespace sim {

std::string attach_ptx(std::string_view cubin, std::string_view ptx);

/// What was given to cuModuleLoadData: an image as above, or PTX alone.
class Image {
 public:
  explicit Image(const void* data);

  [[nodiscard]] bool is_cubin() const { return !cubin_.empty(); }
  [[nodiscard]] std::string_view ptx() const { return ptx_; }
  /// Registers per thread as ptxas allocated them, or 0 without a CUBIN.
  [[nodiscard]] int registers_of(std::string_view kernel) const;

 private:
  std::string_view cubin_;
  std::string_view ptx_;
};

}  // namespace sim
