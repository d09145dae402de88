// Sinter on the streams of a host program, which here calls the driver itself. The simulator runs queued work
// only when a wait covers it, so whatever is on the wrong stream, or not ordered, gives wrong values.
#include <sinter/sinter.hpp>

#include <sinter/runtime/cuda/driver.hpp>

#include <doctest/doctest.h>

#include <cstdint>
#include <string>
#include <thread>
#include <vector>

#include "simulator.hpp"

using namespace sinter;

namespace {

namespace driver = runtime::cuda::driver;
using Floats = std::vector<float>;

/// As much of DLPack's struct as `to_dlpack` fills in.
struct Managed {
  struct {
    void* data;
    struct {
      int device_type, device_id;
    } device;
    int ndim;
    struct {
      std::uint8_t code, bits;
      std::uint16_t lanes;
    } dtype;
    std::int64_t *shape, *strides;
  } dl_tensor;
  void* manager_ctx;
  void (*deleter)(Managed*);
};

/// A stream of the program's, with two buffers of four floats.
class Program {
 public:
  explicit Program(bool uses_null_stream = false) {
    driver::Context context = nullptr;
    succeed(api.primary_context_retain(&context, 0));
    succeed(api.context_set_current(context));
    if (!uses_null_stream) succeed(api.stream_create(&raw, driver::stream_non_blocking));
    for (driver::Address* buffer : {&input_, &output_}) succeed(api.mem_alloc(buffer, bytes));
  }
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  ~Program() {
    api.stream_synchronize(raw);
    for (const driver::Address buffer : {input_, output_}) api.mem_free(buffer);
    if (raw != nullptr) api.library.find<driver::Result(driver::Stream)>("cuStreamDestroy_v2")(raw);
  }

  [[nodiscard]] CUstream_st* stream() const { return reinterpret_cast<CUstream_st*>(raw); }

  /// Only queues the copy.
  [[nodiscard]] Tensor<> produce(const Floats& values) const {
    succeed(api.copy_to_device(input_, values.data(), bytes, raw));
    return wrap(reinterpret_cast<const float*>(input_), {2, 2}, {.device = Device::cuda()});
  }

  /// Likewise, and hands the tensor back at once.
  void consume(const Tensor<>& x) const {
    auto* managed = to_dlpack<Managed>(x, stream());
    succeed(api.copy_on_device(output_, driver::address_of(managed->dl_tensor.data), bytes, raw));
    managed->deleter(managed);
  }

  [[nodiscard]] Floats consumed() const {
    Floats values(4);
    succeed(api.copy_to_host(values.data(), output_, bytes, raw));
    succeed(api.stream_synchronize(raw));
    return values;
  }

  static void succeed(driver::Result result) { REQUIRE(result == driver::Result::success); }

  const driver::Api& api = runtime::cuda::Driver::instance();
  driver::Stream raw = nullptr;

 private:
  static constexpr std::size_t bytes = 4 * sizeof(float);

  driver::Address input_ = 0, output_ = 0;
};

}  // namespace

TEST_CASE("kernels, libraries and graphs run on the caller's stream, and the host does not wait") {
  const auto work = compile([](const Tensor<>& x) {
    const Tensor<> image = reshape(matmul(x + 1, x), {1, 1, 2, 2});
    return reshape(conv2d(image, full({1, 1, 1, 1}, 2.0F)), {2, 2}) - x;
  });
  const platform::Simulator simulator;
  for (const bool uses_null_stream : {false, true}) {
    const Program program(uses_null_stream);
    const CudaStreamScope scope(program.stream());
    for (const float i : {0.0F, 1.0F, 2.0F, 3.0F, 4.0F, 5.0F}) {
      const auto round = [&] { program.consume(work(program.produce({i, 0, 0, 1}))); };
      if (simulator && i == 5) {
        CHECK(simulator.count_during("cuStreamSynchronize", round) == 0);
        CHECK(simulator.count_during("cuGraphLaunch", round) == 1);
      }
      round();
      CHECK(program.consumed() == Floats{2 * i * (i + 1) - i, 2, 2 * i, 3});
    }
  }
}

TEST_CASE("work stays in order as it moves between streams and threads") {
  const Program consumer;
  Tensor<> total = tensor<float>({1, 2, 3, 4}, {2, 2}) + 1, pending;
  submit(total);
  {
    const Program producer;
    const CudaStreamScope scope(producer.stream());
    const Tensor<> x = producer.produce({10, 20, 30, 40});
    total += x;
    submit(total);
    std::jthread([&] { submit(total += 1); }).join();
    const CudaStreamScope inner(consumer.stream());
    submit(total += 1);
  }
  // The first result's memory is free again, and is wanted for the next while the copy is still queued.
  consumer.consume(total + 1);
  CHECK((total + total).to_vector() == Floats{28, 50, 72, 94});
  CHECK(consumer.consumed() == Floats{15, 26, 37, 48});

  {
    const CudaStreamScope scope(consumer.stream());
    pending = consumer.produce({5, 6, 7, 8}) + 1;
  }
  CHECK(pending.to_vector() == Floats{6, 7, 8, 9});
}

TEST_CASE("a stream that Sinter cannot use is refused") {
  const Program program;
  const auto refusal = [](CUstream_st* stream, Device device) {
    try {
      const CudaStreamScope scope(stream, device);
    } catch (const DeviceError& error) {
      return std::string(error.what());
    }
    return std::string();
  };
  CHECK(refusal(program.stream(), Device::cpu()).find("has no streams") != std::string::npos);
  CHECK(
      refusal(reinterpret_cast<CUstream_st*>(driver::stream_per_thread), Device::cuda()).find("PerThread") !=
      std::string::npos);
  CHECK_THROWS_AS(compile([&] { const CudaStreamScope scope(program.stream()); })(), TraceError);

  Program::succeed(program.api.stream_begin_capture(program.raw, driver::CaptureMode::relaxed));
  CHECK(refusal(program.stream(), Device::cuda()).find("being captured") != std::string::npos);
  driver::Graph graph = nullptr;
  Program::succeed(program.api.stream_end_capture(program.raw, &graph));
  program.api.graph_destroy(graph);

  if (const platform::Simulator simulator; simulator) {
    simulator.refuse("cuEventRecord", 1, static_cast<int>(driver::Result::invalid_handle));
    CHECK(refusal(program.stream(), Device::cuda()).find("Name the device") != std::string::npos);
  }
}
