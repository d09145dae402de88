// The main function of the platform tests.
#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <cstdlib>
#include <filesystem>
#include <string>

/// A test program may define this to exit early, with the status that it returns, unless that is 0.
[[gnu::weak]] int status_before_tests() { return 0; }

// Some tests start threads in a forked child, which ThreadSanitizer refuses by default. LeakSanitizer, up to
// GCC 13, can crash on the thread-local storage of libraries opened at run time.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" const char* __tsan_default_options() { return "die_after_fork=0"; }
extern "C" const char* __asan_default_options() { return "intercept_tls_get_addr=0"; }
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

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
