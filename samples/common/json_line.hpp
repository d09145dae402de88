// The line that --json prints.
#pragma once

#include <cstdint>
#include <ostream>
#include <string>
#include <vector>

namespace samples {

/// A JSON object on one line, with its fields in the order that they were added.
class JsonLine {
 public:
  /// A number that is not finite becomes null.
  JsonLine& add(const std::string& name, double number);
  JsonLine& add(const std::string& name, std::int64_t number);
  JsonLine& add(const std::string& name, const std::string& words);
  JsonLine& add(const JsonLine& more);

  template <class Item>
  JsonLine& add(const std::string& name, const std::vector<Item>& items) {
    std::string list;
    for (const Item& item : items) list += (list.empty() ? "" : ", ") + spell(item);
    return field(name, '[' + list + ']');
  }

  friend std::ostream& operator<<(std::ostream& out, const JsonLine& line) {
    return out << '{' << line.fields_ << "}\n";
  }

 private:
  static std::string spell(double number);
  static std::string spell(std::int64_t number);
  static std::string spell(const std::string& words);
  JsonLine& field(const std::string& name, const std::string& value);

  std::string fields_;
};

}  // namespace samples
