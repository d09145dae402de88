#include "ptx/module.hpp"

#include "ptx/type.hpp"

#include <charconv>

namespace sim::ptx {
namespace {

std::vector<std::byte> parse_initializer(Cursor& cursor, Type type) {
  std::vector<std::byte> bytes;
  const bool braced = cursor.accept("{");
  do {
    const std::uint64_t value = cursor.take_number();
    for (unsigned i = 0; i < type.bytes; ++i) bytes.push_back(static_cast<std::byte>(value >> 8 * i));
  } while (braced && cursor.accept(","));
  if (braced) cursor.expect("}");
  return bytes;
}

std::vector<Declaration> parse_parameters(Cursor& cursor) {
  std::vector<Declaration> parameters;
  if (!cursor.accept("(")) return parameters;
  while (!cursor.accept(")")) {
    if (!parameters.empty()) cursor.expect(",");
    cursor.expect(".param");
    parameters.push_back(parse_declaration(cursor, Space::parameter));
  }
  return parameters;
}

}  // namespace

Declaration parse_declaration(Cursor& cursor, Space space) {
  Declaration declaration;
  declaration.space = space;
  const std::size_t alignment = cursor.accept(".align") ? cursor.take_number() : 1;
  const std::string_view type_name = cursor.take();
  const auto type = Type::named(type_name.substr(1));
  if (!type) cursor.reject("unknown type ", type_name);
  if (cursor.accept(".ptr")) {  // What follows describes the memory pointed to.
    cursor.accept(".global");
    if (cursor.accept(".align")) cursor.take_number();
  }
  declaration.name = cursor.take();
  declaration.alignment = std::max<std::size_t>(alignment, type->bytes);
  declaration.size = type->bytes;
  while (cursor.accept("[")) {
    declaration.sized_at_launch = !cursor.at_number();
    declaration.size *= declaration.sized_at_launch ? 0 : cursor.take_number();
    cursor.expect("]");
  }
  if (cursor.accept("=")) declaration.initial_bytes = parse_initializer(cursor, *type);
  if (declaration.initial_bytes.size() > declaration.size) cursor.reject("too many initial values");
  return declaration;
}

Module::Module(std::string_view text) : tokens_(tokenize(text)) {
  for (Cursor cursor(tokens_); !cursor.peek().empty();) parse_directive(cursor);
}

void Module::parse_directive(Cursor& cursor) {
  const std::string_view directive = cursor.peek();
  if (directive == ".version" || directive == ".file") return cursor.skip_line();
  if (cursor.accept(".visible") || cursor.accept(".extern") || cursor.accept(".weak")) return;
  if (cursor.accept(".address_size")) return cursor.expect("64");
  if (cursor.accept(".entry") || cursor.accept(".func")) return parse_function(cursor, directive == ".entry");

  if (cursor.accept(".target")) {
    const std::string_view name = cursor.take();
    if (!name.starts_with("sm_")) cursor.reject("unknown target ", name);
    std::from_chars(name.begin() + 3, name.end(), target);
  } else if (cursor.accept(".section")) {  // Debugging information.
    cursor.take();
    cursor.skip_braces();
  } else if (cursor.accept(".global") || cursor.accept(".const") || cursor.accept(".shared")) {
    const Declaration variable =
        parse_declaration(cursor, directive == ".shared" ? Space::shared : Space::global);
    variables.emplace(variable.name, variable);
    cursor.expect(";");
  } else {
    cursor.reject("unknown directive ", directive);
  }
}

void Module::parse_function(Cursor& cursor, bool is_kernel) {
  auto results = parse_parameters(cursor);
  const std::string_view name = cursor.take();
  auto parameters = parse_parameters(cursor);
  std::uint64_t max_threads = 0;
  while (cursor.peek() != "{") {
    if (cursor.accept(";")) return;  // Only a prototype.
    if (cursor.accept(".maxntid")) {
      max_threads = cursor.take_number();
      while (cursor.accept(",")) max_threads *= cursor.take_number();
    } else if (cursor.accept(".minnctapersm") || cursor.accept(".maxnreg")) {
      cursor.take_number();
    } else if (!cursor.accept(".noreturn")) {
      cursor.reject("unknown directive ", cursor.peek());
    }
  }
  functions.emplace(name,
                    Function{is_kernel, std::move(results), std::move(parameters), max_threads, cursor});
  cursor.skip_braces();
}

}  // namespace sim::ptx
