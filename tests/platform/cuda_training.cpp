// A compiled training step as the GPU sees it. The counts come from the simulator; on a real GPU only the
// values are checked.
#include <sinter/sinter.hpp>

#include <doctest/doctest.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <map>
#include <string>
#include <thread>
#include <type_traits>
#include <vector>

#include "simulator.hpp"

using namespace sinter;
using platform::Simulator;

namespace {

constexpr std::int64_t batch = 8, features = 12, classes = 4;
constexpr int warm_up_steps = 16, counted_steps = 24, steps = warm_up_steps + counted_steps;

std::vector<float> waves(std::int64_t count, int phase) {
  std::vector<float> values;
  values.reserve(static_cast<std::size_t>(count));
  for (std::int64_t i = 0; i < count; ++i)
    values.push_back(std::sin(static_cast<float>(i * i % 101 + phase)));
  return values;
}

struct Net {
  Parameter<> first, second;
  SINTER_MODULE(Net, first, second);
};

/// How a training loop gets its batches, and what it does with its losses.
struct Habits {
  bool slices_data = false, keeps_losses = false, drops_out = true;
};

struct Run {
  std::vector<float> losses;
  std::map<std::string, long> calls;  ///< Of the driver, after the warm-up.
};

Run train(Device device, Habits habits) {
  const auto on_device = [&](const auto& values, const Shape& shape) {
    using T = typename std::decay_t<decltype(values)>::value_type;
    return tensor<T>(values, shape).to(device);
  };
  Net net{Parameter<>(on_device(waves(features * 16, 1), {features, 16})),
          Parameter<>(on_device(waves(16 * classes, 2), {16, classes}))};
  optim::Adam optimizer(net);
  const auto step = compile([&](const Tensor<>& x, const Tensor<std::int64_t>& labels) {
    const auto [loss, grads] = value_and_grad(net, [&] {
      const Tensor<> hidden = relu(matmul(x, net.first));
      return cross_entropy(matmul(habits.drops_out ? dropout(hidden, 0.25) : hidden, net.second), labels);
    });
    optimizer.step(grads);
    return loss;
  });

  const Tensor<> data = on_device(waves(steps * batch * features, 3), {steps * batch, features});
  std::vector<Tensor<>> losses;
  const auto take_steps = [&](int first, int last) {
    for (int i = first; i < last; ++i) {
      optimizer.set_lr(0.05 / (1 + i));
      const Tensor<> x = habits.slices_data ? Tensor<>(slice(data, 0, i * batch, (i + 1) * batch))
                                            : on_device(waves(batch * features, i), {batch, features});
      const Tensor<> loss = step(x, on_device(std::vector<std::int64_t>(batch, i % classes), {batch}));
      if (habits.keeps_losses || i == steps - 1) losses.push_back(loss);
    }
  };

  Run run;
  const Simulator simulator;
  const auto tally = [&](long sign) {
    if (!simulator) return;
    for (const char* name :
         {"cuGraphLaunch", "cuGraphInstantiateWithFlags", "cuLaunchKernel", "cublasLtMatmul",
          "cuStreamSynchronize", "cuEventSynchronize", "cuMemcpyDtoHAsync_v2", "cuMemFree_v2"})
      run.calls[name] += sign * simulator.count(name);
  };
  take_steps(0, warm_up_steps);
  tally(-1);
  take_steps(warm_up_steps, steps);
  tally(+1);
  for (const Tensor<>& loss : losses) run.losses.push_back(loss.item());
  return run;
}

void check_close(const std::vector<float>& actual, const std::vector<float>& expected) {
  REQUIRE(actual.size() == expected.size());
  for (std::size_t i = 0; i < actual.size(); ++i)
    CHECK(actual[i] == doctest::Approx(expected[i]).epsilon(1e-4));
}

}  // namespace

TEST_CASE("each step is one graph, and the host never waits") {
  for (const Habits habits :
       {Habits{}, Habits{.slices_data = true}, Habits{.keeps_losses = true}, Habits{true, true}}) {
    CAPTURE(habits.slices_data);
    CAPTURE(habits.keeps_losses);
    seed(1);
    const Run expected = train(Device::reference(), habits);
    seed(1);
    const Run run = train(Device::cuda(), habits);
    check_close(run.losses, expected.losses);
    for (const auto& entry : run.calls) {
      CHECK_MESSAGE(entry.second == (entry.first == "cuGraphLaunch" ? counted_steps : 0), entry.first);
    }
  }
}

