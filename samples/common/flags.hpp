// The command line that all samples share.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>

namespace samples {

/// The part of a sample's recipe that flags can change.
struct Recipe {
  std::int64_t epochs = 1, batch = 1;
};

struct Flags : Recipe {
  std::filesystem::path data, checkpoint;  ///< Empty if not given.
  std::optional<std::int64_t> steps;       ///< Takes the place of `epochs`.
  std::uint64_t seed = 0;
  bool json = false;
};

/// The command line asks for something impossible.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A sample's `main`: reads the flags, sets the device and the seed, and calls `sample`. Prints any error,
/// and returns the exit status: 2 for a `UsageError` and 1 for any other.
int run(int argc, const char* const* argv, const std::string& summary, Recipe recipe,
        const std::function<void(const Flags&)>& sample);

}  // namespace samples
