// The kernel cache: its rules with a fake compiler, and then with real processes.
#include <sinter/jit/cpu/compiler.hpp>
#include <sinter/runtime/devices/kernel_store.hpp>

#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <memory>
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
      const auto module = std::make_shared<std::string>(binary);
      modules.push_back(module);
      return runtime::KernelHandle(module.get(), module);
    };
    return {compiler, loader, path};
  }

  /// Whether a new process would have to compile `source`.
  bool misses(const KernelSource& source = {"k", "code"}) {
    const int before = compiler.runs;
    const runtime::KernelHandle kernel = new_store().load({&source, 1})[0];
    CHECK(*static_cast<const std::string*>(kernel) == "binary of " + source.code);
    return compiler.runs > before;
  }

  [[nodiscard]] std::string file(const KernelSource& source = {"k", "code"}) const {
    return jit::cache::Directory(path).path_of(jit::cache::key_of(compiler.flags, source));
  }

  TemporaryDirectory root;
  std::string path = root / "new/cache";
  FakeCompiler compiler;
  std::vector<std::weak_ptr<std::string>> modules;
};

/// The start of a command that runs the rest with a private file system, of these options, on `folder`.
std::vector<std::string> with_mount(const std::string& folder, const std::string& options) {
  return {"unshare",
          "-rm",
          "sh",
          "-c",
          R"(mount -t tmpfs -o "mode=700,$1" none "$2" && shift 2 && exec "$@")",
          "sh",
          options,
          folder,
          "env"};
}

doctest::skip needs_mounts() {
  std::vector<std::string> command = with_mount("/tmp", "noexec");
  command.insert(command.begin(), "/usr/bin/env");
  const sys::ScratchDirectory scratch;
  return doctest::skip(!sys::run(command, scratch.path_of("log"), std::chrono::minutes(1)).empty());
}

/// The worker must have got the right values, from any source, with no warning.
void check_success(const std::string& output) {
  CHECK_MESSAGE((output.ends_with("from disk") && output.size() == cold.size()), output);
}

/// The worker must get the right values, after one warning that holds `cause`.
void check_one_warning(const std::vector<std::string>& settings, const std::string& cause) {
  const std::string output = run_worker("cpu", settings);
  const std::vector<std::string> lines = sys::split(output, '\n');
  REQUIRE_MESSAGE(lines.size() == 2, output);
  CHECK_MENTIONS(lines[0], cause);
  CHECK_MENTIONS(lines[0], "Set SINTER_CACHE_DIR");
  CHECK(lines[1] == cold);
}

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
  SUBCASE("a directory") { fs::create_directory(file()); }
  SUBCASE("a file too large to read") {
    fs::copy_file(file(other), file());
    fs::resize_file(file(), std::uintmax_t{1} << 36);
  }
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

TEST_CASE_FIXTURE(Cache, "others are trusted when the user says so") {
  CHECK(misses());
  fs::permissions(path, fs::perms::all);
  fs::permissions(file(), fs::perms::all);
  const ScopedVariable trust("SINTER_CACHE_TRUST", "1");
  CHECK_FALSE(misses());
}

TEST_CASE_FIXTURE(Cache, "two compilers keep their own kernels, and a machine with none uses the first's") {
  for (const bool is_cold : {true, false}) {
    for (const char* version : {"1.0", "2.0"}) {
      compiler.version = version;
      CHECK(misses() == is_cold);
    }
  }
  compiler.version = "";
  CHECK_FALSE(misses());
}

TEST_CASE_FIXTURE(Cache, "a read-only cache serves any compiler, and is left as it is") {
  CHECK(misses());
  const fs::file_time_type written = fs::last_write_time(file()) - std::chrono::hours(1);
  fs::last_write_time(file(), written);
  fs::permissions(path, fs::perms::owner_write, fs::perm_options::remove);
  compiler.version = "2.0";
  CHECK_FALSE(misses());
  CHECK(misses({"k", "other"}));
  CHECK(jit::cache::Inventory(path).files().size() == 1);
  CHECK(fs::last_write_time(file()) == written);
  fs::permissions(path, fs::perms::owner_all);
}

