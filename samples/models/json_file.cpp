#include "json_file.hpp"

#include <algorithm>
#include <utility>

#include "common/stream.hpp"
#include "corpus.hpp"

namespace samples {

JsonFile::JsonFile(std::filesystem::path path) : path_(std::move(path)) {
  try {
    root_ = nlohmann::json::parse(read_utf8(path_));
  } catch (const nlohmann::json::exception& error) {
    const std::string message = error.what();
    damaged(message.substr(message.find("] ") + 2, 200));
  }
  if (!root_.is_object()) damaged("it is not a JSON object");
}

const nlohmann::json& JsonFile::operator[](const std::string& name) const {
  static const nlohmann::json absent;
  const nlohmann::json::json_pointer place('/' + name);
  return root_.contains(place) ? root_.at(place) : absent;
}

std::int64_t JsonFile::size(const std::string& name, std::int64_t usual, std::int64_t most) const {
  const nlohmann::json& value = (*this)[name];
  if (value.is_null()) return usual;
  if (!value.is_number_integer() || value < 1 || value > most)
    refuse(name, "a whole number from 1 to " + std::to_string(most));
  return value;
}

void JsonFile::require(const std::string& name, const std::vector<nlohmann::json>& supported) const {
  const nlohmann::json& value = (*this)[name];
  if (value.is_null() || std::find(supported.begin(), supported.end(), value) != supported.end()) return;
  std::string list;
  for (const nlohmann::json& each : supported) list += (list.empty() ? "" : " or ") + each.dump();
  refuse(name, list);
}

void JsonFile::refuse(const std::string& name, const std::string& needed) const {
  const nlohmann::json& value = (*this)[name];
  const std::string found = value.is_null() ? "nothing" : value.dump(-1, ' ', true).substr(0, 60);
  throw DataError(sinter::ir::text('"', path_.string(), "\" has ", found, " for \"", name,
                                   "\". This sample needs ", needed, '.'));
}

void JsonFile::damaged(const std::string& cause) const {
  throw DataError(sinter::ir::text('"', path_.string(), "\" is damaged: ", cause, ". Download it again."));
}

}  // namespace samples
