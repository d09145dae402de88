// The kernel cache: its rules with a fake compiler, and then with real processes.
#include <sinter/jit/cpu/compiler.hpp>
#include <sinter/runtime/kernel_store.hpp>

#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <string>
#include <thread>
#include <vector>

#include "support.hpp"

using namespace platform;
using namespace sinter;
using jit::KernelSource;

namespace {

const std::string cold = "4 compiled, 0 from disk", warm = "0 compiled, 4 from disk";

struct FakeCompiler final : jit::cache::Compiler {
  [[nodiscard]] std::string configuration() const override { return flags; }
  [[nodiscard]] std::string identity() const override { return version; }
  [[nodiscard]] std::string compile(const KernelSource& source) const override {
    if (source.code == "bad") throw DeviceError("syntax error");
    ++runs;
    return "binary of " + source.code;
  }

  std::string flags = "-O2", version = "1.0";
  mutable std::atomic<int> runs = 0;
};

struct Cache {
  /// A store with nothing in memory, as in a new process. Its handles point to the binaries.
  runtime::KernelStore new_store() {
    const auto loader = [this](const std::string&, const std::string& binary) {
      if (!binary.starts_with("binary")) throw DeviceError("cannot load");
      return &binaries.emplace_back(binary);
    };
    return {compiler, loader, path};
  }

  /// Whether a new process would have to compile `source`.
  bool misses(const KernelSource& source = {"k", "code"}) {
    const int before = compiler.runs;
    const void* kernel = new_store().load({&source, 1})[0];
    CHECK(*static_cast<const std::string*>(kernel) == "binary of " + source.code);
    return compiler.runs > before;
  }

  [[nodiscard]] std::string file(const KernelSource& source = {"k", "code"}) const {
    return jit::cache::Directory(path).path_of(jit::cache::key_of(compiler.flags, source));
  }

  TemporaryDirectory root;
  std::string path = root / "new/cache";
  FakeCompiler compiler;
  std::deque<std::string> binaries;
};

}  // namespace

TEST_SUITE_BEGIN("cache");

