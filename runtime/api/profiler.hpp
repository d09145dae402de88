// The runtime's face for timing what it issues.
#pragma once

#include <cstddef>
#include <memory>
#include <string>

namespace sinter {
namespace runtime {
class Profile;
}

/// Times every kernel and library call that any thread issues, from its construction until `stop` or its
/// destruction. Only one runs at a time. Statements are lazy, so `eval` those that are to be counted.
class Profiler {
 public:
  Profiler();
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;
  ~Profiler();

  /// Waits for the work that has been issued, and measures no more.
  void stop();

  /// A row for each kernel so far, the costliest first: its time, calls, GB/s and the user's lines.
  [[nodiscard]] std::string table(std::size_t most_rows = 30) const;

  /// Writes the calls so far as a JSON trace, which Perfetto opens.
  void save_trace(const std::string& path) const;

 private:
  std::shared_ptr<runtime::Profile> profile_;
};

}  // namespace sinter
