// Whole training steps: forward, backward and the update.
#include "source.hpp"
#include "workloads.hpp"

#include <cmath>
#include <memory>
#include <string>
#include <utility>

using namespace sinter;

namespace bench {
namespace {

using Labels = Tensor<std::int64_t>;

struct Mlp {
  nn::Linear<> fc1, fc2, out;
  SINTER_MODULE(Mlp, fc1, fc2, out);

  [[nodiscard]] Tensor<> loss(const Tensor<>& x, const Labels& labels) const {
    return cross_entropy(out(relu(fc2(relu(fc1(x))))), labels);
  }
};

struct Vae {
  nn::Linear<> enc{784, 400}, latent{400, 40}, dec{20, 400}, out{400, 784};
  SINTER_MODULE(Vae, enc, latent, dec, out);

  [[nodiscard]] Tensor<> loss(const Tensor<>& x) const {
    const Tensor<> moments = latent(relu(enc(x)));
    const Tensor<> mean = slice(moments, 1, 0, 20), logvar = slice(moments, 1, 20, 40);
    const Tensor<> logits = out(relu(dec(mean + normal(mean.shape()) * exp(0.5 * logvar))));
    return (sum(softplus(logits) - logits * x) + 0.5 * sum(square(mean) + exp(logvar) - logvar - 1)) /
           x.shape()[0];
  }
};

struct Cnn {
  nn::Conv2d<> conv0{1, 32, 3, {.padding = 1, .bias = false}},
      conv1{32, 64, 3, {.padding = 1, .bias = false}};
  nn::BatchNorm<> bn0{32}, bn1{64};
  nn::Linear<> out{3136, 10};
  SINTER_MODULE(Cnn, conv0, conv1, bn0, bn1, out);

  [[nodiscard]] Tensor<> loss(const Tensor<>& x, const Labels& labels) const {
    const Tensor<> features = max_pool2d(relu(bn1(conv1(max_pool2d(relu(bn0(conv0(x))), 2)))), 2);
    return cross_entropy(out(reshape(permute(features, {0, 2, 3, 1}), {-1, 3136})), labels);
  }
};

struct Lstm {
  nn::LSTM<> layer{256, 512};
  SINTER_MODULE(Lstm, layer);

  [[nodiscard]] Tensor<> loss(const Tensor<>& x) const { return mean(square(layer(x).first)); }
};

struct Gpt {
  static constexpr std::int64_t width = 128, heads = 4, context = 128, vocabulary = 256;

  struct Block {
    nn::LayerNorm<> ln1{width}, ln2{width};
    nn::Linear<> qkv{width, 3 * width}, proj{width, width}, up{width, 4 * width}, down{4 * width, width};
    SINTER_MODULE(Block, ln1, qkv, proj, ln2, up, down);

    Tensor<> operator()(Tensor<> x) const {
      const Tensor<> all =
          permute(reshape(qkv(ln1(x)), {-1, context, 3, heads, width / heads}), {2, 0, 3, 1, 4});
      const Tensor<> attended = scaled_dot_product_attention(all[0], all[1], all[2], {.causal = true});
      x += proj(reshape(permute(attended, {0, 2, 1, 3}), x.shape()));
      return x + down(gelu_tanh(up(ln2(x))));
    }
  };

  std::vector<Block> blocks;
  nn::Embedding<> tokens{vocabulary, width};
  Parameter<> positions{zeros({context, width})};
  nn::LayerNorm<> ln{width};
  nn::Linear<> out{width, vocabulary};
  SINTER_MODULE(Gpt, tokens, positions, blocks, ln, out);