TEST_CASE("a product takes its bias along, and one with a vector needs no library") {
  struct Case {
    Shape x, w, bias;
    std::int64_t library_calls, launches;
  };
  const auto layer = [](const Tensor<>& x, const Tensor<>& w, const Tensor<>& bias) {
    return Tensor<>(bias + matmul(x, transpose(w)));
  };
  for (const Case& sizes : {Case{{6, 5}, {7, 5}, {7}, 1, 0}, Case{{2, 3, 5}, {7, 5}, {7}, 1, 0},
                            Case{{6, 5}, {6, 5}, {6, 1}, 1, 1}, Case{{6, 5}, {7, 5}, {6, 7}, 1, 1},
                            Case{{6, 5}, {7, 5}, {2, 1, 7}, 1, 1}, Case{{2, 6, 5}, {2, 7, 5}, {7}, 1, 1},
                            Case{{1, 300}, {70, 300}, {70}, 0, 1}, Case{{70, 300}, {1, 300}, {1}, 0, 1},
                            Case{{6, 1}, {7, 1}, {7}, 0, 1}}) {
    const auto values_on = [&](Device device) {
      const auto wavy = [&](const Shape& shape) {
        return tensor(waves(shape.elements(), 0), shape).to(device);
      };
      return layer(wavy(sizes.x), wavy(sizes.w), wavy(sizes.bias)).to_vector();
    };
    INFO(sizes.x, " by ", sizes.w, " plus ", sizes.bias);
    const std::vector<float> expected = values_on(Device::reference());
    const Stats before = stats();
    check_close(values_on(Device::cuda()), expected);
    CHECK(stats().library_calls - before.library_calls == sizes.library_calls);
    CHECK(stats().launches - before.launches == sizes.launches);
  }
}

TEST_CASE("a step in mixed precision is one graph too, whether or not it is skipped") {
  Parameter weight(tensor(waves(64, 1), {8, 8}));
  optim::SGD optimizer(weight, {.lr = 0.01});
  optim::LossScaler scaler({.growth_interval = 1});
  const auto step = compile([&](const Tensor<>& x) {
    const auto loss = autocast(Precision::float16, [&] { return mean(square(matmul(x, weight))); });
    scaler.step(optimizer, scaler.value_and_grad(weight, loss).second);
  });
  const Tensor<> x = tensor(waves(64, 2), {8, 8});
  const auto take_steps = [&] {
    for (int i = 0; i < counted_steps; ++i) step(x);
  };
  take_steps();
  const std::int64_t skipped = scaler.skipped_steps().item(), products = stats().library_calls;
  const Simulator simulator;
  if (simulator) {
    const auto count_graphs = [&] {
      CHECK(simulator.count_during("cuGraphLaunch", take_steps) == counted_steps);
    };
    CHECK(simulator.count_during("cuStreamSynchronize", count_graphs) == 0);
  } else {
    take_steps();
  }
  CHECK(stats().library_calls - products == 2 * counted_steps);
  CHECK(scaler.skipped_steps().item() > skipped);
}

TEST_CASE("a product of halves takes its bias along") {
  const Tensor x = tensor<bfloat16>({{256, 1}, {1, 2}}), one = tensor<bfloat16>({{1, 1}, {1, 1}});
  const std::int64_t launches = stats().launches;
  // Had the product been rounded before the sum, 257 would have become 256.
  CHECK((matmul(x, one) + tensor<bfloat16>({1, -2})).to_vector() == std::vector<bfloat16>{258, 255, 4, 1});
  CHECK(stats().launches == launches);
}

TEST_CASE("threads train at once, on one GPU and on several") {
  const Habits habits{.keeps_losses = true, .drops_out = false};  // Threads would race for random numbers.
  const Run expected = train(Device::reference(), habits);
  std::array<Run, 4> runs;
  {
    std::vector<std::jthread> threads;
    for (int i = 0; i < std::ssize(runs); ++i) {
      const Device device = Device::cuda(Simulator() ? i % 2 : 0);
      threads.emplace_back(
          [&, device, &run = runs[static_cast<std::size_t>(i)]] { run = train(device, habits); });
    }
  }
  for (const Run& run : runs) check_close(run.losses, expected.losses);
}
