// A file is replaced whole or not at all.
#include <sinter/io/file.hpp>

#include <sys/resource.h>

#include <csignal>

#include "scratch.hpp"

using sinter::IoError;
using sinter::detail::ReplacementFile;
using namespace testing;

namespace {

void replace(const fs::path& path, const std::string& bytes) {
  ReplacementFile file(path);
  file.write(bytes);
  file.commit();
}

std::string refusal_of(const fs::path& path, const std::string& bytes = "new") {
  return message_of<IoError>([&] { replace(path, bytes); });
}

}  // namespace

TEST_CASE("child: is killed while writing" * doctest::skip()) {
  ReplacementFile file("file");
  file.write("half");
  std::raise(SIGKILL);
}

TEST_CASE("child: runs out of room" * doctest::skip()) {
  std::signal(SIGXFSZ, SIG_IGN);
  const rlimit limit{100, 100};
  REQUIRE(::setrlimit(RLIMIT_FSIZE, &limit) == 0);
  check_mentions(refusal_of("file", std::string(200, 'x')), {"\"file\" cannot be written", "room"});
}

TEST_CASE("a write that is cut short leaves the old file") {
  const Scratch scratch;
  write_file(scratch / "file", "old");

  const Outcome full = run_in_new_process("child: runs out of room", scratch.path());
  CHECK_MESSAGE(full.status == 0, full.output);
  CHECK(scratch.entries() == 1);
  CHECK(run_in_new_process("child: is killed while writing", scratch.path()).status == 128 + SIGKILL);
  CHECK(read_file(scratch / "file") == "old");
}

TEST_CASE("two writers do not mix, and the last to finish wins") {
  const Scratch scratch;
  ReplacementFile slow(scratch / "file");
  slow.write("sl");
  replace(scratch / "file", "quick");
  slow.write("ow");
  CHECK(read_file(scratch / "file") == "quick");
  slow.commit();
  CHECK(read_file(scratch / "file") == "slow");
  CHECK(scratch.entries() == 1);
}

TEST_CASE("a file keeps its permissions, and a link stays a link") {
  const Scratch scratch;
  fs::create_symlink("file", scratch / "link");
  replace(scratch / "link", "old");
  constexpr auto mode = fs::perms::owner_read | fs::perms::owner_write | fs::perms::group_write;
  fs::permissions(scratch / "file", mode);
  replace(scratch / "link", "new");
  CHECK(fs::is_symlink(scratch / "link"));
  CHECK(read_file(scratch / "file") == "new");
  CHECK(fs::status(scratch / "file").permissions() == mode);
}

TEST_CASE("the longest name can be written") {
  const Scratch scratch;
  replace(scratch / std::string(255, 'n'), "new");
  CHECK(read_file(scratch / std::string(255, 'n')) == "new");
}

TEST_CASE("a place that cannot be written is named") {
  const Scratch scratch;
  REQUIRE(::mkfifo((scratch / "pipe").c_str(), 0600) == 0);
  fs::create_symlink("loop", scratch / "loop");
  check_mentions(refusal_of(scratch / "absent/file"), {"absent/file", "Create its directory"});
  check_mentions(refusal_of(scratch.path()), {"a directory"});
  check_mentions(refusal_of(scratch / "pipe"), {"a device"});
  check_mentions(refusal_of(scratch / "loop"), {"symbolic links"});
  CHECK(scratch.entries() == 2);
}
