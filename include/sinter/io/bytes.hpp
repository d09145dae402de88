// Bytes from a file, and the numbers and text in them.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

namespace sinter::detail {

/// A part of a file: mapped into memory, or copied.
class Bytes {
 public:
  explicit Bytes(std::string copy) : copy_(std::move(copy)), mapping_(nullptr, {0}) {}
  /// Takes over a mapping, whose first `lead` bytes are there only because it must start with a page.
  Bytes(void* mapping, std::size_t length, std::size_t lead)
      : mapping_(static_cast<char*>(mapping), {length}), lead_(lead) {}

  [[nodiscard]] std::string_view view() const {
    if (!mapping_) return copy_;
    return {mapping_.get() + lead_, mapping_.get_deleter().length - lead_};
  }

 private:
  struct Unmap {
    std::size_t length;
    void operator()(char* mapping) const { ::munmap(mapping, length); }
  };

  std::string copy_;
  std::unique_ptr<char, Unmap> mapping_;
  std::size_t lead_ = 0;
};

/// The little-endian number at `offset`, as far as `bytes` reach.
template <class Unsigned>
Unsigned number_at(std::string_view bytes, std::size_t offset) {
  Unsigned number = 0;
  bytes.copy(reinterpret_cast<char*>(&number), sizeof number, offset);
  return number;
}

template <class Unsigned>
std::string little_endian(std::uint64_t number) {
  return {reinterpret_cast<const char*>(&number), sizeof(Unsigned)};
}

/// Text from a file, made fit for a message.
inline std::string in_quotes(std::string_view text) {
  constexpr std::size_t longest = 200;
  std::string quoted = "\"";
  for (const char c : text.substr(0, longest)) quoted += static_cast<unsigned char>(c) < ' ' ? '?' : c;
  return quoted + (text.size() > longest ? "...\"" : "\"");
}

}  // namespace sinter::detail
