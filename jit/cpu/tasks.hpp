// The outermost loop of a CPU kernel, which finds each task's place in the domain.
#pragma once

#include <sinter/jit/cpu/values.hpp>

#include <string>

namespace sinter::jit::cpu {

/// On a tiled axis a task runs from `first` up to `last`. On any other it has one index.
class Tasks : protected Values {
 protected:
  using Values::Values;

  static std::string first(int axis) { return text("first", axis); }
  static std::string last(int axis) { return text("last", axis); }
  std::string tile(int axis) { return index_parameter(text("tile", axis), geometry.tile(axis)); }

  /// Only the first task is located by division. The indices then advance as an odometer's digits do.
  void open_tasks() {
    std::string rest = "begin";
    for (int axis = geometry.task_rank() - 1; axis >= 0; --axis) {
      const std::string digit = axis == 0 ? rest : text(rest, " % ", digits(axis));
      line("i64 ", counter(axis), " = ", digit, geometry.is_tiled(axis) ? " * " + tile(axis) : "", ';');
      if (axis > 0) rest += " / " + digits(axis);
    }
    open("for (i64 task = begin; task < end; ++task)");
    for (int axis = 0; axis < geometry.task_rank(); ++axis) {
      if (geometry.is_tiled(axis))
        line("const i64 ", last(axis), " = least(", first(axis), " + ", tile(axis), ", ", extent(axis), ");");
    }
  }

  void close_tasks() {
    for (int axis = geometry.task_rank() - 1; axis >= 0; --axis) {
      line(counter(axis), " += ", geometry.is_tiled(axis) ? tile(axis) : "1", ';');
      if (axis == 0) break;
      line("if (", counter(axis), " < ", extent(axis), ") continue;");
      line(counter(axis), " = 0;");
    }
    close();
  }

 private:
  [[nodiscard]] std::string counter(int axis) const {
    return geometry.is_tiled(axis) ? first(axis) : text('i', axis);
  }

  std::string digits(int axis) {
    return geometry.is_tiled(axis) ? index_parameter(text("tiles", axis), geometry.tiles(axis))
                                   : extent(axis);
  }
};

}  // namespace sinter::jit::cpu
