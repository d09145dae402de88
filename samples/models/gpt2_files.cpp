#include "gpt2_files.hpp"

#include <sinter/io/safetensors.hpp>

#include <unistd.h>

#include <memory>
#include <string>
#include <string_view>
#include <system_error>

#include "common/stream.hpp"
#include "json_file.hpp"
#include "tokenizer.hpp"

namespace samples {
namespace {

constexpr std::string_view body_prefix = "transformer.";

TransformerConfig read_gpt2_config(const JsonFile& file) {
  if (file["model_type"] != "gpt2") file.refuse("model_type", "\"gpt2\"");
  file.require("activation_function", {"gelu_new", "gelu_fast", "gelu_pytorch_tanh"});
  file.require("scale_attn_weights", {true});
  file.require("scale_attn_by_inverse_layer_idx", {false});
  file.require("add_cross_attention", {false});
  const std::int64_t width = file.size("n_embd", 768, 1 << 16), heads = file.size("n_head", 12);
  if (width % heads != 0) file.refuse("n_head", "a number that divides n_embd");
  return {.vocabulary = file.size("vocab_size", 50257),
          .context = file.size("n_positions", 1024),
          .width = width,
          .heads = heads,
          .layers = file.size("n_layer", 12, 256),
          .hidden = file.size("n_inner", 4 * width),
          .eps = file.get("layer_norm_epsilon", 1e-5),
          .ties_head = file.get("tie_word_embeddings", true),
          .head_has_bias = false};
}

/// GPT-2's own layers keep their weights as (inputs, outputs).
bool is_stored_transposed(const std::string& name) {
  return name.find(".c_") != std::string::npos && name.ends_with(".weight");
}

/// A mistyped path is better found before training than after.
void prepare_destination(const std::filesystem::path& destination, const std::filesystem::path& source) {
  std::error_code failure;
  if (std::filesystem::equivalent(destination, source, failure))
    throw UsageError("--save would overwrite the model. Name another folder.");
  std::filesystem::create_directories(destination, failure);
  if (failure || ::access(destination.c_str(), W_OK) != 0)
    throw UsageError(sinter::ir::text("--save cannot make the folder ", destination,
                                      ". Choose a place that can be written."));
}

}  // namespace

Gpt2Files::Gpt2Files(const Flags& flags)
    : folder_(flags, "openai-community/gpt2"), destination_(flags.path("save")) {
  const JsonFile file(folder_.file("config.json"));
  config = read_gpt2_config(file);
  config.dropout = flags.real("dropout", 0, 0.99);
  const auto tokenizer = std::make_shared<const Tokenizer>(folder_);
  spelling = {.encode = [tokenizer](const std::string& text) { return tokenizer->encode(text); },
              .decode = [tokenizer](Token token) { return tokenizer->decode(token); },
              .start = file.get<Token>("bos_token_id", 50256),
              .end = file.get<Token>("eos_token_id", 50256)};
  if (!destination_.empty()) prepare_destination(destination_, folder_.path());
}

void Gpt2Files::load(Transformer& model) const {
  const auto rename = [&](const std::string& name) -> std::string {
    const bool is_mask = name.ends_with(".attn.bias") || name.ends_with(".attn.masked_bias");
    return is_mask ? "" : name.substr(name.starts_with(body_prefix) ? body_prefix.size() : 0);
  };
  folder_.load(Parts(model), rename, is_stored_transposed);
}

void Gpt2Files::save(const Transformer& model) const {
  if (destination_.empty()) return;
  sinter::NamedTensors tensors;
  for (const auto& [name, parameter] : sinter::named_parameters(model)) {
    const sinter::Tensor<> value = parameter;
    tensors.add(name.starts_with("lm_head") ? name : std::string(body_prefix) + name,
                is_stored_transposed(name) ? sinter::Tensor<>(transpose(value)) : value);
  }
  sinter::save_safetensors(destination_ / ModelFolder::weights, tensors, {{"format", "pt"}});
  for (const char* name : {"config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json",
                           "vocab.json", "merges.txt", "added_tokens.json", "special_tokens_map.json"}) {
    if (!folder_.has(name)) continue;
    sinter::detail::ReplacementFile copy(destination_ / name);
    copy.write(Stream(folder_.file(name)).read_all());
    copy.commit();
  }
}

}  // namespace samples
