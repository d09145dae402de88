#include "ptx/decoder.hpp"

#include "ptx/statement.hpp"

#include <optional>
#include <ranges>

namespace sim::ptx {
namespace {

/// A register, or a variable, whose slot holds its address.
struct Symbol {
  Slot slot;
  Space space = Space::generic;
};

struct Scope {
  std::map<std::string, Symbol, std::less<>> symbols;
  /// `%r<9>` declares %r0 to %r8, which get their slots when first used.
  std::map<std::string_view, std::uint64_t> register_families;
};

std::optional<SpecialRegister> special_register(std::string_view name) {
  using enum SpecialRegister::Kind;
  if (name == "%laneid") return SpecialRegister{0, lane, 0};
  for (const auto& [prefix, kind] : {std::pair("%tid.", thread), std::pair("%ntid.", block_size),
                                     std::pair("%ctaid.", block), std::pair("%nctaid.", grid_size)}) {
    for (unsigned axis = 0; axis < 3; ++axis) {
      if (name == concat(prefix, std::string_view("xyz").substr(axis, 1))) return {{0, kind, axis}};
    }
  }
  return std::nullopt;
}

/// The names that all functions of one kernel share.
class Globals {
 public:
  Globals(const Module& module, Builder& builder) : module(module), builder_(builder) {}

  Symbol place(const Variable& variable) {
    auto& variables = builder_.kernel.variables;
    if (variables.size() == max_variables) fail(CUDA_ERROR_INVALID_PTX, "the kernel has too many variables");
    variables.push_back(variable);
    return {builder_.constant(variable_address(variables.size() - 1, variable)), variable.space};
  }

  std::optional<Symbol> find(std::string_view name) {
    if (const auto known = symbols_.find(name); known != symbols_.end()) return known->second;
    const auto symbol = introduce(name);
    if (symbol) symbols_.emplace(name, *symbol);
    return symbol;
  }

  const Module& module;

 private:
  std::optional<Symbol> introduce(std::string_view name) {
    if (name == "_") return Symbol{builder_.new_slot()};
    if (name == "WARP_SZ") return Symbol{builder_.constant(warp_size)};
    if (auto special = special_register(name)) {
      special->slot = builder_.new_slot();
      builder_.kernel.specials.push_back(*special);
      return Symbol{special->slot};
    }
    const auto found = module.variables.find(name);
    if (found == module.variables.end()) return std::nullopt;
    const Declaration& variable = found->second;
    if (variable.space == Space::global) return Symbol{builder_.constant(variable.address), Space::global};
    if (!variable.sized_at_launch) return place(variable);
    if (!dynamic_shared_) dynamic_shared_ = place(variable);  // All extern arrays are the same memory.
    return dynamic_shared_;
  }

  Builder& builder_;
  std::map<std::string_view, Symbol> symbols_;
  std::optional<Symbol> dynamic_shared_;
};

/// Decodes one function at one call site.
class BodyDecoder {
 public:
  BodyDecoder(Builder& builder, Globals& globals, const Function& function, Scope parameters, int depth)
      : builder_(builder),
        globals_(globals),
        cursor_(function.body),
        scopes_{std::move(parameters)},
        depth_(depth) {}

  void decode() {
    do {
      decode_item();
    } while (scopes_.size() > 1);
    labels_[end_label] = code().size();
    for (const auto& [position, label] : jumps_) {
      if (!labels_.contains(label)) cursor_.reject("unknown label ", label);
      code()[position].immediate = static_cast<std::int64_t>(labels_[label]);
    }
  }

 private:
  static constexpr std::string_view end_label = "}";
  static constexpr int max_call_depth = 16;

  std::vector<Instruction>& code() { return builder_.kernel.code; }

