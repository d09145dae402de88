// Files and processes for tests.
#pragma once

#include <doctest/doctest.h>
#include <sys/wait.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <initializer_list>
#include <iterator>
#include <string>
#include <string_view>

namespace testing {

namespace fs = std::filesystem;

/// A new directory, removed with its content.
class Scratch {
 public:
  Scratch() {
    std::string name = fs::temp_directory_path() / "sinter-test-XXXXXX";
    REQUIRE(::mkdtemp(name.data()) != nullptr);
    path_ = name;
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { fs::remove_all(path_); }

  [[nodiscard]] const fs::path& path() const { return path_; }
  fs::path operator/(const fs::path& name) const { return path_ / name; }
  [[nodiscard]] auto entries() const { return std::distance(fs::directory_iterator(path_), {}); }

 private:
  fs::path path_;
};

inline void write_file(const fs::path& path, std::string_view bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

inline std::string read_file(const fs::path& path) {
  std::ifstream in(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(in), {}};
}

struct Outcome {
  int status;          ///< 128 and the signal's number, if that ended it.
  std::string output;  ///< Standard output and standard error.
};

inline Outcome run_shell(const std::string& command) {
  std::FILE* pipe = ::popen(("exec 2>&1; " + command).c_str(), "r");
  REQUIRE(pipe != nullptr);
  std::string output;
  for (int c = std::fgetc(pipe); c != EOF; c = std::fgetc(pipe)) output += static_cast<char>(c);
  const int status = ::pclose(pipe);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), output};
}

inline void check_mentions(const std::string& text, std::initializer_list<std::string_view> phrases) {
  for (const std::string_view phrase : phrases) {
    INFO(text, "\nshould mention: ", std::string(phrase));
    CHECK(text.find(phrase) != std::string::npos);
  }
}

/// The message of the `Exception` that `action` throws.
template <class Exception, class Action>
std::string message_of(const Action& action) {
  try {
    action();
  } catch (const Exception& error) {
    return error.what();
  }
  return "(nothing was thrown)";
}

/// Runs a test case of this program, one marked `doctest::skip()`, in a new process that works in
/// `directory`.
inline Outcome run_in_new_process(const std::string& test_case, const fs::path& directory) {
  return run_shell("cd '" + directory.string() + "' && exec '" + fs::canonical("/proc/self/exe").string() +
                   "' --no-skip --test-case='" + test_case + "'");
}

}  // namespace testing
