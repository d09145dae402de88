// The library's only output: one line on stderr when it carries on in a degraded way.
#pragma once

#include <cstdio>
#include <mutex>
#include <set>
#include <string>

namespace sinter::ir {

/// Prints `message`, unless this process has already warned about `topic`.
inline void warn_once(const std::string& topic, const std::string& message) {
  struct Topics {
    std::mutex mutex;
    std::set<std::string> seen;
  };
  static auto& topics = *new Topics;  // Never freed: static destructors may still warn.
  const std::lock_guard lock(topics.mutex);
  if (topics.seen.insert(topic).second) std::fprintf(stderr, "sinter: warning: %s\n", message.c_str());
}

}  // namespace sinter::ir
