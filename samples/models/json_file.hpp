// Reads a model's JSON files, with errors that name the file and the setting.
#pragma once

#include <nlohmann/json.hpp>

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace samples {

/// A setting's name may lead into objects, as in "pretrained_cfg/mean". One that is absent or null has its
/// `usual` value.
class JsonFile {
 public:
  explicit JsonFile(std::filesystem::path path);

  [[nodiscard]] const nlohmann::json& root() const { return root_; }
  /// Null if it is absent.
  [[nodiscard]] const nlohmann::json& operator[](const std::string& name) const;

  template <class T>
  [[nodiscard]] T get(const std::string& name, const T& usual) const {
    const nlohmann::json& value = (*this)[name];
    try {
      return value.is_null() ? usual : value.get<T>();
    } catch (const nlohmann::json::type_error&) {
      refuse(name, "something like " + nlohmann::json(usual).dump());
    }
  }

  /// A whole number from 1 to `most`.
  [[nodiscard]] std::int64_t size(const std::string& name, std::int64_t usual,
                                  std::int64_t most = 1 << 20) const;
  /// Throws unless the setting is absent or has one of these values.
  void require(const std::string& name, const std::vector<nlohmann::json>& supported) const;

  /// Both throw a `DataError`.
  [[noreturn]] void refuse(const std::string& name, const std::string& needed) const;
  [[noreturn]] void damaged(const std::string& cause) const;

 private:
  std::filesystem::path path_;
  nlohmann::json root_;
};

}  // namespace samples
