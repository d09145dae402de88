// Update rules, groups, clipping and schedules, against PyTorch's.
#include "optimizers.hpp"

#include <cstddef>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace sinter::test {
namespace {

template <class T, class Kind>
void check_training(const std::string& heading, const typename Kind::Options& options) {
  for (const bool compiles : {false, true}) {
    const Classifier<T> model;
    optim::Optimizer optimizer = Kind(model, options);
    const Action step = compiled_if(compiles, [&] { optimizer.step(model.gradients()); });
    for (int i = 0; i < 5; ++i) step();
    model.check_against(heading);
  }
}

/// Steps by the sign of a running sum.
struct Signum {
  double lr = 0.25, memory = 0.5;
  SINTER_MODULE(Signum, lr, memory);

  static std::vector<optim::Slot> state() { return {"total"}; }

  template <class T>
  static void update(optim::Update<T>& u) {
    u.state("total") = u.setting("memory") * u.state("total") + u.gradient;
    u.parameter -= u.setting("lr") * sign(u.state("total"));
  }
};

}  // namespace

TEST_SUITE_BEGIN("optimizers");

TEST_CASE_TEMPLATE("optimizers take PyTorch's steps", T, float, double) {
  using namespace optim;
  check_training<T, SGD>("SGD", {});
  check_training<T, RMSProp>("RMSprop", {});
  check_training<T, Adadelta>("Adadelta", {});
  check_training<T, Adagrad>("Adagrad", {});
  check_training<T, Adam>("Adam", {});
  check_training<T, AdamW>("AdamW", {});
  check_training<T, SGD>("SGD with dampening", {.lr = 0.1, .momentum = 0.9, .dampening = 0.25});
  check_training<T, Adam>("Adam with no averaging", {.lr = 0.1, .betas = {0, 0}});

  constexpr double lr = 0.1, l2 = 0.05, l1 = 0.02;
  check_training<T, SGD>("SGD with everything",
                         {.lr = lr, .momentum = 0.8, .weight_decay = l2, .nesterov = true, .l1 = l1});
  check_training<T, RMSProp>(
      "RMSprop with everything",
      {.lr = lr, .alpha = 0.9, .eps = 1e-3, .weight_decay = l2, .momentum = 0.5, .centered = true, .l1 = l1});
  check_training<T, Adadelta>("Adadelta with everything",
                              {.lr = lr, .rho = 0.8, .eps = 1e-2, .weight_decay = l2, .l1 = l1});
  check_training<T, Adagrad>("Adagrad with everything", {.lr = lr,
                                                         .lr_decay = 0.3,
                                                         .weight_decay = l2,
                                                         .initial_accumulator_value = 0.5,
                                                         .eps = 1e-3,
                                                         .l1 = l1});
  check_training<T, Adam>(
      "Adam with everything",
      {.lr = lr, .betas = {0.8, 0.5}, .eps = 1e-3, .weight_decay = l2, .amsgrad = true, .l1 = l1});
  check_training<T, AdamW>(
      "AdamW with everything",
      {.lr = lr, .betas = {0.8, 0.5}, .eps = 1e-3, .weight_decay = l2, .amsgrad = true, .l1 = l1});
}

TEST_CASE("groups keep their own settings, follow the rest, and can change them as PyTorch's do") {
  for (const bool compiles : {false, true}) {
    const Classifier<float> model;
    optim::SGD optimizer(model, {.lr = 0.1, .weight_decay = 0.1});
    const std::vector<optim::Setting> own{{"lr", 0.3}, {"weight_decay", 0}, {"momentum", 0.5}};
    const auto is_bias = [](const std::string& name, const Shape& shape) {
      return name == "layer.bias" && shape.rank() == 1;
    };
    const std::size_t biases =
        compiles ? optimizer.add_group(is_bias, own) : optimizer.add_group(model.layer.bias, own);
    const Action step = compiled_if(compiles, [&] { optimizer.step(model.gradients()); });
    const optim::Schedule rate = 0.1 * optim::step_decay(2, 0.5);
    for (int i = 0; i < 5; ++i) {
      if (i == 2) optimizer.set("momentum", 0.9), optimizer.set("weight_decay", 0.2);
      if (i == 3) optimizer.set(biases, "dampening", 0.5);
      optimizer.set_lr(rate(i));
      step();
    }
    model.check_against("groups");
    check_numbers({optimizer.lr(), optimizer.get(biases, "lr"), optimizer.get(biases, "momentum")},
                  {0.025, 0.075, 0.5}, 1e-15);
    check_mentions(names_in(optimizer), {" optimizer.group1.lr_scale optimizer.group1.momentum "});
  }
}

