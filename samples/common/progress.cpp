#include "progress.hpp"

#include <sinter/ir/error.hpp>

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <iomanip>
#include <iostream>
#include <string>
#include <string_view>
#include <utility>

namespace samples {
namespace {

using sinter::ir::text;

/// " 7/10": as wide as it will ever be, so that lines align.
std::string out_of(std::int64_t part, std::int64_t whole) {
  return text(std::setw(static_cast<int>(text(whole).size())), part, '/', whole);
}

std::string bar(std::int64_t part, std::int64_t whole, int width) {
  std::string cells(static_cast<std::size_t>(width * part / whole), '#');
  cells.resize(static_cast<std::size_t>(width), '.');
  return " [" + cells + ']';
}

}  // namespace

Progress Progress::on_standard_output() {
  const char* terminal = std::getenv("TERM");
  // mpirun gives each rank a terminal, even if its own output goes to a file.
  const bool is_relayed = std::getenv("OMPI_COMM_WORLD_RANK") != nullptr;
  if (::isatty(STDOUT_FILENO) == 0 || is_relayed ||
      (terminal != nullptr && terminal == std::string_view("dumb")))
    return {std::cout, 0};
  winsize size{};
  ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
  return {std::cout, size.ws_col > 0 ? size.ws_col : 80};
}

bool Progress::is_due() const {
  using namespace std::chrono_literals;
  return std::chrono::steady_clock::now() - shown_ >= (columns_ > 0 ? 100ms : 30s);
}

void Progress::show(const Reading& now) {
  shown_ = std::chrono::steady_clock::now();
  const std::string epoch = "epoch " + out_of(now.epoch, now.epochs);
  const std::string figures =
      text("  step ", out_of(now.step, now.steps), "  loss ", std::fixed, std::setprecision(4), now.loss,
           std::setprecision(0), std::setw(9), now.per_second, ' ', now.unit, "/s");
  if (columns_ == 0) {
    out_ << epoch << figures << '\n' << std::flush;
    return;
  }
  // A line that wrapped could not be redrawn, so the bar shrinks first and then the text is cut.
  const int width = std::min(30, columns_ - 4 - static_cast<int>(epoch.size() + figures.size()));
  const std::string line = epoch + (width >= 5 ? bar(now.step, now.steps, width) : "") + figures;
  constexpr const char* erase_rest = "\x1b[K";
  out_ << '\r' << line.substr(0, static_cast<std::size_t>(columns_ - 1)) << erase_rest << std::flush;
  is_in_line_ = true;
  if (now.step == now.steps) end_line();
}

void Progress::end_line() {
  if (std::exchange(is_in_line_, false)) out_ << '\n' << std::flush;
}

}  // namespace samples
