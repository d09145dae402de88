// Memory that is shared with the host program: wrap, spans and DLPack.
#include <sinter/sinter.hpp>

#include <dlpack/dlpack.h>

#include <numeric>

#include "scratch.hpp"

using namespace sinter;
using namespace testing;

namespace {

using Floats = std::vector<float>;
using Longs = std::vector<std::int64_t>;

#ifndef DLPACK_MAJOR_VERSION  // Debian 12 has DLPack 0.6.
struct DLManagedTensorVersioned {
  struct {
    std::uint32_t major, minor;
  } version;
  void* manager_ctx;
  void (*deleter)(DLManagedTensorVersioned*);
  std::uint64_t flags;
  DLTensor dl_tensor;
};
#endif

/// 0, 1, 2, ... in memory of the default device, as another library would hand it over.
std::shared_ptr<const float> foreign_ramp(int count) {
  Floats ramp(static_cast<std::size_t>(count));
  std::iota(ramp.begin(), ramp.end(), 0.0F);
  DLManagedTensor* managed = to_dlpack(tensor(ramp));
  return {static_cast<const float*>(managed->dl_tensor.data),
          [managed](const float*) { managed->deleter(managed); }};
}

}  // namespace

TEST_CASE("wrapped memory of any strides and alignment computes as a copy of it does") {
  const auto memory = foreign_ramp(100);
  const std::pair<int, Longs> layouts[] = {{0, {}},        {1, {}},     {3, {1, 4}}, {0, {20, 2}},
                                           {99, {-8, -1}}, {2, {0, 1}}, {4, {2, 1}}, {0, {1, 2}}};
  for (const auto& [offset, given] : layouts) {
    const Longs strides = given.empty() ? Longs{8, 1} : given;
    Floats expected;
    for (std::int64_t row = 0; row < 4; ++row) {
      for (std::int64_t column = 0; column < 8; ++column)
        expected.push_back(static_cast<float>(offset + row * strides[0] + column * strides[1]));
    }
    const Tensor<> x = wrap(memory.get() + offset, {4, 8}, {.strides = given, .device = default_device()}),
                   copy = tensor(expected, {4, 8});
    INFO(Shape(strides));
    CHECK(x.to_vector() == expected);
    CHECK((x + x).to_vector() == (copy + copy).to_vector());
    CHECK(matmul(x, transpose(x)).to_vector() == matmul(copy, transpose(copy)).to_vector());
  }
}

TEST_CASE("wrapped memory is not copied, never written, and let go with its last reader") {
  const auto memory = foreign_ramp(4);
  const auto wrapped = [&] { return wrap(memory.get(), {4}, {.device = default_device(), .owner = memory}); };
  const std::int64_t live = stats().live_bytes;
  Tensor<> x = wrapped();
  CHECK(stats().live_bytes == live);
  x += x;  // Nothing else holds it, so Sinter's own memory would be overwritten.
  CHECK(memory.use_count() == 2);
  CHECK(x.to_vector() == Floats{0, 2, 4, 6});
  CHECK(memory.use_count() == 1);

  Parameter<> w(wrapped()), v(wrapped());
  v.assign(wrapped());
  eval(w, v);
  CHECK(memory.use_count() == 1);
  w.assign(w + w);
  CHECK(wrapped().to_vector() == Floats{0, 1, 2, 3});
}

TEST_CASE("a clone does not depend on wrapped memory, and is otherwise no copy") {
  const auto memory = foreign_ramp(4);
  const auto wrapped = [&] {
    return wrap(memory.get(), {2, 2}, {.device = default_device(), .owner = memory});
  };
  const Tensor<> whole = clone(wrapped()), view = clone(transpose(wrapped()));
  CHECK(memory.use_count() == 1);
  CHECK(whole.to_vector() == Floats{0, 1, 2, 3});
  CHECK(view.to_vector() == Floats{0, 2, 1, 3});
  CHECK(std::get<0>(vjp([](const Tensor<>& x) { return clone(x); }, wrapped()).second(view)).to_vector() ==
        view.to_vector());

  const std::int64_t live = stats().live_bytes;
  const Tensor<> same = clone(whole);
  CHECK(stats().live_bytes == live);
  CHECK(compile([](const Tensor<>& x) { return clone(x); })(same).to_vector() == whole.to_vector());
}

TEST_CASE("memory that has changed is wrapped again, and a compiled function follows") {
  Floats buffer{1, 2};
  const auto twice = compile([](const Tensor<>& x) { return x + x; });
  const Tensor<> first = twice(wrap(buffer.data(), {2}));
  eval(first);
  buffer[0] = 5;
  copy_into(buffer, twice(wrap(buffer.data(), {2})));
  CHECK(buffer == Floats{10, 4});
  CHECK(first.to_vector() == Floats{2, 4});
}

