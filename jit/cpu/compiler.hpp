// Compiling a CPU kernel to a shared library with the machine's C compiler.
#pragma once

#include <sinter/ir/error.hpp>
#include <sinter/jit/cache/compiler.hpp>
#include <sinter/jit/cache/warmed.hpp>
#include <sinter/jit/cpu/host.hpp>
#include <sinter/jit/system/environment.hpp>
#include <sinter/jit/system/files.hpp>
#include <sinter/jit/system/process.hpp>
#include <sinter/jit/system/sanitizers.hpp>
#include <sinter/jit/system/scratch.hpp>

#include <chrono>
#include <string>
#include <utility>
#include <vector>

namespace sinter::jit::cpu {

/// A kernel is not in the cache, and there is nothing to compile it with.
struct NoCompiler : DeviceError {
  using DeviceError::DeviceError;
};

/// The path of SINTER_CC, or else of the first usual compiler on the PATH; "" if there is none.
inline std::string find_compiler() {
  if (const std::string chosen = system::environment("SINTER_CC"); !chosen.empty()) {
    return system::find_program(chosen);
  }
  for (const char* name : {"cc", "gcc", "clang", "c++", "g++", "clang++"}) {
    if (std::string path = system::find_program(name); !path.empty()) return path;
  }
  return "";
}

inline std::string advice_without_compiler() {
  const std::string chosen = system::environment("SINTER_CC");
  if (!chosen.empty()) {
    return "SINTER_CC is \"" + chosen + "\", which is not a program. Set it to the name or path of a C " +
           "compiler, with no arguments, or unset it.";
  }
  return "CPU kernels need a C compiler, and none of cc, gcc, clang, c++, g++ and clang++ is on the PATH. "
         "Install one (apt install gcc), or set SINTER_CC to its path.";
}

/// The host's level; but a program that must make do with its cache takes the best that this was warmed for.
inline Level level_to_plan_for() {
  const bool is_named = !system::environment("SINTER_CPU_LEVEL").empty();
  Level best = host_level();
  if (is_named || (!cache::is_sealed() && !find_compiler().empty())) return best;
  for (const Level& level : supported_levels()) {
    if (cache::find_warmed(level.name)) best = level;
  }
  return best;
}

class HostCompiler final : public cache::Compiler {
 public:
  explicit HostCompiler(Level level = host_level(), std::string program = find_compiler(),
                        std::chrono::milliseconds time_limit = std::chrono::minutes(2))
      : level_(std::move(level)), program_(std::move(program)), time_limit_(time_limit) {}

  [[nodiscard]] std::string configuration() const override { return level_.architecture + ' ' + flags(); }
  [[nodiscard]] std::string identity() const override { return system::identity_of(program_); }

  [[nodiscard]] std::string compile(const KernelSource& source) const override {
    if (program_.empty()) throw NoCompiler(advice_without_compiler());
    try {
      return run_on(source);
    } catch (const system::NoScratchSpace& error) {
      throw NoCompiler("the C compiler has nowhere to work: " + system::reason_of(error));
    }
  }

 private:
  [[nodiscard]] std::string run_on(const KernelSource& source) const {
    system::ScratchDirectory scratch;
    const std::string input = scratch.write("kernel.c", source.code);
    const std::string output = scratch.path_of("kernel.so"), log = scratch.path_of("log.txt");

    std::vector<std::string> command = system::split(flags(), ' ');
    command.insert(command.begin(), program_);
    // Reading libc would be a third of the linker's work, and every program has loaded it; the sanitizers'
    // runtime has loaded libm too.
    command.insert(command.end(), {input, "-o", output, "-lgcc"});
    if (sanitizer_flags_.empty()) command.emplace_back("-lm");
    std::string failure = system::run(command, log, time_limit_);
    if (failure.empty()) {
      if (std::string binary = system::read_file(output).value_or(""); !binary.empty()) return binary;
      failure = "produced nothing";
    }
    scratch.keep();
    throw DeviceError("cannot compile the kernel " + source.name + ": " + program_ + ' ' + failure +
                      ". SINTER_CC chooses another compiler. The source is kept in " + input + ".\n" +
                      system::join(command, " ") + '\n' + system::read_file(log).value_or(""));
  }

  [[nodiscard]] std::string flags() const {
    return "-x c -std=gnu11 -O2 -fPIC -shared -pipe -nostdlib -fno-stack-protector "
           // Arithmetic is exactly as written, but need not set errno or the exception flags.
           "-ffp-contract=off -fno-math-errno -fno-trapping-math -fwrapv -fno-strict-aliasing "
           "-Wno-psabi -Werror=implicit-function-declaration " +
           level_.flags + sanitizer_flags_;
  }

  /// Kernels are checked as the program is. They use its sanitizers' runtime, as a second one would abort.
  /// Optimising the checks would take several times as long as compiling them.
  static std::string sanitizer_flags() {
    const std::string names = system::sanitizers();
    return names.empty() ? "" : " -O0 -fsanitize=" + names + " -fno-sanitize-recover=all";
  }

  Level level_;
  std::string program_;
  std::chrono::milliseconds time_limit_;
  std::string sanitizer_flags_ = sanitizer_flags();
};

}  // namespace sinter::jit::cpu
