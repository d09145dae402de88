// What must not compile. Each marked line must give one error, with the marked words in it.
#include <sinter/sinter.hpp>

using namespace sinter;

struct Opaque {
  Tensor<> x;
};

void misuse(const Tensor<>& x, const Tensor<double>& wide, const Tensor<int>& n, const Tensor<bool>& flag,
            State<>& state) {
  x + wide;                                                        // error: different element types
  matmul(x, n);                                                    // error: different element types
  n * 0.5;                                                         // error: cannot meet a floating number
  n / n;                                                           // error: takes floating tensors
  n % 2;                                                           // error: tensors have no %
  mean(n);                                                         // error: takes floating tensors
  flag + flag;                                                     // error: no arithmetic on bool
  x&& x;                                                           // error: logical operators take bool
  where(x, x, 0);                                                  // error: the condition must be bool
  max(x, 0);                                                       // error: write maximum(x, n)
  min(x, 0.5);                                                     // error: write minimum(x, n)
  max(x, x + 1);                                                   // error: write maximum(x, n)
  sum(x, 1.0);                                                     // error: must be an integer
  softmax(x, 1.0F);                                                // error: must be an integer
  sum(x, true);                                                    // error: must be an integer
  take(x, x, 0);                                                   // error: the indices must be an integer
  cross_entropy(x, wide);                                          // error: the labels must be an integer
  state.assign(wide);                                              // error: of the same element type
  x << 1;                                                          // error: shift integer tensors
  x ^ 2;                                                           // error: logical operators take bool
  x[0] = x;                                                        // error: To write, use x.at
  x[x > 0];                                                        // error: For a mask, use where
  x[0.5];                                                          // error: must be an integer
  grad([](const Opaque& y) { return sum(y.x); })(Opaque{x});       // error: a transform sees only
  vjp([](const Tensor<>& y, double s) { return y * s; }, x, 2.0);  // error: a number has no gradient
  eval(std::span(&x, 1));                                          // error: Pass a vector
  Parameter<int>();                                                // error: Use State for other types
  Tensor<short>();                                                 // error: holds float, double
  derivative<1>(formula([](auto y) { return y; }));                // error: has no variable N
  formula([&](auto y) { return x.rank() * y; });                   // error: cannot capture
  grad([](const Tensor<>& y) { return argmax(y); })(x);            // error: must return a floating
  grad([](const Tensor<>& y) { return y; })(1.0);                  // error: must be a tensor
  compile([](const Opaque& y) { return y.x; })(Opaque{x});         // error: an argument must be made of
  compile([](const Tensor<>& y) { return Opaque{y}; })(x);         // error: a result must be made of
  move_to(Opaque{x}, Device::cpu());                               // error: this is not a module
}