TEST_CASE("what cannot be wrapped or copied is refused") {
  Floats buffer(4);
  const float* const none = nullptr;
  CHECK(wrap(none, {0, 3}).shape() == Shape{0, 3});
  check_mentions(message_of<Error>([&] { wrap(none, {1}); }), {"null", "sharing.cpp"});
  const auto* odd = reinterpret_cast<const float*>(reinterpret_cast<const char*>(buffer.data()) + 1);
  check_mentions(message_of<Error>([&] { wrap(odd, {1}); }), {"not aligned"});
  CHECK_THROWS_AS(wrap(buffer.data(), {-1}), ShapeError);
  CHECK_THROWS_AS(wrap(buffer.data(), {2, 2}, {.strides = {1}}), ShapeError);
  CHECK_THROWS_AS(wrap(buffer.data(), {2}, {.strides = {INT64_MIN}}), ShapeError);
  CHECK_THROWS_AS(compile([&] { return wrap(buffer.data(), {4}); })(), TraceError);
  CHECK_THROWS_AS(copy_into(buffer, zeros({3})), ShapeError);
}

TEST_CASE("a span outlives its tensor, and keeps its values") {
  Tensor<> x = tensor<float>({1, 2, 3, 4}, {2, 2});
  const auto listed = [](std::span<const float> span) { return Floats(span.begin(), span.end()); };
  CHECK(listed(host_span(transpose(x))) == Floats{1, 3, 2, 4});
  CHECK(listed(host_span(ones({2}))) == Floats{1, 1});
  CHECK(host_span(ones({0})).empty());
  const HostSpan<float> before = host_span(x);
  if (default_device().kind() != Device::Kind::cuda) CHECK(before.data() == host_span(x).data());
  x += x;
  CHECK(host_span(x)[3] == 8);
  CHECK(listed(before) == Floats{1, 2, 3, 4});
}

TEST_CASE("to_dlpack describes a tensor in DLPack's terms, and from_dlpack takes it back") {
  DLManagedTensor* managed = to_dlpack(transpose(tensor<float>({1, 2, 3, 4, 5, 6}, {2, 3})));
  const DLTensor view = managed->dl_tensor;
  CHECK(view.device.device_type == (default_device().kind() == Device::Kind::cuda ? kDLCUDA : kDLCPU));
  CHECK(Longs{view.dtype.code, view.dtype.bits, view.dtype.lanes} == Longs{kDLFloat, 32, 1});
  CHECK(Longs(view.shape, view.shape + view.ndim) == Longs{3, 2});
  DLManagedTensor* again = to_dlpack(from_dlpack(managed));
  CHECK(again->dl_tensor.data == view.data);
  CHECK(from_dlpack(again).to_vector() == Floats{1, 4, 2, 5, 3, 6});

  const auto memory = foreign_ramp(2);
  managed = to_dlpack(wrap(memory.get() + 1, {2}, {.strides = {-1}, .device = default_device()}));
  CHECK(managed->dl_tensor.strides[0] == 1);
  CHECK(from_dlpack(managed).to_vector() == Floats{1, 0});
  CHECK(from_dlpack<bool>(to_dlpack(full({}, true))).item());
  CHECK(from_dlpack(to_dlpack(zeros({0, 3}))).shape() == Shape{0, 3});
}

TEST_CASE("halves are wrapped, and have DLPack's codes") {
  const std::uint16_t bits[] = {0x3c00, 0x4100};
  DLManagedTensor* half = to_dlpack(wrap(reinterpret_cast<const float16*>(bits), {2}));
  DLManagedTensor* brain = to_dlpack(wrap(reinterpret_cast<const bfloat16*>(bits) + 1, {}));
  CHECK(Longs{half->dl_tensor.dtype.code, half->dl_tensor.dtype.bits, brain->dl_tensor.dtype.code} ==
        Longs{kDLFloat, 16, kDLBfloat});
  check_mentions(message_of<Error>([&] { from_dlpack<float16>(brain); }), {"bfloat16, not float16"});
  CHECK(host_span(from_dlpack<float16>(half))[1] == 2.5);
  CHECK(from_dlpack<bfloat16>(brain).item() == 8);
}

TEST_CASE("a versioned tensor is read-only, and a later major version is refused") {
  auto* managed = to_dlpack<DLManagedTensorVersioned>(tensor<float>({1, 2}));
  CHECK(managed->flags == 1);
  CHECK(managed->version.major++ == 1);
  check_mentions(message_of<Error>([&] { from_dlpack(managed); }), {"DLPack 2"});
  --managed->version.major;
  CHECK(from_dlpack(managed).to_vector() == Floats{1, 2});
}

TEST_CASE("from_dlpack calls the deleter once, and not at all if it refuses the tensor") {
  std::int32_t numbers[] = {7, 8, 9};
  std::int64_t extent = 2;
  int deletions = 0;
  DLManagedTensor managed{{numbers, {kDLCUDAHost, 0}, 1, {kDLInt, 32, 1}, &extent, nullptr, 4},
                          &deletions,
                          [](DLManagedTensor* self) { ++*static_cast<int*>(self->manager_ctx); }};
  check_mentions(message_of<Error>([&] { from_dlpack(&managed); }), {"int32, not float32"});
  CHECK(from_dlpack<std::int32_t>(&managed).to_vector() == std::vector{8, 9});
  CHECK(deletions == 1);

  extent = -1;
  CHECK_THROWS_AS(from_dlpack<std::int32_t>(&managed), ShapeError);
  managed.dl_tensor.device.device_type = kDLMetal;
  CHECK_THROWS_AS(from_dlpack<std::int32_t>(&managed), DeviceError);
  CHECK(deletions == 1);
}
