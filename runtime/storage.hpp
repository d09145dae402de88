// The memory behind a computed tensor.
#pragma once

#include <sinter/ir/layout.hpp>
#include <sinter/runtime/backend.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>

namespace sinter::runtime {

/// Device memory, which goes back to its allocator with its last owner.
class Block {
 public:
  Block(Backend& backend, std::int64_t bytes)
      : backend_(backend),
        bytes_(bytes),
        data_(static_cast<std::byte*>(backend.allocate(static_cast<std::size_t>(bytes)))) {}
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() { backend_.release(data_, static_cast<std::size_t>(bytes_)); }

  [[nodiscard]] std::byte* data() const { return data_; }
  [[nodiscard]] std::int64_t bytes() const { return bytes_; }

 private:
  Backend& backend_;
  std::int64_t bytes_;
  std::byte* data_;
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
