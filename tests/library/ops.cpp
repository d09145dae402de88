// Each floating op's value, gradient and second derivative. The operands are in make_expected.py.
#include "expected.hpp"

namespace sinter::test {

TEST_SUITE_BEGIN("ops");

TEST_CASE("functions of one tensor") {
  CHECK_OP(-a);
  CHECK_OP(abs(a));
  CHECK_OP(floor(a));
  CHECK_OP(exp(a));
  CHECK_OP(expm1(a));
  CHECK_OP(square(a));
  CHECK_OP(sin(a));
  CHECK_OP(cos(a));
  CHECK_OP(tanh(a));
  CHECK_OP(erf(a));
  CHECK_OP(sigmoid(a));
  CHECK_OP(relu(a));
  CHECK_OP(log(a));
  CHECK_OP(log1p(a));
  CHECK_OP(sqrt(a));
  CHECK_OP(rsqrt(a));
  CHECK_OP(softplus(a));
  CHECK_OP(silu(a));
  CHECK_OP(gelu(a));
  CHECK_OP(gelu_tanh(a));
}

TEST_CASE("functions of several tensors and numbers") {
  CHECK_OP(a + b);
  CHECK_OP(a - b);
  CHECK_OP(a * b);
  CHECK_OP(a / b);
  CHECK_OP(pow(a, b));
  CHECK_OP(pow(a, 3) + pow(2, a));
  CHECK_OP(maximum(a, b));
  CHECK_OP(minimum(a, b));
  CHECK_OP(clip(a, b, c));
  CHECK_OP(where(a > 0, b, c));
  CHECK_OP((2 - a) / 4 + 3 / a);
  CHECK_OP(cast<T>(cast<double>(a) * 3));
}

TEST_CASE("broadcasting, at ranks 0 to 8") {
  CHECK_OP(a * b - a);
  CHECK_OP(where(a < b, c, a));
}

TEST_CASE("reductions") {
  CHECK_OP(sum(a));
  CHECK_OP(sum(a, keepdims));
  CHECK_OP(sum(a, 1));
  CHECK_OP(sum(a, -1, keepdims));
  CHECK_OP(sum(a, {2, 0}));
  CHECK_OP(sum(a, {}));
  CHECK_OP(mean(a));
  CHECK_OP(mean(a, {0, -1}, keepdims));
  CHECK_OP(prod(a));
  CHECK_OP(prod(a, {0, 2}, keepdims));
  CHECK_OP(max(a));
  CHECK_OP(max(a, {1}));
  CHECK_OP(min(a));
  CHECK_OP(min(a, {0, 2}, keepdims));
  CHECK_OP(logsumexp(a));
  CHECK_OP(logsumexp(a, {0, 1}));
}

TEST_CASE("softmax and cross-entropy") {
  CHECK_OP(softmax(a, -1));
  CHECK_OP(softmax(a, 0));
  CHECK_OP(log_softmax(a, 1));
  CHECK_OP(softmax(tanh(a * b + c), -1));
  CHECK_OP(cross_entropy(a, indices({4, 0, 4})));
  CHECK_OP(cross_entropy(a, indices({2}, {})));
  CHECK_OP(cross_entropy(a, indices({2, 0, 1, 1}, {2, 2})));
}

TEST_CASE("views") {
  CHECK_OP(reshape(a, {-1, 4}));
  CHECK_OP(reshape(a, {}));
  CHECK_OP(reshape(transpose(a), {4, 3}));
  CHECK_OP(permute(a, {1, -1, 0}));
  CHECK_OP(transpose(a));
  CHECK_OP(broadcast_to(a, {2, 3, 2}));
  CHECK_OP(flip(a, 1));
  CHECK_OP(slice(a, 1, 1, 3));
  CHECK_OP(slice(a, 0, -15, -2, 3));
  CHECK_OP(slice(a, 0, -100, 100, 2));
  CHECK_OP(slice(a, 0, 100, -100, -1));
  CHECK_OP(slice(a, 0, -2, 3, -4));
  CHECK_OP(slice(a, 0, 5, 2));
  CHECK_OP(exp(slice(flip(transpose(a), 0), 1, 1, 4, 2)));
}

TEST_CASE("take, concat and stack") {
  CHECK_OP(take(a, indices({2, 0, 2, -1}), 0));
  CHECK_OP(take(a, indices({2, 0, 1, 2}, {2, 2}), 1));
  CHECK_OP(take(a, indices({1}, {}), -1));
  CHECK_OP(take(a, indices({}), 0));
  CHECK_OP(concat({a, b * b, c}, 0));
  CHECK_OP(concat({a, b, a}, -1));
  CHECK_OP(concat({a}, 0));
  CHECK_OP(stack({a, b}, 0));
  CHECK_OP(stack({a, b, c}, -2));
}

TEST_CASE("matrix products") {
  CHECK_OP(matmul(a, b));
  CHECK_OP(transpose(matmul(a, b)));
  CHECK_OP(matmul(transpose(a), transpose(b)));
  CHECK_OP(matmul(slice(a, 1, 1, 6, 2), flip(b, 0)));
  CHECK_OP(matmul(broadcast_to(a, {2, 3}), b));
  CHECK_OP(tanh(matmul(a, a) + b));
}

TEST_SUITE_END();

}  // namespace sinter::test
