#include "json_line.hpp"

#include <sinter/ir/error.hpp>

#include <nlohmann/json.hpp>

#include <cmath>
#include <iomanip>

namespace samples {

JsonLine& JsonLine::add(const std::string& name, double number) { return field(name, spell(number)); }
JsonLine& JsonLine::add(const std::string& name, std::int64_t number) { return field(name, spell(number)); }
JsonLine& JsonLine::add(const std::string& name, const std::string& words) {
  return field(name, spell(words));
}

JsonLine& JsonLine::add(const JsonLine& more) {
  fields_ += (fields_.empty() || more.fields_.empty() ? "" : ", ") + more.fields_;
  return *this;
}

std::string JsonLine::spell(double number) {
  return std::isfinite(number) ? sinter::ir::text(std::setprecision(9), number) : "null";
}

std::string JsonLine::spell(std::int64_t number) { return std::to_string(number); }

std::string JsonLine::spell(const std::string& words) {
  return nlohmann::json(words).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

JsonLine& JsonLine::field(const std::string& name, const std::string& value) {
  fields_ += (fields_.empty() ? "" : ", ") + spell(name) + ": " + value;
  return *this;
}

}  // namespace samples
