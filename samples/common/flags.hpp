// The command line that all samples share.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace samples {

/// A flag that only one sample has.
struct OwnFlag {
  std::string name, help;
  std::string placeholder{};  ///< Such as "N" or "FILE"; empty for a flag that takes no value.
  std::string usual{};        ///< Its value if it is not given.
  bool is_operand = false;    ///< Its value may also be given with no flag before it.
};

/// What a sample tells `run` about itself.
struct Recipe {
  bool trains = true;  ///< If not, it has none of the flags for training.
  std::int64_t epochs = 1;
  std::optional<std::int64_t> steps{};  ///< Takes the place of `epochs`, unless --epochs is given.
  std::int64_t batch = 1;
  std::vector<OwnFlag> flags{};
  std::string unit = "examples";  ///< What its speed is counted in.
  /// Help for --data, or empty if there is no such flag.
  std::string data = "Read the data set from DIR (default: where Debian installs it)";
  std::string held_out = "test";  ///< The part of the data that its result is from.
};

struct Flags {
  std::string program, unit, held_out;
  std::int64_t epochs = 1, batch = 1;
  std::optional<std::int64_t> steps;              ///< Takes the place of `epochs`.
  std::optional<std::int64_t> stop_after;         ///< Steps of this run.
  std::filesystem::path data, checkpoint, curve;  ///< Empty if not given.
  std::uint64_t seed = 0;
  bool json = false;

  /// Any flag by name, as it was typed or else its default. The readers throw a `UsageError` for a bad value.
  std::map<std::string, std::string> words;

  [[nodiscard]] bool has(const std::string& flag) const { return words.contains(flag); }
  [[nodiscard]] std::int64_t integer(const std::string& flag, std::int64_t least, std::int64_t most) const;
  [[nodiscard]] double real(const std::string& flag, double least, double most) const;
  [[nodiscard]] std::string choice(const std::string& flag, const std::vector<std::string>& choices) const;
  /// Empty if not given.
  [[nodiscard]] std::filesystem::path path(const std::string& flag) const;
  /// The same for a file to be written later. A mistyped path is better found before training than after.
  [[nodiscard]] std::filesystem::path output(const std::string& flag) const;

  [[nodiscard]] bool checkpoint_exists() const;
};

/// The command line asks for something impossible.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Training was stopped by a signal, and has saved what it had.
struct Interrupted {
  int signal;
};

/// A sample's `main`: reads the flags, sets the device and the seed, and calls `sample`. Prints any error,
/// and returns the exit status: 2 for a `UsageError`, 1 for any other, and 128 more than a signal.
int run(int argc, const char* const* argv, const std::string& summary, const Recipe& recipe,
        const std::function<void(const Flags&)>& sample);

}  // namespace samples
