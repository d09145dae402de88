// The main function of the platform tests.
#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <cstdlib>
#include <filesystem>
#include <string>

/// A test program may define this to exit early, with the status that it returns, unless that is 0.
[[gnu::weak]] int status_before_tests() { return 0; }

int main(int argc, char** argv) {
  if (const int status = status_before_tests()) return status;

  // The user's own cache is left alone, and counts of compilations start from nothing.
  std::string cache = std::filesystem::temp_directory_path() / "sinter-test-XXXXXX";
  if (::mkdtemp(cache.data()) == nullptr) return EXIT_FAILURE;
  ::setenv("SINTER_CACHE_DIR", cache.c_str(), 1);
  const int status = doctest::Context(argc, argv).run();
  std::filesystem::remove_all(cache);
  return status;
}
