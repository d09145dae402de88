// A variational autoencoder (Kingma and Welling, 2014) learns to draw clothes like those of Fashion-MNIST.
#include <sinter/sinter.hpp>

#include "common/fashion_mnist.hpp"
#include "common/pictures.hpp"
#include "common/training.hpp"

using namespace sinter;
using namespace samples;

constexpr int pixels = 784, hidden = 400, latents = 20;

/// Turns features into a normal distribution, whose sigma is learned unless it is given.
struct Gaussian {
  std::optional<double> sigma;
  nn::Linear<> linear{hidden, sigma ? latents : 2 * latents};
  SINTER_MODULE(Gaussian, sigma, linear);

  /// A draw from it, and its KL divergence from the standard normal.
  std::pair<Tensor<>, Tensor<>> operator()(const Tensor<>& features) const {
    const Tensor<> all = linear(features), mean = slice(all, 1, 0, latents);
    const Tensor<> log_variance =
        sigma ? full_like(mean, 2 * std::log(*sigma)) : Tensor(slice(all, 1, latents, 2 * latents));
    return {mean + normal(mean.shape()) * exp(0.5 * log_variance),
            0.5 * sum(square(mean) + exp(log_variance) - log_variance - 1)};
  }
};

struct Vae {
  Gaussian gaussian;
  nn::Linear<> encoder{pixels, hidden}, decoder{latents, hidden}, output{hidden, pixels};
  SINTER_MODULE(Vae, encoder, gaussian, decoder, output);

  [[nodiscard]] Tensor<> logits(const Tensor<>& z) const { return output(relu(decoder(z))); }

  /// Summed over the images. With a weight of 1, this is the negative evidence lower bound.
  [[nodiscard]] Tensor<> loss(const Tensor<>& images, double kl_weight) const {
    const Tensor<> x = reshape(images, {-1, pixels});
    const auto [z, kl] = gaussian(relu(encoder(x)));
    return binary_cross_entropy_with_logits(logits(z), x, {.reduction = Reduction::sum}) + kl_weight * kl;
  }
};

void train(const Flags& flags, Vae& model) {
  const double kl_weight = flags.real("kl-weight", 0, 1000);
  const FashionMnist data(flags.data);
  optim::Adam optimizer(model, {.lr = 1e-3});
  const auto step = compile([&](const Indices& batch) {
    const auto [loss, grads] =
        value_and_grad(model, [&] { return model.loss(data.train.images(batch), kl_weight) / batch.size(); });
    optimizer.step(grads);
    return loss;
  });

  Training training(flags, data.train.size(), model, optimizer);
  while (!training.done()) training.record(step(training.batch()));
  training.report("negative_elbo", data.test.mean_of([&](const Indices& batch) {
    return model.loss(data.test.images(batch), 1);
  }));
}

void train_or_generate(const Flags& flags) {
  Vae model{{flags.has("sigma") ? std::optional(flags.real("sigma", 1e-6, 1000)) : std::nullopt}};
  const std::filesystem::path grid = flags.output("generate");
  if (!grid.empty() && flags.checkpoint_exists()) {
    load_model(flags, Parts(model));
  } else {
    train(flags, model);
  }
  if (!grid.empty())
    write_grid(grid, sigmoid(model.logits(normal({100, latents}))).to_vector(), {100, 28, 28});
}

int main(int argc, char** argv) {
  return run(
      argc, argv, "Trains a 784-400-20 variational autoencoder on Fashion-MNIST.",
      {.epochs = 5,
       .batch = 128,
       .flags = {{"sigma", "Keep the latents' sigma at X (default: learn it)", "X"},
                 {"kl-weight", "Weight of the KL term in training", "X", "1"},
                 {"generate", "Draw 100 new images in FILE, as PNG. Trains only if there is no checkpoint",
                  "FILE"}}},
      train_or_generate);
}