TEST_CASE("a compiled step notices a new group, and a new optimizer") {
  Parameter<> w(ones({1}));
  optim::Optimizer optimizer = optim::SGD(w, {.lr = 0.5}), other = optim::SGD(w, {.lr = 0.75});
  const Action step = compiled_if(true, [&] { descend(optimizer, w); });
  step();
  optimizer.add_group(w, {{"lr_scale", 0.5}});
  step();
  check_equal(w, {0.375});
  std::swap(optimizer, other);
  step();
  check_equal(w, {0.09375});
}

TEST_CASE("a group's accumulators start from its own value, and carry on once used") {
  Parameter<> w(ones({1}));
  optim::Adagrad optimizer(w);
  const std::size_t group = optimizer.add_group(w, {{"initial_accumulator_value", 3}});
  descend(optimizer, w);
  optimizer.set(group, "initial_accumulator_value", 9);
  CHECK(variable_named(optimizer, "optimizer.sum") == Numbers{4});
}

TEST_CASE("clipping is PyTorch's") {
  for (const bool compiles : {false, true}) {
    for (const bool by_norm : {false, true}) {
      const Classifier<double> model;
      optim::SGD optimizer(model, {.lr = 2});
      const Action step = compiled_if(compiles, [&] {
        optimizer.step(by_norm ? optim::clip_by_norm(model.gradients(), 0.5)
                               : optim::clip_by_value(model.gradients(), 0.25));
      });
      for (int i = 0; i < 5; ++i) step();
      model.check_against(by_norm ? "clipped by norm" : "clipped by value");
    }
  }
}

TEST_CASE("the norm spans element types, counts a tied parameter once, and leaves out what is frozen") {
  const Parameter<> a(tensor<float>({3, 4})), unused(ones({1}));
  const Parameter<double> b(full({}, 12.0));
  const Gradients gradients = value_and_grad(std::tie(a, unused, b, a), [&] {
                                return sum(a * a) / 2 + cast<float>(b * b) / 2;
                              }).second;
  check_close(optim::gradient_norm(gradients), {13});
  check_equal(optim::clip_by_norm(gradients, inf)[a], {3, 4});
  check_close(optim::clip_by_norm(gradients, full({}, 6.5F))[a], {1.5, 2});
  freeze(b);
  check_close(optim::gradient_norm(gradients), {5});
  freeze(a, 1);
  check_close(optim::gradient_norm(gradients), {3});
  check_throws<Error>([&] { static_cast<void>(optim::clip_by_value(gradients, -1.0)); }, {"limit is -1"});
  check_throws<ShapeError>([&] { static_cast<void>(optim::clip_by_norm(gradients, ones({2}))); },
                           {"scalar", "(2"});
}

TEST_CASE("schedules are PyTorch's") {
  using namespace optim;
  const Schedule rise = warm_up(4, 0.25);
  const std::pair<const char*, Schedule> schedules[] = {{"step", step_decay(3)},
                                                        {"cosine", cosine_decay(10, 0.1)},
                                                        {"warm_up", rise},
                                                        {"sequence", rise.then(4, cosine_decay(6))},
                                                        {"product", rise * step_decay(3, 0.5)}};
  for (const auto& [name, schedule] : schedules) {
    Numbers rates;
    for (int step = 0; step < 11; ++step) rates.push_back((0.5 * schedule)(step));
    check_numbers(rates, examples_of("schedules").front().at(name).elements, 1e-12);
  }
  CHECK(cosine_decay(10, 0.125)(25) == 0.125);
  CHECK(warm_up(0)(0) == 1);
  check_throws<Error>([] { step_decay(0); }, {"step_size is 0", "at least 1"});
  check_throws<Error>([&] { static_cast<void>(rise(-1)); }, {"step is -1"});
}

