// The header of a .npy file: a signature, a version, a length, and a Python dict that describes the array.
#pragma once

#include <sinter/io/elements.hpp>
#include <sinter/io/foreign.hpp>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace sinter::detail {

inline constexpr std::string_view npy_signature = "\x93NUMPY";

struct NpyHeader {
  static constexpr std::uint64_t longest = 1 << 20;

  Encoding encoding;
  std::uint64_t data_start = 0, data_end = 0;
};

/// All of a file that comes before its data, as NumPy's version 1.0.
inline std::string format_npy_header(const runtime::Value& value) {
  const StoredType& type = stored_type(value.dtype);
  if (type.numpy.empty())
    throw IoError(ir::text("NumPy has no ", type.name, ". Save cast<float>(x), or use save_safetensors."));
  std::string dict = ir::text("{'descr': '", type.width == 1 ? '|' : '<', type.numpy,
                              "', 'fortran_order': False, 'shape': ", value.shape, ", }");
  constexpr std::size_t before_dict = 10, alignment = 64;
  dict.append(alignment - 1 - (before_dict + dict.size()) % alignment, ' ') += '\n';
  return std::string(npy_signature) + '\1' + '\0' + little_endian<std::uint16_t>(dict.size()) + dict;
}

/// Trusts nothing in the file: the data that it describes lies within `size`.
class NpyHeaderReader {
 public:
  /// `member` is "", or for one array of an archive its name in quotes.
  NpyHeaderReader(const InputFile& file, const std::string& member, std::uint64_t size)
      : file_(file), prefix_(member.empty() ? "" : "has an entry " + member + " that "), size_(size) {}

  /// `first` gives that many bytes from the array's start.
  NpyHeader read(const std::function<std::string(std::uint64_t)>& first) && {
    const std::string start = first(std::min<std::uint64_t>(size_, telltale_bytes));
    if (!start.starts_with(npy_signature)) fail("is not a .npy file. It is ", describe_any(start));
    if (start.size() < 12) truncated("its header");
    const int major = static_cast<unsigned char>(start[6]), minor = static_cast<unsigned char>(start[7]);
    if (major < 1 || major > 3 || minor != 0)
      fail("is of .npy version ", major, '.', minor, ", and Sinter reads 1.0, 2.0 and 3.0. Save it again.");

    const std::uint64_t length =
        major == 1 ? number_at<std::uint16_t>(start, 8) : number_at<std::uint32_t>(start, 8);
    const std::size_t dict_start = major == 1 ? 10 : 12;
    if (length > NpyHeader::longest)
      damaged("its header claims ", length, " bytes, and the limit is ", NpyHeader::longest);
    header_.data_start = dict_start + length;
    if (header_.data_start > size_) truncated("its header");

    const std::string whole = first(header_.data_start);
    rest_ = std::string_view(whole).substr(dict_start);
    parse_dict();
    const Encoding& encoding = header_.encoding;
    header_.data_end = header_.data_start + encoding.type->bytes_for(encoding.shape);
    if (header_.data_end > size_)
      truncated(ir::text("its ", encoding.type->name, ' ', encoding.shape, " array"));
    return std::move(header_);
  }

 private:
  void parse_dict() {
    bool has_order = false, has_shape = false;
    parse_list("{", "}", [&] {
      const std::string_view key = parse_string();
      expect(":");
      if (key == "descr" && header_.encoding.type == nullptr) return parse_type();
      if (key == "shape" && !std::exchange(has_shape, true)) return parse_shape();
      if (key != "fortran_order" || std::exchange(has_order, true)) malformed();
      header_.encoding.is_column_major = accept("True");
      if (!header_.encoding.is_column_major) expect("False");
    });
    skip_space();
    if (!rest_.empty() || header_.encoding.type == nullptr || !has_order || !has_shape) malformed();
  }

  void parse_type() {
    if (accept("[")) fail("is a structured array. Save each field as an array of its own.");
    const std::string_view whole = parse_string();
    const std::string_view code = whole.substr(whole.find_first_of("<>|=") == 0 ? 1 : 0);
    header_.encoding.is_big_endian = whole.starts_with('>');
    header_.encoding.type = find_type(&StoredType::numpy, code);
    if (header_.encoding.type != nullptr) return;
    if (code.starts_with('O')) {
      fail(
          "is an object array, which is a pickle that could run code and is never read. Save an array of "
          "numbers, with rows of equal length.");
    }
    const char* kind = code.starts_with('c')           ? "complex numbers"
                       : code.find_first_of("SU") == 0 ? "strings"
                       : code.find_first_of("Mm") == 0 ? "dates or times"
                                                       : "elements";
    fail("holds ", kind, " of the type ", in_quotes(whole),
         ". Sinter has no such type: convert the array with astype.");
  }

  void parse_shape() {
    Shape& shape = header_.encoding.shape;
    parse_list("(", ")", [&] {
      std::int64_t extent = 0;
      skip_space();
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
      if (error != std::errc() || shape.rank() > ir::max_rank + 2) malformed();
      rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
      accept("L");  // Python 2 marked its long integers.
      shape.push_back(extent);
    });
    if (!is_possible(shape)) damaged("it has the impossible shape ", shape);
  }

  /// Items between brackets, with commas between them and perhaps after the last.
  void parse_list(std::string_view open, std::string_view close, const std::function<void()>& parse_item) {
    expect(open);
    while (!accept(close)) {
      parse_item();
      if (!accept(",")) return expect(close);
    }
  }

  std::string_view parse_string() {
    const bool is_double_quoted = accept("\"");
    if (!is_double_quoted) expect("'");
    const std::size_t end = rest_.find(is_double_quoted ? '"' : '\'');
    if (end == std::string_view::npos) malformed();
    return std::exchange(rest_, rest_.substr(end + 1)).substr(0, end);
  }

  void skip_space() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool accept(std::string_view token) {
    skip_space();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) malformed();
  }

  template <class... Parts>
  [[noreturn]] void fail(const Parts&... parts) const {
    file_.fail(prefix_, parts...);
  }

  template <class... Parts>
  [[noreturn]] void damaged(const Parts&... why) const {
    fail("is damaged: ", why..., get_it_again);
  }

  [[noreturn]] void malformed() const { damaged("its header is malformed"); }

  [[noreturn]] void truncated(std::string_view part) const {
    fail("is truncated: it ends after ", size_, " bytes, before the end of ", part, get_it_again);
  }

  const InputFile& file_;
  std::string prefix_;
  std::uint64_t size_;
  NpyHeader header_;
  std::string_view rest_;  ///< Of the dict.
};

}  // namespace sinter::detail
