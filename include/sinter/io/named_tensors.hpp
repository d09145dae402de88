// The tensors that go into one file.
#pragma once

#include <sinter/io/file.hpp>
#include <sinter/tensor.hpp>

#ifdef SINTER_WITH_DEFINITIONS
#include <nlohmann/json.hpp>
#endif

#include <initializer_list>
#include <map>
#include <string>
#include <tuple>
#include <utility>

namespace sinter {
namespace detail {

/// Python could not open a file whose names or metadata are in any other encoding.
void require_utf8(const std::string& text);

#ifdef SINTER_WITH_DEFINITIONS
SINTER_DEFINITION void require_utf8(const std::string& text) {
  try {
    std::ignore = nlohmann::json(text).dump();
  } catch (const nlohmann::json::type_error&) {
    throw IoError(ir::text(in_quotes(text), " is not UTF-8, so it cannot be saved. Convert it to that."));
  }
}
#endif

/// What `NamedTensors` holds, and the writers take.
class NamedValues {
 public:
  void add(const std::string& name, runtime::ValueRef value) {
    require_utf8(name);
    if (!values_.emplace(name, std::move(value)).second)
      throw IoError(ir::text("two tensors to be saved are named ", in_quotes(name), ". Rename one."));
  }

  /// A pending error is thrown here, before any file is touched.
  [[nodiscard]] const std::map<std::string, runtime::ValueRef>& evaluated() const {
    runtime::Values all;
    for (const auto& [name, value] : values_) all.push_back(value);
    runtime::evaluate(all);
    return values_;
  }

 private:
  std::map<std::string, runtime::ValueRef> values_;
};

/// One `{name, x}` of a braced list.
struct NamedValue {
  template <TensorLike X>
  NamedValue(std::string tensor_name, const X& x) : name(std::move(tensor_name)), value(handle_of(x)) {}

  std::string name;
  runtime::ValueRef value;
};

}  // namespace detail

/// Tensors, expressions or variables of any element types, by name: `{{"images", x}, {"labels", y}}`.
class NamedTensors {
 public:
  NamedTensors() = default;

  NamedTensors(std::initializer_list<detail::NamedValue> entries) {
    for (const auto& [name, value] : entries) values_.add(name, value);
  }

  /// From a map, or any other range of pairs.
  template <class Pairs>
    requires detail::TensorLike<typename Pairs::value_type::second_type>
  NamedTensors(const Pairs& pairs) {
    for (const auto& [name, x] : pairs) add(name, x);
  }

  /// Throws if the name is taken.
  template <detail::TensorLike X>
  void add(const std::string& name, const X& x) {
    values_.add(name, detail::handle_of(x));
  }

 private:
  friend struct detail::Access;
  [[nodiscard]] const detail::NamedValues& handle() const { return values_; }

  detail::NamedValues values_;
};

}  // namespace sinter