TEST_CASE_FIXTURE(Cache,
                  "with compiling turned off, a miss is an error that says what is wrong with the entry") {
  CHECK(misses());
  const ScopedVariable off("SINTER_COMPILE", "0");
  compiler.version = "2.0";
  CHECK_FALSE(misses());
  const auto refusal = [&] { return error_of([&] { misses(); }); };
  fs::permissions(file(), fs::perms::others_write, fs::perm_options::add);
  CHECK_MENTIONS(refusal(), "SINTER_COMPILE is 0");
  CHECK_MENTIONS(refusal(), file() + " could have been written by another user");
  fs::remove(file());
  CHECK_MENTIONS(refusal(), "is not there");
  REQUIRE(sys::write_file(file(), "sinter kernel 99\n"));
  CHECK_MENTIONS(refusal(), "another version");
  REQUIRE(sys::write_file(file(), "sinter kernel"));
  CHECK_MENTIONS(refusal(), "is damaged");
  CHECK(compiler.runs == 1);
}

TEST_CASE_FIXTURE(Cache,
                  "past its limit the cache drops what was used least recently, and only its own files") {
  const auto source = [](int i) {
    return KernelSource{"k", std::to_string(100 + i) + std::string(400, ' ')};
  };
  const auto age = [](const std::string& name, int hours) {
    fs::last_write_time(name, fs::file_time_type::clock::now() - std::chrono::hours(hours));
  };
  for (int i = 0; i < 8; ++i) {
    CHECK(misses(source(i)));
    age(file(source(i)), 100 - i);
  }
  const std::string abandoned = file() + ".7.tmp", in_progress = file() + ".8.tmp";
  const std::string strangers[] = {path + "/notes.kernel", file() + ".bak", file() + "..tmp",
                                   path + "/x.tmp"};
  for (const std::string& name : strangers) {
    REQUIRE(sys::write_file(name, std::string(20'000, 'x')));
    age(name, 200);
  }
  REQUIRE((sys::write_file(abandoned, "") && sys::write_file(in_progress, "")));
  age(abandoned, 2);

  const std::int64_t limit = jit::cache::Inventory(path).bytes();
  const ScopedVariable size("SINTER_CACHE_SIZE", std::to_string(limit));
  CHECK_FALSE(misses(source(0)));
  CHECK(misses(source(8)));
  for (int i = 0; i <= 8; ++i) CHECK(fs::exists(file(source(i))) == (i != 1 && i != 2));
  CHECK_FALSE(fs::exists(abandoned));
  CHECK(fs::exists(in_progress));

  runtime::KernelStore store = new_store();
  for (int i = 9; i < 40; ++i) {
    store.load(std::vector{source(i)});
    REQUIRE(jit::cache::Inventory(path).bytes() <= limit);
  }
  for (const std::string& name : strangers) CHECK(fs::exists(name));
}

TEST_CASE_FIXTURE(Cache, "kernels that nothing holds are unloaded once there are too many") {
  runtime::KernelStore store = new_store();
  const auto load = [&](std::size_t i) {
    return store.load(std::vector{KernelSource{"k", std::to_string(i)}})[0];
  };
  const runtime::KernelHandle held = load(0);
  for (std::size_t i = 1; i < runtime::KernelStore::most_kernels + 10; ++i) {
    load(i);
    if (i % 100 == 0) load(1);
  }
  for (std::size_t i = 0; i < 20; ++i) CHECK(modules[i].expired() == (i >= 2 && i < 12));
  CHECK(load(0) == held);
  CHECK(*static_cast<const std::string*>(load(2)) == "binary of 2");
}

TEST_CASE_FIXTURE(Cache, "a note is recalled only under its own topic and question") {
  const jit::cache::Directory directory(path);
  CHECK(directory.remember("topic", "question", "answer"));
  CHECK(directory.recall("topic", "question").value_or("") == "answer");
  CHECK_FALSE(directory.recall("topic", "other").has_value());
  CHECK_FALSE(directory.recall("other", "question").has_value());
}

TEST_CASE("sizes have units, and a bad setting names its variable and the choices") {
  CHECK(jit::cache::parse_size("0", "") == 0);
  CHECK(jit::cache::parse_size("500M", "") == 500 * 1024 * 1024);
  CHECK(jit::cache::parse_size("2T", "") == std::int64_t{2} << 40);
  for (const char* bad : {"G", "-1", "1.5G", "1 G", "1GB", "lots", "9999999999T", "99999999999999999999"}) {
    const ScopedVariable size("SINTER_CACHE_SIZE", bad);
    CHECK_MENTIONS(error_of(jit::cache::size_limit), "SINTER_CACHE_SIZE is \"" + std::string(bad));
  }
  for (const std::string name : {"SINTER_COMPILE", "SINTER_CACHE_TRUST"})
    CHECK_MENTIONS(run_worker("cpu", {name + "=yes"}), name + " is \"yes\". Use 1 to");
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
  check_one_warning({"SINTER_CACHE_DIR=" + root.write("file", "") + "/cache"}, "Not a directory");
  check_one_warning({"SINTER_CACHE_DIR=", "XDG_CACHE_HOME=", "HOME="}, "neither HOME");
  fs::permissions(root.path(), fs::perms::all);
  check_one_warning({"SINTER_CACHE_DIR=" + root.path()}, "SINTER_CACHE_TRUST");
  fs::permissions(root.path(), fs::perms::owner_read | fs::perms::owner_exec);
  check_one_warning({"SINTER_CACHE_DIR=" + root.path()}, "read-only");
}

TEST_CASE("a full or read-only file system costs one warning, and noexec none" * needs_mounts()) {
  const TemporaryDirectory root;
  const auto mounted = [&](const std::string& options) {
    std::vector<std::string> command = with_mount(root.path(), options);
    command.insert(command.end(), {"SINTER_CACHE_DIR=" + root.path(), "TMPDIR=" + root.path()});
    return command;
  };
  check_one_warning(mounted("size=4k"), "No space left");
  check_one_warning(mounted("ro"), "read-only");
  std::vector<std::string> twice = mounted("noexec");
  twice.insert(twice.end(), {"sh", "-c", R"("$@"; "$@")", "sh"});
  CHECK(run_worker("cpu", twice) == cold + warm);
}

TEST_CASE("a process repairs entries that were emptied, halved and altered") {
  const TemporaryDirectory root;
  const std::string cache = "SINTER_CACHE_DIR=" + root.path();
  REQUIRE(run_worker("cpu", {cache}) == cold);
  const std::vector<std::string> files = sys::matching_paths(root / "*");
  fs::resize_file(files[0], 0);
  fs::resize_file(files[1], fs::file_size(files[1]) / 2);
  std::string bytes = sys::read_file(files[2]).value();
  bytes[bytes.size() / 2] ^= 1;
  REQUIRE(sys::write_file(files[2], bytes));
  CHECK(run_worker("cpu", {cache}) == "3 compiled, 1 from disk");
  CHECK(run_worker("cpu", {cache}) == warm);
}

TEST_CASE("a process that is killed at any moment leaves nothing in the way of the next") {
  const auto start = std::chrono::steady_clock::now();
  const TemporaryDirectory timed;
  REQUIRE(run_worker("cpu", {"SINTER_CACHE_DIR=" + timed.path()}) == cold);
  const auto whole =
      std::chrono::duration_cast<std::chrono::milliseconds>(std::chrono::steady_clock::now() - start);
  for (const int percent : {5, 30, 60, 85, 95, 99}) {
    const TemporaryDirectory root;
    const std::string cache = "SINTER_CACHE_DIR=" + root.path();
    output_of({cache, WORKER, "cpu"}, whole * percent / 100);
    check_success(run_worker("cpu", {cache}));
    CHECK(run_worker("cpu", {cache}) == warm);
  }
}

TEST_CASE("sixteen processes race for the same entries while they are being deleted") {
  const TemporaryDirectory root;
  const std::string cache = "SINTER_CACHE_DIR=" + root.path();
  std::vector<std::string> outputs(16);
  std::atomic<std::size_t> finished = 0;
  std::vector<std::thread> threads;
  threads.reserve(outputs.size());
  for (std::string& output : outputs) {
    threads.emplace_back([&] {
      output = run_worker("eight", {cache});
      ++finished;
    });
  }
  while (finished < outputs.size()) {
    for (const std::string& file : sys::matching_paths(root / "*")) ::unlink(file.c_str());
    ::usleep(5000);
  }
  for (std::thread& thread : threads) thread.join();

  outputs.push_back(run_worker("eight", {cache}));
  for (const std::string& output : outputs) check_success(output);
  CHECK(run_worker("eight", {cache}) == "0 compiled, 8 from disk");
  CHECK(sys::matching_paths(root / "*").size() == 8);
}

TEST_SUITE_END();
