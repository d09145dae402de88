// The exceptions that Sinter throws, and the way their messages are put together.
#pragma once

#include <concepts>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>

namespace sinter {

/// The base of every exception that Sinter throws.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message) : Error("Error", message) {}

 protected:
  [[gnu::noinline]] Error(const char* kind, const std::string& message)
      : std::runtime_error(std::string("sinter::") + kind + ": " + message) {}
};

/// Shapes or axes do not fit the operation.
struct ShapeError : Error {
  explicit ShapeError(const std::string& message) : Error("ShapeError", message) {}
};

/// An index or a label is out of range.
struct IndexError : Error {
  explicit IndexError(const std::string& message) : Error("IndexError", message) {}
};

/// A compiled or differentiated function did something that cannot be recorded.
struct TraceError : Error {
  explicit TraceError(const std::string& message) : Error("TraceError", message) {}
};

/// A statement gave a NaN while `set_nan_checking` was on.
struct NanError : Error {
  explicit NanError(const std::string& message) : Error("NanError", message) {}
};

/// A device, its compiler or one of its libraries is missing or has failed.
struct DeviceError : Error {
  explicit DeviceError(const std::string& message) : Error("DeviceError", message) {}
};

/// A file cannot be read or written, or does not hold what was expected.
struct IoError : Error {
  explicit IoError(const std::string& message) : Error("IoError", message) {}
};

namespace ir {

/// A stream in the classic locale, whatever the program's is. `text` has hundreds of instances, and a copy
/// of these members in each would be slow to compile.
class TextStream {
 public:
  [[gnu::noinline]] TextStream() { out_.imbue(std::locale::classic()); }
  [[gnu::noinline]] ~TextStream() = default;

  template <class Part>
  [[gnu::noinline]] void add(const Part& part) {
    out_ << part;
  }
  [[gnu::noinline]] void add(const char* part) { out_ << part; }

  [[nodiscard, gnu::noinline]] std::string text() const { return out_.str(); }

 private:
  std::ostringstream out_;
};

// Through a using-directive, a call with a shape or an expression does not find it in place of a user's
// `text`.
namespace messages {

/// Streams `parts` into one string.
template <class... Parts>
[[gnu::noinline]] std::string text(const Parts&... parts) {
  TextStream stream;
  (stream.add(parts), ...);
  return stream.text();
}

}  // namespace messages

using namespace messages;  // NOLINT(google-build-using-namespace)

/// The user's file and line, captured by a default argument `Location at = Location::here()`. A call from
/// Sinter or the standard library has none, so that it never hides a line of the user's.
struct Location {
  const char* file = nullptr;
  int line = 0;
  bool is_backward = false;  ///< It stands for the backward pass of that line.

  constexpr Location() = default;

  /// A template, or 0 would pass for a null file, and `normal(shape, {0, 5})` would compile.
  template <std::same_as<char> Char>
  constexpr Location(const Char* path, int number, bool backward = false)
      : file(path), line(number), is_backward(backward) {}

  /// Inlined, the comparisons are of literals, and fold away.
  [[gnu::always_inline]] static constexpr Location here(const char* file = __builtin_FILE(),
                                                        int line = __builtin_LINE()) {
    if (__builtin_is_constant_evaluated()) return {file, line};
    const bool is_users = __builtin_strncmp(file, __FILE__, sizeof __FILE__ - sizeof "ir/error.hpp") != 0 &&
                          __builtin_strstr(file, "/c++/") == nullptr;
    return is_users ? Location{file, line} : Location{};
  }

  [[nodiscard]] constexpr Location backward() const { return {file, line, true}; }

  [[nodiscard]] std::string_view file_name() const {
    const std::string_view path = file != nullptr ? file : "";
    return path.substr(path.rfind('/') + 1);
  }

  /// Prints " (train.cpp:41)", or nothing when the place is unknown.
  friend std::ostream& operator<<(std::ostream& out, const Location& at) {
    return at.file == nullptr ? out : out << " (" << at.file_name() << ':' << at.line << ')';
  }
};

}  // namespace ir
}  // namespace sinter
