// explain, the profiler, and the search for the first NaN.
#include <sinter/jit/system/environment.hpp>

#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <sstream>
#include <string>

#include "support.hpp"

namespace sinter::test {
namespace {

bool is_interpreted() { return default_device() == Device::reference(); }

/// As "debugging.cpp:41", for a line so many below the caller's.
std::string below(int lines, Location at = Location::here()) {
  return ir::text("debugging.cpp:", at.line + lines);
}

Tensor<> square_matrix() { return tensor<float>({1, 2, 3, 4}, {2, 2}); }

/// The first line of `text` that holds `part`.
std::string line_with(const std::string& text, const std::string& part) {
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (line.find(part) != std::string::npos) return line;
  }
  FAIL_CHECK("there is no ", part, " in\n", text);
  return "";
}

std::string temporary_file() {
  char path[] = "/tmp/sinter-debugging-XXXXXX";
  ::close(::mkstemp(path));
  return path;
}

struct NanChecking {
  NanChecking() { set_nan_checking(true); }
  ~NanChecking() { set_nan_checking(false); }
};

}  // namespace

TEST_SUITE_BEGIN("debugging");

TEST_CASE("explain gives an expression's derivative, and the reason for each boundary") {
  const Tensor x = square_matrix();
  const Stats before = stats();
  const std::string simple = explain(tanh(x) * 2);
  check_mentions(simple,
                 {"y = tanh(x0) * 2", "x0: float32 (2, 2)", "t0 = tanh(x0)", "dx0 = dy * 2 * (1 - t0 * t0)"});
  check_mentions(explain(x > 1), {"no gradient can reach"});
  check_mentions(explain(mean(slice(x, 1, 0, 1), {0}, keepdims) + sum(softmax(matmul(x, x), -1))),
                 {"sum(slice(x0, 1, 0, 1), {0}, keepdims) / 2 + sum(softmax(matmul(x0, x0), -1))"});
  const std::string line = below(1);
  const Tensor waiting = exp(x);
  check_mentions(explain(waiting), {"y = exp(x0)"});
  check_mentions(explain(waiting * 2), {"has yet to compute (" + line});
  check_mentions(explain(x), {"Explain the expression that makes it"});
  if (is_interpreted()) return check_mentions(simple, {"interprets"});

  check_mentions(simple, {"1 step and 0 bytes", "fused_tanh  x0 -> y", "may overwrite x0", "fused_tanh("});
  CHECK(simple.find("Where fusion stopped") == std::string::npos);
  check_mentions(explain(exp(matmul(tanh(x), x))),
                 {"matmul (2, 2) x (2, 2)", "step 1 -> 2", "is a step of its own (b0)",
                  "b0  from step 1 to 2  16 bytes at offset 0, stored because a matrix product reads it"});
  check_mentions(explain(sum(softmax(x, 1)) + sum(x * x, {0})), {"they reduce along different axes"});
  check_mentions(explain(x / sum(x, {0}) + transpose(x / sum(x, {0}))),
                 {"a reduction makes it", "needs elements other than"});
  CHECK(stats().launches == before.launches);
  CHECK(stats().compilations + stats().disk_hits == before.compilations + before.disk_hits);
}

TEST_CASE("explain of a compiled function names its lines, and changes nothing") {
  Parameter<> w(square_matrix());
  State<> calls(tensor<float>({0}));
  const std::string product = below(2), update = below(3);
  const auto step = compile([&](const Tensor<>& x, const Tensor<>& rate) {
    const auto [loss, gradients] = value_and_grad(w, [&] { return sum(matmul(dropout(x, 0.5), w)); });
    w.assign(w - rate * gradients[w]);
    calls.assign(calls + 1);
    return loss;
  });
  const Tensor x = square_matrix();
  const std::uint64_t draws = runtime::random_state().draws;
  const Stats before = stats();
  const std::string text = explain(step, x, 0.5), graph = explain_graph(step, x, 0.5);
  CHECK(runtime::random_state().draws == draws);
  CHECK(stats().launches == before.launches);
  check_equal(w, {1, 2, 3, 4});
  check_equal(calls, {0});

  check_mentions(text, {"tensor argument 2", "a parameter or a state", "the random counter", "new_x",
                        "// " + update, "// backward of " + product, "takes its own"});
  check_mentions(graph, {"digraph", "Formula"});
  if (!is_interpreted()) {
    check_mentions(line_with(text, "matmul (2, 2)"), {"// " + product});
    check_mentions(graph, {"step1 -> buffer", "stored because", "rounded,dashed"});
  }
  check_mentions(explain(compile([](const Tensor<>& a, const Tensor<>& b) { return a * b; }), x, x),
                 {"dx0 = dy * x1", "dx1 = dy * x0"});
}

