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
  const bool is_dense = storage.block && storage.layout == ir::Layout::dense(value->shape);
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

inline ValueRef as_weight(ValueRef value) {
  cell_of(value).is_weight.store(true, std::memory_order_relaxed);
  return value;
}

/// The variable's value as the scopes from `tape` outwards see it.
inline ValueRef read_under(const VariableRef& variable, Tape* tape) {
  if (tape == nullptr) return context.trace != nullptr ? read_traced(variable) : as_weight(variable->value);
  ValueRef value = read_under(variable, tape->outer);
  const auto found = tape->variables.find(variable);
  if (found == tape->variables.end()) return value;
  Tape::Watched& watched = found->second;
  if (std::exchange(watched.source, cell_of(value).serial) != cell_of(value).serial) {
    watched.alias = as_weight(alias(value, tape->outer));
    tape->follow(watched.alias, watched.number);
  }
  return watched.alias;
}

SINTER_DEFINITION ValueRef read(const VariableRef& variable) { return read_under(variable, context.tape); }

/// Gives each variable its new value, and issues the work. The variables let go of their old values first,
/// so that those can be overwritten; a node that fails still holds them, and they are put back.
inline void write_all(std::span<const VariableRef> variables, std::span<const ValueRef> values) {
  if (context.trace != nullptr) {
    for (std::size_t i = 0; i < variables.size(); ++i) context.trace->write(variables[i], values[i]);
    return;
  }
  const auto lock = lock_devices();
  std::vector<std::weak_ptr<Value>> old;
  old.reserve(variables.size());
  for (std::size_t i = 0; i < variables.size(); ++i)
    old.push_back(std::exchange(variables[i]->value, values[i]));
  try {
    compute(values);
  } catch (...) {
    for (std::size_t i = 0; i < variables.size(); ++i) {
      if (ValueRef value = old[i].lock()) variables[i]->value = std::move(value);
    }
    throw;
  }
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
