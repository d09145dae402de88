// Bounds on the memory traffic of generated kernels. docs/cuda-kernels.md lists what this prints.
//
// The simulated GPU has two multiprocessors, so small tensors fill it, and get the kernels of large ones.
#include "../../bench/workloads.hpp"
#include "../compiler/support.hpp"
#include "traffic.hpp"

#include <cstdio>
#include <stdexcept>
#include <string>
#include <string_view>

using namespace support;

namespace {

struct Bounds {
  std::int64_t launches = 1;
  double traffic = 1.1;  ///< Over reading each input and writing each output once.
  double wide = 0.9;
  std::int64_t small_bytes = 16 << 10;  ///< See `traffic_of`.
};

void check_traffic(const std::string& name, const bench::Prepared& work, const Bounds& bounds = {}) {
  CAPTURE(name);
  const Traffic traffic = traffic_of([&] { work.run(1); }, bounds.small_bytes);
  const auto bytes = static_cast<double>(traffic.bytes);
  const double ratio = bytes / static_cast<double>(work.least_bytes);
  const double wide = static_cast<double>(traffic.wide_bytes) / bytes;
  std::printf("| %s | %d | %.3f | %.1f%% |\n", name.c_str(), static_cast<int>(traffic.launches), ratio,
              100 * wide);
  CHECK(traffic.launches == bounds.launches);
  CHECK(ratio >= 0.999);
  CHECK(ratio <= bounds.traffic);
  CHECK(wide >= bounds.wide);
}

bench::Prepared workload(std::string_view name, double scale) {
  for (const bench::Workload& each : bench::kernel_workloads()) {
    if (each.name == name) return each.prepare(scale);
  }
  throw std::invalid_argument("no such workload");
}

template <class T>
bench::Run evaluation_of(const Tensor<T>& x) {
  return [x](int /*repeats*/) {
    eval(x);
    return bench::Tensors{};
  };
}

/// A function of two tensors. The least that it can move is them and its result.
void check_traffic(const std::string& name, const Shape& first, const Shape& second,
                   const std::function<Tensor<>(const Tensor<>&, const Tensor<>&)>& function,
                   const Bounds& bounds = {}) {
  const Tensor<> x = noise(first), y = noise(second, 2), result = function(x, y);
  check_traffic(name, {evaluation_of(result), 4 * (x.size() + y.size() + result.size())}, bounds);
}

/// An elementwise function of one tensor of halves, or one that works along its rows.
bench::Prepared of_halves(const Tensor<bfloat16>& y) { return {evaluation_of(y), 4 * y.size()}; }

bench::Prepared softmax_rows(std::int64_t rows, std::int64_t width) {
  const Tensor<> y = softmax(noise({rows, width}), -1);
  return {evaluation_of(y), 8 * y.size()};
}

}  // namespace

TEST_SUITE("traffic") {
  TEST_CASE("the benchmark's kernels") {
    check_traffic("bias_gelu", workload("bias_gelu", 5.0 / 16), {.launches = 2});
    check_traffic("softmax_xent", workload("softmax_xent", 1.0 / 32), {.launches = 2});
    check_traffic("layernorm_residual", workload("layernorm_residual", 5.0 / 16), {.launches = 2});
    check_traffic("masked_softmax", workload("masked_softmax", 1.0 / 8));
    check_traffic("lstm_gates", workload("lstm_gates", 1.0 / 8));
    const bench::Prepared adam = workload("adam", 1.0 / 64);
    adam.run(1);  // This one also computes the gradient.
    check_traffic("adam", adam, {.launches = 2});
  }

  TEST_CASE("the benchmark's kernels that memory does not bound keep their intermediates on the chip") {
    bench::Prepared reduction = workload("broadcast_reduce", 1.0 / 16);
    reduction.least_bytes = std::int64_t{4} * (2048 + 32768 + 128 + 2048);
    check_traffic("broadcast_reduce", reduction, {.small_bytes = 128 << 10});
    const bench::Prepared chain = workload("sigmoid_chain", 1);
    CHECK(traffic_of([&] { chain.run(1); }, 0).bytes <= 32 * 2 * 100);
  }

  TEST_CASE("softmax reads a row once if it fits on the chip, and otherwise twice") {
    for (const std::int64_t width : {8,   9,   12,   33,   100,  127,  128,   129,   132,   250,
                                     260, 516, 1024, 1025, 4099, 8192, 32768, 32769, 50257, 131072}) {
      const std::int64_t rows = std::max<std::int64_t>(width > 65536 ? 32 : 4, 65536 / width);
      check_traffic("softmax " + std::to_string(width), softmax_rows(rows, width),
                    {.traffic = width > 40960 ? 1.51 : 1.1});
    }
    check_traffic("softmax 131072, 4 rows", softmax_rows(4, 131072), {.launches = 3, .traffic = 1.51});
  }

  TEST_CASE("halves move 128 bits at a time too") {
    check_traffic("gelu in bfloat16, 100,003 elements", of_halves(gelu(noise<bfloat16>({100003}))));
    for (const std::int64_t width : {33, 1024, 4099}) {
      check_traffic("softmax in bfloat16, " + std::to_string(width),
                    of_halves(softmax(noise<bfloat16>({65536 / width, width}), -1)));
    }
  }

  TEST_CASE("odd sizes, transposes and columns") {
    const auto add = [](const Tensor<>& x, const Tensor<>& y) { return Tensor<>(x + y); };
    const auto add_turned = [](const Tensor<>& x, const Tensor<>& y) { return Tensor<>(x + transpose(y)); };
    const auto sum_first = [](const Tensor<>& x, const Tensor<>& y) { return Tensor<>(sum(x * y, 0)); };
    check_traffic("x + y, 100,003 elements", {100003}, {100003}, add);
    check_traffic("x + bias, rows of 33", {3001, 33}, {33}, add);
    check_traffic("x + transpose(y), 200 x 360", {200, 360}, {360, 200}, add_turned);
    check_traffic("x + transpose(y), 201 x 363", {201, 363}, {363, 201}, add_turned,
                  {.traffic = 1.25, .wide = 0});
    check_traffic("column sums, 2,048 x 256", {2048, 256}, {256}, sum_first, {.launches = 2});
    check_traffic("column sums, 25,088 x 32", {25088, 32}, {32}, sum_first, {.launches = 2});
    check_traffic("column sums, 3,136 x 32", {3136, 32}, {32}, sum_first, {.launches = 2});
    check_traffic("one sum, 200,003 elements", {200003}, {200003}, sum_first, {.launches = 3});
  }
}