TEST_CASE("SHA-256 agrees with another implementation, around every edge of its padding") {
  using jit::cache::sha256;
  CHECK(sha256("abc") == "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  std::string message, digests;
  for (int size = 0; size < 256; ++size) {
    digests += sha256(message);
    message += static_cast<char>(255 - size);
  }
  CHECK(sha256(digests) ==
        "52c8d1bb77a04481dc7e942095c6041f4babcfc222092d86386d8b406904cd38");  // By Python's hashlib.
}

TEST_CASE_FIXTURE(Cache, "duplicates compile once, and loaded kernels are not read again") {
  const KernelSource sources[] = {{"k", "a"}, {"k", "b"}, {"k", "a"}};
  runtime::KernelStore store = new_store();
  const std::vector<runtime::KernelHandle> kernels = store.load(sources);
  CHECK(kernels[0] == kernels[2]);
  CHECK(kernels[0] != kernels[1]);
  fs::remove_all(path);
  CHECK(store.load(sources) == kernels);
  CHECK(compiler.runs == 2);
}

TEST_CASE_FIXTURE(Cache, "one failure does not waste the other compilations") {
  const KernelSource sources[] = {{"k", "bad"}, {"k", "code"}};
  CHECK_MENTIONS(error_of([&] { new_store().load(sources); }), "syntax error");
  CHECK_FALSE(misses());
}

TEST_CASE_FIXTURE(Cache, "a change of source, name, flags or compiler misses, once") {
  CHECK(misses());
  KernelSource source{"k", "code"};
  SUBCASE("source") { source.code = "other code"; }
  SUBCASE("name") { source.name = "j"; }
  SUBCASE("where the name ends") { source = {"kc", "ode"}; }
  SUBCASE("flags") { compiler.flags = "-O3"; }
  SUBCASE("compiler") { compiler.version = "1.1"; }
  CHECK(misses(source));
  CHECK_FALSE(misses(source));
}

TEST_CASE_FIXTURE(Cache, "an entry that is cut short or altered anywhere is repaired") {
  CHECK(misses());
  const std::string intact = sys::read_file(file()).value();
  for (std::size_t at = 0; at < intact.size(); ++at) {
    std::string altered = intact;
    altered[at] ^= 1;
    for (const std::string& damaged : {altered, intact.substr(0, at)}) {
      REQUIRE(sys::write_file(file(), damaged));
      REQUIRE(misses());
      REQUIRE(sys::read_file(file()).value() == intact);
    }
  }
}

TEST_CASE_FIXTURE(Cache, "whatever else has an entry's name is replaced") {
  const KernelSource other{"k", "other"};
  CHECK(misses(other));
  SUBCASE("another kernel's entry") { fs::copy_file(file(other), file()); }
  SUBCASE("a link") { fs::create_symlink(file(other), file()); }
  SUBCASE("a pipe") { REQUIRE(::mkfifo(file().c_str(), 0600) == 0); }
  SUBCASE("an intact entry that does not load") {
    jit::cache::Directory(path).publish({compiler.flags, {"k", "code"}, compiler.version, "junk"});
  }
  CHECK(misses());
  CHECK_FALSE(misses());
  CHECK_FALSE(misses(other));
}

TEST_CASE_FIXTURE(Cache, "the cache is private, and nothing that others could write is loaded") {
  CHECK(misses());
  CHECK(fs::status(path).permissions() == fs::perms::owner_all);
  CHECK(fs::status(file()).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
  for (const fs::perms opening : {fs::perms::group_write, fs::perms::others_write}) {
    fs::permissions(file(), opening, fs::perm_options::add);
    CHECK(misses());
    fs::permissions(path, opening, fs::perm_options::add);
    CHECK(misses());
    fs::permissions(path, fs::perms::owner_read | fs::perms::owner_exec);
    CHECK_FALSE(misses());
    fs::permissions(path, fs::perms::owner_all);
  }
  if (::chown(path.c_str(), 12345, 12345) == 0) CHECK(misses());  // Only root can give it away.
}

TEST_CASE("the location is SINTER_CACHE_DIR, else in the XDG cache directory") {
  const auto location = [](const char* chosen, const char* xdg, const char* home) {
    const ScopedVariable a("SINTER_CACHE_DIR", chosen), b("XDG_CACHE_HOME", xdg), c("HOME", home);
    return jit::cache::default_location();
  };
  CHECK(location("/a", "/b", "/c") == "/a");
  CHECK(location("a", "/b", "/c") == (fs::current_path() / "a").string());
  CHECK(location("", "/b", "/c") == "/b/sinter");
  CHECK(location("", "relative", "/c") == "/c/.cache/sinter");
  CHECK(location("", "", "").empty());
}

TEST_CASE("a second process starts no compiler and needs none, until the compiler changes") {
  const TemporaryDirectory root;
  const std::string cache = "SINTER_CACHE_DIR=" + root / "l'été $(x) \"y\"";
  const std::string commands = "echo >> \"$0.runs\"; exec '" + jit::cpu::find_compiler() + "' \"$@\"";
  const std::string compiler = "SINTER_CC=" + root.script("my cc", commands);
  fs::create_directory(root / "it's temporary");

  CHECK_MENTIONS(run_worker("cpu", {cache, "SINTER_CC=", "PATH=/nowhere"}), "no compiler: ");
  CHECK(run_worker("cpu", {cache, compiler, "TMPDIR=" + root / "it's temporary"}) == cold);
  CHECK(fs::is_empty(root / "it's temporary"));
  CHECK(run_worker("cpu", {cache, compiler}) == warm);
  CHECK(fs::file_size(root / "my cc.runs") == 4);
  CHECK(run_worker("cpu", {cache, "SINTER_CC=", "PATH=/nowhere"}) == warm);

  root.script("my cc", commands + " # upgraded");
  CHECK(run_worker("cpu", {cache, compiler}) == cold);
}

TEST_CASE("CPU levels share a directory without sharing kernels") {
  const TemporaryDirectory root;
  for (const std::string& expected : {cold, warm}) {
    for (const jit::cpu::Level& level : jit::cpu::supported_levels()) {
      CHECK(run_worker("cpu", {"SINTER_CACHE_DIR=" + root.path(), "SINTER_CPU_LEVEL=" + level.name}) ==
            expected);
    }
  }
}

TEST_CASE("an unusable directory costs one warning") {
  const TemporaryDirectory root;
  std::vector<std::string> settings;
  SUBCASE("cannot be made") { settings = {"SINTER_CACHE_DIR=" + root.write("file", "") + "/cache"}; }
  SUBCASE("no home") { settings = {"SINTER_CACHE_DIR=", "XDG_CACHE_HOME=", "HOME="}; }
  SUBCASE("open to all") {
    fs::permissions(root.path(), fs::perms::all);
    settings = {"SINTER_CACHE_DIR=" + root.path()};
  }
  const std::vector<std::string> lines = sys::split(run_worker("cpu", settings), '\n');
  REQUIRE(lines.size() == 2);
  CHECK_MENTIONS(lines[0], "Set SINTER_CACHE_DIR");
  CHECK(lines[1] == cold);
}

TEST_CASE("processes race for the same entries while they are being deleted") {
  const TemporaryDirectory root;
  const std::string cache = "SINTER_CACHE_DIR=" + root.path();
  std::vector<std::string> outputs(8);
  std::atomic<std::size_t> finished = 0;
  std::vector<std::thread> threads;
  threads.reserve(outputs.size());
  for (std::string& output : outputs) {
    threads.emplace_back([&] {
      output = run_worker("cpu", {cache});
      ++finished;
    });
  }
  while (finished < outputs.size()) {
    for (const std::string& file : sys::matching_paths(root / "*")) ::unlink(file.c_str());
    ::usleep(5000);
  }
  for (std::thread& thread : threads) thread.join();

  outputs.push_back(run_worker("cpu", {cache}));
  for (const std::string& output : outputs) {
    CHECK_MESSAGE((output.ends_with("from disk") && output.size() == cold.size()), output);
  }
  CHECK(run_worker("cpu", {cache}) == warm);
  CHECK(sys::matching_paths(root / "*").size() == 4);
}

TEST_SUITE_END();
