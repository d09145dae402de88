// Environment variables, and programs on the PATH.
#pragma once

#include <sinter/ir/error.hpp>

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

namespace sinter::jit::system {

/// The value of a variable, or "" if it is unset. Ours choose code to run, so setuid programs see none.
inline std::string environment(const char* name) {
  const char* value = ::secure_getenv(name);
  return value != nullptr ? value : "";
}

/// A variable that is 0 or 1. `meaning` says what 1 does, as in "time algorithms".
inline bool flag(const char* name, bool usual, std::string_view meaning) {
  const std::string value = environment(name);
  if (value.empty()) return usual;
  if (value == "0" || value == "1") return value == "1";
  throw DeviceError(ir::text(name, " is \"", value, "\". Use 1 to ", meaning, ", or 0 not to."));
}

/// The non-empty pieces of `text`.
inline std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> pieces;
  for (std::size_t begin = 0; begin < text.size();) {
    const std::size_t end = std::min(text.find(separator, begin), text.size());
    if (end > begin) pieces.emplace_back(text.substr(begin, end - begin));
    begin = end + 1;
  }
  return pieces;
}

inline std::string join(const std::vector<std::string>& pieces, std::string_view separator) {
  std::string text;
  for (const std::string& piece : pieces) {
    if (&piece != &pieces.front()) text += separator;
    text += piece;
  }
  return text;
}

inline bool is_program(const std::string& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && ::access(path.c_str(), X_OK) == 0;
}

/// The path of a program given by name or path, or "". Relative folders on the PATH are not searched.
inline std::string find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) return is_program(name) ? name : "";
  for (const std::string& folder : split(environment("PATH"), ':')) {
    if (folder.starts_with('/') && is_program(folder + '/' + name)) return folder + '/' + name;
  }
  return "";
}

}  // namespace sinter::jit::system
