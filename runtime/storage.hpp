// The memory behind a computed tensor.
#pragma once

#include <sinter/ir/layout.hpp>
#include <sinter/runtime/backend.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

namespace sinter::runtime {

/// Device memory, which goes back to its allocator with its last owner; or the host program's, which is only
/// read.
class Block {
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

 private:
  Backend& backend_;
  std::int64_t bytes_;
  std::byte* data_;
  bool is_borrowed_ = false;
  std::shared_ptr<const void> owner_;
};

/// A view of a block or, with no block, `fill` in every element.
struct Storage {
  std::shared_ptr<Block> block;
  ir::Layout layout;
  ir::Word fill = 0;

  [[nodiscard]] std::byte* first(ir::DType dtype) const {
    return block->data() + layout.offset * ir::size_of(dtype);
  }
};

}  // namespace sinter::runtime
