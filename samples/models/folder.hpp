// A model's files, as the Hugging Face hub publishes them.
#pragma once

#include <sinter/tensor.hpp>

#include <filesystem>
#include <functional>
#include <string>

#include "common/training.hpp"

namespace samples {

class ModelFolder {
 public:
  /// The folder that --model names. Errors say how to download `example`, a model's name on the hub.
  ModelFolder(const Flags& flags, std::string example);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] bool has(const std::string& name) const;
  /// The file must be there.
  [[nodiscard]] std::filesystem::path file(const std::string& name) const;

  /// Loads the weights. The functions are those of `sinter::StateDictOptions`.
  void load(const Parts& model, const std::function<std::string(const std::string&)>& rename = {},
            const std::function<bool(const std::string&)>& transpose = {}) const;

  static constexpr const char* weights = "model.safetensors";

 private:
  [[nodiscard]] std::string how_to_download() const;

  std::filesystem::path path_;
  std::string example_;
};

/// Writes a file for `numpy.load`.
void write_logits(const std::filesystem::path& path, const sinter::Tensor<>& logits);

}  // namespace samples
