// save and load.
#include <sinter/io.hpp>
#include <sinter/io/header_json.hpp>
#include <sinter/sinter.hpp>

#include <limits>

#include "crafted.hpp"
#include "scratch.hpp"

using namespace sinter;
using namespace testing;

namespace {

using Floats = std::vector<float>;
using Names = std::vector<std::string>;

struct Pair {
  Parameter<> a, b;
  SINTER_MODULE(Pair, a, b);
};

Pair pair_of(float a, float b) { return {Parameter(tensor<float>({a})), Parameter(tensor<float>({b}))}; }

Pair tied_pair(float value) {
  Pair pair = pair_of(value, value);
  pair.b = Parameter<>(detail::identity_of(pair.a));
  return pair;
}

struct EveryType {
  State<bool> mask{zeros<bool>({3})};
  State<std::uint8_t> byte{zeros<std::uint8_t>({})};
  State<std::int32_t> narrow{zeros<std::int32_t>({1})};
  State<std::int64_t> wide{zeros<std::int64_t>({1})};
  Parameter<double> precise{zeros<double>({1})};
  Parameter<> matrix{zeros({3, 2})}, empty{zeros({0, 3})}, absent;
  SINTER_MODULE(EveryType, mask, byte, narrow, wide, precise, matrix, empty, absent);
};

struct AdamRun {
  Parameter<double> w{ones<double>({})};
  optim::Adam optimizer;

  explicit AdamRun(const optim::Adam::Options& options) : optimizer(w, options) {}

  void step(double gradient) {
    const auto [loss, grads] = value_and_grad(w, [&] { return w * gradient; });
    optimizer.step(grads);
  }
};

template <class... Parts>
std::string refusal_of(const fs::path& path, Parts&... parts) {
  return message_of<IoError>([&] { load(path, parts...); });
}

}  // namespace

TEST_CASE("a checkpoint holds half parameters, their optimizer's float state, and the loss scale") {
  const Scratch scratch;
  struct Run {
    Parameter<bfloat16> w{ones<bfloat16>({})};
    optim::SGD sgd{w, {.lr = 0.5, .momentum = 0.5}};
    optim::LossScaler<> scaler{{.initial_scale = 8, .growth_interval = 2}};

    void step() {
      scaler.step(sgd, scaler.value_and_grad(w, [&] { return w * 0.5; }).second);
    }
  } first, second;
  for (int i = 0; i < 3; ++i) first.step();
  save(scratch / "run", first.w, first.sgd, first.scaler);
  CHECK(load_safetensors(scratch / "run").dtype("optimizer.momentum_buffer") == "float32");
  load(scratch / "run", second.w, second.sgd, second.scaler);
  second.step();
  CHECK(second.w.item() == 1 - (0.5 + 0.75 + 0.875 + 0.9375) / 2);
  CHECK(second.scaler.scale().item() == 32);
}

TEST_CASE("every element type comes back exactly, and aligned in the file") {
  const Scratch scratch;
  constexpr float infinity = std::numeric_limits<float>::infinity();
  EveryType saved;
  saved.mask = State(tensor<bool>({true, false, true}));
  saved.byte = State(full<std::uint8_t>({}, 255));
  saved.narrow = State(tensor<std::int32_t>({-7}));
  saved.wide = State(tensor<std::int64_t>({(1LL << 62) + 1}));
  saved.precise = Parameter(tensor<double>({0.1}));
  saved.matrix = Parameter(transpose(tensor<float>({1, 2, 3, 4, 1e-45F, -infinity}, {2, 3})));
  save(scratch / "file", saved);

  EveryType loaded;
  load(scratch / "file", loaded);
  CHECK(loaded.mask.to_vector() == std::vector{true, false, true});
  CHECK(loaded.byte.item() == 255);
  CHECK(loaded.narrow.item() == -7);
  CHECK(loaded.wide.item() == (1LL << 62) + 1);
  CHECK(loaded.precise.item() == 0.1);
  CHECK(loaded.matrix.to_vector() == Floats{1, 4, 2, 1e-45F, 3, -infinity});
  CHECK(loaded.empty.shape() == Shape{0, 3});

  const detail::InputFile file(scratch / "file");
  const detail::Header header = detail::HeaderReader(file).read();
  CHECK(header.tensors.size() == 7);
  for (const auto& [name, stored] : header.tensors)
    CHECK((header.data_start + stored.begin) % stored.known_type()->width == 0);
}

