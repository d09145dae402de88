// Recognises the files that people have when they think that they have tensors.
#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <string_view>

namespace sinter::detail {

/// How much of a file's start `describe_foreign` wants.
inline constexpr std::size_t telltale_bytes = 64;

/// Completes the sentence "The file is ...", with the remedy; "" for a file that is not recognised.
inline std::string_view describe_foreign(std::string_view start) {
  using namespace std::string_view_literals;
  if (start.empty()) return "empty. Save or download it again.";

  constexpr struct {
    std::string_view magic, description;
  } signatures[] = {
      {"version https://git-lfs", "a Git LFS pointer, which stands in for the data. Run `git lfs pull`."},
      {"PK\3\4",
       "a zip archive. If numpy.savez wrote it, use load_npz; if torch.save did, convert it in Python with "
       "safetensors.torch.save_file."},
      {"PK\5\6", "an empty zip archive. If numpy.savez wrote it, use load_npz."},
      {"\x93NUMPY", "a NumPy array file. Use load_npy."},
      {"\x89HDF", "an HDF5 file. Convert it in Python with the safetensors package."},
      {"GGUF", "a GGUF file. Get the model's safetensors files instead."},
      {"\x1f\x8b\x08", "compressed with gzip. Run gunzip on it first."},
      {"\0\0\0\0\0\0\0\0\0"sv, "blank at its start, like a download that never finished. Get it again."},
  };
  for (const auto& [magic, description] : signatures) {
    if (start.starts_with(magic)) return description;
  }
  const bool names_protocol = start.size() > 1 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5;
  // Python 2's pickles are text, and open with a dict, a list or the module of a class.
  constexpr std::string_view old_pickles[] = {"(dp", "(lp", "cnumpy.", "ccollections\n", "ccopy_reg\n"};
  if (names_protocol || std::any_of(std::begin(old_pickles), std::end(old_pickles),
                                    [&](std::string_view opening) { return start.starts_with(opening); })) {
    return "a Python pickle, which could run code and is never read. Convert it in Python with the "
           "safetensors package.";
  }

  const auto is_text = [](unsigned char c) {
    return (c >= ' ' && c < 0xf8) || c == '\t' || c == '\r' || c == '\n';
  };
  if (!std::all_of(start.begin(), start.end(), is_text)) return "";
  start.remove_prefix(std::min(start.find_first_not_of(" \t\r\n\xef\xbb\xbf"), start.size()));  // And a BOM.
  if (start.starts_with('<'))
    return "an HTML or XML page, probably from a download that went wrong. Download the raw file.";
  if (start.starts_with('{')) return "JSON text. Name the file that holds the tensors.";
  return "text. Look inside it: it may be the message of a download that failed.";
}

/// The same for any file that is not NumPy's, even if it is not recognised.
inline std::string_view describe_any(std::string_view start) {
  using namespace std::string_view_literals;
  // A true length can look like a signature, so this comes first.
  if (start.size() > 8 && start.substr(4, 5) == "\0\0\0\0{"sv)
    return "a safetensors file. Use load_safetensors.";
  const std::string_view description = describe_foreign(start);
  return description.empty() ? "of no kind that Sinter recognises. Check the path." : description;
}

}  // namespace sinter::detail
