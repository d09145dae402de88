// Remembers costly functions of a kernel's text. Plans for new sizes mostly ask for the same kernels again.
#pragma once

#include <sinter/jit/system/fork.hpp>

#include <cstddef>
#include <mutex>
#include <string>
#include <unordered_map>
#include <utility>

namespace sinter::jit {

/// What `make` gives, or gave lately for the same `key`. Each type of `make` has a memory of its own.
template <class Make>
std::string remembered(std::string key, const Make& make) {
  constexpr std::size_t capacity = 128;
  static auto& known = *new std::unordered_map<std::string, std::string>;
  std::unique_lock lock(system::fork_safe_mutex());
  if (const auto found = known.find(key); found != known.end()) return found->second;
  lock.unlock();
  std::string made = make();
  lock.lock();
  if (known.size() == capacity) known.clear();
  known.emplace(std::move(key), made);
  return made;
}

}  // namespace sinter::jit
