#include "flags.hpp"

#include <sinter/runtime/api.hpp>

#define CXXOPTS_NO_REGEX  // <regex> would triple the time that this file takes to compile.
#include <cxxopts.hpp>

#include <charconv>
#include <iostream>
#include <limits>

namespace samples {
namespace {

using sinter::ir::text;

cxxopts::Options declare(const std::string& program, const std::string& summary, Recipe recipe) {
  // Numbers are taken as text, because cxxopts would not say which flag has a bad one.
  const auto word = [] { return cxxopts::value<std::string>(); };
  cxxopts::Options options(program, summary);
  options.set_width(100).add_options()                                                               //
      ("data", "Read the data set from DIR (default: where Debian installs it)", word(), "DIR")      //
      ("epochs", "Passes over the training set", word()->default_value(text(recipe.epochs)), "N")    //
      ("steps", "Train for N steps in all, whatever --epochs says", word(), "N")                     //
      ("batch", "Examples in each step", word()->default_value(text(recipe.batch)), "N")             //
      ("seed", "Seed of the initial weights and the shuffling", word()->default_value("0"), "N")     //
      ("device", "cpu, cuda, cuda:N or reference (default: a GPU if there is one)", word(), "NAME")  //
      ("checkpoint", "Resume from FILE if it exists, and save to it at the end", word(), "FILE")     //
      ("json", "End the output with one line of JSON")                                               //
      ("h,help", "Print this help");
  return options;
}

cxxopts::ParseResult parse(cxxopts::Options& options, int argc, const char* const* argv) {
  try {
    return options.parse(argc, argv);
  } catch (const std::exception& error) {  // Its class has changed between versions.
    throw UsageError(text(error.what(), '.'));
  }
}

template <class Integer>
Integer number(const cxxopts::ParseResult& given, const std::string& flag, Integer least, Integer most) {
  const auto& word = given[flag].as<std::string>();
  Integer value = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  if (error != std::errc() || end != word.data() + word.size() || value < least || value > most)
    throw UsageError(
        text("--", flag, " is \"", word, "\". Give a whole number from ", least, " to ", most, '.'));
  return value;
}

std::filesystem::path path(const cxxopts::ParseResult& given, const std::string& flag) {
  if (given.count(flag) == 0) return {};
  const auto& word = given[flag].as<std::string>();
  if (word.empty() || word.starts_with("--")) throw UsageError(text("--", flag, " needs a path after it."));
  return word;
}

Flags read_flags(const cxxopts::ParseResult& given) {
  if (!given.unmatched().empty())
    throw UsageError(text("\"", given.unmatched()[0], "\" is neither a flag nor the value of one."));
  constexpr std::int64_t most = 1'000'000'000;  // The product of two cannot overflow.
  Flags flags;
  flags.data = path(given, "data");
  flags.checkpoint = path(given, "checkpoint");
  flags.epochs = number<std::int64_t>(given, "epochs", 0, most);
  flags.batch = number<std::int64_t>(given, "batch", 1, most);
  if (given.count("steps") > 0) flags.steps = number<std::int64_t>(given, "steps", 0, most);
  flags.seed = number<std::uint64_t>(given, "seed", 0, std::numeric_limits<std::uint64_t>::max());
  flags.json = given["json"].as<bool>();
  return flags;
}

sinter::Device device_named(const std::string& name) {
  try {
    return sinter::Device::parse(name);
  } catch (const sinter::DeviceError&) {
    throw UsageError(text("--device is \"", name, "\". Give cpu, cuda, cuda:N or reference."));
  }
}

}  // namespace

int run(int argc, const char* const* argv, const std::string& summary, Recipe recipe,
        const std::function<void(const Flags&)>& sample) {
  const std::string program = std::filesystem::path(argv[0]).filename().string();
  try {
    cxxopts::Options options = declare(program, summary, recipe);
    const cxxopts::ParseResult given = parse(options, argc, argv);
    if (given.count("help") > 0) {
      std::cout << options.help();
      return 0;
    }
    const Flags flags = read_flags(given);
    if (given.count("device") > 0)
      sinter::set_default_device(device_named(given["device"].as<std::string>()));
    sinter::seed(flags.seed);
    sample(flags);
    return 0;
  } catch (const UsageError& error) {
    std::cerr << program << ": " << error.what() << " --help lists the flags.\n";
    return 2;
  } catch (const std::exception& error) {
    std::cerr << program << ": " << error.what() << '\n';
    return 1;
  }
}

}  // namespace samples
