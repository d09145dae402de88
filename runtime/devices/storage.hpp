// The memory behind a computed tensor.
#pragma once

#include <sinter/ir/layout.hpp>
#include <sinter/runtime/api/ref.hpp>
#include <sinter/runtime/devices/backend.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

namespace sinter::runtime {

/// Device memory, which goes back to its allocator with its last owner; or the host program's, which is only
/// read.
class Block : public Counted {
 public:
  Block(Backend& backend, std::int64_t bytes)
      : backend_(backend),
        bytes_(bytes),
        data_(static_cast<std::byte*>(backend.allocate(static_cast<std::size_t>(bytes)))) {}
  /// Borrows `data`. No result can take it over, since its `bytes` are 0.
  Block(Backend& backend, std::byte* data, std::shared_ptr<const void> owner)
      : backend_(backend), bytes_(0), data_(data), is_borrowed_(true), owner_(std::move(owner)) {}
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() {
    if (is_borrowed_) {
      backend_.hold(std::move(owner_));
    } else {
      backend_.release(data_, static_cast<std::size_t>(bytes_));
    }
  }

  [[nodiscard]] std::byte* data() const { return data_; }
  [[nodiscard]] std::int64_t bytes() const { return bytes_; }
  [[nodiscard]] bool is_borrowed() const { return is_borrowed_; }

  int infinite_since = 0;  ///< If NaN checking has seen an infinity in it, the origin of that.

 private:
  Backend& backend_;
  std::int64_t bytes_;
  std::byte* data_;
  bool is_borrowed_ = false;
  std::shared_ptr<const void> owner_;
};

/// A view of a block or, with no block, `fill` in every element.
struct Storage {
  Storage() = default;
  Storage(Ref<Block> memory, std::int64_t start, SharedAxes steps)
      : block(std::move(memory)), offset(start), strides(std::move(steps)) {}
  Storage(Ref<Block> memory, const ir::Layout& layout)
      : Storage(std::move(memory), layout.offset, SharedAxes(layout.strides)) {}

  static Storage number(ir::Word bits) {
    Storage storage;
    storage.fill = bits;
    return storage;
  }

  [[nodiscard]] ir::Layout layout() const { return {offset, *strides}; }
  [[nodiscard]] std::byte* first(ir::DType dtype) const {
    return block->data() + offset * ir::size_of(dtype);
  }

  /// Whether its elements are in memory, row-major and with no gaps.
  [[nodiscard]] bool is_dense(const Shape& shape) const {
    if (!block) return false;
    std::int64_t stride = 1;
    for (int axis = shape.rank() - 1; axis >= 0; stride *= shape[axis--]) {
      if ((*strides)[axis] != (shape[axis] == 1 ? 0 : stride)) return false;
    }
    return true;
  }

  Ref<Block> block;
  std::int64_t offset = 0;  ///< In elements, like `strides`.
  SharedAxes strides;
  ir::Word fill = 0;
};

using Storages = List<Storage>;

}  // namespace sinter::runtime
