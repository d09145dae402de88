// Checks a call of attention, and writes its chain of ops.
#pragma once

#include <sinter/runtime/api/attention.hpp>
#include <sinter/runtime/api/autocast.hpp>
#include <sinter/runtime/dissection.hpp>
#include <sinter/runtime/random.hpp>
#include <sinter/runtime/symbolic.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

namespace sinter::runtime {

class AttentionChain {
 public:
  AttentionChain(const AttentionCall& given, ir::Location at)
      : given_(given),
        call_{"scaled_dot_product_attention", {}, nullptr, at},
        dtype_(working_type(given.query->dtype)),
        score_type_(ir::widened(dtype_)),
        last_(slot_for(attributes_, ir::AlongAxes::one(-1))),
        batch_(checked_batch()) {}

  ValueRef attend() && {
    const Symbol scores = this->scores(), values = matrices(given_.value), factors = dropout(scores);
    const Symbol statistics = ir::op<ir::attention::Statistics>(scores, values, factors, last_);
    const Symbol weights = ir::op<ir::attention::Weights>(scores, statistics, factors, last_);
    return run(ir::op<ir::attention::Mix>(weights, values, values.dtype));
  }

  ValueRef weights() && {
    const Symbol scores = this->scores();
    return run(ir::op<ir::attention::Weights>(scores, 0, dropout(scores), last_));
  }

 private:
  static ir::DType working_type(ir::DType given) {
    const Precision precision = autocast_precision();
    if (given != ir::DType::f32 || precision == Precision::float32) return given;
    return precision == Precision::bfloat16 ? ir::DType::bf16 : ir::DType::f16;
  }

  /// The leading axes of the result.
  [[nodiscard]] Shape checked_batch() const {
    const Shape &query = given_.query->shape, &key = given_.key->shape, &value = given_.value->shape;
    const auto refuse = [&](const auto&... why) {
      call_.fail("the query, key and value have shapes ", query, ", ", key, " and ", value, ". ", why...);
    };
    if (std::min({query.rank(), key.rank(), value.rank()}) < 2)
      refuse("Each must be (..., length, features). Use expand_dims to add an axis.");
    if (query[-1] != key[-1]) refuse("The last axes of the query and the key must be equal.");
    if (key[-2] != value[-2]) refuse("There must be one value for each key, along the axis before the last.");
    if (!(given_.dropout >= 0 && given_.dropout <= 1))
      throw Error(ir::text(call_.name, ": the dropout is ", given_.dropout, ". Use 0 to 1.", call_.at));

    Shape batch;
    for (const Shape* shape : {&query, &key, &value}) {
      const Shape own = ir::MatrixProduct::batch_of(*shape);
      if (!can_broadcast(own, batch))
        refuse("Their leading axes must be equal or 1. To share keys among heads, give each group an axis.");
      batch = call_.broadcast(batch, own);
    }
    Shape scores = batch;
    scores.append(ir::Ints{query[-2], key[-2]});
    ir::require_possible(scores, call_.name, call_.at);
    const Shape mask = given_.mask ? given_.mask->shape : Shape{};
    if (!can_broadcast(mask, scores) || call_.broadcast(mask, scores) != scores) {
      call_.fail("a mask of shape ", mask, " does not broadcast to the scores' shape, ", scores,
                 ". Its last two axes are the queries and the keys.");
    }
    return batch;
  }

  static bool can_broadcast(const Shape& a, const Shape& b) {
    for (int axis = -std::min(a.rank(), b.rank()); axis < 0; ++axis) {
      if (a[axis] != b[axis] && a[axis] != 1 && b[axis] != 1) return false;
    }
    return true;
  }

  [[nodiscard]] Shape with_batch(std::int64_t rows, std::int64_t columns) const {
    Shape shape = batch_;
    shape.append(ir::Ints{rows, columns});
    return shape;
  }

  Symbol input(const ValueRef& value) {
    inputs_.push_back(value);
    return builder_.input(static_cast<int>(inputs_.size()) - 1, value->dtype);
  }

  Symbol scalar(double value) { return input(number(score_type_, ir::literal_word(score_type_, value))); }

  Symbol spread(const ValueRef& value, const Shape& shape) {
    const Symbol x = ir::op<ir::Cast>(input(value), ir::is_floating(value->dtype) ? dtype_ : value->dtype);
    return value->shape == shape ? x : ir::op<ir::BroadcastTo>(x, slot_for(attributes_, shape));
  }

  Symbol matrices(const ValueRef& value) {
    return spread(value, with_batch(value->shape[-2], value->shape[-1]));
  }

  Symbol scores() {
    const Shape& shape = given_.query->shape;
    const Symbol queries = matrices(given_.query), keys = matrices(given_.key);
    const auto features = static_cast<double>(std::max<std::int64_t>(shape[-1], 1));
    const Symbol scale = scalar(given_.scale.value_or(1 / std::sqrt(features)));
    const Symbol mask = given_.mask ? spread(given_.mask, with_batch(shape[-2], given_.key->shape[-2]))
                                    : ir::literal(0, scale);
    const Symbol all = ir::op<ir::attention::Scores>(
        ir::op<ir::attention::Pairs>(queries, keys, 0, score_type_), scale, mask);
    return given_.is_causal ? ir::op<ir::attention::Causal>(all, last_) : all;
  }

  /// One draw gives each head its seed.
  Symbol dropout(Symbol scores) {
    if (given_.dropout == 0) return ir::literal(1, scores);
    const RandomKey key = next_random_key();
    const Symbol seed = input(key.seed), draw = input(key.draw), probability = scalar(given_.dropout);
    const Symbol heads = shape_only(builder_, attributes_, with_batch(1, 1), ir::DType::f64);
    const Symbol noise = ir::op<ir::RandomUniform>(seed, draw, heads, ir::DType::f64,
                                                   slot_for(attributes_, ir::AlongAxes::all(true)));
    const Symbol seeds = ir::op<ir::Cast>(noise * 0x1p53, ir::DType::i64);
    return ir::op<ir::attention::Dropout>(seeds, probability, scores, last_, score_type_);
  }

  ValueRef run(Symbol result) {
    result = ir::op<ir::Cast>(result, given_.query->dtype);
    return apply(shared_routine(ir::renumber(builder_.program(), {result.id})), std::move(inputs_),
                 attributes_, call_.at)[0];
  }

  const AttentionCall& given_;
  ir::Call call_;
  ir::DType dtype_, score_type_;
  std::vector<ir::Attribute> attributes_;
  ir::Slot last_;
  Shape batch_;
  ir::Builder builder_;
  Values inputs_;
};

SINTER_DEFINITION ValueRef attend(const AttentionCall& given, ir::Location at) {
  return AttentionChain(given, at).attend();
}

SINTER_DEFINITION ValueRef attention_weights(const AttentionCall& given, ir::Location at) {
  return AttentionChain(given, at).weights();
}

}  // namespace sinter::runtime
