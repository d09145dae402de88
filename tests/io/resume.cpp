// Going on from a checkpoint: in another process, from a file of version 1, and from PyTorch's weights.
#include <sinter/io/checkpoint.hpp>
#include <sinter/io/state_dict.hpp>
#include <sinter/sinter.hpp>

#include <sys/resource.h>

#include <csignal>

#include "scratch.hpp"

using namespace sinter;
using namespace testing;

namespace {

using Longs = std::vector<std::int64_t>;
using Names = std::vector<std::string>;

const fs::path fixtures = FIXTURES;

struct Net {
  nn::Linear<> input{3, 4};
  nn::BatchNorm<> norm{4};
  nn::Linear<> output{4, 2};
  SINTER_MODULE(Net, input, norm, output);
};

/// Three steps make an epoch.
struct Run {
  Net net;
  optim::Adam optimizer{net};
  BatchLoader loader{10, {.batch_size = 4}};

  void train(int steps) {
    const auto step = compile([&](const Tensor<std::int64_t>& batch) {
      const Tensor<> x = take(tensor<float>({1, 4, 2, 8, 5, 7, 3, 9, 6, 0}), batch, 0);
      const auto [loss, grads] = value_and_grad(net, [&] {
        return sum(square(
            net.output(dropout(net.norm(net.input(broadcast_to(reshape(x, {-1, 1}), {x.size(), 3}))), 0.5))));
      });
      optimizer.step(grads);
    });
    for (int i = 0; i < steps; ++i) step(loader.next());
  }

  void save_to(const fs::path& path) const { save(path, net, optimizer, loader); }
  void load_from(const fs::path& path) { load(path, net, optimizer, loader); }
};

std::vector<Longs> rest_of_epoch(BatchLoader& loader) {
  std::vector<Longs> batches;
  for (const Tensor<std::int64_t>& batch : loader) batches.push_back(batch.to_vector());
  return batches;
}

}  // namespace

TEST_CASE("a loader deals out each example once in each epoch") {
  BatchLoader plain(5, {.batch_size = 2, .shuffle = false});
  CHECK(plain.batches_per_epoch() == 3);
  CHECK(rest_of_epoch(plain) == std::vector<Longs>{{0, 1}, {2, 3}, {4}});
  CHECK(plain.epoch() == 1);
  CHECK(plain.next().device() == default_device());
  CHECK(rest_of_epoch(plain) == std::vector<Longs>{{2, 3}, {4}});

  // The orders come from the description in docs/checkpoints.md, by way of Python.
  BatchLoader shuffled(10, {.batch_size = 4, .drop_last = true, .seed = 7});
  CHECK(shuffled.batches_per_epoch() == 2);
  rest_of_epoch(shuffled);
  CHECK(rest_of_epoch(shuffled) == std::vector<Longs>{{7, 4, 5, 6}, {1, 2, 0, 8}});
  CHECK(rest_of_epoch(shuffled) == std::vector<Longs>{{9, 8, 1, 4}, {3, 6, 0, 7}});

  const auto order = [] { return BatchLoader(20, {.batch_size = 30}).next().to_vector(); };
  seed(1);
  const Longs first = order();
  CHECK(order() != first);
  seed(1);
  CHECK(order() == first);

  CHECK_THROWS_AS(BatchLoader(0), Error);
  CHECK_THROWS_AS(BatchLoader(3, {.batch_size = 0}), Error);
  CHECK_THROWS_AS(BatchLoader(3, {.batch_size = 4, .drop_last = true}), Error);
  CHECK_THROWS_AS(compile([&] { return plain.next(); })(), TraceError);
}

TEST_CASE("a loader resumes with another batch size, but not in another data set") {
  const Scratch scratch;
  Net net;
  BatchLoader saved(5, {.batch_size = 3, .shuffle = false});
  saved.next();
  save(scratch / "file", net, saved);

  BatchLoader smaller(5, {.shuffle = false}),
      larger(5, {.batch_size = 4, .shuffle = false, .drop_last = true}), other(6);
  load(scratch / "file", net, smaller);
  CHECK(rest_of_epoch(smaller) == std::vector<Longs>{{3}, {4}});
  load(scratch / "file", net, larger);
  CHECK(rest_of_epoch(larger) == std::vector<Longs>{{0, 1, 2, 3}});
  check_mentions(message_of<IoError>([&] { load(scratch / "file", net, other); }),
                 {"\"data.examples\" is (5, 0), not (6, 0)"});
}

TEST_CASE("child: trains six more steps" * doctest::skip()) {
  seed(2);
  Run run;
  run.load_from("file");
  run.train(6);
  run.save_to("file");
}

TEST_CASE("child: is killed halfway through a save" * doctest::skip()) {
  const Run run;
  const rlimit no_core{0, 0}, half{fs::file_size("file") / 2, fs::file_size("file") / 2};
  REQUIRE(::setrlimit(RLIMIT_CORE, &no_core) == 0);
  REQUIRE(::setrlimit(RLIMIT_FSIZE, &half) == 0);
  std::signal(SIGXFSZ, SIG_DFL);
  run.save_to("file");
}