  void decode_item() {
    if (cursor_.accept("{")) {
      scopes_.emplace_back();
    } else if (cursor_.accept("}")) {
      scopes_.pop_back();
    } else if (cursor_.peek().starts_with('.')) {
      decode_directive();
    } else if (Cursor ahead = cursor_; ahead.take(), ahead.accept(":")) {
      if (!labels_.emplace(cursor_.peek(), code().size()).second) cursor_.reject("a label is repeated");
      cursor_ = ahead;
    } else {
      decode_statement();
    }
  }

  void decode_directive() {
    if (cursor_.peek() == ".loc") return cursor_.skip_line();
    if (cursor_.accept(".pragma")) {
      cursor_.take();
    } else if (cursor_.accept(".reg")) {
      declare_registers();
    } else if (cursor_.accept(".shared")) {
      declare_variable(Space::shared);
    } else if (cursor_.accept(".local") || cursor_.accept(".param")) {
      declare_variable(Space::local);  // The arguments of a call are private to a thread, as locals are.
    } else {
      cursor_.reject("unknown directive ", cursor_.peek());
    }
    cursor_.expect(";");
  }

  void declare_variable(Space space) {
    const Declaration variable = parse_declaration(cursor_, space);
    scopes_.back().symbols[variable.name] = globals_.place(variable);
  }

  void declare_registers() {
    if (const auto type = cursor_.take(); !Type::named(type.substr(1))) cursor_.reject("unknown type ", type);
    do {
      const std::string_view name = cursor_.take();
      if (cursor_.accept("<")) {
        scopes_.back().register_families[name] = cursor_.take_number();
        cursor_.expect(">");
      } else {
        scopes_.back().symbols[std::string(name)] = {builder_.new_slot()};
      }
    } while (cursor_.accept(","));
  }

  Symbol take_symbol() {
    const std::string_view name = cursor_.take();
    const std::string_view family = name.substr(0, name.find_last_not_of("0123456789") + 1);
    for (Scope& scope : std::views::reverse(scopes_)) {
      if (const auto found = scope.symbols.find(name); found != scope.symbols.end()) return found->second;
      const auto members = scope.register_families.find(family);
      if (family != name && members != scope.register_families.end() &&
          std::stoull(std::string(name.substr(family.size()))) < members->second) {
        return scope.symbols[std::string(name)] = {builder_.new_slot()};
      }
    }
    if (const auto symbol = globals_.find(name)) return *symbol;
    cursor_.reject("unknown name ", name);
  }

  Symbol take_value() {
    return cursor_.at_number() ? Symbol{builder_.constant(cursor_.take_number())} : take_symbol();
  }

  Operand take_operand() {
    Operand operand;
    if (cursor_.accept("{")) {
      do {
        operand.slots.push_back(take_value().slot);
      } while (cursor_.accept(","));
      cursor_.expect("}");
    } else if (cursor_.accept("[")) {
      const Symbol base = take_value();
      const auto offset = static_cast<std::int64_t>(cursor_.accept("+") ? cursor_.take_number() : 0);
      operand = {{base.slot}, true, offset, base.space};
      cursor_.expect("]");
    } else if (cursor_.accept("!")) {
      operand.slots = {builder_.new_slot()};
      builder_.emit(Flow::next, lanewise([](Word a) { return ~a; }).run,
                    {operand.slots[0], take_value().slot});
    } else {
      do {
        operand.slots.push_back(take_value().slot);
      } while (cursor_.accept("|"));
    }
    return operand;
  }

  void decode_statement() {
    builder_.kernel.sources.push_back({cursor_.line(), cursor_.statement_text()});
    const bool guarded = cursor_.accept("@");
    const bool negated = guarded && cursor_.accept("!");
    const Slot guard = guarded ? take_symbol().slot : builder_.constant(1);

    const std::string_view mnemonic = cursor_.take();
    const bool is_branch = mnemonic == "bra" || mnemonic == "bra.uni";
    if (is_branch || (mnemonic == "ret" && depth_ > 0)) {
      jumps_.emplace_back(code().size(), is_branch ? cursor_.take() : end_label);
      builder_.emit(negated ? Flow::branch_unless : Flow::branch_if, nullptr, {guard});
    } else if (guarded) {  // Rare, so it becomes a branch around the instruction.
      const std::size_t skip = code().size();
      builder_.emit(negated ? Flow::branch_if : Flow::branch_unless, nullptr, {guard});
      decode_instruction(mnemonic);
      code()[skip].immediate = static_cast<std::int64_t>(code().size());
    } else {
      decode_instruction(mnemonic);
    }
    cursor_.expect(";");
  }

