// Saving and restoring a run: the model, its optimizers, the place in the data and the random generator.
#pragma once

#include <sinter/io/contents.hpp>
#include <sinter/io/safetensors.hpp>

#ifdef SINTER_WITH_DEFINITIONS
#include <sinter/io/loader.hpp>
#endif

#include <charconv>
#include <filesystem>
#include <map>
#include <optional>
#include <string>

namespace sinter {
namespace detail {

void save_contents(const std::filesystem::path& path, const Contents& contents);
void load_contents(const std::filesystem::path& path, const Contents& contents);

#ifdef SINTER_WITH_DEFINITIONS

inline constexpr const char* seed_key = "sinter.random.seed";
inline constexpr const char* draws_key = "sinter.random.draws";

SINTER_DEFINITION void save_contents(const std::filesystem::path& path, const Contents& contents) {
  contents.require_whole();
  NamedValues tensors;
  for (const auto& [name, variable] : contents.variables()) tensors.add(name, runtime::read(variable));
  std::string sections;
  for (const std::string& section : contents.sections()) sections += (sections.empty() ? "" : " ") + section;
  std::map<std::string, std::string> metadata{{version_key, checkpoint_version}, {sections_key, sections}};
  if (!sections.empty()) {
    const runtime::RandomState generator = runtime::random_state();
    metadata[seed_key] = std::to_string(generator.seed);
    metadata[draws_key] = std::to_string(generator.draws);
  }
  write_safetensors(path, tensors, metadata);
}

inline std::uint64_t number_in_metadata(const SafetensorsReader& source, const char* key) {
  const std::string text = source.metadata()[key];
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) {
    source.file().fail("cannot resume a run: its metadata has no number for \"", key,
                       "\". Load the model alone, or use a file that save wrote.");
  }
  return number;
}

SINTER_DEFINITION void load_contents(const std::filesystem::path& path, const Contents& contents) {
  const Loader loader(path, contents);
  loader.check_fit(true, "Build the model and optimizer as they were saved, or use load_state_dict.");
  std::optional<runtime::RandomState> generator;
  if (!contents.sections().empty())
    generator = {number_in_metadata(loader.source(), seed_key),
                 number_in_metadata(loader.source(), draws_key)};
  loader.assign();
  if (generator) runtime::set_random_state(*generator);
}

#endif

}  // namespace detail

/// Writes the parameters and states of `model` to one safetensors file. Optimizers, batch loaders and further
/// modules may follow, and then the random generator is saved too. Whatever happens meanwhile, `path` holds
/// either what it held or the whole new checkpoint. A pending `IndexError` is thrown first.
template <class Module, class... Others>
void save(const std::filesystem::path& path, const Module& model, const Others&... others) {
  detail::save_contents(path, detail::Contents(model, others...));
}

/// Restores what `save` wrote, with each variable keeping its device and type. Names and shapes must match,
/// or an `IoError` lists the differences and nothing changes. What was saved after the model may be left out;
/// the model alone leaves the random generator as it is, and may come from a PyTorch state dict.
template <class Module, class... Others>
void load(const std::filesystem::path& path, Module& model, Others&... others) {
  static_assert(!std::is_const_v<Module> && (!std::is_const_v<Others> && ...),
                "sinter::load changes what it loads into, so that cannot be const.");
  detail::load_contents(path, detail::Contents(model, others...));
}

}  // namespace sinter
