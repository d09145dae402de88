// Frozen modules, parameters and elements.
#include "optimizers.hpp"

#include <tuple>

namespace sinter::test {

TEST_SUITE_BEGIN("freezing");

TEST_CASE("a frozen module has no gradient computed, and stays as it is under momentum and decay") {
  for (const bool compiles : {false, true}) {
    const Classifier<float> model;
    optim::SGD optimizer(model, {.lr = 0.1, .momentum = 0.9, .weight_decay = 0.1});
    const Action step = compiled_if(compiles, [&] { optimizer.step(model.gradients()); });
    step();
    const Gradients from_before = model.gradients();
    freeze(model.layer.weight);
    CHECK((is_frozen(model.layer.weight) && !is_frozen(model.layer.bias)));
    CHECK(!model.gradients().contains(model.layer.weight));

    const Numbers weight = numbers(model.layer.weight), bias = numbers(model.layer.bias);
    const Numbers velocity = variable_named(optimizer, "optimizer.layer.weight.momentum_buffer");
    REQUIRE(velocity.size() == 6);
    optimizer.step(from_before);
    step();
    CHECK(standard_error_of([&] {
            for (int i = 0; i < 100; ++i) step();
          }).empty());
    check_equal(model.layer.weight, weight);
    CHECK(variable_named(optimizer, "optimizer.layer.weight.momentum_buffer") == velocity);
    CHECK(numbers(model.layer.bias) != bias);

    freeze(model);
    check_throws<TraceError>(step, {"every parameter is frozen", "unfreeze"});
    unfreeze(model);
    step();
    CHECK(numbers(model.layer.weight) != weight);
  }
}

TEST_CASE("a parameter that is frozen from the start draws no warning") {
  const Parameter<> w(ones({1})), fixed(ones({1}));
  optim::SGD optimizer(std::tie(w, w, fixed));
  freeze(fixed);
  descend(optimizer, w);
  CHECK(standard_error_of([&] {
          for (int i = 0; i < 100; ++i) descend(optimizer, w);
        }).empty());
}

TEST_CASE("frozen elements stay bit for bit, and the others train as ever") {
  for (const bool compiles : {false, true}) {
    const Tensor<> start = tensor<float>({1, 2, 3, 4, 5, 6}, {3, 2});
    const Parameter<> w(start), free(start);
    optim::AdamW optimizer(std::tie(w, free), {.lr = 0.1, .weight_decay = 0.3});
    const Action step = compiled_if(compiles, [&] { descend(optimizer, w), descend(optimizer, free); });
    step();
    const Numbers before = numbers(w), average = variable_named(optimizer, "optimizer.0.exp_avg");
    freeze(w, Range{0, 2});
    unfreeze(w, 1, 1);
    step(), step();
    const Numbers after = numbers(free);
    check_equal(w, {before[0], before[1], before[2], after[3], after[4], after[5]});
    CHECK(variable_named(optimizer, "optimizer.0.exp_avg")[0] == average[0]);

    INFO("a new mask, which follows its parameter to another device");
    freeze(w);
    unfreeze(w, 0, 0);
    check_throws<IndexError>([&] { unfreeze(w, indices({1, 3})); }, {"index 3"});
    move_to(std::tie(w, free), other_device());
    move_to(optimizer, other_device());
    step();
    CHECK(numbers(w)[0] < before[0]);
    check_equal(w, {numbers(w)[0], before[1], before[2], after[3], after[4], after[5]});
  }
}

TEST_CASE("a sampled gradient check passes over what is frozen") {
  const Parameter<double> w(ones<double>({2})), fixed(ones<double>({2}));
  freeze(fixed);
  CHECK(check_sampled_gradient(std::tie(w, fixed), [&] { return sum(w * fixed); }).passed);
}

TEST_SUITE_END();

}  // namespace sinter::test