TEST_CASE("version 1 is written and read byte for byte") {
  const Scratch scratch;
  const std::string version_1 = crafted(R"({"__metadata__":{"sinter.sections":"","sinter.version":"1"},)"
                                        R"("a":{"data_offsets":[0,4],"dtype":"F32","shape":[1]},)"
                                        R"("b":{"data_offsets":[4,8],"dtype":"F32","shape":[1]}}  )",
                                        bytes_of<float>({1, 2}));
  save(scratch / "written", pair_of(1, 2));
  CHECK(read_file(scratch / "written") == version_1);

  write_file(scratch / "old", version_1);
  Pair model = pair_of(0, 0);
  load(scratch / "old", model);
  CHECK(model.b.item() == 2);
}

TEST_CASE("a newer version is refused by name") {
  const Scratch scratch;
  write_file(scratch / "file", crafted(R"({"__metadata__":{"sinter.version":"2"}})"));
  Pair model = pair_of(0, 0);
  check_mentions(refusal_of(scratch / "file", model), {"format version \"2\"", "Upgrade"});
}

TEST_CASE("a PyTorch state dict loads by name") {
  const Scratch scratch;
  write_file(scratch / "file", crafted(R"({"__metadata__":{"format":"pt"},)"
                                       R"("0.bias":{"dtype":"F32","shape":[1],"data_offsets":[0,4]},)"
                                       R"("0.weight":{"dtype":"F32","shape":[1,2],"data_offsets":[4,12]}})",
                                       bytes_of<float>({3, 1, 2})));
  std::vector<nn::Linear<>> layers;
  layers.emplace_back(2, 1);
  load(scratch / "file", layers);
  CHECK(layers[0](tensor<float>({10, 100}, {1, 2})).item() == 213);
}

TEST_CASE("child: resumes Adam" * doctest::skip()) {
  AdamRun run({.lr = 5, .betas = {0.5, 0.5}});
  load("file", run.w, run.optimizer);
  run.step(-1);
  save("file", run.w, run.optimizer);
}

TEST_CASE("Adam resumes in a new process with its moments, step count and settings") {
  const Scratch scratch;
  AdamRun run({.lr = 0.1});
  run.step(1);
  run.step(1);
  save(scratch / "file", run.w, run.optimizer);
  const Outcome child = run_in_new_process("child: resumes Adam", scratch.path());
  REQUIRE_MESSAGE(child.status == 0, child.output);

  run.step(-1);
  const double unbroken = run.w.item();
  run.step(1);
  load(scratch / "file", run.w);
  CHECK(run.w.item() == unbroken);
  CHECK(std::abs(run.w.item() - 0.7738007402693734) < 1e-12);
}

TEST_CASE("what follows the model has a section each, and can be left out") {
  const Scratch scratch;
  Pair model = pair_of(1, 2);
  optim::SGD first(model.a, {.lr = 0.25}), second(model.b, {.lr = 0.5, .momentum = 0.9});
  State<std::int64_t> epoch(full<std::int64_t>({}, 7));
  save(scratch / "file", model, first, second, epoch);
  const auto file = load_safetensors(scratch / "file");
  for (const char* name : {"a", "optimizer.lr", "optimizer2.momentum_buffer", "extra"})
    CHECK(file.contains(name));

  Pair other = pair_of(0, 0);
  load(scratch / "file", other);
  CHECK(other.b.item() == 2);

  optim::SGD other_first(other.a), other_second(other.b, {.momentum = 0.1});
  State<std::int64_t> other_epoch(zeros<std::int64_t>({}));
  load(scratch / "file", other, other_first, other_second, other_epoch);
  CHECK(other_first.lr() == 0.25);
  CHECK(other_second.lr() == 0.5);
  CHECK(other_epoch.item() == 7);

  optim::Adam adam(other);
  check_mentions(refusal_of(scratch / "file", other, adam),
                 {"missing from the file: \"optimizer.a.exp_avg\"", "; and 2 more",
                  "unexpected in the file: \"optimizer.dampening\""});
}

