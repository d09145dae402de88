// Whole training steps: forward, backward and Adam.
#include "workloads.hpp"

#include <sinter/sinter.hpp>

#include <memory>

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

template <class Model, class... Batch>
Prepared training(const Batch&... batch) {
  eval(batch...);
  const auto model = std::make_shared<Model>();
  const auto optimizer = std::make_shared<optim::Adam>(*model);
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

Prepared vae(std::int64_t scale) { return training<Vae>(uniform({128 * scale, 784})); }

}  // namespace

std::vector<Workload> model_workloads() { return {{"mlp", mlp}, {"vae", vae}}; }

}  // namespace bench
