// From kernel source to a loaded kernel: by way of memory, the cache directory or the compiler.
#pragma once

#include <sinter/ir/error.hpp>
#include <sinter/jit/cache/compiler.hpp>
#include <sinter/jit/cache/directory.hpp>
#include <sinter/jit/cache/warmed.hpp>
#include <sinter/jit/memo.hpp>
#include <sinter/jit/system/cores.hpp>
#include <sinter/runtime/devices/backend.hpp>
#include <sinter/runtime/devices/counters.hpp>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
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
  /// It runs on the thread that called `load`, and so does the release of its module.
  using Loader = std::function<KernelHandle(const std::string& name, const std::string& binary)>;

  /// Past this many, the kernels that nobody else holds are unloaded, least recently asked for first.
  static constexpr std::size_t most_kernels = 1024;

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
      const std::string& key =
          keys.emplace_back(jit::remembered(configuration_ + '\n' + source.name + '\n' + source.code,
                                            [&] { return jit::cache::key_of(configuration_, source); }));
      const auto has_key = [&](const Miss& miss) { return miss.key == key; };
      if (loaded_.contains(key) || std::any_of(misses.begin(), misses.end(), has_key)) continue;
      Miss miss{key, {configuration_, source, identity_, ""}, nullptr};
      if (load_from_disk(miss)) continue;
      if (!may_compile_) refuse_to_compile(miss);
      misses.push_back(std::move(miss));
    }

    jit::system::host_share.ranks > 1 ? make_with_other_ranks(std::move(misses)) : make(misses);

    std::vector<KernelHandle> kernels;
    kernels.reserve(keys.size());
    for (const std::string& key : keys) {
      Loaded& loaded = loaded_.at(key);
      loaded.last_use = ++clock_;
      kernels.push_back(loaded.kernel);
    }
    if (loaded_.size() > most_kernels) unload_stalest();
    return kernels;
  }

 private:
  struct Loaded {
    KernelHandle kernel;
    std::uint64_t last_use = 0;
  };

  struct Miss {
    std::string key;
    jit::cache::Entry entry;  ///< To be published.
    std::exception_ptr failure;
  };

  /// The first compiler to make a kernel has the key that needs no compiler to find. Any other keeps its
  /// own copy beside that, under a configuration that names it.
  bool load_from_disk(Miss& miss) {
    std::optional<jit::cache::Entry> entry = directory_.find(miss.key);
    const bool is_foreign = entry && !identity_.empty() && entry->compiler != identity_;
    if (is_foreign && !jit::cache::is_sealed(directory_)) {
      miss.entry.configuration += " # " + identity_;
      entry = directory_.find(jit::cache::key_of(miss.entry.configuration, miss.entry.source));
    }
    if (!entry) return false;
    try {
      loaded_.emplace(miss.key, Loaded{loader_(entry->source.name, entry->binary)});
    } catch (const DeviceError&) {
      // Intact, but made for another C library or driver. That is the news if it cannot be made again.
      if (!may_compile_) throw;
      return false;
    }
    ++counters.disk_hits;
    return true;
  }

  void make(std::vector<Miss>& misses) {
    compile_together(misses);
    std::exception_ptr failure;
    for (const Miss& miss : misses) {
      if (miss.failure) {
        if (!failure) failure = miss.failure;
        continue;
      }
      loaded_.emplace(miss.key, Loaded{loader_(miss.entry.source.name, miss.entry.binary)});
      directory_.publish(miss.entry);  // Only now that it has proved to load.
    }
    if (failure) std::rethrow_exception(failure);
  }

  /// The ranks on a host miss the same kernels at the same time. Each starts at its own place in the list and
  /// publishes as it goes, so that it finds the others' parts done.
  void make_with_other_ranks(std::vector<Miss> misses) {
    const std::ptrdiff_t first =
        std::ssize(misses) * jit::system::host_share.rank / jit::system::host_share.ranks;
    std::rotate(misses.begin(), misses.begin() + first, misses.end());
    for (auto next = misses.begin(); next != misses.end();) {
      std::vector<Miss> some;
      for (const int most = jit::system::thread_count(); next != misses.end() && std::ssize(some) < most;
           ++next) {
        next->entry.configuration = configuration_;
        if (!load_from_disk(*next)) some.push_back(std::move(*next));
      }
      make(some);
    }
  }

  [[noreturn]] void refuse_to_compile(const Miss& miss) const {
    throw jit::cache::NotCached(ir::text(
        "SINTER_COMPILE is 0, but the kernel ", miss.entry.source.name, " would have to be compiled: ",
        directory_.path_of(miss.key), ' ', directory_.inspect(miss.key).description(),
        ". Warm the cache with a run that does the same work (SINTER_WARM), with the same "
        "version of Sinter and the same vendor libraries."));
  }

  void unload_stalest() {
    std::multimap<std::uint64_t, std::string> idle;  // By last use.
    for (const auto& [key, loaded] : loaded_) {
      if (loaded.kernel.is_last_copy()) idle.emplace(loaded.last_use, key);
    }
    for (auto next = idle.begin(); next != idle.end() && loaded_.size() > most_kernels; ++next)
      loaded_.erase(next->second);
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
  bool may_compile_ = jit::cache::may_compile();
  std::map<std::string, Loaded> loaded_;  // By key.
  std::uint64_t clock_ = 0;
};

}  // namespace sinter::runtime