TEST_CASE(
    "with dropout and shuffling, a run resumed in mid-epoch equals an unbroken one, even after a killed "
    "save") {
  const Scratch scratch;
  seed(1);
  Run run;
  run.train(4);
  run.save_to(scratch / "file");
  const std::string early = read_file(scratch / "file");
  run.train(6);
  run.save_to(scratch / "unbroken");

  CHECK(run_in_new_process("child: is killed halfway through a save", scratch.path()).status ==
        128 + SIGXFSZ);
  CHECK((read_file(scratch / "file") == early));
  const Outcome child = run_in_new_process("child: trains six more steps", scratch.path());
  REQUIRE_MESSAGE(child.status == 0, child.output);
  CHECK((read_file(scratch / "file") == read_file(scratch / "unbroken")));
}

TEST_CASE("the generator comes back with a run, but not with the model alone or a load that fails") {
  const Scratch scratch;
  seed(UINT64_MAX);
  Run run;
  run.save_to(scratch / "file");
  const std::uint64_t draws = runtime::random_state().draws;

  seed(3);
  load(scratch / "file", run.net);
  CHECK_THROWS_AS(load(scratch / "file", run.net.input, run.loader), IoError);
  std::string bytes = read_file(scratch / "file");
  write_file(scratch / "damaged", bytes.replace(bytes.find("18446"), 1, "x"));
  check_mentions(message_of<IoError>([&] { run.load_from(scratch / "damaged"); }), {"sinter.random.seed"});
  CHECK(runtime::random_state().seed == 3);

  run.load_from(scratch / "file");
  CHECK(runtime::random_state().seed == UINT64_MAX);
  CHECK(runtime::random_state().draws == draws);
}

// If this fails, users' checkpoints have stopped loading. Mend the loader, and never the file.
TEST_CASE("a checkpoint of version 1 loads, with every optimizer") {
  const Scratch scratch;
  Net net;
  optim::Adam adam(net);
  adam.add_group(net.norm, {{"lr_scale", 0.5}, {"weight_decay", 0.25}});
  optim::SGD sgd(net.output, {.momentum = 0.5});
  optim::RMSProp rmsprop(net.output, {.momentum = 0.5});
  optim::Adadelta adadelta(net.output);
  optim::Adagrad adagrad(net.output);
  optim::AdamW adamw(net.output);
  BatchLoader loader(10, {.batch_size = 4});
  State<std::int64_t> step(zeros<std::int64_t>({}));
  load(fixtures / "version1.safetensors", net, adam, sgd, rmsprop, adadelta, adagrad, adamw, loader, step);

  save(scratch / "file", net, adam, sgd, rmsprop, adadelta, adagrad, adamw, loader, step);
  const Safetensors old(fixtures / "version1.safetensors"), now(scratch / "file");
  for (const std::string& name : old.names()) {
    INFO(name);
    CHECK(now.get<double>(name).to_vector() == old.get<double>(name).to_vector());
  }
  CHECK(net.output.bias.to_vector() == std::vector<float>{1.5, -2});
  CHECK(adam.lr() == 0.125);
  CHECK(step.item() == 4);
  CHECK(runtime::random_state().seed == 42);
  CHECK(runtime::random_state().draws == 17);
  CHECK(rest_of_epoch(loader) == std::vector<Longs>{{1, 2, 0, 8}, {3, 9}});
}

TEST_CASE("a PyTorch state dict in bfloat16 loads with renaming, and gives PyTorch's output") {
  const fs::path path = fixtures / "state_dict.safetensors";
  Net net;
  StateDictOptions options{
      .rename = replacing({{"output", ""}, {"module.", ""}, {"fc1", "input"}, {"fc10", "output"}})};
  const auto refusal = [&] { return message_of<IoError>([&] { load_state_dict(path, net, options); }); };
  check_mentions(refusal(), {"\"module.fc10.weight\" is (4, 2), not (2, 4)", "transpose"});
  CHECK(net.norm.num_batches_tracked.item() == 0);

  options.transpose = [](const std::string& name) { return name.ends_with("fc10.weight"); };
  CHECK(load_state_dict(path, net, options).unexpected.empty());
  set_training(net, false);
  const auto got = net.output(net.norm(net.input(tensor<float>({1, 2, 3, 4, 5, 6}, {2, 3})))).to_vector();
  const auto expected = load_safetensors(path).get("output").to_vector();
  for (std::size_t i = 0; i < expected.size(); ++i) CHECK(std::abs(got.at(i) - expected[i]) < 1e-6);

  options = {.rename = replacing({{"module", ""}, {"fc1", "input"}})};
  check_mentions(refusal(),
                 {"missing from the file: \"output.bias\"", "unexpected in the file: \"module.fc10.bias\""});
  options.strict = false;
  const auto [missing, unexpected] = load_state_dict(path, net, options);
  CHECK(missing == Names{"output.bias", "output.weight"});
  CHECK(unexpected == Names{"module.fc10.bias", "module.fc10.weight", "output"});

  options.rename = replacing({{"module", ""}, {"fc1", "norm"}});
  check_mentions(refusal(), {R"(both "module.fc1.bias" and "module.norm.bias")"});
}
