#include "memory/region.hpp"

#include "fault.hpp"

#include <cstring>
#include <utility>

namespace sim {
namespace {

constexpr std::size_t alignment = 256;

std::size_t round_up(std::size_t bytes, std::size_t step) { return (bytes + step - 1) / step * step; }

}  // namespace

Region::Region(std::string name, Space space, std::uint64_t base, std::size_t size, std::size_t copies)
    : name(std::move(name)),
      space(space),
      base(base),
      size(size),
      live(size),
      thread_stride(space == Space::local ? round_up(size, 32) : 0),
      extent_(std::max(size, thread_stride * copies)),
      data_(static_cast<std::byte*>(std::aligned_alloc(alignment, round_up(extent_ + 1, alignment)))),
      // Unlike new[], calloc leaves the pages of a large block untouched.
      written_(static_cast<std::uint64_t*>(std::calloc(extent_ / 64 + 1, sizeof(std::uint64_t)))) {
  if (!data_ || !written_) throw Refusal{CUDA_ERROR_OUT_OF_MEMORY};
}

std::unique_ptr<Region> Region::pinned(std::size_t size) {
  auto region = std::make_unique<Region>("a pinned buffer", Space::global, 0, size);
  region->base = reinterpret_cast<std::uint64_t>(region->data());
  // The host's own writes cannot be seen, so all of it counts as written.
  std::memset(region->written_.get(), 0xff, size / 8 + 1);
  return region;
}

template <class Visit>
void Region::for_each_word(std::size_t offset, std::size_t bytes, Visit visit) const {
  for (const std::size_t end = offset + bytes; offset < end;) {
    const std::size_t count = std::min(end - offset, 64 - offset % 64);
    visit(written_[offset / 64], bits(offset, count));
    offset += count;
  }
}

const std::byte* Region::read(std::uint64_t address, std::size_t bytes) const {
  if (!covers(address - base, bytes)) fail_bounds("read", address, bytes);
  for_each_word(address - base, bytes, [&](std::uint64_t word, std::uint64_t wanted) {
    if ((word & wanted) != wanted) fail_uninitialised(address, bytes);
  });
  return data() + (address - base);
}

std::byte* Region::write(std::uint64_t address, std::size_t bytes) {
  if (!covers(address - base, bytes)) fail_bounds("write", address, bytes);
  for_each_word(address - base, bytes, [](std::uint64_t& word, std::uint64_t wanted) { word |= wanted; });
  return data() + (address - base);
}

void Region::scribble(std::uint64_t address, std::size_t bytes) {
  if (!covers(address - base, bytes)) fail_bounds("write", address, bytes);
  for_each_word(address - base, bytes, [](std::uint64_t& word, std::uint64_t wanted) { word &= ~wanted; });
}

void Region::renew(std::size_t live_bytes) {
  live = live_bytes;
  std::memset(written_.get(), 0, (thread_stride != 0 ? extent_ : live) / 8 + 1);
}

void Region::free() {
  live = 0;
  data_.reset();
  written_.reset();
}

void Region::fail_bounds(std::string_view verb, std::uint64_t address, std::size_t bytes) const {
  const bool released = live == 0 && size != 0;
  fail(CUDA_ERROR_ILLEGAL_ADDRESS, released ? "use after free: " : "out-of-bounds ", verb, " of ",
       describe(address, bytes));
}

void Region::fail_uninitialised(std::uint64_t address, std::size_t bytes) const {
  fail(CUDA_ERROR_LAUNCH_FAILED, "uninitialised read of ", describe(address, bytes));
}

std::string Region::describe(std::uint64_t address, std::size_t bytes) const {
  return concat(bytes, " bytes at offset ", static_cast<std::int64_t>(address - base), " of ", name, " (",
                size, " bytes", live == size ? "" : concat(", ", live, " in use"), ")");
}

}  // namespace sim
