#include "expected.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <sstream>
#include <stdexcept>

namespace sinter::test {
namespace {

using Examples = std::map<std::string, std::vector<Example>>;

void read_examples(const std::filesystem::path& path, Examples& examples) {
  std::ifstream file(path);
  Example* example = nullptr;
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with('#')) continue;
    if (line.starts_with('>')) {
      example = &examples[line.substr(2)].emplace_back();
      continue;
    }
    std::istringstream words(line);
    std::string word;
    words >> word;
    Array& array = (*example)[word];
    while (words >> word && word != ":") array.shape.push_back(std::stoll(word));
    while (words >> word) array.elements.push_back(std::stod(word));
  }
}

/// The examples of every expected*.txt.
Examples read_examples() {
  Examples examples;
  for (const std::filesystem::directory_entry& entry : std::filesystem::directory_iterator(EXPECTED_DIR)) {
    const std::filesystem::path& path = entry.path();
    if (path.stem().string().starts_with("expected") && path.extension() == ".txt")
      read_examples(path, examples);
  }
  return examples;
}

template <class T>
using Tensors = std::vector<Tensor<T>>;

constexpr const char* operand_names[] = {"a", "b", "c"};

template <class T>
Tensors<T> operands_of(const Example& example) {
  Tensors<T> operands;
  for (const char* name : operand_names) {
    if (example.contains(name)) operands.push_back(example.at(name).as<T>());
  }
  return operands;
}

template <class T>
auto linearize(const AnyOperation<T>& operation, const Tensors<T>& operands) {
  const auto apply = [&](Tensors<T> padded) {
    padded.resize(3);
    return operation(padded[0], padded[1], padded[2]);
  };
  return vjp(apply, operands);
}

template <class T>
void check_against(const Example& example, const std::string& name, const Tensor<T>& got) {
  INFO(name, " in ", ir::name_of(ir::dtype_of<T>));
  CHECK(got.shape() == example.at(name).shape);
  check_close(got, example.at(name).elements);
}

template <class T>
void check_value_and_gradients(const AnyOperation<T>& operation, const Example& example) {
  const auto [value, pullback] = linearize(operation, operands_of<T>(example));
  check_against(example, "value", value);
  const auto [gradients] = pullback(example.at("upstream").as<T>());
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    check_against(example, std::string("d") + operand_names[i], gradients[i]);
  }
}

/// `x` moved by `distance` in a direction that has no pattern for an error to hide in.
Tensor<double> moved(const Shape& shape, Numbers x, double distance) {
  for (std::size_t i = 0; i < x.size(); ++i) x[i] += distance * std::sin(static_cast<double>(i * i + 1));
  return tensor(x, shape);
}

Tensor<double> direction(const Tensor<double>& like) {
  return moved(like.shape(), Numbers(static_cast<std::size_t>(like.size())), 1);
}

double along_direction(const Tensor<double>& x) {
  const Numbers elements = x.to_vector();
  return std::inner_product(elements.begin(), elements.end(), direction(x).to_vector().begin(), 0.0);
}

/// The gradients are differentiated in the upstream gradient too, which tests even a linear op's rule.
void check_second_derivatives(const AnyOperation<double>& operation, const Example& example) {
  const auto gradients_at = [&](Tensors<double> point) {
    const Tensor<double> upstream = point.back();
    point.pop_back();
    return std::get<0>(linearize(operation, point).second(upstream));
  };
  Tensors<double> point = operands_of<double>(example);
  point.push_back(example.at("upstream").as<double>());

  const auto [gradients, pullback] = vjp(gradients_at, point);
  Tensors<double> weights;
  std::ranges::transform(gradients, std::back_inserter(weights), direction);
  const auto [second] = pullback(weights);

  for (std::size_t i = 0; i < point.size(); ++i) {
    const auto weighted_gradients_at = [&](double distance) {
      Tensors<double> nearby = point;
      nearby[i] = moved(point[i].shape(), point[i].to_vector(), distance);
      double total = 0;
      for (const Tensor<double>& gradient : gradients_at(nearby)) total += along_direction(gradient);
      return total;
    };
    constexpr double step = 1e-6;
    INFO("second derivative in operand ", i);
    check_numbers({along_direction(second[i])},
                  {(weighted_gradients_at(step) - weighted_gradients_at(-step)) / (2 * step)}, 1e-6);
  }
}

}  // namespace

const std::vector<Example>& examples_of(const std::string& heading) {
  static const auto examples = read_examples();
  if (!examples.contains(heading))
    throw std::out_of_range("add \"" + heading + "\" to a make_expected script");
  return examples.at(heading);
}

void check_op(const std::string& spelling, const AnyOperation<float>& in_float,
              const AnyOperation<double>& in_double) {
  for (const Example& example : examples_of(spelling)) {
    INFO(spelling, " from a of shape ", example.at("a").shape, " to ", example.at("value").shape);
    CHECK_NOTHROW(check_value_and_gradients(in_float, example));
    CHECK_NOTHROW(check_value_and_gradients(in_double, example));
    CHECK_NOTHROW(check_second_derivatives(in_double, example));
  }
}

void check_op_in_double(const std::string& spelling, const AnyOperation<double>& operation) {
  for (const Example& example : examples_of(spelling)) {
    INFO(spelling);
    CHECK_NOTHROW(check_value_and_gradients(operation, example));
    if (default_device() == Device::reference()) CHECK_NOTHROW(check_second_derivatives(operation, example));
  }
}

}  // namespace sinter::test
