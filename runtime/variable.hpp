// Reading and writing the cells behind parameters, states and switches.
#pragma once

#include <sinter/runtime/host_data.hpp>
#include <sinter/runtime/rows/put.hpp>

#include <memory>
#include <span>
#include <vector>

namespace sinter::runtime {

SINTER_DEFINITION std::int64_t consult(const SwitchRef& which) {
  const std::int64_t position = which->position;
  if (context.trace != nullptr) context.trace->guard(which, position);
  return position;
}

SINTER_DEFINITION void turn(const SwitchRef& which, std::int64_t position, const char* caller) {
  if (context.trace != nullptr) {
    throw TraceError(ir::text(
        caller, "() would run only while this function is traced. Call it before calling the function."));
  }
  which->position = position;
}

SINTER_DEFINITION VariableRef make_variable(const ValueRef& initial) {
  if (context.trace != nullptr) {
    throw TraceError(
        "compile: a Parameter or State cannot be made inside a compiled function, which is traced only "
        "once. Make modules and optimizers outside it.");
  }
  // Dense from the start, as every later value will be, so that one plan serves the first step too.
  const ValueRef value = detach(initial);
  const Storage& storage = cell_of(value).storage;
  const bool is_dense = storage.offset == 0 && storage.is_dense(value->shape);
  return std::make_shared<Variable>(
      Variable{is_dense && !storage.block->is_borrowed() ? value : copy_to(value, value->device)});
}

/// A function that reads a table after writing rows of it needs the whole new table.
inline ValueRef read_traced(const VariableRef& variable) {
  Trace& trace = *context.trace;
  if (const Rows rows = trace.withdraw_rows(variable); rows.indices)
    trace.write(variable, with_rows_replaced(trace.read(variable), rows));
  return trace.read(variable);
}

/// The variable's `value` as the scopes from `tape` outwards see it.
inline const ValueRef& seen_from(Tape* tape, const Variable& variable, const ValueRef& value) {
  const auto as_weight = [](const ValueRef& weight) {
    cell_of(weight).is_weight.store(true, std::memory_order_relaxed);
  };
  if (tape == nullptr) return as_weight(value), value;  // NOLINT(bugprone-return-const-ref-from-parameter)
  const ValueRef& outside = seen_from(tape->outer, variable, value);
  const auto found = tape->variables.find(&variable);
  if (found == tape->variables.end()) return outside;
  Tape::Watched& watched = found->second;
  if (watched.source != outside) {
    as_weight(watched.alias = alias(outside, tape->outer));
    watched.source = outside;
    tape->follow(watched.alias, watched.number);
  }
  return watched.alias;
}

inline ValueRef read_untraced(const Variable& variable) {
  return seen_from(context.tape, variable, variable.value);
}

SINTER_DEFINITION ValueRef read(const VariableRef& variable) {
  if (context.trace == nullptr) return read_untraced(*variable);
  return seen_from(context.tape, *variable, read_traced(variable));
}

/// Gives each variable its new value, and issues the work, which may overwrite the old values. A node that
/// fails still holds those that it needs, and they are put back.
inline void write_all(std::span<const VariableRef> variables, std::span<const ValueRef> values) {
  if (context.trace != nullptr) {
    for (std::size_t i = 0; i < variables.size(); ++i) context.trace->write(variables[i], values[i]);
    return;
  }
  const auto lock = lock_devices();
  Values old;
  old.reserve(variables.size());
  for (std::size_t i = 0; i < variables.size(); ++i)
    old.push_back(std::exchange(variables[i]->value, values[i]));
  const auto count_as_idle = [&](int owners) {
    for (const ValueRef& value : old) cell_of(value).idle_owners += owners;
  };
  count_as_idle(1);
  try {
    compute(values);
  } catch (...) {
    count_as_idle(-1);
    for (std::size_t i = 0; i < variables.size(); ++i) {
      if (old[i].use_count() > 1) variables[i]->value = std::move(old[i]);
    }
    throw;
  }
  count_as_idle(-1);
  for (const VariableRef& variable : variables) variable->was_written = true;
}

SINTER_DEFINITION void write(const VariableRef& variable, ValueRef value) {
  write_all({&variable, 1}, {&value, 1});
  if (variable->after_write) variable->after_write();
}

SINTER_DEFINITION void assign(const VariableRef& variable, const ValueRef& value) {
  ValueRef next = apply_symbolic(ir::op<ir::Commit, Symbol, Symbol>, {}, value, read(variable));
  write(variable, std::move(next));
}

SINTER_DEFINITION void write_rows(const VariableRef& variable, const Rows& rows) {
  const ValueRef old = read_rows(read(variable), rows.indices);
  const Rows committed{apply_symbolic(ir::op<ir::Commit, Symbol, Symbol>, {}, rows.values, old),
                       rows.indices};
  if (context.trace == nullptr) return put_rows(*variable, committed);
  if (!context.trace->defer_rows(variable, committed))
    write(variable, with_rows_replaced(read(variable), rows));
}

}  // namespace sinter::runtime
