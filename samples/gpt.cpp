// A small transformer learns to write like the text that it reads, one byte at a time.
#include <sinter/sinter.hpp>

#include <iostream>

#include "common/training.hpp"
#include "models/generation.hpp"
#include "models/transformer.hpp"

using namespace sinter;
using namespace samples;

Transformer make_model(const Flags& flags) {
  const std::int64_t width = flags.integer("width", 1, 1 << 16), heads = flags.integer("heads", 1, width);
  if (width % heads != 0) throw UsageError("--heads must divide --width.");
  Transformer model({.vocabulary = 256,
                     .context = flags.integer("context", 1, 1 << 20),
                     .width = width,
                     .heads = heads,
                     .layers = flags.integer("layers", 1, 256)});
  for (auto& [name, parameter] : named_parameters(model)) {
    if (name.ends_with("bias")) parameter.assign(zeros(parameter.shape()));
    if (parameter.rank() < 2) continue;
    const bool is_embedding = name == "wte.weight" || name == "wpe.weight";
    parameter.assign(normal(parameter.shape()) * (is_embedding ? 0.02 : 1 / std::sqrt(parameter.shape()[1])));
  }
  return model;
}

double mean_loss(const Transformer& model, const Tensor<Token>& windows, std::int64_t batch) {
  const auto loss_of = compile([&](const Tensor<Token>& some) { return model.loss(some); });
  double total = 0;
  for (std::int64_t first = 0; first < windows.shape()[0]; first += batch) {
    const Tensor<Token> some = slice(windows, 0, first, first + batch);
    total += loss_of(some).item() * static_cast<double>(some.size());
  }
  return total / static_cast<double>(windows.size());
}

JsonLine train(const Flags& flags, Transformer& model) {
  const std::string type = flags.choice("precision", {"fp32", "bf16", "fp16"});
  const Precision precision = type == "bf16"   ? Precision::bfloat16
                              : type == "fp16" ? Precision::float16
                                               : Precision::float32;
  const Tokens text = bytes_of(read_corpus(flags.data));
  const std::size_t split = text.size() * 9 / 10;
  const std::int64_t context = model.config.context;
  const Tensor<Token> windows =
      cut_into_windows(std::span(text).first(split), context, flags.batch, "the text's first 90%");
  const Tensor<Token> held_out =
      cut_into_windows(std::span(text).subspan(split), context, 1, "the text's last 10%");

  optim::AdamW optimizer(model, {.lr = 1e-3});
  optim::LossScaler scaler({.enabled = precision == Precision::float16});
  const auto step = compile([&](const Indices& batch) {
    const auto loss_of_batch = [&] { return model.loss(take(constant(windows), batch, 0)); };
    const auto [loss, grads] = scaler.value_and_grad(model, autocast(precision, loss_of_batch));
    scaler.step(optimizer, grads);
    return loss;
  });

  Training training(flags, windows.shape()[0], model, optimizer, scaler);
  while (!training.done()) training.record(step(training.batch()), flags.batch * context);
  return training.result("loss", mean_loss(model, held_out, flags.batch));
}

void train_and_write(const Flags& flags) {
  const Request request(flags);
  Transformer model = make_model(flags);
  JsonLine json;
  if (flags.data.empty() && flags.checkpoint_exists()) {
    load_model(flags, Parts(model));
  } else {
    json = train(flags, model);
  }
  json.add(generate(model, Spelling::by_bytes(), request));
  if (flags.json) std::cout << json;
}

int main(int argc, char** argv) {
  return run(
      argc, argv, "Trains a small transformer on the bytes of a text, and lets it write.",
      {.steps = 1000,
       .batch = 16,
       .flags = Request::flags(
           400, {{"precision", "Of the products in training: fp32, bf16 or fp16", "NAME", "fp32"},
                 {"layers", "Blocks of attention and MLP", "N", "4"},
                 {"width", "Features of each token", "N", "128"},
                 {"heads", "Attention heads", "N", "4"},
                 {"context", "Tokens that the model sees", "N", "128"}}),
       .unit = "tokens",
       .data = "A text file, or the DIR that holds input.txt. Without it, the checkpoint's model only writes",
       .held_out = "held-out"},
      train_and_write);
}
