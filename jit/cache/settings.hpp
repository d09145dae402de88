// What the environment says about the kernel cache.
#pragma once

#include <sinter/ir/error.hpp>
#include <sinter/jit/system/environment.hpp>

#include <unistd.h>

#include <charconv>
#include <climits>
#include <cstdint>
#include <string>
#include <string_view>

namespace sinter::jit::cache {

/// SINTER_CACHE_DIR, else `sinter` in the XDG cache directory; "" if the environment names neither.
inline std::string default_location() {
  if (std::string chosen = system::environment("SINTER_CACHE_DIR"); !chosen.empty()) {
    char here[PATH_MAX];  // A relative path must not move with the working directory.
    if (chosen.starts_with('/') || ::getcwd(here, sizeof here) == nullptr) return chosen;
    return here + ('/' + chosen);
  }
  // The XDG specification has relative paths ignored.
  if (const std::string xdg = system::environment("XDG_CACHE_HOME"); xdg.starts_with('/')) {
    return xdg + "/sinter";
  }
  const std::string home = system::environment("HOME");
  return home.starts_with('/') ? home + "/.cache/sinter" : "";
}

/// Reads a size such as "500M". An error names `source` as where the text came from.
inline std::int64_t parse_size(std::string_view text, std::string_view source) {
  constexpr std::string_view units = "KMGT";
  const std::size_t unit = text.empty() ? std::string_view::npos : units.find(text.back());
  const bool has_unit = unit != std::string_view::npos;
  const std::string_view digits = text.substr(0, text.size() - (has_unit ? 1 : 0));
  const std::size_t shift = has_unit ? 10 * (unit + 1) : 0;
  std::int64_t count = -1;
  const auto parsed = std::from_chars(digits.data(), digits.data() + digits.size(), count);
  if (parsed.ptr == digits.data() + digits.size() && count >= 0 && count <= INT64_MAX >> shift)
    return count << shift;
  throw DeviceError(
      ir::text(source, " is \"", text,
               "\". Use a whole number of bytes, or one followed by K, M, G or T, as in 500M."));
}

inline std::int64_t size_limit() {
  const std::string setting = system::environment("SINTER_CACHE_SIZE");
  return setting.empty() ? std::int64_t{1} << 30 : parse_size(setting, "SINTER_CACHE_SIZE");
}

inline bool trusts_other_users() {
  return system::flag("SINTER_CACHE_TRUST", false, "load kernels that other users could have written");
}

inline bool may_compile() {
  return system::flag("SINTER_COMPILE", true, "compile the kernels that the cache lacks");
}

}  // namespace sinter::jit::cache
