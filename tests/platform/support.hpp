// Temporary directories, environment variables and child processes for tests.
#pragma once

#include <sinter/jit/system/process.hpp>
#include <sinter/jit/system/scratch.hpp>

#include <doctest/doctest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace platform {

namespace fs = std::filesystem;
namespace sys = sinter::jit::system;

class TemporaryDirectory {
 public:
  TemporaryDirectory() { REQUIRE(::mkdtemp(path_.data()) != nullptr); }
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory() {
    std::error_code ignored;  // The compiler of a process that a test has killed may still be writing here.
    fs::permissions(path_, fs::perms::owner_all, ignored);
    fs::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + '/' + name; }

  std::string write(const std::string& name, const std::string& bytes) const {
    REQUIRE(sys::make_directories(sys::parent_of(*this / name)));
    REQUIRE(sys::write_file(*this / name, bytes));
    return *this / name;
  }

  std::string script(const std::string& name, const std::string& commands) const {
    fs::permissions(write(name, "#!/bin/sh\n" + commands + '\n'), fs::perms::owner_all);
    return *this / name;
  }

 private:
  std::string path_ = fs::temp_directory_path() / "sinter-test-XXXXXX";
};

/// Sets an environment variable, or unsets it, until the end of the scope.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::optional<std::string>& value) : name_(name) {
    if (const char* before = std::getenv(name)) before_ = before;
    assign(value);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ~ScopedVariable() { assign(before_); }

 private:
  void assign(const std::optional<std::string>& value) const {
    value ? ::setenv(name_, value->c_str(), 1) : ::unsetenv(name_);
  }

  const char* name_;
  std::optional<std::string> before_;
};

/// The message of the `DeviceError` that `action` throws; "" if it throws none.
template <class Action>
std::string error_of(const Action& action) {
  try {
    action();
  } catch (const sinter::DeviceError& error) {
    return error.what();
  }
  return "";
}

/// Whether `predicate` holds in a forked child, within half a minute.
template <class Predicate>
bool holds_in_child(const Predicate& predicate) {
  const pid_t child = ::fork();
  if (child == 0) {
    ::alarm(30);
    ::_exit([&]() noexcept { return predicate(); }() ? 0 : 1);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  return status == 0;
}

/// All that a command prints, and then how it failed, if it did. It may begin with "NAME=value" settings.
inline std::string output_of(std::vector<std::string> command,
                             std::chrono::milliseconds time_limit = std::chrono::minutes(5)) {
  const TemporaryDirectory scratch;
  command.insert(command.begin(), "/usr/bin/env");
  const std::string failure = sys::run(command, scratch / "log", time_limit);
  return sys::read_file(scratch / "log").value_or("") + failure;
}

/// The output of the program that the build names as WORKER, run with these settings.
inline std::string run_worker(const std::string& mode, std::vector<std::string> settings) {
  settings.insert(settings.end(), {WORKER, mode});
  return output_of(settings);
}

}  // namespace platform

#define CHECK_MENTIONS(text, part)                                       \
  do {                                                                   \
    const std::string& whole = (text);                                   \
    CHECK_MESSAGE(whole.find(part) != std::string::npos, "in: ", whole); \
  } while (false)
