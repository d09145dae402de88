#include "memory/history.hpp"

#include "fault.hpp"

namespace sim {

void Clock::synchronize_warp() {
  segment_ += lanes;
  if (segment_ >= several) fail(CUDA_ERROR_LAUNCH_TIMEOUT, "the launch is too long to simulate");
}

const char* Clock::describe(Stamp earlier) const {
  const Stamp time = earlier & ~several;
  if (time < block_) return "another block";
  return time < warp_ ? "another warp of this block" : "another lane of this warp";
}

void History::open(std::size_t bytes) {
  pages_.resize(bytes / page_bytes + 1);
  bytes_per_page_ = std::min(page_bytes, std::bit_ceil(bytes));
}

void History::refine(Page& page, int grain) const {
  const std::size_t count = bytes_per_page_ >> grain;
  auto cells = std::make_unique<Cell[]>(count);
  if (page.cells) {
    for (std::size_t i = 0; i < count; ++i) cells[i] = page.cells[i >> (page.grain - grain)];
  }
  page = {std::move(cells), grain};
}

}  // namespace sim
