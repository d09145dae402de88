// Losses against PyTorch, and at extreme logits.
#include "expected.hpp"

#include <cstdint>
#include <functional>
#include <numbers>
#include <string>

namespace sinter::test {
namespace {

using Doubles = Tensor<double>;
using Function = std::function<Tensor<>(const Tensor<>&)>;

Doubles weighted_bce(const Doubles& x, const Doubles& target) {
  return binary_cross_entropy_with_logits(
      x, target, {tensor<double>({0.5, 2}), Reduction::none, tensor<double>({1.5, 3})});
}

void check_cross_entropy(const std::string& name, const Tensor<std::int64_t>& labels,
                         const CrossEntropyOptions<double>& options) {
  check_op_in_double("cross_entropy, " + name,
                     [&](const Doubles& a, const Doubles& /*b*/, const Doubles& /*c*/) {
                       return cross_entropy(a, labels, options);
                     });
}

}  // namespace

TEST_SUITE_BEGIN("losses");

TEST_CASE("the losses have PyTorch's values and derivatives") {
  CHECK_IN_DOUBLE(mse_loss(a, b));
  CHECK_IN_DOUBLE(mse_loss(a, b, {Reduction::none}));
  CHECK_IN_DOUBLE(binary_cross_entropy_with_logits(a, b));
  CHECK_IN_DOUBLE(weighted_bce(a, b));
  CHECK_IN_DOUBLE(l1_loss(a, b));
  CHECK_IN_DOUBLE(l1_loss(a, b, {Reduction::sum}));
  CHECK_IN_DOUBLE(huber_loss(a, b));
  CHECK_IN_DOUBLE(huber_loss(a, b, {.delta = 2.3}));
  CHECK_IN_DOUBLE(kl_div(a, b));
  CHECK_IN_DOUBLE(kl_div(a, b, {Reduction::batchmean, true}));

  const Tensor<std::int64_t> labels = indices({2, -100, 0, 2}), grid = indices({2, 0, 1, 1}, {2, 2});
  const Doubles weight = tensor<double>({0.5, 2, 1});
  check_cross_entropy("ignoring -100", labels, {});
  check_cross_entropy("weighted", labels, {.weight = weight});
  check_cross_entropy("smoothed", labels, {.label_smoothing = 0.25});
  check_cross_entropy("summed", labels, {.weight = weight, .reduction = Reduction::sum});
  check_cross_entropy("of one example", indices({1}, {}),
                      {.reduction = Reduction::none, .label_smoothing = 0.25});
  check_cross_entropy("with everything", grid, {weight, 0, Reduction::mean, 0.25});
  check_cross_entropy("unreduced", grid, {weight, 0, Reduction::none, 1});
}

TEST_CASE("losses stay finite and exact at extreme logits") {
  const Tensor<> masked = tensor<float>(Numbers{0, -inf, 0, -inf, -inf, not_a_number}, {2, 3});
  const auto against = [](const Tensor<std::int64_t>& labels) -> Function {
    return [labels](const Tensor<>& x) { return cross_entropy(x, labels, {.ignore_index = 7}); };
  };
  check_close(against(indices({0, 7}))(masked), {std::numbers::ln2});
  check_close(gradient_of_sum(against(indices({0, 7})), masked), {-0.5, 0, 0.5, 0, 0, 0});
  check_equal(against(indices({7, 7}))(masked), {not_a_number});
  check_equal(gradient_of_sum(against(indices({7, 7})), masked), Numbers(6));
  check_throws<IndexError>([&] { numbers(against(indices({3, 7}))(masked)); }, {"3"});

  const Tensor<> logits = tensor<float>(Numbers{-inf, -1000, 0, 1000, inf}),
                 target = tensor<float>({0, 1, 1, 0, 1});
  const Function bce = [&](const Tensor<>& x) {
    return binary_cross_entropy_with_logits(x, target, {.reduction = Reduction::none});
  };
  check_close(bce(logits), {0, 1000, std::numbers::ln2, 1000, 0});
  check_close(gradient_of_sum(bce, logits), {0, -1, -0.5, 1, 0});
  check_close(gradient_of_sum([&](const Tensor<>& x) { return gradient_of_sum(bce, x); }, zeros({5})),
              Numbers(5, 0.25));
  check_close(kl_div(tensor<double>({-inf, -1}), tensor<double>({0, 1}), {Reduction::none}), {0, 1});
}

TEST_SUITE_END();

}  // namespace sinter::test
