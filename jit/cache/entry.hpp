// The key of a cached kernel and the bytes of its file. docs/kernel-cache.md shows the layout.
#pragma once

#include <sinter/jit/cache/sha256.hpp>
#include <sinter/jit/target.hpp>

#include <charconv>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace sinter::jit::cache {

/// The first line of every entry. The number changes whenever the layout or the kernels' calling
/// convention does.
inline constexpr std::string_view format_line = "sinter kernel 1\n";

/// The configuration of an entry that holds no kernel, but a topic, a question and its answer.
inline constexpr std::string_view note_configuration = "note";

struct Entry {
  std::string configuration;  ///< See `Compiler`.
  KernelSource source;
  std::string compiler;  ///< The identity of the compiler that made `binary`.
  std::string binary;
};

/// A line with a label and a size, then that many bytes and a newline.
inline std::string field(std::string_view label, std::string_view value) {
  return std::string(label).append(' ' + std::to_string(value.size()) + '\n').append(value) + '\n';
}

/// Moves the field at the front of `bytes` into `value`, if it is whole and has this label.
inline bool take_field(std::string_view& bytes, std::string_view label, std::string& value) {
  const std::size_t line_end = bytes.find('\n');
  if (!bytes.starts_with(std::string(label) + ' ') || line_end == std::string_view::npos) return false;
  std::size_t size = 0;
  const auto parsed = std::from_chars(&bytes[label.size() + 1], &bytes[line_end], size);
  bytes.remove_prefix(line_end + 1);
  if (parsed.ec != std::errc{} || size >= bytes.size() || bytes[size] != '\n') return false;
  value = bytes.substr(0, size);
  bytes.remove_prefix(size + 1);
  return true;
}

inline std::string keyed_fields(const std::string& configuration, const KernelSource& source) {
  return field("configuration", configuration) + field("name", source.name) + field("source", source.code);
}

/// The compiler's identity is no part of the key, so that a machine without one can find the entry.
inline std::string key_of(const std::string& configuration, const KernelSource& source) {
  return sha256(std::string(format_line) + keyed_fields(configuration, source));
}

inline std::string encode(const Entry& entry) {
  const std::string body = keyed_fields(entry.configuration, entry.source) +
                           field("compiler", entry.compiler) + field("binary", entry.binary);
  return std::string(format_line) + field("checksum", sha256(body)) + body;
}

/// Whether `bytes` begin as an entry does, but with another version.
inline bool is_in_other_format(std::string_view bytes) {
  const std::string_view words = format_line.substr(0, format_line.rfind(' ') + 1);
  const std::size_t end = bytes.find_first_not_of("0123456789", words.size());
  return bytes.starts_with(words) && end != std::string_view::npos && end > words.size() &&
         bytes[end] == '\n' && !bytes.starts_with(format_line);
}

/// The entry in `bytes`; nothing if it is damaged or in another format.
inline std::optional<Entry> decode(std::string_view bytes) {
  if (!bytes.starts_with(format_line)) return std::nullopt;
  bytes.remove_prefix(format_line.size());
  std::string checksum;
  if (!take_field(bytes, "checksum", checksum) || checksum != sha256(bytes)) return std::nullopt;
  Entry entry;
  const bool whole =
      take_field(bytes, "configuration", entry.configuration) &&
      take_field(bytes, "name", entry.source.name) && take_field(bytes, "source", entry.source.code) &&
      take_field(bytes, "compiler", entry.compiler) && take_field(bytes, "binary", entry.binary);
  if (!whole) return std::nullopt;
  return entry;
}

}  // namespace sinter::jit::cache
