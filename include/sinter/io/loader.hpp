// Gives variables the values that a safetensors file has for their names: all of them, or none.
#pragma once

#include <sinter/io/contents.hpp>
#include <sinter/io/safetensors.hpp>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <map>
#include <set>
#include <sstream>
#include <string>
#include <vector>

namespace sinter::detail {

inline constexpr const char* checkpoint_version = "1";
inline constexpr const char* version_key = "sinter.version";
inline constexpr const char* sections_key = "sinter.sections";

/// Both functions take a name as the file has it, and may be absent.
struct NameRules {
  std::function<std::string(const std::string&)> rename;
  std::function<bool(const std::string&)> transpose;
};

class Loader {
 public:
  Loader(const std::filesystem::path& path, const Contents& contents, const NameRules& rules = {})
      : source_(path), contents_(contents) {
    contents.require_whole();
    check_version();
    const std::set<std::string> skipped = sections_not_asked_for();
    std::map<std::string, std::string> origins;
    for (const auto& [stored, tensor] : source_.tensors()) {
      const std::string name = rules.rename ? rules.rename(stored) : stored;
      if (name.empty() && !stored.empty()) continue;
      const auto wanted = contents.variables().find(name);
      if (wanted == contents.variables().end()) {
        if (!skipped.contains(stored.substr(0, stored.find('.')))) unmatched_.unexpected.push_back(stored);
        continue;
      }
      if (!origins.emplace(name, stored).second) {
        source_.file().fail("has both ", in_quotes(origins[name]), " and ", in_quotes(stored), " for ",
                            in_quotes(name), ", so nothing was loaded. Rename one to \"\" to leave it out.");
      }
      matches_[wanted->second].push_back({stored, rules.transpose && rules.transpose(stored)});
    }
    for (const auto& [name, variable] : contents.variables()) {
      if (!matches_.contains(variable)) unmatched_.missing.push_back(name);  // One name serves a tied one.
    }
  }

  [[nodiscard]] const SafetensorsReader& source() const { return source_; }
  [[nodiscard]] const UnmatchedNames& unmatched() const { return unmatched_; }

  /// Throws an `IoError` that lists every way in which the file does not fit.
  void check_fit(bool needs_all_names, const char* remedy) const {
    std::set<std::string> misshaped, mistyped;
    for (const auto& [variable, matches] : matches_) {
      const runtime::Value& wanted = *variable->value;
      for (const auto& [name, is_transposed] : matches) {
        const StoredTensor& found = source_.stored(name);
        if (const Shape shape = found.shape_as(is_transposed); shape != wanted.shape)
          misshaped.insert(ir::text(in_quotes(name), " is ", shape, is_transposed ? " once transposed" : "",
                                    ", not ", wanted.shape));
        if (found.known_type() == nullptr || !found.known_type()->converts_to(wanted.dtype))
          mistyped.insert(
              ir::text(in_quotes(name), " is ", found.type_name(), ", not ", ir::name_of(wanted.dtype)));
      }
    }
    std::string report;
    if (needs_all_names) {
      report = line("missing from the file", quoted(unmatched_.missing)) +
               line("unexpected in the file", quoted(unmatched_.unexpected));
    }
    report += line("wrong shape", misshaped) + line("wrong type", mistyped);
    if (!report.empty()) source_.file().fail("does not fit, so nothing was loaded. ", remedy, report);
  }

  /// Reads everything before it changes anything.
  void assign() const {
    runtime::Values current;
    for (const auto& [name, variable] : contents_.variables()) current.push_back(runtime::read(variable));
    runtime::evaluate(current);  // An error from before the load must not surface after it.

    runtime::Values fresh;
    for (const auto& [variable, matches] : matches_) fresh.push_back(fetch(matches, *variable->value));
    auto next = fresh.begin();
    for (const auto& [variable, matches] : matches_) runtime::write(variable, *next++);
  }

 private:
  struct Match {
    std::string name;  ///< In the file.
    bool is_transposed;
  };

  /// A file with no version is another program's.
  void check_version() const {
    const auto metadata = source_.metadata();
    const auto version = metadata.find(version_key);
    if (version == metadata.end() || version->second == checkpoint_version) return;
    source_.file().fail("is a checkpoint of format version ", in_quotes(version->second),
                        ", and this Sinter reads only version ", checkpoint_version, ". Upgrade Sinter.");
  }

  [[nodiscard]] std::set<std::string> sections_not_asked_for() const {
    std::set<std::string> sections;
    std::istringstream saved(source_.metadata()[sections_key]);
    for (std::string section; saved >> section;) sections.insert(section);
    for (const std::string& section : contents_.sections()) sections.erase(section);
    return sections;
  }

  static std::set<std::string> quoted(const std::vector<std::string>& names) {
    std::set<std::string> items;
    for (const std::string& name : names) items.insert(in_quotes(name));
    return items;
  }

  static std::string line(const std::string& label, const std::set<std::string>& items) {
    constexpr std::size_t most_shown = 8;
    std::string text;
    auto item = items.begin();
    for (std::size_t i = 0; i < std::min(items.size(), most_shown); ++i)
      text += (i == 0 ? "\n  " + label + ": " : "; ") + *item++;
    return items.size() > most_shown ? ir::text(text, "; and ", items.size() - most_shown, " more") : text;
  }

  [[nodiscard]] runtime::ValueRef fetch(const std::vector<Match>& matches, const runtime::Value& like) const {
    const auto read = [&](const Match& match) {
      return source_.read(match.name, like.dtype, like.device, match.is_transposed);
    };
    runtime::ValueRef value = read(matches[0]);
    for (std::size_t i = 1; i < matches.size(); ++i) {
      if (encode(read(matches[i])) == encode(value)) continue;
      source_.file().fail("has different values for ", in_quotes(matches[0].name), " and ",
                          in_quotes(matches[i].name),
                          ", which the model ties, so nothing was loaded. Untie them.");
    }
    return value;
  }

  SafetensorsReader source_;
  const Contents& contents_;
  std::map<runtime::VariableRef, std::vector<Match>> matches_;
  UnmatchedNames unmatched_;
};

}  // namespace sinter::detail
