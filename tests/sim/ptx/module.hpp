// Reads the outline of a PTX file: its variables, and where each function's body is.
#pragma once

#include "machine/kernel.hpp"
#include "ptx/tokens.hpp"

#include <map>
#include <string_view>
#include <vector>

namespace sim::ptx {

struct Declaration : Variable {
  std::vector<std::byte> initial_bytes;
  std::uint64_t address = 0;  ///< Of a global variable, once the loader has placed it.
};

/// Reads from after the state space, as in `.align 4 .b8 table[3] = {1, 2, 3}`.
Declaration parse_declaration(Cursor& cursor, Space space);

struct Function {
  bool is_kernel;
  std::vector<Declaration> results;
  std::vector<Declaration> parameters;
  std::uint64_t max_threads;
  Cursor body;
};

/// Refers to the text it was read from.
class Module {
 public:
  explicit Module(std::string_view text);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  int target = 0;  ///< 90 for sm_90.
  std::map<std::string, Declaration, std::less<>> variables;
  std::map<std::string_view, Function> functions;

 private:
  void parse_directive(Cursor& cursor);
  void parse_function(Cursor& cursor, bool is_kernel);

  std::vector<Token> tokens_;
};

}  // namespace sim::ptx
