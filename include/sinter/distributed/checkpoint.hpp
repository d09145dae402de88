// Checkpoints of a job. Only rank 0 touches the file, which is the one that a single process would have
// written.
#pragma once

#include <sinter/distributed/training.hpp>
#include <sinter/io/checkpoint.hpp>

#include <cstddef>
#include <exception>
#include <filesystem>
#include <functional>
#include <set>
#include <string>
#include <system_error>
#include <type_traits>
#include <vector>

namespace sinter {
namespace detail {

/// Runs `action` on rank 0 while the others wait. If it fails, all throw.
inline void on_first_rank(const std::string& deed, const std::function<void()>& action) {
  try {
    if (distributed::rank() == 0) action();
  } catch (const std::exception& error) {
    runtime::exchange_words(deed, error.what());
    throw;
  }
  const std::string failure = runtime::exchange_words(deed, "")[0];
  if (!failure.empty()) throw IoError("rank 0 has met " + failure);
}

/// In the order of their names, each once.
inline std::vector<runtime::VariableRef> shards_in(const Contents& contents) {
  std::vector<runtime::VariableRef> shards;
  std::set<runtime::VariableRef> seen;
  for (const auto& [name, variable] : contents.variables()) {
    if (variable->sharded_rows > 0 && seen.insert(variable).second) shards.push_back(variable);
  }
  return shards;
}

inline void save_together(const std::filesystem::path& path, Contents contents) {
  replicate(contents);
  for (const runtime::VariableRef& shard : shards_in(contents)) {
    if (const runtime::ValueRef table = runtime::collect_shards(shard, distributed::rank() == 0))
      contents.replace(shard, runtime::make_variable(table));
  }
  on_first_rank("saves a checkpoint", [&] { save_contents(path, contents); });
}

inline void load_together(const std::filesystem::path& path, const Contents& contents) {
  const std::vector<runtime::VariableRef> shards = shards_in(contents);
  runtime::Values tables(shards.size());
  on_first_rank("loads a checkpoint", [&] {
    Contents whole = contents;
    std::vector<runtime::VariableRef> stand_ins;
    for (const runtime::VariableRef& shard : shards) {
      const runtime::Value& like = *shard->value;
      const Shape shape = resized(like.shape, 0, shard->sharded_rows);
      stand_ins.push_back(runtime::make_variable(runtime::filled(shape, like.dtype, 0, Device::cpu())));
      whole.replace(shard, stand_ins.back());
    }
    load_contents(path, whole);
    for (std::size_t i = 0; i < shards.size(); ++i) tables[i] = stand_ins[i]->value;
  });
  replicate(contents);
  for (std::size_t i = 0; i < shards.size(); ++i) runtime::deal_out_shards(shards[i], tables[i]);

  if (contents.sections().empty()) return;
  runtime::RandomState generator = runtime::random_state();
  char* bytes = reinterpret_cast<char*>(&generator);
  runtime::exchange_words("restores the random generator", {bytes, sizeof generator})[0].copy(
      bytes, sizeof generator);
  runtime::set_random_state(generator);
}

}  // namespace detail

namespace distributed {

/// `sinter::save`, for all ranks to call. It synchronises what it saves, and puts sharded tables together. If
/// it fails on any rank, `path` holds what it held.
template <class Module, class... Others>
void save(const std::filesystem::path& path, const Module& model, const Others&... others) {
  detail::save_together(path, detail::Contents(model, others...));
}

/// `sinter::load`, for all ranks to call, however many there were when the file was saved. It leaves them
/// synchronised.
template <class Module, class... Others>
void load(const std::filesystem::path& path, Module& model, Others&... others) {
  static_assert(!std::is_const_v<Module> && (!std::is_const_v<Others> && ...),
                "sinter::distributed::load changes what it loads into, so that cannot be const.");
  detail::load_together(path, detail::Contents(model, others...));
}

/// Whether rank 0 sees the file. The other ranks' hosts may not have it.
inline bool exists(const std::filesystem::path& path) {
  std::error_code unreadable;
  const bool is_seen = rank() == 0 && std::filesystem::exists(path, unreadable);
  return !runtime::exchange_words("looks for a file", is_seen ? "seen" : "")[0].empty();
}

}  // namespace distributed
}  // namespace sinter
