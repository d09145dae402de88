// What the kernel cache needs of a compiler.
#pragma once

#include <sinter/ir/error.hpp>
#include <sinter/jit/target.hpp>

#include <string>

namespace sinter::jit::cache {

/// A program that must make do with its cache has met a kernel that is not there.
struct NotCached : DeviceError {
  using DeviceError::DeviceError;
};

class Compiler {
 public:
  virtual ~Compiler() = default;

  /// The machine and the flags: with the source, all that decides where a binary runs and what it does.
  [[nodiscard]] virtual std::string configuration() const = 0;

  /// Tells this installation of the compiler from any other, without running it; "" if there is none.
  [[nodiscard]] virtual std::string identity() const = 0;

  /// The binary for `source`. Called from several threads at once.
  [[nodiscard]] virtual std::string compile(const KernelSource& source) const = 0;
};

}  // namespace sinter::jit::cache
