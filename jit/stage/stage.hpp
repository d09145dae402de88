// The units of a plan, as they are until code is generated.
#pragma once

#include <sinter/jit/kernel.hpp>

#include <optional>
#include <vector>

namespace sinter::jit {

/// Why a stage was not joined with one that fills a buffer for it.
struct Boundary {
  int buffer;
  const char* obstacle;

  bool operator==(const Boundary&) const = default;
};

/// One unit of a plan before code generation: a kernel, or a library call with only loads and a store.
struct Stage {
  Kernel kernel;
  std::optional<LibraryCall> call;
  int origin = 0;                      ///< Of the node that it was made for.
  std::vector<Boundary> boundaries{};  ///< Only if the fuser was asked for them.

  /// The buffers whose earlier writers it must follow.
  [[nodiscard]] ir::Ids reads() const {
    ir::Ids buffers;
    for (const Access& load : kernel.loads) {
      if (load.kind == Access::Kind::memory) buffers.push_back(load.buffer);
    }
    for (const Store& store : kernel.stores) {
      if (store.kind == Store::Kind::over_zeros || kernel.scatters()) buffers.push_back(store.access.buffer);
    }
    return buffers;
  }

  [[nodiscard]] ir::Ids writes() const {
    ir::Ids buffers;
    for (const Store& store : kernel.stores) buffers.push_back(store.access.buffer);
    if (kernel.has<ir::CheckIndex>()) buffers.push_back(status_buffer);
    return buffers;
  }
};

struct Staged {
  std::vector<Buffer> buffers;
  std::vector<Stage> stages;  ///< Writers come before readers.
  std::vector<Result> results;
};

}  // namespace sinter::jit
