// A user's program, for tests to start. Its argument picks a scene, which prints what it saw.
#include <sinter/jit/system/sanitizers.hpp>
#include <sinter/sinter.hpp>

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <iostream>
#include <map>
#include <optional>
#include <string>
#include <thread>
#include <vector>

namespace {

using namespace sinter;

void attempt(const std::function<void()>& action) {
  try {
    action();
    std::cout << "nothing was thrown\n";
  } catch (const Error& error) {
    std::cout << error.what() << '\n';
  }
}

Tensor<> counting(std::int64_t size) { return arange<float>(size); }

Tensor<> total_of(const Tensor<>& x) { return sum(x); }

struct Trainer {
  Tensor<> step(const Tensor<>& images, const Tensor<std::int64_t>& labels) {
    const auto [loss, gradients] = value_and_grad(model, [&] { return model.loss(images, labels); });
    optimizer.step(gradients);
    return loss;
  }

  struct Model {
    [[nodiscard]] Tensor<> loss(const Tensor<>& images, const Tensor<std::int64_t>& labels) const {
      // Statements of their own, so that the layout that one is given reaches the kernel of the next.
      const Tensor<> maps = conv2d(images, filters);
      const Tensor<> features = dropout(tanh(maps), 0.25);
      return cross_entropy(head(reshape(features, {-1, 16})), labels);
    }

    Parameter<> filters{Tensor<>(normal({4, 2, 3, 3}))};
    nn::Linear<> head{16, 3};
    SINTER_MODULE(Model, filters, head);
  } model;

  optim::Adam optimizer{model, {.lr = 0.05}};
};

/// Prints a number that every step has a part in, and the count of compilations.
void train() {
  Trainer trainer;
  const auto compiled =
      compile([&](const Tensor<>& x, const Tensor<std::int64_t>& y) { return trainer.step(x, y); });
  const Tensor<> images = normal({3, 2, 4, 4});
  const Tensor labels = tensor<std::int64_t>({0, 2, 1});
  float result = trainer.step(images, labels).item();
  for (int i = 0; i < 3; ++i) result += compiled(images, labels).item();
  // How a GPU shares out these rows depends on its size.
  result += total_of(max(reshape(counting(64 * std::int64_t{512}), {64, 512}), {1})).item() * 1e-6F;
  try {
    eval(compiled(images, tensor<std::int64_t>({0, 3, 1})));
  } catch (const IndexError&) {
    result += compiled(images, labels).item();
  }
  std::cout << result << ' ' << stats().compilations << '\n';
}

/// Another thread is computing at each fork.
void fork_while_busy() {
  const Tensor<> x = tensor(std::vector<float>(default_device() == Device::cpu() ? 1'000'000 : 1000, 1));
  const auto is_right = [&] { return total_of(x).item() == static_cast<float>(x.size()); };
  std::cout << "parent " << is_right() << '\n' << std::flush;
  std::atomic<bool> is_done = false;
  std::thread busy([&] {
    while (!is_done) {
      const Tensor<> total = total_of(x);
      eval(total);
      std::this_thread::yield();
    }
  });
  for (int i = 0; i < 20; ++i) {
    if (::fork() == 0) {
      ::alarm(60);
      attempt([&] { std::cout << "child " << is_right() << ", "; });
      std::cout.flush();
      ::_exit(0);
    }
    ::wait(nullptr);
  }
  is_done = true;
  busy.join();
  std::cout << "parent " << is_right() << '\n';
}

/// Made before anything of Sinter's, and so destroyed after it.
struct Survivor {
  ~Survivor() {
    // A GPU's driver may have shut down by now. Its tensors can still be dropped.
    if (tensor && tensor->device().kind() != Device::Kind::cuda)
      std::cout << total_of(*tensor).item() << '\n';
  }

  std::optional<Tensor<>> tensor, pending;
  std::function<Tensor<>(const Tensor<>&)> function;
} survivor;

void outlive_main() {
  survivor.function = compile(total_of);
  survivor.tensor = counting(5);
  survivor.pending = total_of(*survivor.tensor);
  for (int i = 0; i < 3; ++i) eval(survivor.function(*survivor.tensor));
}

/// Lets the process grow by no more than `bytes`. Sanitizers and the GPU's driver need unlimited addresses.
bool cap_memory(rlim_t bytes) {
  if (!jit::system::sanitizers().empty() || default_device().kind() == Device::Kind::cuda) return false;
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const rlimit cap{pages * static_cast<rlim_t>(::getpagesize()) + bytes, RLIM_INFINITY};
  return ::setrlimit(RLIMIT_AS, &cap) == 0;
}

void run_out_of_memory() {
  constexpr std::int64_t huge = std::int64_t{1} << 44;
  Parameter<> w(counting(2));
  optim::SGD optimizer(w, {.lr = 1});
  // The update is traced before the tensor that cannot be made.
  const auto step = compile([&](std::int64_t size) {
    optimizer.step(value_and_grad(w, [&] { return total_of(w); }).second);
    return counting(size);
  });
  eval(step(4));
  const std::int64_t too_many = cap_memory(rlim_t{512} << 20) ? std::int64_t{1} << 28 : huge;
  attempt([] { eval(counting(huge)); });
  attempt([] { State<>(zeros({huge})); });
  attempt([] { static_cast<void>(zeros({huge}).to_vector()); });
  attempt([&] { eval(counting(too_many)); });
  attempt([&] { eval(step(too_many)); });
  std::cout << total_of(w).item() << ' ';
  eval(step(4));
  std::cout << total_of(w).item() << '\n';
}

/// Only the last of these is the right way.
void retrace(const std::string& cause) {
  State<> state(counting(1));
  const auto function = compile([&](const Tensor<>& x, int /*plain*/) { return Tensor<>(x + state); });
  const auto variadic = compile([](const std::vector<Tensor<>>& all) { return all[0]; });
  for (int i = 1; i <= 200; ++i) {
    if (cause == "shape") function(zeros({i}), 0);
    if (cause == "plain") function(zeros({1}), i);
    if (cause == "seldom") function(zeros({1}), i / 2);
    if (cause == "count") variadic(std::vector(static_cast<std::size_t>(i), zeros({1})));
    if (cause == "variable") function(zeros({1}), 0), state = State<>(zeros({1}));
    if (cause == "copies") compile(total_of)(zeros({1}));
    if (cause == "buckets") function(zeros({i % 12}), 0);
  }
}

void use_odd_names();

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> scenes = {{"train", train},
                                                    {"fork", fork_while_busy},
                                                    {"outlive", outlive_main},
                                                    {"memory", run_out_of_memory},
                                                    {"names", use_odd_names}};
  if (argc != 2) return EXIT_FAILURE;
  try {
    scenes.contains(argv[1]) ? scenes.at(argv[1])() : retrace(argv[1]);
  } catch (const Error& error) {
    std::cout << error.what() << '\n';
  }
}

namespace {

#line 1 "*/ user's text"

/// Text of the user's in each place where it meets a computation.
void use_odd_names() {
  std::map<std::string, Parameter<>> model;
  const Parameter<>& w = model.emplace("*/ user's text", counting(3)).first->second;
  optim::SGD optimizer(model, {.lr = 1});
  optimizer.step(value_and_grad(model, [&] { return sum(w); }).second);
  std::cout << total_of(w).item() << '\n';
}

}  // namespace
