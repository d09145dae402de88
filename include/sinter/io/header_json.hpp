// Writes and reads the header of a safetensors file.
#pragma once

#include <sinter/io/foreign.hpp>
#include <sinter/io/header.hpp>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

namespace sinter::detail {

/// All of a file that comes before its data.
inline std::string format_header(const Header& header) {
  nlohmann::json json = nlohmann::json::object();
  for (const auto& [key, value] : header.metadata) json[Header::metadata_key][key] = value;
  for (const auto& [name, tensor] : header.tensors) {
    json[name] = {{"dtype", tensor.type},
                  {"shape", std::vector(tensor.shape.begin(), tensor.shape.end())},
                  {"data_offsets", {tensor.begin, tensor.end}}};
  }
  std::string text = json.dump();
  const std::uint64_t length = (text.size() + 7) / 8 * 8;  // So that readers can map the data in place.
  text.resize(length, ' ');
  return little_endian<std::uint64_t>(length) + text;
}

/// Trusts nothing in the file: every range that it returns lies inside the file and fits its shape.
class HeaderReader {
 public:
  explicit HeaderReader(const InputFile& file) : file_(file) {}

  Header read() && {
    const std::uint64_t length = read_length();
    header_.data_start = Header::length_bytes + length;
    try {
      std::ignore =
          Json::parse(file_.read(Header::length_bytes, length),
                      [this](int depth, Event event, const Json& json) { return take(depth, event, json); });
    } catch (const Json::exception&) {
      file_.damaged("its header is not valid JSON");
    }
    check_ranges();
    return std::move(header_);
  }

 private:
  using Json = nlohmann::json;
  using Event = Json::parse_event_t;

  [[nodiscard]] std::uint64_t read_length() const {
    const std::string start = file_.read(0, std::min<std::uint64_t>(file_.size(), telltale_bytes));
    const auto length = number_at<std::uint64_t>(start, 0);
    const std::size_t first = start.find_first_not_of(" \t\r\n", Header::length_bytes);
    const bool opens_object = first != std::string::npos && start[first] == '{';

    // Signatures are consulted only now, since a true length can look like one.
    if (!opens_object || length > Header::longest) {
      if (const std::string_view kind = describe_foreign(start); !kind.empty())
        file_.fail("is not a safetensors file. It is ", kind);
      if (opens_object)
        file_.damaged("its header claims ", length, " bytes, and the limit is ", Header::longest);
      if (file_.size() > Header::length_bytes)
        file_.fail("is not a safetensors file, nor any other kind that Sinter recognises. Check the path.");
    }
    if (!opens_object || Header::length_bytes + length > file_.size()) file_.truncated("its header");
    return length;
  }

  /// Takes each entry as the parser finishes it, and has the parser drop it, so memory stays small whatever
  /// the header holds. Depth 1 is the names, 2 an entry's fields, and 3 the numbers in its lists.
  bool take(int depth, Event event, const Json& json) {
    if (depth == 0) return true;
    if (depth == 1 && event == Event::key) {
      name_ = json.get<std::string>();
      if (!names_.insert(name_).second) file_.damaged("it lists ", in_quotes(name_), " twice");
      parts_ = 0;
      return true;
    }
    const bool is_metadata = name_ == Header::metadata_key;
    if (depth > 1) {
      const bool too_much = is_metadata ? depth > 2 : depth > 3 || ++parts_ > most_parts;
      if (too_much) malformed();
      return true;
    }
    if (event == Event::object_start) return true;
    if (!json.is_object() && !(is_metadata && json.is_null())) malformed();
    if (is_metadata) {
      add_metadata(json);
    } else {
      add_tensor(json);
    }
    return false;
  }

  void add_metadata(const Json& entry) {
    for (auto item = entry.begin(); item != entry.end(); ++item) {
      if (!item->is_string()) file_.damaged("its metadata ", in_quotes(item.key()), " is not a string");
      header_.metadata[item.key()] = item->get<std::string>();
    }
  }

  void add_tensor(const Json& entry) {
    const auto type = entry.find("dtype");
    const ir::Ints range = sizes(entry, "data_offsets");
    if (type == entry.end() || !type->is_string() || range.size() != 2 || range[0] > range[1]) malformed();
    const StoredTensor tensor{type->get<std::string>(), sizes(entry, "shape"),
                              static_cast<std::uint64_t>(range[0]), static_cast<std::uint64_t>(range[1])};
    if (!is_possible(tensor.shape))
      file_.damaged(in_quotes(name_), " has the impossible shape ", tensor.shape);
    if (const StoredType* known = tensor.known_type();
        known != nullptr && tensor.end - tensor.begin != known->bytes_for(tensor.shape)) {
      file_.damaged(in_quotes(name_), " has ", tensor.end - tensor.begin, " bytes, but ", known->name, ' ',
                    tensor.shape, " needs ", known->bytes_for(tensor.shape));
    }
    header_.tensors.emplace(name_, tensor);
  }

  [[nodiscard]] ir::Ints sizes(const Json& entry, const char* field) const {
    const auto list = entry.find(field);
    if (list == entry.end() || !list->is_array()) malformed();
    ir::Ints numbers;
    for (const Json& number : *list) {
      if (!number.is_number_unsigned() || number.get<std::int64_t>() < 0) malformed();
      numbers.push_back(number.get<std::int64_t>());
    }
    return numbers;
  }

  /// The format has the tensors cover the data exactly, so loading never takes more than the file's size.
  void check_ranges() const {
    std::vector<std::tuple<std::uint64_t, std::uint64_t, std::string_view>> ranges;
    ranges.reserve(header_.tensors.size());
    for (const auto& [name, tensor] : header_.tensors) ranges.emplace_back(tensor.begin, tensor.end, name);
    std::sort(ranges.begin(), ranges.end());

    const std::uint64_t available = file_.size() - header_.data_start;
    std::uint64_t covered = 0;
    for (const auto& [begin, end, name] : ranges) {
      if (begin != covered)
        file_.damaged(in_quotes(name),
                      begin < covered ? " overlaps another tensor" : " comes after a gap in the data");
      if (end > available) file_.truncated(in_quotes(name));
      covered = end;
    }
    if (covered < available) file_.damaged(available - covered, " bytes at its end belong to no tensor");
  }

  [[noreturn]] void malformed() const { file_.damaged("its entry for ", in_quotes(name_), " is malformed"); }

  static constexpr int most_parts = 4 * ir::max_rank;  ///< Ample for the keys and numbers of one tensor.

  const InputFile& file_;
  Header header_;
  std::set<std::string> names_;
  std::string name_;  ///< Of the entry being parsed.
  int parts_ = 0;
};

}  // namespace sinter::detail
