// tests/tour.cpp in libtorch, for compile_time.py. It leaves out `formula` and `explain`, which have no
// match.
#include <torch/torch.h>

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <random>
#include <string>
#include <vector>

using torch::Tensor;

namespace {

void expect(bool holds, int line = __builtin_LINE()) {
  if (holds) return;
  std::cerr << "tour_libtorch.cpp:" << line << ": expectation failed\n";
  std::exit(1);
}

void expect_near(const Tensor& got, const std::vector<float>& want, int line = __builtin_LINE()) {
  expect(torch::allclose(got.flatten(), torch::tensor(want), 0, 1e-5), line);
}

void expressions() {
  const Tensor x = torch::tensor({1.F, 2.F, 3.F, 4.F, 5.F, 6.F}).reshape({2, 3});
  const Tensor b = torch::tensor({-1.F, 0.F, 1.F});
  const Tensor y = softmax(tanh(x * 0.5 + b), -1);
  std::cout << y << '\n';

  expect_near(sum(y, 1), {1, 1});
  expect_near(x - mean(x, 1, true), {-1, 0, 1, -1, 0, 1});
  expect_near(where(x > 3, x, 0), {0, 0, 0, 4, 5, 6});
  expect_near(matmul(x, x.t()), {14, 32, 32, 77});
  expect_near(slice(x, 1, 0, 2), {1, 2, 4, 5});
  expect_near(index_select(b, 0, torch::tensor({2, 2, 0})), {1, 1, -1});
  expect_near(torch::cat({b, b}, 0), {-1, 0, 1, -1, 0, 1});
  expect_near(reshape(permute(x, {1, 0}), {-1}), {1, 4, 2, 5, 3, 6});
  expect(argmax(b, 0).item<std::int64_t>() == 2);
  expect(sum(x.to(torch::kDouble)).item<double>() == 21);

  try {
    std::cout << x + torch::ones({4});
    expect(false);
  } catch (const c10::Error& error) {
    std::cout << error.what_without_backtrace() << '\n';
  }
}

void derivatives() {
  using torch::autograd::grad;
  const auto cube_slope = [](const Tensor& x) { return grad({sum(x * x * x)}, {x}, {}, true, true)[0]; };
  expect_near(cube_slope(torch::tensor({1.F, 2.F}).requires_grad_()), {3, 12});
  const Tensor two = torch::full({}, 2.F).requires_grad_();
  expect_near(grad({cube_slope(two)}, {two})[0], {12});

  const Tensor a = torch::tensor({1.F, 2.F}).requires_grad_(), b = torch::tensor({3.F}).requires_grad_();
  const Tensor value = a * b;
  const auto slopes = grad({value}, {a, b}, {torch::ones({2})});
  expect_near(value, {3, 6});
  expect_near(slopes[0], {3, 3});
  expect_near(slopes[1], {3});

  Tensor w = torch::tensor({1.F, 2.F}).requires_grad_();
  const Tensor loss = sum(w * w);
  loss.backward();
  expect(loss.item<float>() == 5);
  expect_near(w.grad(), {2, 4});
  const torch::NoGradGuard no_grad;
  w -= 0.25 * w.grad();
  expect_near(w, {0.5, 1});
}

struct Mlp : torch::nn::Module {
  torch::nn::Linear hidden = register_module("hidden", torch::nn::Linear(2, 16));
  torch::nn::Linear out = register_module("out", torch::nn::Linear(16, 2));

  Tensor operator()(const Tensor& x) { return out(relu(hidden(x))); }
};

void training() {
  torch::manual_seed(1);
  const auto model = std::make_shared<Mlp>();
  torch::optim::Adam optimizer(model->parameters(), 0.02);
  const auto step = [&](const Tensor& x, const Tensor& labels) {
    optimizer.zero_grad();
    Tensor loss = torch::nn::functional::cross_entropy((*model)(x), labels);
    loss.backward();
    optimizer.step();
    return loss;
  };

  const Tensor x = torch::tensor({0.F, 0.F, 0.F, 1.F, 1.F, 0.F, 1.F, 1.F}).reshape({4, 2});
  const Tensor labels = torch::tensor({0, 1, 1, 0});
  const auto first = step(x, labels).item<float>();
  for (int i = 0; i < 300; ++i) {
    optimizer.param_groups()[0].options().set_lr(0.02 * (1 - i / 600.0));
    step(x, labels);
  }
  expect(step(x, labels).item<float>() < first / 10);

  const auto name = "libtorch-tour-" + std::to_string(std::random_device{}());
  const std::string path = std::filesystem::temp_directory_path() / name;
  torch::save(model, path + ".model");
  torch::save(optimizer, path + ".optimizer");
  auto restored = std::make_shared<Mlp>();
  torch::optim::Adam restored_optimizer(restored->parameters());
  torch::load(restored, path + ".model");
  torch::load(restored_optimizer, path + ".optimizer");
  std::filesystem::remove(path + ".model");
  std::filesystem::remove(path + ".optimizer");
  expect(torch::allclose((*restored)(x), (*model)(x), 0, 1e-5));
}

}  // namespace

int main() {
  expressions();
  derivatives();
  training();
}
