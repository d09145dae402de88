// Overwrites rows of a variable where they lie. No program can: its results are whole values.
#pragma once

#include <sinter/runtime/rows/packing.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <map>
#include <memory>
#include <string>
#include <utility>

namespace sinter::runtime {

inline void put_rows_on_host(std::byte* table, const Rows& rows, std::size_t row_bytes) {
  const std::byte* values = address_of(rows.values);
  const auto* indices = reinterpret_cast<const std::int64_t*>(address_of(rows.indices));
  for (std::int64_t i = 0; i < rows.indices->shape[0]; ++i, values += row_bytes) {
    if (indices[i] >= 0)
      std::memcpy(table + static_cast<std::size_t>(indices[i]) * row_bytes, values, row_bytes);
  }
}

inline std::string put_rows_source(std::size_t word_bytes) {
  constexpr const char* kernel = R"(
extern "C" __global__ void put_rows(
    Word* __restrict__ table,
    const Word* __restrict__ values,
    const long long* __restrict__ indices,
    long long words_per_row) {
  const long long row = indices[blockIdx.x];
  if (row < 0) return;
  for (long long word = threadIdx.x; word < words_per_row; word += blockDim.x)
    table[row * words_per_row + word] = values[blockIdx.x * words_per_row + word];
}
)";
  return ir::text("// table[indices[i]] = values[i], with a block for each row.\n\nusing Word = ",
                  word_bytes == 4 ? "unsigned" : "unsigned short", ";\n", kernel);
}

inline void put_rows_on_gpu(std::byte* table, const Rows& rows, std::size_t row_bytes, Backend& backend) {
  const std::size_t word_bytes = row_bytes % 4 == 0 ? 4 : 2;  // A row may be an odd number of halves.
  static auto& kernels = *new std::map<std::pair<const Backend*, std::size_t>, KernelHandle>;
  const std::pair<const Backend*, std::size_t> key(&backend, word_bytes);
  if (!kernels.contains(key)) {
    const jit::KernelSource source{"put_rows", put_rows_source(word_bytes)};
    kernels.emplace(key, backend.load({&source, 1})[0]);
  }
  const std::size_t words = row_bytes / word_bytes;
  const std::array<ir::Word, 4> arguments{ir::to_word(table), ir::to_word(address_of(rows.values)),
                                          ir::to_word(address_of(rows.indices)), words};
  backend.launch(kernels.at(key), {rows.indices->shape[0], words <= 64 ? 32 : 128}, arguments);
}

/// The rows must be distinct, and no function may be being traced. If anything else can see the variable's
/// value, the variable first gets a copy.
inline void put_rows(Variable& variable, const Rows& pending) {
  Values dense{pending.values, pending.indices};
  make_dense(dense);
  const Rows rows{dense[0], dense[1]};

  const auto lock = lock_devices();
  const Cell& old = cell_of(variable.value);
  DeviceState& device = state_of(old.device);
  const bool is_in_place = is_unobservable(variable.value);
  Storage storage = old.storage;
  if (!is_in_place) {
    const std::size_t bytes = bytes_of(old.shape, old.dtype);
    storage = {make_ref<Block>(device.backend, static_cast<std::int64_t>(bytes)),
               ir::Layout::dense(old.shape)};
    device.backend.copy(storage.block->data(), address_of(variable.value), bytes);
  }

  const std::size_t row_bytes = bytes_of(with_rows(old.shape, 1), old.dtype);
  const bool is_gpu = old.device.kind() == Device::Kind::cuda;
  const std::int64_t moved = 2 * rows.indices->shape[0] * static_cast<std::int64_t>(row_bytes);
  profiled(old.device, device.backend, {"put_rows", calling_line, moved}, [&] {
    if (is_gpu) put_rows_on_gpu(storage.first(old.dtype), rows, row_bytes, device.backend);
    // A stand-in for a GPU only compiles the kernel, and its memory is the host's.
    if (!is_gpu || device.is_stand_in) put_rows_on_host(storage.first(old.dtype), rows, row_bytes);
  });
  ++counters.launches;
  variable.value = computed(old.shared_shape, old.dtype, old.device, std::move(storage));
  variable.was_written = true;
}

}  // namespace sinter::runtime
