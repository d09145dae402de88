// The line for statements that have none of their own.
#pragma once

#include <sinter/ir/error.hpp>

namespace sinter::runtime {

/// The user's line of the innermost call that this thread is in: of a layer, an optimizer or a transform.
inline constinit thread_local ir::Location calling_line;

/// Sets `calling_line` while it lasts. A call from Sinter itself, which has no line, keeps the line that is
/// there.
class CalledFrom {
 public:
  explicit CalledFrom(ir::Location at) : outer_(calling_line) {
    if (at.file != nullptr) calling_line = at;
    calling_line.is_backward |= at.is_backward;
  }
  CalledFrom(const CalledFrom&) = delete;
  CalledFrom& operator=(const CalledFrom&) = delete;
  ~CalledFrom() { calling_line = outer_; }

 private:
  ir::Location outer_;
};

}  // namespace sinter::runtime
