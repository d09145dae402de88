// Limits on gradients. Each function is one fused plan, inside `compile` or outside.
#pragma once

#include <sinter/optim/freeze.hpp>
#include <sinter/reductions.hpp>
#include <sinter/runtime/api/collectives.hpp>

#include <cstdint>
#include <type_traits>
#include <utility>

namespace sinter {
namespace detail {

/// `function(gradient)`, with the gradient as a tensor of the type that it is computed in.
template <class Function>
auto as_typed(const runtime::ValueRef& gradient, const Function& function) {
  return gradient->dtype == ir::DType::f64
             ? function(Tensor<double>(gradient))
             : function(Tensor<float>(runtime::convert(gradient, ir::DType::f32)));
}

/// A number, or a scalar tensor, as a double.
template <class Limit>
runtime::ValueRef limit_of(const char* caller, const Limit& limit, ir::Location at) {
  if constexpr (ir::Number<Limit>) {
    if (!(limit >= 0))
      throw Error(ir::text(caller, ": the limit is ", limit, ". It must be at least 0.", at));
    return scalar<double>(limit).value;
  } else {
    if (limit.rank() != 0)
      call_of(caller, at).fail("the limit must be a scalar, not of shape ", limit.shape(), '.');
    return handle_of(cast<double>(limit));
  }
}

/// `gradients` with each row of a table listed once. A limit is on the sum of a row's gradients.
inline Gradients merged(Gradients gradients) {
  for (GradientEntry& entry : gradients.entries()) entry.merge();
  return gradients;
}

/// Replaces the tensors of `gradients` by the first of `values`.
inline void replace_tensors(Gradients& gradients, const runtime::Values& values) {
  auto next = values.begin();
  for (GradientEntry& entry : gradients.entries()) {
    if (entry.gradient) entry.gradient->value = *next++;
    if (entry.indices) entry.indices->value = *next++;
  }
}

/// The results of `function(gradients, limit)`, which is traced once for each set of gradients.
template <class Function>
runtime::Values fused(Gradients gradients, runtime::ValueRef limit, const Function& function) {
  static auto& traces = *new runtime::TraceCache;  // Never freed: static destructors may still clip.
  runtime::Signature signature;
  for (const GradientEntry& entry : gradients.entries()) {
    signature.push_back(entry.gradient ? runtime::consult(entry.parameter->frozen) : -1);
    signature.insert(signature.end(), {entry.indices ? 1 : 0, entry.parameter->sharded_rows});
  }
  runtime::Values arguments = tensors_in(gradients);
  arguments.push_back(std::move(limit));
  const auto traced = [&](const runtime::Values& stand_ins) {
    replace_tensors(gradients, stand_ins);
    return runtime::Outcome{function(gradients, stand_ins.back()), nullptr};
  };
  return traces.call(std::move(signature), std::move(arguments), traced).results;
}

/// `gradients` with each value `g` replaced by `change(g, scalar)`, where the scalar is
/// `prepare(gradients, limit)` in the type of `g`.
template <class Prepare, class Change>
Gradients changed(Gradients gradients, runtime::ValueRef limit, const Prepare& prepare,
                  const Change& change) {
  const auto change_all = [&](Gradients traced, const runtime::ValueRef& traced_limit) {
    const auto scalar = prepare(traced, traced_limit);
    for (GradientEntry& entry : traced.entries()) {
      if (!entry.gradient) continue;
      entry.gradient->value = as_typed(entry.gradient->value, [&]<class T>(const Tensor<T>& gradient) {
        return runtime::convert(handle_of(change(gradient, Tensor<T>(cast<T>(scalar)))),
                                entry.gradient->value->dtype);
      });
    }
    return tensors_in(traced);
  };
  replace_tensors(gradients, fused(gradients, std::move(limit), change_all));
  return gradients;
}

/// A total over a gradient, with those of the other ranks if it is a shard's. Ranks that saw different totals
/// would take different steps.
template <class T>
Tensor<T> over_all_shards(const GradientEntry& entry, const Tensor<T>& total) {
  return entry.parameter->sharded_rows > 0 ? Tensor<T>(runtime::communicate(handle_of(total), {})) : total;
}

/// `Wide` is double. As a parameter, it keeps programs that never clip from compiling this.
template <class Wide>
Tensor<Wide> norm_of(const Gradients& gradients) {
  Tensor<Wide> total(scalar<Wide>(0).value);
  for (const GradientEntry& entry : gradients.entries()) {
    if (!entry.gradient || is_wholly_frozen(entry.parameter)) continue;
    runtime::ValueRef frozen = frozen_elements_of(entry.parameter);
    if (frozen && entry.indices) frozen = runtime::read_rows(frozen, entry.indices->value);
    total += as_typed(entry.gradient->value, [&]<class T>(Tensor<T> gradient) -> Tensor<Wide> {
      if (frozen) gradient = where(Tensor<bool>(frozen), 0, gradient);
      return over_all_shards<Wide>(entry, cast<Wide>(sum(square(gradient))));
    });
  }
  return sqrt(total);
}

}  // namespace detail

namespace optim {

/// The Euclidean norm of all the gradients together. Frozen elements do not count.
template <class T = float>
[[nodiscard]] Tensor<T> gradient_norm(const Gradients& gradients) {
  const auto norm = [](const Gradients& traced, const runtime::ValueRef& /*limit*/) {
    return runtime::Values{detail::handle_of(cast<T>(detail::norm_of<detail::DoubleFor<T>>(traced)))};
  };
  return Tensor<T>(detail::fused(detail::merged(gradients), runtime::number(ir::DType::f64, 0), norm)[0]);
}

/// The gradients, scaled down together if `gradient_norm` is above `max_norm`, as by PyTorch's
/// `clip_grad_norm_`. The limit is a number or a scalar tensor.
template <class Limit>
[[nodiscard]] Gradients clip_by_norm(const Gradients& gradients, const Limit& max_norm,
                                     ir::Location at = ir::Location::here()) {
  const runtime::CalledFrom called_from(at);
  using Wide = detail::DoubleFor<Limit>;
  return detail::changed(
      detail::merged(gradients), detail::limit_of("clip_by_norm", max_norm, at),
      [](const Gradients& traced, const runtime::ValueRef& limit) -> Tensor<Wide> {
        return minimum(Tensor<Wide>(limit) / (detail::norm_of<Wide>(traced) + 1e-6), 1);
      },
      [](const auto& gradient, const auto& scale) { return gradient * scale; });
}

/// The gradients with each element brought within [-limit, limit]. The limit is a number or a scalar tensor.
template <class Limit>
[[nodiscard]] Gradients clip_by_value(const Gradients& gradients, const Limit& limit,
                                      ir::Location at = ir::Location::here()) {
  const runtime::CalledFrom called_from(at);
  return detail::changed(
      detail::merged(gradients), detail::limit_of("clip_by_value", limit, at),
      [](const Gradients& /*traced*/, const runtime::ValueRef& bound) {
        return Tensor<detail::DoubleFor<Limit>>(bound);
      },
      [](const auto& gradient, const auto& bound) { return clip(gradient, -bound, bound); });
}

}  // namespace optim
}  // namespace sinter
