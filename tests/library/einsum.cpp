// Contractions. The operands of CHECK_OP are in make_expected_functions.py.
#include "expected.hpp"

#include <cstdint>
#include <string>

namespace sinter::test {

TEST_SUITE_BEGIN("einsum");

TEST_CASE("one operand") {
  CHECK_OP(einsum("ji", a));
  CHECK_OP(einsum("ii", a));
  CHECK_OP(einsum("ijii->ji", a));
  CHECK_OP(einsum("i...->", a));
}

TEST_CASE("several operands") {
  CHECK_OP(einsum("ij,jk", a, b));
  CHECK_OP(einsum("bij, bkj -> kbi", a, b));
  CHECK_OP(einsum("...ij,...j", a, b));
  CHECK_OP(einsum("i,J", a, b));
  CHECK_OP(einsum("bi,bi->b", a, b));
  CHECK_OP(einsum(",ij->j", a, b));
  CHECK_OP(einsum("ij,kl,jk->il", a, b, c));
  CHECK_OP(einsum("bi,bi,bj->j", a, b, c));
  const Tensor fibonacci = tensor<std::int32_t>({{1, 1}, {1, 0}});
  check_equal(einsum(std::string("ab,bc,cd,de"), fibonacci, fibonacci, fibonacci, fibonacci), {5, 3, 3, 2});
}

TEST_CASE("tensordot and vecdot") {
  CHECK_OP(tensordot(a, b));
  CHECK_OP(tensordot(a, b, {-1, 1}, {1, 0}));
  CHECK_OP(vecdot(a, b));
  const Tensor x = tensor({1, 2});
  check_equal(tensordot(x, x, {0}, {0}), {5});
  check_equal(tensordot(x, x, 0), {1, 2, 2, 4});
}

TEST_CASE("the order of the products keeps what lies between them small" * cpu_only()) {
  constexpr std::int64_t n = 1 << 20;  // From left to right, the first product would take 4 TB.
  const Tensor tall = ones({n, 2});
  check_equal(einsum("ik,jk,j->i", tall, tall, ones({n}))[-1], {2 * n});
}

TEST_CASE("errors quote the equation") {
  const Tensor x = zeros({2, 3});
  check_throws<ShapeError>([&] { einsum("ij,jk", x); }, {"einsum", "\"ij,jk\"", "2 operands", this_line()});
  check_throws<ShapeError>([&] { einsum("ij,jk", x, x); }, {"label j has size 2", "but 3", this_line()});
  check_throws<ShapeError>([&] { einsum("ijk", x); }, {"names 3 axes", "(2, 3)", this_line()});
  check_throws<ShapeError>([&] { einsum("ijk...", x); }, {"names 3 axes", this_line()});
  check_throws<ShapeError>([&] { einsum("ii", x); }, {"label i repeats", "equal sizes", this_line()});
  check_throws<ShapeError>([&] { einsum("ij->k", x); }, {"label k", "no operand", this_line()});
  check_throws<ShapeError>([&] { einsum("ij->ii", x); }, {"repeats in the output", this_line()});
  check_throws<ShapeError>([&] { einsum("i1", x); }, {"'1' is not a label", this_line()});
  check_throws<ShapeError>([&] { einsum("...i...", x); }, {"at most one", this_line()});
  check_throws<ShapeError>([&] { einsum("...,...", x, zeros({2})); }, {"of the ellipsis", this_line()});
  check_throws<ShapeError>([&] { tensordot(x, x, 1); }, {"tensordot", "equal sizes", this_line()});
  check_throws<ShapeError>([&] { tensordot(x, x, 3); }, {"tensordot", "0 to 2", this_line()});
  check_throws<ShapeError>([&] { vecdot(x, zeros({1})); }, {"vecdot", "(1,)", this_line()});
}

TEST_SUITE_END();

}  // namespace sinter::test
