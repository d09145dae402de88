// GPT-2, with its published weights, continues a text. It can first be fine-tuned on another.
#include <sinter/sinter.hpp>

#include <iostream>

#include "common/training.hpp"
#include "models/gpt2_files.hpp"

using namespace sinter;
using namespace samples;

/// Returns the loss of each step.
std::vector<double> finetune(const Flags& flags, Transformer& model, const Spelling& spelling) {
  const std::int64_t context = flags.has("context") ? flags.integer("context", 1, model.config.context)
                                                    : std::min<std::int64_t>(128, model.config.context);
  const Tensor<Token> windows = cut_into_windows(spelling.encode(read_utf8(flags.path("finetune"))), context,
                                                 flags.batch, "the text of --finetune");
  optim::AdamW optimizer(model, {.lr = flags.real("lr", 0, 1)});
  const auto step = compile([&](const Indices& batch) {
    const auto [loss, grads] =
        value_and_grad(model, [&] { return model.loss(take(constant(windows), batch, 0)); });
    optimizer.step(grads);
    return loss;
  });

  std::vector<double> losses;
  Training training(flags, windows.shape()[0], model, optimizer);
  while (!training.done()) {
    const Tensor<> loss = step(training.batch());
    if (flags.json) losses.push_back(loss.item());
    training.record(loss, flags.batch * context);
  }
  return losses;
}

void continue_text(const Flags& flags) {
  const Request request(flags);
  const std::filesystem::path logits = flags.output("logits");
  const Gpt2Files files(flags);
  Transformer model(files.config);
  files.load(model);

  JsonLine json;
  if (flags.has("finetune")) {
    json.add("losses", finetune(flags, model, files.spelling));
  } else if (flags.has("checkpoint")) {
    load_model(flags, Parts(model));
  }
  files.save(model);

  set_training(model, false);
  if (!logits.empty()) {
    const Tokens prompt = visible_prompt(model, files.spelling, request);
    write_logits(logits, compile(std::cref(model))(tensor(prompt, {1, std::ssize(prompt)})));
  }
  json.add(generate(model, files.spelling, request));
  if (flags.json) std::cout << json;
}

int main(int argc, char** argv) {
  return run(argc, argv, "Continues a text with GPT-2, which it can fine-tune first.",
             {.batch = 4,
              .flags = Request::flags(
                  64, {{"model", "The folder with config.json, model.safetensors and the tokenizer", "DIR"},
                       {"logits", "Save the logits at each token of the prompt in FILE, as .npy", "FILE"},
                       {"finetune", "First train on the text in FILE", "FILE"},
                       {"context", "Tokens in each example (default: 128)", "N"},
                       {"lr", "AdamW's learning rate", "X", "5e-5"},
                       {"dropout", "Probability of dropout in training", "P", "0"},
                       {"save", "Save the model in DIR, for --model or for transformers", "DIR"}}),
              .unit = "tokens",
              .data = ""},
             continue_text);
}
