// The equations of `einsum`.
#pragma once

#include <sinter/ir/op.hpp>

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace sinter::detail {

/// One label for each axis. A letter is its own label; the axes of an ellipsis count up to -1.
using Labels = ir::Ints;

inline int occurrences(const Labels& labels, std::int64_t label) {
  return static_cast<int>(std::count(labels.begin(), labels.end(), label));
}

/// An equation's text. It notes the user's line, which a variadic function has no way to ask for.
struct EquationText {
  template <std::convertible_to<std::string_view> Text>
  EquationText(const Text& given, ir::Location place = ir::Location::here()) : text(given), at(place) {}

  std::string_view text;
  ir::Location at;
};

/// An equation, checked against the shapes of its operands.
class Equation {
 public:
  Equation(const EquationText& given, std::span<const Shape> shapes) : given_(given) {
    std::string text(given.text);
    std::erase(text, ' ');
    const std::size_t arrow = text.find("->");
    std::string_view rest = std::string_view(text).substr(0, arrow);
    const auto terms = std::count(rest.begin(), rest.end(), ',') + 1;
    if (terms != std::ssize(shapes)) {
      fail("there are labels for ", terms, " operands, but ", shapes.size(),
           " were given. Give a term for each.");
    }
    for (const Shape& shape : shapes) {
      const std::string_view term = rest.substr(0, rest.find(','));
      rest.remove_prefix(std::min(term.size() + 1, rest.size()));
      add_input(term, shape);
    }
    if (arrow == std::string::npos) {
      infer_output();
    } else {
      set_output(std::string_view(text).substr(arrow + 2));
    }
  }

  std::vector<Labels> inputs;
  Labels output;
  std::map<std::int64_t, std::int64_t> sizes;  ///< By label. An axis of size 1 broadcasts to this.

 private:
  static constexpr std::string_view dots = "...";

  template <class... Parts>
  [[noreturn]] void fail(const Parts&... parts) const {
    throw ShapeError(ir::text("einsum: in \"", given_.text, "\", ", parts..., given_.at));
  }

  static std::string name_of(std::int64_t label) {
    return label < 0 ? ir::text("axis ", label, " of the ellipsis")
                     : ir::text("label ", static_cast<char>(label));
  }

  /// The labels of a term whose ellipsis, if it has one, stands for `hidden` axes.
  [[nodiscard]] Labels parse(std::string_view term, int hidden) const {
    Labels labels;
    const std::size_t gap = term.find(dots);
    for (std::size_t i = 0; i < term.size(); ++i) {
      const char letter = term[i];
      if (i == gap) {
        for (int label = -hidden; label < 0; ++label) labels.push_back(label);
        i += dots.size() - 1;
      } else if ((letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z')) {
        labels.push_back(letter);
      } else {
        fail('\'', letter, "' is not a label. A term has only letters and at most one \"...\".");
      }
    }
    return labels;
  }

  void add_input(std::string_view term, const Shape& shape) {
    const int named = parse(term, 0).size();
    const Labels labels = parse(term, shape.rank() - named);
    if (labels.size() != shape.rank()) {
      fail("term \"", term, "\" names ", named, " axes, but operand ", inputs.size(), " has shape ", shape,
           ". Give each axis a label, or use \"...\".");
    }
    hidden_ = std::max(hidden_, shape.rank() - named);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const std::int64_t label = labels[axis], extent = shape[axis];
      const auto first = static_cast<int>(std::find(labels.begin(), labels.end(), label) - labels.begin());
      if (shape[first] != extent) {
        fail(name_of(label), " repeats in operand ", inputs.size(), ", of shape ", shape,
             ". A diagonal needs equal sizes.");
      }
      std::int64_t& size = sizes.try_emplace(label, 1).first->second;
      if (size != 1 && extent != 1 && extent != size) {
        fail(name_of(label), " has size ", extent, " in operand ", inputs.size(), ", but ", size,
             " before. Sizes must be equal or 1.");
      }
      if (extent != 1) size = extent;
    }
    inputs.push_back(labels);
  }

  /// The ellipsis, and then the letters that appear once, in alphabetical order.
  void infer_output() {
    Labels every;
    for (const Labels& labels : inputs) every.append(labels);
    for (const auto& [label, size] : sizes) {
      if (label < 0 || occurrences(every, label) == 1) output.push_back(label);
    }
  }

  void set_output(std::string_view term) {
    output = parse(term, hidden_);
    for (const std::int64_t label : output) {
      if (!sizes.contains(label))
        fail(name_of(label), " is in the output but in no operand. Use expand_dims.");
      if (occurrences(output, label) > 1)
        fail(name_of(label), " repeats in the output. Name each axis once.");
    }
  }

  EquationText given_;
  int hidden_ = 0;  // The most axes that an ellipsis stands for.
};

}  // namespace sinter::detail