TEST_CASE("explain names what an optimizer trains and keeps") {
  nn::Linear<> layer(2, 2);
  optim::SGD optimizer(layer, {.lr = 0.1, .momentum = 0.9});
  const auto step = compile([&](const Tensor<>& x) {
    optimizer.step(value_and_grad(layer, [&] { return mean(layer(x)); }).second);
  });
  check_mentions(explain(step, square_matrix()),
                 {"float32 (2, 2), weight\n", "optimizer.bias.momentum_buffer", "optimizer.lr"});
}

TEST_CASE("Graphviz draws the graph" * doctest::skip(jit::system::find_program("dot").empty())) {
  const Tensor x = square_matrix();
  const std::string graph = explain_graph(exp(matmul(tanh(x), x)));
  FILE* dot = ::popen("dot -Tsvg > /dev/null", "w");
  REQUIRE(dot != nullptr);
  std::fputs(graph.c_str(), dot);
  CHECK(::pclose(dot) == 0);
}

TEST_CASE("the profiler counts each kernel's calls and bytes under the user's line") {
  const Tensor x = square_matrix();
  const std::string first = below(2), second = below(3), eager = below(10), summed = below(13);
  const auto chain = compile([](const Tensor<>& a) {
    const Tensor b = matmul(a, a);
    const Tensor c = b * b;
    return matmul(c, c);
  });

  Profiler profiler;
  check_throws<Error>([] { const Profiler other; }, {"another Profiler"});
  for (int i = 0; i < 5; ++i) {  // Often enough for a GPU to replay it, were it not being profiled.
    const Tensor y = x * x;
    eval(y, chain(x));
  }
  eval(grad([](const Tensor<>& a) { return sum(a * a); })(x));
  profiler.stop();
  const std::string table = profiler.table();
  eval(chain(x));
  CHECK(profiler.table() == table);

  check_mentions(line_with(table, eager), {"  5  ", is_interpreted() ? "interpreted" : "fused_multiply"});
  check_mentions(table, {"GB/s", "backward of " + summed});
  check_mentions(profiler.table(1), {" more"});
  if (!is_interpreted()) {
    check_mentions(line_with(table, first), {"  5  ", "matmul (2, 2) x (2, 2)"});
    check_mentions(line_with(table, second), {"  5  ", "fused_multiply"});
    CHECK(line_with(table, first).find(" - ") == std::string::npos);  // It took time, and so has a speed.
  }

  const std::string path = temporary_file();
  profiler.save_trace(path);
  std::ifstream file(path);
  const std::string trace(std::istreambuf_iterator<char>(file), {});
  std::remove(path.c_str());
  check_mentions(trace, {R"("traceEvents":[)", ir::text(R"("args":{"name":")", default_device())});
  // Three matrices of 16 bytes for a product, and two for a square.
  if (!is_interpreted())
    check_mentions(trace, {"plan and compile", first + R"(","bytes":48})", second + R"(","bytes":32})"});
  double end = 0;
  int calls = 0;
  std::istringstream events(trace);
  for (std::string event; std::getline(events, event);) {
    if (event.find(R"("cat":"kernel")") == std::string::npos) continue;
    const auto number = [&](const std::string& key) {
      return std::stod(event.substr(event.find(key) + key.size()));
    };
    CHECK(number(R"("ts":)") >= end - 1e-6);  // Perfetto needs the events of a track not to overlap.
    end = number(R"("ts":)") + number(R"("dur":)");
    ++calls;
  }
  check_mentions(table, {ir::text(' ', calls, " calls of")});
  check_throws<IoError>([&] { profiler.save_trace(path + "/absent/trace.json"); }, {"cannot save the trace"});
}

TEST_CASE("NaN checking names the statement and the op, forward and backward") {
  const Tensor x = tensor<float>({0, 2});
  const NanChecking checking;
  CHECK(is_nan_checking());
  const std::string culprit = below(1) + "): log(-1) at index (0,)";
  check_throws<NanError>([&] { eval(2 * log(x - 1)); }, {"log made", culprit, "y = 2 * log(x0 - 1)"});
  check_throws<NanError>([&] { const Tensor y = x / abs(x); }, {this_line() + ": 0 / 0"});

  const std::string line = below(1);
  const auto length = [](const Tensor<>& v) { return sum(sqrt(v * v)); };
  check_throws<NanError>([&] { grad(length)(x); }, {"multiply made a NaN in the backward pass (" + line,
                                                    "infinity, which divide made"});

  const std::string overflow = below(1);
  const Tensor large = 1 / x;
  const Tensor larger = large * large;
  check_throws<NanError>([&] { const Tensor y = larger / large; },
                         {"inf / inf", "an earlier statement made (" + overflow});

  // What is discarded does no harm, and what is only handed on has not been made here.
  check_equal(where(x > 1, log(x - 1), 7), {7, 0});
  const Tensor data = flip(tensor<float>({1, std::numeric_limits<float>::quiet_NaN()}), 0);
  check_throws<NanError>([&] { const Tensor y = data / x; },
                         {"divide was given a NaN", "x0: float32 (2,), with a NaN"});
}

TEST_CASE("NaN checking looks inside compiled functions and scans, and writes no state") {
  State<> state(tensor<float>({1, 1}));
  const std::string made = below(3), grew = below(2);
  const auto step = compile([&](const Tensor<>& x) {
    const Tensor large = exp(x);
    const Tensor ratio = large / large;  // NOLINT(misc-redundant-expression)
    state.assign(state + ratio);
  });
  const NanChecking checking;
  step(tensor<float>({0, 2}));
  // The reference device has the range of a double.
  const Tensor huge = tensor<float>({0, is_interpreted() ? 1000.0F : 100.0F});
  check_throws<NanError>([&] { step(huge); },
                         {"divide made a NaN (" + made, "y = x0 / x0", "which exp made (" + grew});
  check_equal(state, {2, 2});

  const std::string inner = below(1);
  const auto decay = [](const Tensor<>& h, const Tensor<>& row) { return std::pair(log(h - row), h); };
  check_throws<NanError>([&] { scan(decay, tensor<float>({3, 3}), square_matrix()); },
                         {"log made a NaN (" + inner});
}

TEST_CASE("NaN checking names the line of statements that would be batched") {
  const Parameter<> w(square_matrix());
  const NanChecking checking;
  const std::string line = below(4);
  const auto loss = [&] {
    std::vector<Tensor<>> terms;
    for (int i = 0; i < 4; ++i) {
      const Tensor scaled = log(w - i);
      terms.push_back(sum(scaled));
    }
    return sum(terms);
  };
  check_throws<NanError>([&] { static_cast<void>(value_and_grad(w, loss)); },
                         {"log made a NaN (" + line + "): log(-1) at index (0, 0)", "y = log(x0 - 2)"});
}

TEST_SUITE_END();

TEST_CASE("a tool that attaches through NVTX gets ranges" * doctest::test_suite("nvtx") *
          doctest::skip(std::getenv("NVTX_INJECTION64_PATH") == nullptr)) {
  const Tensor x = square_matrix();
  const std::string plain = below(1), profiled = below(3);
  eval(Tensor<>(x * x));
  const Profiler profiler;
  eval(Tensor<>(x * x));

  void* tool = ::dlopen(std::getenv("NVTX_INJECTION64_PATH"), RTLD_NOW | RTLD_NOLOAD);
  REQUIRE(tool != nullptr);
  const std::string ranges = reinterpret_cast<const char* (*)()>(::dlsym(tool, "sinter_nvtx_ranges"))();
  CHECK(ranges == "[sinter " + plain + "][fused_multiply " + profiled + ']');
}

}  // namespace sinter::test
