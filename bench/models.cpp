// Whole training steps: forward, backward and the update.
#include "workloads.hpp"

#include <sinter/sinter.hpp>

#include <memory>
#include <type_traits>

using namespace sinter;

namespace bench {
namespace {

struct Mlp {
  nn::Linear<> fc1{784, 256}, fc2{256, 128}, out{128, 10};
  SINTER_MODULE(Mlp, fc1, fc2, out);

  [[nodiscard]] Tensor<> loss(const Tensor<>& x, const Tensor<std::int64_t>& labels) const {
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

  [[nodiscard]] Tensor<> loss(const Tensor<>& x, const Tensor<std::int64_t>& labels) const {
    const Tensor<> features = max_pool2d(relu(bn1(conv1(max_pool2d(relu(bn0(conv0(x))), 2)))), 2);
    return cross_entropy(out(reshape(permute(features, {0, 2, 3, 1}), {-1, 3136})), labels);
  }
};

struct Lstm {
  nn::LSTM<> layer{256, 512};
  SINTER_MODULE(Lstm, layer);

  [[nodiscard]] Tensor<> loss(const Tensor<>& x) const { return mean(square(layer(x).first)); }
};

template <class Model, class... Batch>
Prepared training(const Batch&... batch) {
  eval(batch...);
  const auto model = std::make_shared<Model>();
  const auto optimizer = std::make_shared<optim::Optimizer>([&] {
    if constexpr (std::is_same_v<Model, Cnn>) {
      return optim::SGD(*model, {.lr = 1e-3, .momentum = 0.9});
    } else {
      return optim::Adam(*model);
    }
  }());
  const auto step = compile([model, optimizer](const Batch&... data) {
    const auto [loss, grads] = value_and_grad(*model, [&] { return model->loss(data...); });
    optimizer->step(grads);
    return loss;
  });
  return {[=](int repeats) {
    for (int i = 1; i < repeats; ++i) step(batch...);
    static_cast<void>(step(batch...).item());
  }};
}

Prepared mlp(std::int64_t scale) {
  return training<Mlp>(normal({128 * scale, 784}), Tensor(cast<std::int64_t>(uniform({128 * scale}) * 9.99)));
}

Prepared cnn(std::int64_t scale) {
  return training<Cnn>(normal({64 * scale, 1, 28, 28}),
                       Tensor(cast<std::int64_t>(uniform({64 * scale}) * 9.99)));
}

Prepared lstm(std::int64_t scale) { return training<Lstm>(normal({64, 64 * scale, 256})); }

Prepared vae(std::int64_t scale) { return training<Vae>(uniform({128 * scale, 784})); }

}  // namespace

std::vector<Workload> model_workloads() { return {{"mlp", mlp}, {"cnn", cnn}, {"vae", vae}, {"lstm", lstm}}; }

}  // namespace bench
