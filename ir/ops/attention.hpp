// Attention, as a chain of small ops. Each means what its definition says, so any transform may take the
// chain apart. Where one is still whole when it is planned, a kernel does all of it and never stores the
// scores (jit/lower/find_attention.hpp).
//
// Operands have the same leading axes, or are scalars. An attribute names the last axis. Some ops have a
// *clue*: an operand that their definition ignores, and that they read so that it is at hand for that kernel.
#pragma once

#include <sinter/ir/ops/matmul.hpp>
#include <sinter/ir/ops/random.hpp>
#include <sinter/ir/ops/reductions.hpp>

#include <boost/hana/basic_tuple.hpp>

namespace sinter::ir::attention {

struct Link {};

template <int Arity, int Reads = Arity>
struct Part : Op<Kind::composite, Arity, Reads> {
  static constexpr Domain domain = Domain::floating;
  static Shape shape(const Call& call) { return call[0]; }

  /// `like`, with matrices of another size.
  static Shape matrices(Shape like, std::int64_t rows, std::int64_t columns) {
    like[-2] = rows;
    like[-1] = columns;
    return like;
  }
};

/// Scores and weights are never halves.
constexpr auto wide(auto x) { return op<Cast>(x, widened(x.dtype)); }

constexpr auto column_numbers(Slot last, auto like) { return op<Positions>(like, last, DType::i64); }
constexpr auto row_numbers(Slot last, auto like) {
  return op<Transpose>(column_numbers(last, op<Transpose>(like)));
}

/// What to take from each row before `exp`. In a row that is all hidden, its maximum would leave NaN.
constexpr auto shift_of(Slot last, auto scores) {
  const auto peak = op<Max>(scores, last);
  return where(peak == -infinity, 0, peak);
}

/// (a, b, clue): a bᵀ. As the gradient of a `Mix`'s weights, it has that `Mix` for its clue.
struct Pairs : Part<3> {
  static constexpr std::string_view name = "attention_pairs";
  static Shape shape(const Call& call) { return matrices(call[0], call[0][-2], call[1][-2]); }
  static constexpr auto define(auto a, auto b, auto /*clue*/) {
    return op<MatrixProduct>(wide(a), op<Transpose>(wide(b)));
  }
};

/// (pairs, scale, mask). A bool mask hides scores, and any other is added.
struct Scores : Part<3> {
  static constexpr std::string_view name = "attention_scores";
  static constexpr auto define(auto pairs, auto scale, auto mask) {
    return mask.dtype == DType::boolean ? where(mask, pairs * scale, -infinity) : pairs * scale + wide(mask);
  }
};

/// Hides the scores above the diagonal.
struct Causal : Part<1> {
  static constexpr std::string_view name = "attention_causal";
  static constexpr auto define(Slot last, auto scores) {
    return where(column_numbers(last, scores) <= row_numbers(last, scores), scores, -infinity);
  }
};

/// (seeds, probability, like): dropout's factor for each score. Each matrix has a seed of its own.
struct Dropout : Part<3, 2> {
  static constexpr std::string_view name = "attention_dropout";
  static Shape shape(const Call& call) { return call[2]; }
  static constexpr auto define(Slot last, auto seeds, auto probability, auto like) {
    const auto noise = op<Uniform>(seeds, row_numbers(last, like), column_numbers(last, like), like.dtype);
    return where(noise < probability, 0, 1 / (1 - probability));
  }
};

/// (scores, values as a clue, dropout as a clue): each row's log-sum-exp, or 0 if all of it is hidden, and
/// beside that what rounding has lost of it. Only an added mask makes scores so large that the second
/// matters, and kernels neither write nor read it without one.
struct Statistics : Part<3> {
  static constexpr std::string_view name = "attention_statistics";
  static constexpr bool is_product = true;
  static Shape shape(const Call& call) { return matrices(call[0], call[0][-2], 2); }

  static constexpr auto define(Slot last, auto scores, auto /*values*/, auto /*dropout*/) {
    const auto shift = shift_of(last, scores), total = op<Sum>(exp(scores - shift), last);
    const auto rest = where(total == 0, 0, log(total));
    return op<Concat>(shift + rest, (shift - (shift + rest)) + rest, last);
  }
};

/// (scores, statistics as a clue, dropout): each row's softmax, or zeros if all of it is hidden, times the
/// factors of dropout.
struct Weights : Part<3> {
  static constexpr std::string_view name = "attention_weights";
  static constexpr auto define(Slot last, auto scores, auto /*statistics*/, auto dropout) {
    const auto powers = exp(scores - shift_of(last, scores)), total = op<Sum>(powers, last);
    return powers * where(total == 0, 0, 1 / total) * dropout;
  }
};

/// (weights, x): their product, in the type of x.
struct Mix : Part<2> {
  static constexpr std::string_view name = "attention_mix";
  static constexpr bool is_product = true;
  static Shape shape(const Call& call) { return matrices(call[0], call[0][-2], call[1][-1]); }
  static constexpr auto define(auto weights, auto x) {
    return op<Cast>(op<MatrixProduct>(weights, wide(x)), x.dtype);
  }
};

/// (weights, x, clue): weightsᵀ x. As the gradient of a `Mix`'s x, its clue is that of the weights.
struct MixTransposed : Part<3> {
  static constexpr std::string_view name = "attention_mix_transposed";
  static constexpr bool is_product = true;
  static Shape shape(const Call& call) { return matrices(call[0], call[0][-1], call[1][-1]); }
  static constexpr auto define(auto weights, auto x, auto /*clue*/) {
    return op<Mix>(op<Transpose>(weights), x, x.dtype);
  }
};

/// (weights, the same without dropout, their gradient): the gradient of the scores.
struct ScoreGradient : Part<3> {
  static constexpr std::string_view name = "attention_score_gradient";
  static constexpr auto define(Slot last, auto weights, auto softmax, auto gradient) {
    const auto terms = op<Chain>(weights, gradient);
    return terms - op<Chain>(softmax, op<Sum>(terms, last));
  }
};

/// (x, a, b): x. A chain of these tells the planner that a kernel can make x, and from what.
struct Note : Op<Kind::reshape, 3> {
  static constexpr std::string_view name = "attention_note";
  static Shape shape(const Call& call) { return call[0]; }
};

/// `Instruction::attends` counts on this order.
using Ops = boost::hana::basic_tuple<Pairs, Scores, Causal, Dropout, Statistics, Weights, Mix, MixTransposed,
                                     ScoreGradient, Note>;

}  // namespace sinter::ir::attention
