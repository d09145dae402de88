// Shows how training is going.
#pragma once

#include <chrono>
#include <cstdint>
#include <ostream>
#include <string_view>

namespace samples {

/// On a terminal, a bar that is redrawn in place and left behind at the end of each epoch. Anywhere else,
/// only those last lines, and one every half minute within a long epoch.
class Progress {
 public:
  struct Reading {
    std::int64_t epoch, epochs;  ///< From 1.
    std::int64_t step, steps;    ///< Done and in all, within this epoch.
    double loss, per_second;
    std::string_view unit = "examples";
  };

  /// `columns` is the terminal's width, or 0 if `out` is no terminal.
  Progress(std::ostream& out, int columns) : out_(out), columns_(columns) {}
  static Progress on_standard_output();

  /// Whether it is time for another line. Getting the loss waits for the device, so ask first.
  [[nodiscard]] bool is_due() const;
  void show(const Reading& now);
  /// Leaves a bar that is not full behind, so that what follows starts a line.
  void end_line();

 private:
  std::ostream& out_;
  int columns_;
  bool is_in_line_ = false;
  std::chrono::steady_clock::time_point shown_ = std::chrono::steady_clock::now();
};

}  // namespace samples
