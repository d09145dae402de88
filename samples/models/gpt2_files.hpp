// GPT-2 and its kin, as transformers reads and writes them.
#pragma once

#include <filesystem>

#include "folder.hpp"
#include "generation.hpp"
#include "transformer.hpp"

namespace samples {

class Gpt2Files {
 public:
  /// Reads the configuration and the tokenizer in the folder that --model names, and prepares that of --save.
  explicit Gpt2Files(const Flags& flags);

  void load(Transformer& model) const;
  /// Writes the model, with copies of the other files, if --save was given.
  void save(const Transformer& model) const;

  TransformerConfig config{};
  Spelling spelling{};

 private:
  ModelFolder folder_;
  std::filesystem::path destination_;
};

}  // namespace samples
