// Values in the host program's memory, and the memory of values for the host program.
#pragma once

#include <sinter/runtime/host_data.hpp>
#include <sinter/runtime/sharing_api.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <utility>

namespace sinter::runtime {

inline ir::Layout layout_of(const Shape& shape, const ir::Ints& strides, const char* caller,
                            ir::Location at) {
  if (strides.empty()) return ir::Layout::dense(shape);
  const auto refuse = [&](const char* why) {
    throw ShapeError(
        ir::text(caller, ": the strides ", Shape(strides), " do not fit shape ", shape, ". ", why, at));
  };
  if (strides.size() != shape.rank()) refuse("Give one for each axis, or none.");
  ir::Layout layout{0, strides};
  double reach = 0;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] <= 1) layout.strides[axis] = 0;
    reach += std::abs(static_cast<double>(layout.strides[axis])) * static_cast<double>(shape[axis]);
  }
  if (reach > 0x1p56) refuse("They reach past any memory. Count them in elements.");
  return layout;
}

SINTER_DEFINITION ValueRef borrow(const Value& form, SharedMemory memory, const char* caller,
                                  ir::Location at) {
  if (context.trace != nullptr) {
    throw TraceError(ir::text(caller,
                              "() would run only while this function is traced. Call it outside, and "
                              "pass the tensor as an argument.",
                              at));
  }
  ir::require_possible(form.shape, caller, at);
  ir::Layout layout = layout_of(form.shape, memory.strides, caller, at);
  const auto lock = lock_devices();
  Backend& backend = state_of(form.device).backend;
  if (form.shape.elements() == 0) return filled(form.shape, form.dtype, 0, form.device);

  const auto address = reinterpret_cast<std::uintptr_t>(memory.first);
  const auto size = static_cast<std::uintptr_t>(ir::size_of(form.dtype));
  if (address == 0)
    throw Error(ir::text(caller, ": the pointer is null. Only an empty tensor needs no memory.", at));
  if (address % size != 0) {
    throw Error(ir::text(caller, ": the pointer is not aligned for ", ir::name_of(form.dtype),
                         ". Copy the data to an array of that type.", at));
  }
  // Plans take a block's start to be aligned, and judge a view by its offset.
  const std::uintptr_t lead = address % 16;
  layout.offset = static_cast<std::int64_t>(lead / size);
  auto block =
      std::make_shared<Block>(backend, reinterpret_cast<std::byte*>(address - lead), std::move(memory.owner));
  return computed(form.shape, form.dtype, form.device, {std::move(block), std::move(layout)});
}

SINTER_DEFINITION SharedMemory lend(const ValueRef& value, Strides allowed) {
  evaluate({&value, 1});
  const Shape& shape = value->shape;
  if (shape.elements() == 0) return {nullptr, row_major_strides(shape), nullptr};

  const Storage storage = cell_of(detach(value)).storage;
  if (storage.block) {
    const ir::Ints& strides = storage.layout.strides;
    if (storage.layout.is_dense(shape))
      return {storage.first(value->dtype), row_major_strides(shape), storage.block};
    if (allowed == Strides::not_negative && *std::min_element(strides.begin(), strides.end()) >= 0)
      return {storage.first(value->dtype), strides, storage.block};
  }
  return lend(copy_to(value, value->device), allowed);
}

}  // namespace sinter::runtime
