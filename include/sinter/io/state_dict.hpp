// Loading weights that were named and laid out for another program's model.
#pragma once

#include <sinter/io/contents.hpp>
#include <sinter/io/safetensors.hpp>

#ifdef SINTER_WITH_DEFINITIONS
#include <sinter/io/loader.hpp>
#endif

#include <filesystem>
#include <functional>
#include <string>
#include <utility>
#include <vector>

namespace sinter {

/// Both functions are given a name as the file has it.
struct StateDictOptions {
  /// The name in the module, or "" to leave the tensor out.
  std::function<std::string(const std::string&)> rename{};
  /// Whether to reverse the tensor's axes, as for a linear layer's weight that is stored as in x out.
  std::function<bool(const std::string&)> transpose{};
  /// Whether a name that only the module or only the file has is an error.
  bool strict = true;
};

/// A `rename` that replaces whole parts of a name, rule after rule: `{{"module", ""}, {"fc1", "layers.0"}}`
/// turns "module.fc1.bias" into "layers.0.bias", and leaves "fc10" alone.
inline auto replacing(std::vector<std::pair<std::string, std::string>> rules) {
  for (auto& rule : rules) {
    for (std::string* parts : {&rule.first, &rule.second}) {
      parts->insert(0, parts->starts_with('.') ? "" : ".");
      if (!parts->ends_with('.')) *parts += '.';
    }
    if (rule.first == ".")
      throw Error("replacing: a rule has nothing to replace. Name a part, such as \"fc1\".");
  }
  return [dotted_rules = std::move(rules)](const std::string& original) {
    std::string name = '.' + original + '.';
    for (const auto& [from, to] : dotted_rules) {
      for (std::size_t at = name.find(from); at != std::string::npos;
           at = name.find(from, at + to.size() - 1))
        name.replace(at, from.size(), to);
    }
    return name.size() > 2 ? name.substr(1, name.size() - 2) : std::string();
  };
}

namespace detail {

UnmatchedNames load_by_name(const std::filesystem::path& path, const Contents& contents,
                            const StateDictOptions& options);

#ifdef SINTER_WITH_DEFINITIONS
SINTER_DEFINITION UnmatchedNames load_by_name(const std::filesystem::path& path, const Contents& contents,
                                              const StateDictOptions& options) {
  const Loader loader(path, contents, {options.rename, options.transpose});
  loader.check_fit(options.strict, "Match it up with the options rename, transpose and strict.");
  loader.assign();
  return loader.unmatched();
}
#endif

}  // namespace detail

/// Loads a safetensors file into `module` by name, converting its types. Either every variable that has a
/// match changes, or an `IoError` says what does not fit and none does. Returns the names left over.
template <class Module>
UnmatchedNames load_state_dict(const std::filesystem::path& path, Module& module,
                               const StateDictOptions& options = {}) {
  static_assert(!std::is_const_v<Module>,
                "sinter::load_state_dict changes the module, so that cannot be const.");
  return detail::load_by_name(path, detail::Contents(module), options);
}

}  // namespace sinter
