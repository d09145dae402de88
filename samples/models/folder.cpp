#include "folder.hpp"

#include <sinter/io/loader.hpp>
#include <sinter/io/npy.hpp>

#include <system_error>
#include <utility>

#include "common/stream.hpp"

namespace samples {

ModelFolder::ModelFolder(const Flags& flags, std::string example)
    : path_(flags.path("model")), example_(std::move(example)) {
  using sinter::ir::text;
  std::error_code absent;
  if (path_.empty()) throw UsageError("--model is needed. " + how_to_download());
  if (std::filesystem::is_regular_file(path_, absent))
    throw UsageError(text("--model is the file ", path_, ". Name the folder that holds it and config.json."));
  if (!std::filesystem::is_directory(path_, absent))
    throw DataError(text("there is no folder ", path_, ". ", how_to_download()));
}

bool ModelFolder::has(const std::string& name) const {
  std::error_code absent;
  return std::filesystem::exists(path_ / name, absent);
}

std::filesystem::path ModelFolder::file(const std::string& name) const {
  if (has(name)) return path_ / name;
  std::string remedy = how_to_download();
  if (name == weights && (has("pytorch_model.bin") || has("model.safetensors.index.json")))
    remedy =
        "Its weights are pickled, or in several files. Load them in Python, and save them as one safetensors "
        "file.";
  throw DataError(sinter::ir::text(path_, " has no ", name, ". ", remedy));
}

void ModelFolder::load(const Parts& model, const std::function<std::string(const std::string&)>& rename,
                       const std::function<bool(const std::string&)>& transpose) const {
  const sinter::detail::Loader loader(file(weights), model, {rename, transpose});
  loader.check_fit(true, "config.json describes another model. Take both files from the same one.");
  loader.assign();
}

std::string ModelFolder::how_to_download() const {
  return "To get a model, run\n  pip install huggingface_hub && hf download " + example_ +
         " --include '*.json' --include model.safetensors --local-dir DIR\nand name DIR with --model.";
}

void write_logits(const std::filesystem::path& path, const sinter::Tensor<>& logits) {
  sinter::save_npy(path, logits);
}

}  // namespace samples