  void decode_instruction(std::string_view mnemonic) {
    if (mnemonic == "call" || mnemonic == "call.uni") return inline_call();
    std::vector<Operand> operands;
    while (cursor_.peek() != ";") {
      if (!operands.empty()) cursor_.expect(",");
      operands.push_back(take_operand());
    }
    Statement statement(builder_, mnemonic, std::move(operands));
    if (!try_decoders(statement)) cursor_.reject("unknown instruction ", builder_.kernel.sources.back().text);
    if (!statement.modifiers_left().empty()) {
      cursor_.reject("unknown modifier .", statement.modifiers_left().front(), " in ", mnemonic);
    }
  }

  static bool try_decoders(Statement& statement) {
    try {
      return decode_move(statement) || decode_memory(statement) || decode_collective(statement) ||
             decode_comparison(statement) || decode_floating(statement) || decode_integer(statement) ||
             decode_bits(statement);
    } catch (const UnknownForm&) {
      return false;
    }
  }

  std::vector<Symbol> take_arguments() {
    std::vector<Symbol> arguments;
    if (!cursor_.accept("(")) return arguments;
    while (!cursor_.accept(")")) {
      arguments.push_back(take_symbol());
      cursor_.accept(",");
    }
    return arguments;
  }

  void inline_call() {
    const std::vector<Symbol> results = take_arguments();
    cursor_.accept(",");
    const std::string_view name = cursor_.take();
    cursor_.accept(",");
    const std::vector<Symbol> arguments = take_arguments();

    const auto found = globals_.module.functions.find(name);
    if (found == globals_.module.functions.end()) cursor_.reject("unknown function ", name);
    if (depth_ == max_call_depth) cursor_.reject("recursion is not simulated: ", name);
    const Function& callee = found->second;
    Scope scope;
    const auto bind = [&](const std::vector<Declaration>& formals, const std::vector<Symbol>& actuals) {
      if (formals.size() != actuals.size()) cursor_.reject("wrong number of arguments for ", name);
      for (std::size_t i = 0; i < formals.size(); ++i) scope.symbols[formals[i].name] = actuals[i];
    };
    bind(callee.results, results);
    bind(callee.parameters, arguments);
    BodyDecoder(builder_, globals_, callee, std::move(scope), depth_ + 1).decode();
  }

  Builder& builder_;
  Globals& globals_;
  Cursor cursor_;
  std::vector<Scope> scopes_;
  int depth_;
  std::map<std::string_view, std::size_t> labels_;
  std::vector<std::pair<std::size_t, std::string_view>> jumps_;
};

}  // namespace

Kernel decode_kernel(const Module& module, std::string_view name) {
  const Function& function = module.functions.at(name);
  Builder builder;
  builder.kernel.name = name;
  builder.kernel.max_threads = function.max_threads;
  builder.kernel.parameter_count = function.parameters.size();
  builder.kernel.sources.push_back({function.body.line(), "{"});

  Globals globals(module, builder);
  Scope scope;
  for (const Declaration& parameter : function.parameters) {
    scope.symbols[parameter.name] = globals.place(parameter);
  }
  try {
    BodyDecoder(builder, globals, function, std::move(scope), 0).decode();
  } catch (const Fault& fault) {
    fail(fault.code(), fault.what(), " of kernel ", name);
  }
  builder.emit(Flow::exit, nullptr, {});
  return std::move(builder.kernel);
}

}  // namespace sim::ptx
