// Saving and restoring a model with its optimizers.
#pragma once

#include <sinter/io/contents.hpp>
#include <sinter/io/safetensors.hpp>

#include <filesystem>
#include <map>
#include <set>
#include <sstream>
#include <string>
#include <vector>

namespace sinter {
namespace detail {

inline constexpr const char* checkpoint_version = "1";
inline constexpr const char* version_key = "sinter.version";
inline constexpr const char* sections_key = "sinter.sections";

inline void save_contents(const std::filesystem::path& path, const Contents& contents) {
  std::map<std::string, runtime::ValueRef> tensors;
  for (const auto& [name, variable] : contents.variables()) tensors[name] = runtime::read(variable);
  std::string sections;
  for (const std::string& section : contents.sections()) sections += (sections.empty() ? "" : " ") + section;
  write_safetensors(path, tensors, {{version_key, checkpoint_version}, {sections_key, sections}});
}

/// Finds every way in which a file does not fit before it changes any variable.
class Loader {
 public:
  Loader(const std::filesystem::path& path, const Contents& contents) : source_(path), contents_(contents) {
    for (const auto& [name, variable] : contents.variables()) {
      if (source_.contains(name)) stored_names_[variable].push_back(name);
    }
  }

  void load() const {
    check_version();
    check_fit();
    runtime::Values current;
    for (const auto& [variable, names] : stored_names_) current.push_back(runtime::read(variable));
    runtime::evaluate(current);  // An error from before the load must not surface after it.

    runtime::Values fresh;
    for (const auto& [variable, names] : stored_names_)
      fresh.push_back(fetch(names, variable->value->device));
    auto next = fresh.begin();
    for (const auto& [variable, names] : stored_names_) runtime::write(variable, *next++);
  }

 private:
  /// A file with no version is another program's, and is taken as a model alone.
  void check_version() const {
    const auto metadata = source_.metadata();
    const auto version = metadata.find(version_key);
    if (version == metadata.end() || version->second == checkpoint_version) return;
    source_.file().fail("is a checkpoint of format version ", in_quotes(version->second),
                        ", and this Sinter reads only version ", checkpoint_version, ". Upgrade Sinter.");
  }

  void check_fit() const {
    std::vector<std::string> missing, unexpected, misshaped, mistyped;
    for (const auto& [name, variable] : contents_.variables()) {
      if (!stored_names_.contains(variable)) missing.push_back(in_quotes(name));
      if (!source_.contains(name)) continue;  // One name is enough for a tied variable.
      const StoredTensor& found = source_.stored(name);
      const runtime::Value& wanted = *variable->value;
      if (found.shape != wanted.shape)
        misshaped.push_back(ir::text(in_quotes(name), " is ", found.shape, ", not ", wanted.shape));
      if (found.dtype() != wanted.dtype)
        mistyped.push_back(
            ir::text(in_quotes(name), " is ", found.type_name(), ", not ", ir::name_of(wanted.dtype)));
    }
    const std::set<std::string> skipped = sections_not_asked_for();
    for (const std::string& name : source_.names()) {
      if (!contents_.variables().contains(name) && !skipped.contains(name.substr(0, name.find('.'))))
        unexpected.push_back(in_quotes(name));
    }

    const std::string report = line("missing from the file", missing) +
                               line("unexpected in the file", unexpected) + line("wrong shape", misshaped) +
                               line("wrong type", mistyped);
    if (report.empty()) return;
    source_.file().fail(
        "does not fit, so nothing was loaded. Build the model and optimizer as they were saved, ",
        "or pick tensors with load_safetensors.", report);
  }

  [[nodiscard]] std::set<std::string> sections_not_asked_for() const {
    std::set<std::string> sections;
    std::istringstream saved(source_.metadata()[sections_key]);
    for (std::string section; saved >> section;) sections.insert(section);
    for (const std::string& section : contents_.sections()) sections.erase(section);
    return sections;
  }

  static std::string line(const std::string& label, const std::vector<std::string>& items) {
    constexpr std::size_t most_shown = 8;
    std::string text;
    for (std::size_t i = 0; i < std::min(items.size(), most_shown); ++i)
      text += (i == 0 ? "\n  " + label + ": " : "; ") + items[i];
    return items.size() > most_shown ? ir::text(text, "; and ", items.size() - most_shown, " more") : text;
  }

  /// The value of the variable that goes by `names`.
  [[nodiscard]] runtime::ValueRef fetch(const std::vector<std::string>& names, Device device) const {
    const StoredTensor& tensor = source_.stored(names[0]);
    std::string bytes = source_.bytes_of(tensor);
    for (std::size_t i = 1; i < names.size(); ++i) {
      if (source_.bytes_of(source_.stored(names[i])) == bytes) continue;
      source_.file().fail("has different values for ", in_quotes(names[0]), " and ", in_quotes(names[i]),
                          ", which the model ties, so nothing was loaded. Untie them.");
    }
    return upload_stored(tensor, std::move(bytes), device);
  }

  Safetensors source_;
  const Contents& contents_;
  std::map<runtime::VariableRef, std::vector<std::string>> stored_names_;
};

}  // namespace detail

/// Writes the parameters and states of `model`, and of any optimizers or further modules, to one safetensors
/// file. Whatever happens meanwhile, `path` holds either what it held or the whole new checkpoint. A pending
/// `IndexError` is thrown first.
template <class Module, class... Others>
void save(const std::filesystem::path& path, const Module& model, const Others&... others) {
  detail::save_contents(path, detail::Contents(model, others...));
}

/// Restores what `save` wrote, or a PyTorch state dict, with each variable staying on its device. Names,
/// shapes and types must match, or an `IoError` lists the differences and nothing changes. What was saved
/// after the model may be left out.
template <class Module, class... Others>
void load(const std::filesystem::path& path, Module& model, Others&... others) {
  static_assert(!std::is_const_v<Module> && (!std::is_const_v<Others> && ...),
                "sinter::load changes what it loads into, so that cannot be const.");
  detail::Loader(path, detail::Contents(model, others...)).load();
}

}  // namespace sinter