TEST_CASE("a user's rule gets state, groups and freezing") {
  const Parameter<> a(tensor<float>({1, -1, 1})), b(ones({1}));
  optim::Using<Signum> optimizer(std::tie(a, b));
  optimizer.add_group(b, {{"lr", 0.5}});
  freeze(a, 2);
  descend(optimizer, a), descend(optimizer, a), descend(optimizer, b);
  check_equal(a, {0.5, -0.5, 1});
  check_equal(b, {0.5});
  CHECK(variable_named(optimizer, "optimizer.0.total") == Numbers{1.25, -1.25, 0});
  CHECK(names_in(optimizer) ==
        "optimizer.lr optimizer.memory optimizer.group1.lr_scale optimizer.0.total optimizer.1.total ");
}

TEST_CASE("an infinite parameter survives a step with no weight decay") {
  Parameter<> w(tensor<float>(Numbers{-inf, 0}));
  optim::SGD(w, {.lr = 0.25}).step(value_and_grad(w, [&] { return sum(exp(w)); }).second);
  check_equal(w, {-inf, -0.25});
}

TEST_CASE("a parameter that is listed twice is updated once") {
  Parameter<> w(ones({1}));
  optim::SGD optimizer(std::tie(w, w), {.lr = 0.25});
  descend(optimizer, w);
  check_equal(w, {0.75});
}

TEST_CASE("optimizers refuse impossible settings") {
  Parameter<> w(ones({1}));
  check_throws<Error>([&] { optim::SGD(w, {.lr = -1}); }, {"lr is -1", "at least 0"});
  check_throws<Error>([&] { optim::SGD(w, {.nesterov = true}); }, {"nesterov", "momentum"});
  check_throws<Error>([&] { optim::Adam(w, {.betas = {0.9, 1}}); }, {"beta2 is 1", "less than 1"});
  check_throws<Error>([&] { optim::Adam{w}.set_lr(not_a_number); }, {"lr is nan"});
  const State<> untrained(ones({1}));
  check_throws<Error>([&] { optim::SGD{untrained}; }, {"no parameters"});
  check_throws<Error>([&] { freeze(untrained); }, {"freeze", "no parameters"});
  check_throws<Error>([&] { optim::RMSProp(w, {.alpha = 2}); }, {"alpha is 2", "at most 1"});
}

TEST_CASE("a change that is refused changes nothing") {
  const Parameter<> w(ones({1})), v(ones({1})), stranger(ones({1}));
  optim::SGD optimizer(std::tie(w, v), {.lr = 0, .momentum = 0.5});
  optimizer.add_group(v, {{"nesterov", true}});
  const std::string names = names_in(optimizer);
  check_throws<Error>([&] { optimizer.set("momentum", 0); }, {"nesterov"});
  check_throws<Error>([&] { optimizer.set("beta1", 0); },
                      {"no setting \"beta1\"", "lr, momentum, dampening"});
  check_throws<Error>([&] { optimizer.set(2, "momentum", 0); }, {"no group 2"});
  check_throws<Error>([&] { optimizer.add_group(w, {{"lr", 1}}); }, {"is 0", "lr_scale"});
  check_throws<Error>([&] { optimizer.add_group(w, {{"momentum", -1}}); }, {"momentum is -1"});
  check_throws<Error>([&] { optimizer.add_group(stranger, {}); }, {"does not train"});
  check_throws<Error>([&] { optimizer.add_group([](auto&, auto&) { return false; }, {}); },
                      {"no parameter is chosen"});
  check_throws<TraceError>(compiled_if(true, [&] { optimizer.set_lr(1); }), {"set_lr()", "traced"});
  check_throws<TraceError>(compiled_if(true, [&] { freeze(w); }), {"freeze()", "traced"});
  CHECK(optimizer.get(1, "momentum") == 0.5);
  CHECK(names_in(optimizer) == names);
}

TEST_SUITE_END();

}  // namespace sinter::test