TEST_CASE("a file that does not fit changes nothing, and every difference is named") {
  const Scratch scratch;
  struct Saved {
    State<> fits{ones({1})}, shape{ones({2, 3})}, spare{ones({1})};
    State<double> type{ones<double>({1})};
    SINTER_MODULE(Saved, fits, shape, spare, type);
  };
  struct Wanted {
    State<> fits{zeros({1})}, shape{zeros({3, 2})}, lost{zeros({1})};
    State<std::int64_t> type{zeros<std::int64_t>({1})};
    SINTER_MODULE(Wanted, fits, shape, type, lost);
  } model;
  save(scratch / "file", Saved());
  check_mentions(refusal_of(scratch / "file", model),
                 {"missing from the file: \"lost\"", "unexpected in the file: \"spare\"",
                  "\"shape\" is (2, 3), not (3, 2)", "\"type\" is float64, not int64"});
  CHECK(model.fits.item() == 0);
}

TEST_CASE("a tied parameter is saved under each name, and loads from either") {
  const Scratch scratch;
  save(scratch / "both", tied_pair(3));
  CHECK(load_safetensors(scratch / "both").names() == Names{"a", "b"});
  Pair model = tied_pair(0);
  load(scratch / "both", model);
  CHECK(model.b.item() == 3);
  CHECK(detail::identity_of(model.a) == detail::identity_of(model.b));

  write_file(scratch / "one",
             crafted(R"({"b":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}})", bytes_of({4.0F})));
  load(scratch / "one", model);
  CHECK(model.a.item() == 4);

  save(scratch / "untied", pair_of(1, 2));
  check_mentions(refusal_of(scratch / "untied", model), {R"(different values for "a" and "b")"});
  CHECK(model.a.item() == 4);
}

TEST_CASE("variables that would share a name, or none at all, are refused") {
  const Scratch scratch;
  struct Clashing {
    Pair extra = pair_of(1, 2);
    SINTER_MODULE(Clashing, extra);
  };
  check_mentions(message_of<Error>([&] { save(scratch / "file", Clashing(), pair_of(3, 4)); }),
                 {"both named \"extra.a\""});
  check_mentions(message_of<Error>([&] { save(scratch / "file", Pair()); }), {"no parameters"});
  CHECK(scratch.entries() == 0);
}

TEST_CASE("each variable stays on its device") {
  const Scratch scratch;
  save(scratch / "file", pair_of(1, 2));
  for (const Device device : {Device::cpu(), Device::reference(), default_device()}) {
    Pair model = pair_of(0, 0);
    move_to(model.a, device);
    load(scratch / "file", model);
    CHECK(model.a.device() == device);
    CHECK(model.b.device() == default_device());
    CHECK(model.a.item() == 1);
    save(scratch / "file", model);
  }
}

TEST_CASE("a compiled function sees the loaded values, and earlier tensors keep theirs") {
  const Scratch scratch;
  save(scratch / "file", pair_of(3, 4));
  Pair model = pair_of(1, 2);
  const auto product = compile([&] { return model.a * model.b; });
  CHECK(product().item() == 2);
  const Tensor<> before = model.a + model.b;
  load(scratch / "file", model);
  CHECK(product().item() == 12);
  CHECK(before.item() == 3);

  CHECK_THROWS_AS(compile([&] { load(scratch / "file", model); })(), TraceError);
  CHECK_THROWS_AS(compile([&] { save(scratch / "file", model); })(), TraceError);
}

TEST_CASE("a pending IndexError is thrown before the file is touched") {
  const Scratch scratch;
  write_file(scratch / "file", "old");
  Pair model = pair_of(1, 2);
  model.a.assign(take(model.b, tensor<std::int64_t>({5}), 0));
  CHECK_THROWS_AS(save(scratch / "file", model), IndexError);
  CHECK(read_file(scratch / "file") == "old");
  CHECK(scratch.entries() == 1);

  save(scratch / "file", model);
  CHECK(load_safetensors(scratch / "file").get("a").item() == 1);
}

TEST_CASE("a batch norm's running statistics are saved") {
  const Scratch scratch;
  const nn::BatchNorm<double> trained(1);
  trained(tensor<double>({1, 3}, {2, 1}));
  save(scratch / "file", trained);

  nn::BatchNorm<double> restored(1);
  load(scratch / "file", restored);
  set_training(restored, false);
  CHECK(std::abs(restored.running_mean.item() - 0.2) < 1e-15);
  CHECK(std::abs(restored.running_var.item() - 1.1) < 1e-15);
  CHECK(restored.num_batches_tracked.item() == 1);
  CHECK(std::abs(restored(tensor<double>({2}, {1, 1})).item() - 1.716224859637706) < 1e-14);
}
