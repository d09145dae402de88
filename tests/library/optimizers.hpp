// What the tests of training, of optimizers and of freezing share.
#pragma once

#include "expected.hpp"

#include <unistd.h>

#include <array>
#include <cstdio>
#include <functional>
#include <string>

namespace sinter::test {

template <class Owner>
std::string names_in(const Owner& owner) {
  std::string names;
  for (const auto& variable : detail::variables_of(owner)) names += variable.name + ' ';
  return names;
}

inline std::string standard_error_of(const std::function<void()>& action) {
  std::FILE* file = std::tmpfile();
  REQUIRE(file != nullptr);
  const int original = dup(STDERR_FILENO);
  dup2(fileno(file), STDERR_FILENO);
  CHECK_NOTHROW(action());
  dup2(original, STDERR_FILENO);
  close(original);

  std::array<char, 1024> text{};
  CHECK(pread(fileno(file), text.data(), text.size() - 1, 0) >= 0);
  std::fclose(file);
  return text.data();
}

template <class T>
Gradients slope_of(const Parameter<T>& w) {
  return value_and_grad(w, [&] { return sum(w * w) / 2; }).second;
}

/// One step down the slope of w^2 / 2.
inline void descend(optim::Optimizer& optimizer, const Parameter<>& w) { optimizer.step(slope_of(w)); }

/// The model that make_expected_optimizers.py trains.
template <class T>
struct Classifier {
  nn::Linear<T> layer{3, 2};
  SINTER_MODULE(Classifier, layer);

  Classifier() {
    layer.weight.assign(given("weight"));
    layer.bias.assign(given("bias"));
  }

  static Tensor<T> given(const char* name) { return examples_of("untrained").front().at(name).as<T>(); }

  [[nodiscard]] Gradients gradients() const {
    return value_and_grad(layer, [&] { return cross_entropy(layer(given("x")), indices({0, 1, 1, 0})); })
        .second;
  }

  void check_against(const std::string& heading) const {
    INFO(heading);
    check_close(layer.weight, examples_of(heading).front().at("weight").elements);
    check_close(layer.bias, examples_of(heading).front().at("bias").elements);
  }
};

using Action = std::function<void()>;

inline Action compiled_if(bool compiles, const Action& action) {
  return compiles ? Action(compile(action)) : action;
}

inline Numbers variable_named(const optim::Optimizer& optimizer, const std::string& name) {
  for (const auto& [own, variable] : optimizer.sinter_variables()) {
    if (own == name) return numbers(Tensor<>(variable->value));
  }
  return {};
}

}  // namespace sinter::test
