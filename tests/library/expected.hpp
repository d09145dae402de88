// PyTorch's results, from the file that make_expected.py writes.
#pragma once

#include "support.hpp"

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace sinter::test {

struct Array {
  Shape shape;
  Numbers elements;

  template <class T>
  [[nodiscard]] Tensor<T> as() const {
    return tensor<T>(elements, shape);
  }
};

using Example = std::map<std::string, Array>;

/// Throws if the file has no example under this heading.
const std::vector<Example>& examples_of(const std::string& heading);

/// An op's operands are `a`, `b` and `c`. Those that it does not use have no value.
template <class T>
using AnyOperation = std::function<Tensor<T>(const Tensor<T>& a, const Tensor<T>& b, const Tensor<T>& c)>;

/// Checks values and gradients against PyTorch, and second derivatives against finite differences.
void check_op(const std::string& spelling, const AnyOperation<float>& in_float,
              const AnyOperation<double>& in_double);

/// For a composition of ops that `check_op` has covered: in double alone, and with second derivatives only on
/// the reference device, which compiles no kernels.
void check_op_in_double(const std::string& spelling, const AnyOperation<double>& operation);

/// Plain functions spare each call a `std::function` of its own.
template <class T>
using Operation = Tensor<T> (*)(const Tensor<T>&, const Tensor<T>&, const Tensor<T>&);

template <class Generic>
void check_op(const std::string& spelling, Generic operation) {
  check_op(spelling, Operation<float>{operation}, Operation<double>{operation});
}

}  // namespace sinter::test

/// Checks an expression in `a`, `b` and `c` on each example that is filed under its spelling.
#define CHECK_OP(...)                                                           \
  check_op(#__VA_ARGS__,                                                        \
           []<class T>(const Tensor<T>& a, [[maybe_unused]] const Tensor<T>& b, \
                       [[maybe_unused]] const Tensor<T>& c) -> Tensor<T> { return __VA_ARGS__; })

/// The same for `check_op_in_double`.
#define CHECK_IN_DOUBLE(...)                                                 \
  check_op_in_double(                                                        \
      #__VA_ARGS__,                                                          \
      +[](const Tensor<double>& a, [[maybe_unused]] const Tensor<double>& b, \
          [[maybe_unused]] const Tensor<double>& c) -> Tensor<double> { return __VA_ARGS__; })
