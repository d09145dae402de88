// Collectives on values. None is lazy, so all ranks issue them in the order of the program.
#pragma once

#include <sinter/runtime/api/autocast.hpp>
#include <sinter/runtime/rows/packing.hpp>

#include <cstdint>
#include <limits>
#include <memory>
#include <utility>
#include <vector>

namespace sinter::runtime {

inline ValueRef reshaped(const ValueRef& x, const Shape& shape) {
  if (x->shape == shape) return x;
  return apply_symbolic([](Symbol from) { return ir::op<ir::Reshape>(from, ir::Slot{0}); }, {shape}, x);
}

inline ValueRef integer(std::int64_t value) { return number(ir::DType::i64, ir::to_word(value)); }

inline ir::Collective applied_to(const Value& operand, ir::Collective collective) {
  collective.ranks = membership().ranks;
  collective.dtype = operand.dtype;
  collective.shape = operand.shape;
  return collective;
}

/// Each operand travels while the next is computed.
inline Values communicate_now(Values operands, const ir::Collective& how) {
  Values sent, results;
  try {
    for (ValueRef& operand : operands) {
      Values dense{std::move(operand)};
      make_dense(dense);
      const ValueRef& x = dense[0];
      sent.push_back(x);
      const ir::Collective collective = applied_to(*x, how);
      const Shape shape = collective.result_shape();
      const auto lock = lock_devices();
      Backend& backend = state_of(x->device).backend;
      const auto block = make_ref<Block>(backend, shape.elements() * ir::size_of(x->dtype));
      job->announce(deed_of(collective, backend), backend);
      results.push_back(computed(shape, x->dtype, x->device, {block, ir::Layout::dense(shape)}));
      job->start(collective, backend, address_of(x), address_of(results.back()));
    }
    const auto lock = lock_devices();
    for (const ValueRef& result : results) job->finish(address_of(result));
  } catch (...) {
    const auto lock = lock_devices();
    if (!results.empty()) job->break_down();
    throw;
  }
  return results;
}

/// The same collective on each operand. There are several ranks, and the operands have elements that can be
/// sent.
inline Values communicate_each(Values operands, const ir::Collective& how) {
  if (context.trace == nullptr && context.tape == nullptr) return communicate_now(std::move(operands), how);
  for (ValueRef& operand : operands) {
    operand = apply_symbolic([](Symbol x) { return ir::op<ir::Communicate>(x, x, ir::Slot{0}); },
                             {applied_to(*operand, how).attribute()}, operand);
  }
  return operands;
}

SINTER_DEFINITION void barrier() {
  if (membership().ranks == 1) return;
  const Device device = context.trace != nullptr ? context.trace->device() : default_device();
  const Values passed =
      communicate_each({filled({}, ir::DType::i32, 0, device)}, {ir::Collective::Kind::barrier});
  if (context.trace == nullptr) evaluate(passed);
}

/// MPI has no halves, and its sums of bytes wrap or saturate according to their length.
inline ir::DType type_to_send(const ir::Collective& collective) {
  const bool sums_bytes = collective.kind == ir::Collective::Kind::all_reduce &&
                          collective.reduction == ir::Collective::Reduction::sum &&
                          collective.dtype == ir::DType::u8;
  return sums_bytes ? ir::DType::i32 : ir::widened(collective.dtype);
}

/// MPI and NCCL may drop a NaN from a maximum or a minimum. This puts back those of any rank's `operand`.
inline ValueRef with_nans_of(const ValueRef& operand, const ValueRef& extreme) {
  const ValueRef is_nan = apply_symbolic([](Symbol x) { return ir::op<ir::IsNan>(x); }, {}, operand);
  const ValueRef is_spoilt = communicate(is_nan, {.reduction = ir::Collective::Reduction::max});
  const ValueRef nan =
      number(extreme->dtype, ir::literal_word(extreme->dtype, std::numeric_limits<double>::quiet_NaN()));
  return apply_symbolic([](Symbol which, Symbol x, Symbol y) { return where(which, x, y); }, {}, is_spoilt,
                        nan, extreme);
}

SINTER_DEFINITION ValueRef communicate(const ValueRef& operand, ir::Collective collective) {
  collective = applied_to(*operand, collective);
  if (collective.ranks == 1) return reshaped(operand, collective.result_shape());
  if (operand->shape.elements() == 0) {
    barrier();  // Another rank's operand may not be empty, which must be an error.
    return reshaped(operand, collective.result_shape());
  }
  ValueRef sent = convert(operand, type_to_send(collective));
  if (cell_of(sent).is_portable && context.trace == nullptr) sent = copy_to(sent, default_device());
  // Only the root's operand gets a gradient, but every rank must take part in summing that.
  if (collective.kind == ir::Collective::Kind::broadcast && ir::is_floating(sent->dtype) &&
      (context.trace != nullptr || context.tape != nullptr)) {
    sent = apply_symbolic([](Symbol x, Symbol is_root) { return where(is_root, x, 0); }, {}, sent,
                          number(ir::DType::boolean, membership().rank == collective.root ? 1 : 0));
  }
  ValueRef result = communicate_each({sent}, collective)[0];
  if (collective.reduction != ir::Collective::Reduction::sum && ir::is_floating(sent->dtype))
    result = with_nans_of(sent, result);
  return convert(result, operand->dtype);
}

SINTER_DEFINITION std::vector<std::int64_t> largest_on_any_rank(const std::vector<std::int64_t>& own) {
  if (membership().ranks == 1) return own;
  return context.trace != nullptr ? context.trace->agree_on_largest(own) : ask_for_largest(own);
}

/// The ranks' lists of indices as rows of one matrix, each filled up to `longest` with -1.
inline ValueRef gather_indices(const ValueRef& indices, std::int64_t longest) {
  const auto pad = [](Symbol list, Symbol like) {
    return ir::op<ir::Unslice>(list + 1, like, ir::Slot{0}) - 1;
  };
  const std::int64_t count = indices->shape.elements();
  ValueRef list = reshaped(indices, {count});
  if (count < longest)
    list = apply_symbolic(pad, {{0, 0, count, 1}}, list, portable({longest}, ir::DType::i64));
  return communicate(list, {ir::Collective::Kind::all_gather});
}

}  // namespace sinter::runtime
