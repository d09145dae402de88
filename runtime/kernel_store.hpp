// From kernel source to a loaded kernel: by way of memory, the cache directory or the compiler.
#pragma once

#include <sinter/ir/error.hpp>
#include <sinter/jit/cache/compiler.hpp>
#include <sinter/jit/cache/directory.hpp>
#include <sinter/jit/system/cores.hpp>
#include <sinter/runtime/backend.hpp>
#include <sinter/runtime/counters.hpp>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <exception>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

namespace sinter::runtime {

/// The kernels of one device. Calls come one at a time.
class KernelStore {
 public:
  /// Puts a binary on the device and finds the named kernel in it, or throws a `DeviceError`.
  /// Runs on the thread that called `load`.
  using Loader = std::function<KernelHandle(const std::string& name, const std::string& binary)>;

  KernelStore(const jit::cache::Compiler& compiler, Loader loader,
              std::string directory = jit::cache::default_location())
      : compiler_(compiler),
        configuration_(compiler.configuration()),
        identity_(compiler.identity()),
        loader_(std::move(loader)),
        directory_(std::move(directory)) {}

  std::vector<KernelHandle> load(std::span<const jit::KernelSource> sources) {
    std::vector<std::string> keys;
    std::vector<Miss> misses;
    for (const jit::KernelSource& source : sources) {
      const std::string& key = keys.emplace_back(jit::cache::key_of(configuration_, source));
      const auto has_key = [&](const Miss& miss) { return miss.key == key; };
      if (loaded_.contains(key) || std::any_of(misses.begin(), misses.end(), has_key)) continue;
      if (!load_from_disk(key)) misses.push_back({key, {configuration_, source, identity_, ""}, nullptr});
    }

    compile_together(misses);
    std::exception_ptr failure;
    for (const Miss& miss : misses) {
      if (miss.failure) {
        if (!failure) failure = miss.failure;
        continue;
      }
      loaded_.emplace(miss.key, loader_(miss.entry.source.name, miss.entry.binary));
      directory_.publish(miss.entry);  // Only now that it has proved to load.
    }
    if (failure) std::rethrow_exception(failure);

    std::vector<KernelHandle> kernels;
    kernels.reserve(keys.size());
    for (const std::string& key : keys) kernels.push_back(loaded_.at(key));
    return kernels;
  }

 private:
  struct Miss {
    std::string key;
    jit::cache::Entry entry;
    std::exception_ptr failure;
  };

  bool load_from_disk(const std::string& key) {
    const std::optional<jit::cache::Entry> entry = directory_.find(key);
    if (!entry || (!identity_.empty() && entry->compiler != identity_)) return false;
    try {
      loaded_.emplace(key, loader_(entry->source.name, entry->binary));
    } catch (const DeviceError&) {
      return false;  // Intact, but made for another C library or driver.
    }
    ++counters.disk_hits;
    return true;
  }

  /// Starts threads of its own: a compilation dwarfs their cost, and a GPU program needs no pool.
  void compile_together(std::vector<Miss>& misses) const {
    if (misses.empty()) return;
    std::atomic<std::size_t> next = 0;
    const auto work = [&] {
      for (std::size_t i = next++; i < misses.size(); i = next++) {
        try {
          misses[i].entry.binary = compiler_.compile(misses[i].entry.source);
          ++counters.compilations;
        } catch (...) {
          misses[i].failure = std::current_exception();
        }
      }
    };
    const std::size_t threads =
        std::min(misses.size(), static_cast<std::size_t>(jit::system::thread_count()));
    std::vector<std::thread> helpers;
    helpers.reserve(threads);
    while (helpers.size() + 1 < threads) {
      try {
        helpers.emplace_back(work);
      } catch (const std::system_error&) {
        break;  // Fewer threads do the same work.
      }
    }
    work();
    for (std::thread& helper : helpers) helper.join();
  }

  const jit::cache::Compiler& compiler_;
  std::string configuration_, identity_;
  Loader loader_;
  jit::cache::Directory directory_;
  std::map<std::string, KernelHandle> loaded_;
};

}  // namespace sinter::runtime
