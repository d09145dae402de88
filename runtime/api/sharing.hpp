// The runtime's face for memory that it shares with the host program.
#pragma once

#include <sinter/runtime/api.hpp>

#include <memory>
#include <optional>
#include <span>

struct CUstream_st;

namespace sinter::runtime {

/// Where a tensor's elements lie, and what keeps them there.
struct SharedMemory {
  const void* first = nullptr;
  ir::Ints strides;  ///< In elements.
  std::shared_ptr<const void> owner;
};

/// The strides of a row-major array, as other libraries have them: an axis of extent 1 has one too.
inline ir::Ints row_major_strides(const Shape& shape) {
  ir::Ints strides = ir::Ints::filled(shape.rank(), 1);
  for (int axis = shape.rank() - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

/// A value that reads the program's memory and never writes to it. No strides mean row-major.
ValueRef borrow(const Value& form, SharedMemory memory, const char* caller, ir::Location at);

/// Computes a value and waits for it. If it lies in the program's memory, gives a copy that does not.
ValueRef owned(const ValueRef& value);

enum class Strides { row_major, not_negative };

/// Computes a value, waits for it, and copies it only if its strides are not `allowed`. The memory does not
/// change while its owner lives. If a GPU's value has a `reader`, that stream waits in place of the host.
SharedMemory lend(const ValueRef& value, Strides allowed, std::optional<CUstream_st*> reader = std::nullopt);

/// Computes the values, and does not wait for their devices.
void submit(std::span<const ValueRef> values);

/// This thread issues the GPU's work on `stream` until it lets go of the result.
std::shared_ptr<const void> bind_stream(Device device, CUstream_st* stream);

}  // namespace sinter::runtime