  [[nodiscard]] Tensor<> loss(const Labels& text, const Labels& next) const {
    Tensor<> x = tokens(text) + positions;
    for (const Block& block : blocks) x = block(x);
    return cross_entropy(reshape(out(ln(x)), {-1, vocabulary}), reshape(next, {-1}));
  }
};

/// Gives the parameters the values that the peers start from.
void initialise(std::vector<std::pair<std::string, Parameter<>>> parameters, Source& source) {
  for (auto& [name, parameter] : parameters) {
    const Shape shape = parameter.shape();
    const std::int64_t inputs = shape.elements() / shape[0];
    if (shape.rank() > 1) parameter.assign(source.bell(shape, 1 / std::sqrt(inputs)));
    if (name.find("bias") != std::string::npos) parameter.assign(zeros(shape));
  }
}

template <class Optimizer, class Model, class... Batch>
Run training(Model made, const typename Optimizer::Options& options, Source& source, const Batch&... batch) {
  const auto model = std::make_shared<Model>(std::move(made));
  initialise(named_parameters(*model), source);
  const auto optimizer = std::make_shared<Optimizer>(*model, options);
  const auto step = compile([model, optimizer](const Batch&... data) {
    const auto [loss, grads] = value_and_grad(*model, [&] { return model->loss(data...); });
    optimizer->step(grads);
    return loss;
  });
  return [=](int repeats) {
    for (int i = 1; i < repeats; ++i) step(batch...);
    const Tensor<> loss = step(batch...);
    static_cast<void>(loss.item());
    return Tensors{loss};
  };
}

// A layer has three products of one size: its output and two gradients. The first needs none for its input.

auto mlp(std::int64_t size, const Shape& widths) {
  return [=](double scale) {
    Source source;
    const std::int64_t batch = scaled(size, scale), a = widths[0], b = widths[1], c = widths[2],
                       d = widths[3];
    const Tensor x = source.bell({batch, a});
    const Labels labels = source.integers({batch}, d);
    return Prepared{training<optim::Adam>(Mlp{{a, b}, {b, c}, {c, d}}, {}, source, x, labels), 0,
                    batch * (2 * a * b + 3 * b * c + 3 * c * d)};
  };
}

Prepared cnn(double scale) {
  Source source;
  const std::int64_t batch = scaled(64, scale);
  const Tensor x = source.bell({batch, 1, 28, 28});
  const Labels labels = source.integers({batch}, 10);
  return {training<optim::SGD>(Cnn{}, {.lr = 1e-3, .momentum = 0.9}, source, x, labels), 0,
          batch * (2 * 28 * 28 * 9 * 32 + 3 * 14 * 14 * 9 * 32 * 64 + 3 * 3136 * 10)};
}

Prepared vae(double scale) {
  Source source;
  const std::int64_t batch = scaled(128, scale);
  return {training<optim::Adam>(Vae{}, {}, source, source.uniform({batch, 784})), 0,
          batch * 400 * (2 * 784 + 3 * (40 + 20 + 784))};
}

Prepared lstm(double scale) {
  Source source;
  const std::int64_t batch = scaled(64, scale);
  return {training<optim::Adam>(Lstm{}, {}, source, source.bell({64, batch, 256})), 0,
          64 * batch * 2048 * (2 * 256 + 3 * 512)};
}

auto gpt(std::int64_t blocks) {
  return [blocks](double scale) {
    Source source;
    const Shape shape{scaled(16, scale), Gpt::context};
    const Labels text = source.integers(shape, Gpt::vocabulary),
                 next = source.integers(shape, Gpt::vocabulary);
    Gpt model{std::vector<Gpt::Block>(static_cast<std::size_t>(blocks))};
    // Attention's two products count half, as half of their terms are masked.
    const std::int64_t per_token = (blocks * (12 * Gpt::width + Gpt::context) + Gpt::vocabulary) * Gpt::width;
    return Prepared{training<optim::AdamW>(std::move(model), {}, source, text, next), 0,
                    3 * shape.elements() * per_token};
  };
}

}  // namespace

std::vector<Workload> model_workloads() {
  return {{"mlp", mlp(128, {784, 256, 128, 10})},
          {"mlp_odd", mlp(127, {787, 251, 131, 11})},
          {"cnn", cnn},
          {"vae", vae},
          {"gpt", gpt(4)},
          {"gpt_48", gpt(48)},
          {"lstm", lstm}};
}

}  // namespace bench
