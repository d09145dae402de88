// Values in the host program's memory, and the memory of values for the host program.
#pragma once

#include <sinter/runtime/api/sharing.hpp>
#include <sinter/runtime/host_data.hpp>
#include <sinter/runtime/symbolic.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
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
      make_ref<Block>(backend, reinterpret_cast<std::byte*>(address - lead), std::move(memory.owner));
  return computed(form.shape, form.dtype, form.device, {std::move(block), layout});
}

SINTER_DEFINITION ValueRef owned(const ValueRef& value) {
  if (context.trace != nullptr) return value;
  const Ref<Block> block = cell_of(detach(value)).storage.block;
  // A choice that no pass can foresee copies any type exactly, on its device, and passes gradients on.
  const auto copy = [](Symbol is_taken, Symbol x) {
    return ir::op<ir::Where>(is_taken, x, ir::literal(0, x));
  };
  ValueRef result = block && block->is_borrowed()
                        ? apply_symbolic(copy, {}, number(ir::DType::boolean, ir::to_word(true)), value)
                        : value;
  evaluate({&result, 1});
  return result;
}

/// Null unless the device is a GPU that is really there. Needs `lock_devices`.
inline cuda::Queue* queue_of(Device device) {
  const bool is_gpu = device.kind() == Device::Kind::cuda && !state_of(device).is_stand_in;
  return is_gpu ? &static_cast<cuda::CudaBackend&>(state_of(device).backend).queue() : nullptr;
}

SINTER_DEFINITION void submit(std::span<const ValueRef> values) {
  for (const ValueRef& value : values) require_concrete(value);
  const auto lock = lock_devices();
  compute(values);
  // Another thread may have issued the work, on another stream.
  for (const ValueRef& value : values) {
    if (cuda::Queue* queue = queue_of(value->device)) queue->enter();
  }
}

SINTER_DEFINITION std::shared_ptr<const void> bind_stream(Device device, CUstream_st* stream) {
  if (context.trace != nullptr) {
    throw TraceError(
        "a CudaStreamScope cannot apply to a part of a traced function. Put it around the call.");
  }
  if (device.kind() != Device::Kind::cuda)
    throw DeviceError(ir::text("CudaStreamScope: ", device, " has no streams. Name a CUDA device."));
  auto lock = lock_devices();
  cuda::Queue* queue = queue_of(device);
  if (queue == nullptr) return nullptr;
  const auto chosen = reinterpret_cast<cuda::driver::Stream>(stream);
  queue->require_fit(chosen);
  lock.unlock();
  // Statements that are still pending may read what the stream is making, so the next stream waits for it.
  const auto unbind = [queue, chosen](const cuda::StreamBinding* binding) {
    const auto held = lock_devices();
    delete binding;
    if (queue->try_enter()) queue->follow_thread();
    queue->wait_for(chosen);
  };
  return {new cuda::StreamBinding(*queue, chosen), unbind};
}

/// The value's memory, which queued work may have yet to fill.
inline SharedMemory memory_of(const ValueRef& value, Strides allowed) {
  const Shape& shape = value->shape;
  if (shape.elements() == 0) return {nullptr, row_major_strides(shape), nullptr};

  const Storage storage = cell_of(detach(value)).storage;
  const auto lent = [&](const ir::Ints& strides) -> SharedMemory {
    return {storage.first(value->dtype), strides, std::make_shared<const Ref<Block>>(storage.block)};
  };
  if (storage.is_dense(shape)) return lent(row_major_strides(shape));
  const ir::Ints& strides = *storage.strides;
  if (storage.block && allowed == Strides::not_negative &&
      *std::min_element(strides.begin(), strides.end()) >= 0)
    return lent(strides);
  return memory_of(copy_to(value, value->device), allowed);
}

SINTER_DEFINITION SharedMemory lend(const ValueRef& value, Strides allowed,
                                    std::optional<CUstream_st*> reader) {
  if (!reader || value->device.kind() != Device::Kind::cuda) {
    SharedMemory memory = memory_of(value, allowed);
    evaluate({&value, 1});  // Waits for a copy too, if one was made.
    return memory;
  }
  const std::shared_ptr<const void> binding = bind_stream(value->device, *reader);
  submit({&value, 1});
  SharedMemory memory = memory_of(value, allowed);
  const auto lock = lock_devices();
  // The reader may let go with its work still queued, and the block must not be reused before that is done.
  const auto let_go = [queue = queue_of(value->device), stream = *reader, kept = memory.owner](const void*) {
    if (queue != nullptr) queue->wait_for(reinterpret_cast<cuda::driver::Stream>(stream));
  };
  memory.owner = std::shared_ptr<const void>(memory.first, let_go);
  return memory;
}

}  // namespace sinter::runtime
