// Values made from the host's data, and read back into it.
#pragma once

#include <sinter/runtime/apply.hpp>
#include <sinter/runtime/cpu/memory.hpp>

#include <cstring>
#include <set>
#include <vector>

namespace sinter::runtime {

/// A value made inside a function that is being compiled is one of its constants.
inline ValueRef adopt(ValueRef value) {
  return context.trace != nullptr ? context.trace->add_constant(value) : std::move(value);
}

inline std::size_t bytes_of(const Shape& shape, ir::DType dtype) {
  return static_cast<std::size_t>(shape.elements() * ir::size_of(dtype));
}

SINTER_DEFINITION ValueRef number(ir::DType dtype, ir::Word bits) { return portable({}, dtype, bits); }

SINTER_DEFINITION ValueRef filled(const Shape& shape, ir::DType dtype, ir::Word bits, Device device) {
  return adopt(computed(shape, dtype, device, Storage::number(bits)));
}

SINTER_DEFINITION ValueRef upload(const Shape& shape, ir::DType dtype, const void* elements, Device device) {
  const auto lock = lock_devices();
  Backend& backend = state_of(device).backend;
  const std::size_t bytes = bytes_of(shape, dtype);
  if (bytes == 0) return filled(shape, dtype, 0, device);
  const Storage storage{make_ref<Block>(backend, static_cast<std::int64_t>(bytes)), ir::Layout::dense(shape)};
  backend.upload(storage.block->data(), elements, bytes);
  return adopt(computed(shape, dtype, device, storage));
}

/// Copies a strided view by way of the whole range of memory that it spans.
inline void download_view(const Cell& cell, Backend& backend, std::byte* elements) {
  const std::int64_t size = ir::size_of(cell.dtype);
  const ir::Layout layout = cell.storage.layout();
  std::int64_t low = layout.offset, high = layout.offset;
  for (int axis = 0; axis < cell.shape.rank(); ++axis) {
    (layout.strides[axis] < 0 ? low : high) += layout.strides[axis] * (cell.shape[axis] - 1);
  }
  const std::byte* range = cell.storage.block->data() + low * size;
  std::vector<std::byte> copy;
  if (cell.device.kind() == Device::Kind::cuda) {
    copy.resize(static_cast<std::size_t>((high - low + 1) * size));
    backend.download(copy.data(), range, copy.size());
    range = copy.data();
  }
  layout.for_each(cell.shape, [&](std::int64_t place) {
    std::memcpy(elements, range + (place - low) * size, static_cast<std::size_t>(size));
    elements += size;
  });
}

SINTER_DEFINITION void download(const ValueRef& value, void* elements) {
  require_concrete(value);
  const auto lock = lock_devices();
  compute({&value, 1});
  DeviceState& device = state_of(value->device);
  device.report_fault();

  const Cell& cell = cell_of(value);
  auto* out = static_cast<std::byte*>(elements);
  const std::size_t bytes = bytes_of(cell.shape, cell.dtype), size = bytes_of({}, cell.dtype);
  if (!cell.storage.block) {
    for (std::size_t at = 0; at < bytes; at += size) std::memcpy(out + at, &cell.storage.fill, size);
  } else if (cell.storage.is_dense(cell.shape)) {
    device.backend.download(out, cell.storage.first(cell.dtype), bytes);
  } else {
    download_view(cell, device.backend, out);
  }
}

SINTER_DEFINITION void evaluate(std::span<const ValueRef> values) {
  std::set<Device> devices;
  for (const ValueRef& value : values) {
    require_concrete(value);
    devices.insert(value->device);
  }
  const auto lock = lock_devices();
  compute(values);
  for (const Device device : devices) {
    state_of(device).backend.synchronize();
    state_of(device).report_fault();
  }
}

inline std::vector<std::byte> elements_of(const ValueRef& value) {
  std::vector<std::byte> elements =
      cpu::within_host_memory(value->shape.elements(), bytes_of({}, value->dtype),
                              [&] { return std::vector<std::byte>(bytes_of(value->shape, value->dtype)); });
  download(value, elements.data());
  return elements;
}

/// A dense copy with a new identity, by way of the host.
inline ValueRef copy_to(const ValueRef& value, Device device) {
  return upload(value->shape, value->dtype, elements_of(value).data(), device);
}

SINTER_DEFINITION ValueRef transfer(const ValueRef& value, Device device) {
  if (value->device == device || cell_of(value).is_portable) return value;
  if (context.trace != nullptr) {
    throw TraceError(
        "compile: a compiled function runs on one device. Move tensors before or after calling it.");
  }
  ValueRef moved = copy_to(value, device);
  for (Tape* tape = context.tape; tape != nullptr; tape = tape->outer) {
    if (tape->number_of(value) == ir::none) continue;
    tape->record({tape->number_of(value)}, {moved}, [home = value->device](const Values& upstream) {
      return Values{transfer(upstream[0], home)};
    });
  }
  return moved;
}

/// The computed elements of `value` under a new identity, which no gradient scope knows.
inline ValueRef detach(const ValueRef& value) {
  require_concrete(value);
  const auto lock = lock_devices();
  compute({&value, 1});
  return twin_of(value);
}

SINTER_DEFINITION ValueRef capture(const ValueRef& value) {
  return context.trace != nullptr && cell_of(value).trace == 0 ? adopt(detach(value)) : alias(value, nullptr);
}

}  // namespace sinter::runtime
