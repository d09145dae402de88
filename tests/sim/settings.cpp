#include "settings.hpp"

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string_view>

namespace sim {
namespace {

/// A whole number, with an optional binary suffix K, M or G.
std::optional<std::size_t> parse_amount(std::string_view text) {
  std::size_t amount = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), amount);
  if (error != std::errc{}) return std::nullopt;
  const std::string_view suffix(end, text.end());
  if (suffix.empty()) return amount;
  if (suffix == "K") return amount << 10;
  if (suffix == "M") return amount << 20;
  if (suffix == "G") return amount << 30;
  return std::nullopt;
}

bool apply(Settings& settings, std::string_view item) {
  const std::size_t equals = item.find('=');
  if (equals == std::string_view::npos) return false;
  const std::string_view key = item.substr(0, equals);
  const auto amount = parse_amount(item.substr(equals + 1));
  if (!amount) return false;
  const auto set = [&]<class T>(std::string_view name, T& field) {
    if (key == name) field = static_cast<T>(*amount);
    return key == name;
  };
  return set("sm", settings.sm) || set("driver", settings.driver) || set("devices", settings.devices) ||
         set("multiprocessors", settings.multiprocessors) || set("memory", settings.memory) ||
         set("trace", settings.trace);
}

}  // namespace

int Settings::shared_memory_limit() const {
  if (sm < 80) return 64 * 1024;
  if (sm == 80 || sm == 87) return 163 * 1024;
  if (sm >= 90 && sm < 120) return 227 * 1024;
  return 99 * 1024;
}

Settings Settings::from_environment() {
  Settings settings;
  const char* variable = std::getenv("SINTER_SIM");
  for (std::string_view rest = variable ? variable : ""; !rest.empty();) {
    const std::string_view item = rest.substr(0, rest.find_first_of(", "));
    rest.remove_prefix(std::min(rest.size(), item.size() + 1));
    if (item.empty() || apply(settings, item)) continue;
    std::fprintf(stderr,
                 "sinter-sim: SINTER_SIM: cannot read '%.*s'. Expected KEY=NUMBER, where KEY is sm, driver, "
                 "devices, multiprocessors, memory or trace.\n",
                 static_cast<int>(item.size()), item.data());
    std::_Exit(EXIT_FAILURE);
  }
  return settings;
}

}  // namespace sim
