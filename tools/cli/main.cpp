// sinter-cli: checks an installation, and manages the kernel cache.
#define CXXOPTS_NO_REGEX  // <regex> would triple the time that this file takes to compile.
#include <cxxopts.hpp>

#include <cstdlib>
#include <exception>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include "commands.hpp"

namespace cli {
namespace {

constexpr int usage_status = 2;

constexpr const char* usage = R"(usage: sinter-cli doctor
       sinter-cli cache COMMAND [--dir DIR]

doctor                 Show the devices, libraries, compiler and cache, test each device, and say
                       what to install for what is missing.
cache info             Show where the kernel cache is, and what it holds.
cache list             List the entries, most recently used first.
cache show KEY         Print an entry and its source. The start of its key is enough.
cache verify           Check every entry, and change nothing.
cache prune [--size N] Remove damaged entries, then the least recently used until the cache fits in
                       N bytes, as in 500M (default: SINTER_CACHE_SIZE, or 1G).
cache clear            Remove every entry. Files that are not Sinter's are never touched.

--dir DIR              The cache to work on (default: the one that programs use).
--version, -h, --help

The exit status is 1 if something is wrong, and 2 for a bad command line.
)";

struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

cxxopts::ParseResult parse(int argc, const char* const* argv) {
  static cxxopts::Options options("sinter-cli");  // In some versions the result refers to it.
  const auto word = [] { return cxxopts::value<std::string>(); };
  options.add_options()("dir", "", word())("size", "", word())("version", "")("h,help", "");
  try {
    return options.parse(argc, argv);
  } catch (const std::exception& error) {  // Its class has changed between versions.
    throw UsageError(error.what());
  }
}

std::int64_t limit_of(const cxxopts::ParseResult& given) {
  namespace cache = sinter::jit::cache;
  if (given.count("size") == 0) return cache::size_limit();
  try {
    return cache::parse_size(given["size"].as<std::string>(), "--size");
  } catch (const sinter::Error& error) {
    throw UsageError(sinter::jit::system::reason_of(error));
  }
}

bool run_on_cache(const std::vector<std::string>& words, const cxxopts::ParseResult& given) {
  if (words.size() < 2) throw UsageError("cache needs a command: info, list, show, verify, prune or clear");
  const std::string& command = words[1];
  const std::size_t expected = command == "show" ? 3 : 2;
  if (words.size() < expected) throw UsageError("cache show needs a key, as cache list prints them");
  if (words.size() > expected) throw UsageError("\"" + words[expected] + "\" is one word too many");
  if (given.count("size") > 0 && command != "prune") throw UsageError("only cache prune takes --size");

  const Directory cache = given.count("dir") > 0 ? Directory(given["dir"].as<std::string>()) : Directory();
  if (command == "info") return show_summary(cache);
  if (command == "list") return list_entries(cache);
  if (command == "show") return show_entry(cache, words[2]);
  if (command == "verify") return verify_entries(cache);
  if (command == "prune") return prune_entries(cache, limit_of(given));
  if (command == "clear") return clear_entries(cache);
  throw UsageError("\"" + command + "\" is not one of info, list, show, verify, prune and clear");
}

bool run(const cxxopts::ParseResult& given) {
  if (given.count("help") > 0) return static_cast<bool>(std::cout << usage);
  if (given.count("version") > 0) return static_cast<bool>(std::cout << "Sinter " SINTER_CLI_VERSION "\n");
  const std::vector<std::string>& words = given.unmatched();
  if (words.empty()) throw UsageError("a command is needed: doctor or cache");
  if (words[0] == "cache") return run_on_cache(words, given);
  if (words[0] != "doctor") throw UsageError("\"" + words[0] + "\" is not a command: use doctor or cache");
  if (words.size() > 1 || !given.arguments().empty()) throw UsageError("doctor takes no arguments");
  return doctor();
}

}  // namespace
}  // namespace cli

int main(int argc, char** argv) {
  try {
    return cli::run(cli::parse(argc, argv)) ? EXIT_SUCCESS : EXIT_FAILURE;
  } catch (const cli::UsageError& error) {
    std::cerr << "sinter-cli: " << error.what() << "\nSee sinter-cli --help.\n";
    return cli::usage_status;
  } catch (const sinter::Error& error) {
    std::cerr << "sinter-cli: " << sinter::jit::system::reason_of(error) << '\n';
  } catch (const std::exception& error) {
    std::cerr << "sinter-cli: " << error.what() << '\n';
  }
  return EXIT_FAILURE;
}
