#include "flags.hpp"

#include <sinter/profiler.hpp>
#include <sinter/runtime/api/collectives.hpp>

#define CXXOPTS_NO_REGEX  // <regex> would triple the time that this file takes to compile.
#include <cxxopts.hpp>

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <iostream>
#include <limits>
#include <type_traits>

namespace samples {
namespace {

using sinter::ir::text;

std::vector<OwnFlag> all_flags(const Recipe& recipe) {
  std::vector<OwnFlag> flags = recipe.flags;
  if (recipe.trains && !recipe.data.empty()) flags.push_back({"data", recipe.data, "DIR"});
  if (recipe.trains) {
    const std::string steps = recipe.steps ? text(" (default: ", *recipe.steps, ", without --epochs)") : "";
    flags.insert(
        flags.end(),
        {
            {"epochs", "Passes over the training set", "N", recipe.steps ? "" : text(recipe.epochs)},
            {"steps", "Train for N steps in all, whatever --epochs says" + steps, "N"},
            {"batch", "Examples in each step", "N", text(recipe.batch)},
            {"in-order", "Take the examples as they come, without shuffling"},
            {"seed", "Seed of the initial weights, the shuffling and any noise", "N", "0"},
            {"checkpoint", "Resume from FILE if it exists; save to it at the end, or on Ctrl-C", "FILE"},
            {"stop-after", "Stop after N steps of this run, to be resumed later", "N"},
            {"curve", "Draw the loss curve in FILE, as SVG", "FILE"},
        });
  }
  flags.push_back({"device", "cpu, cuda, cuda:N or reference (default: a GPU if there is one)", "NAME"});
  flags.push_back({"profile", "End with a table of the time that each kernel took"});
  flags.push_back({"trace", "Save a timeline of the kernels in FILE, for Perfetto", "FILE"});
  flags.push_back({"json", "End the output with one line of JSON"});
  return flags;
}

cxxopts::Options declare(const std::string& program, const std::string& summary, const Recipe& recipe) {
  cxxopts::Options options(program, summary);
  auto add = options.set_width(100).add_options();
  for (const OwnFlag& flag : all_flags(recipe)) {
    if (flag.placeholder.empty()) {
      add(flag.name, flag.help);
      continue;
    }
    // Numbers are taken as text, because cxxopts would not say which flag has a bad one.
    const auto word = cxxopts::value<std::string>();
    add(flag.name, flag.help, flag.usual.empty() ? word : word->default_value(flag.usual), flag.placeholder);
  }
  add("h,help", "Print this help");
  return options;
}

cxxopts::ParseResult parse(cxxopts::Options& options, int argc, const char* const* argv) {
  try {
    return options.parse(argc, argv);
  } catch (const std::exception& error) {  // Its class has changed between versions.
    throw UsageError(text(error.what(), '.'));
  }
}

template <class Number>
Number number(const Flags& flags, const std::string& flag, Number least, Number most) {
  const std::string& word = flags.words.at(flag);
  Number value = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  if (error == std::errc() && end == word.data() + word.size() && value >= least && value <= most)
    return value;
  throw UsageError(text("--", flag, " is \"", word, "\". Give a ", std::is_integral_v<Number> ? "whole " : "",
                        "number from ", least, " to ", most, '.'));
}

Flags read_flags(const std::string& program, const Recipe& recipe, const cxxopts::ParseResult& given) {
  Flags flags;
  auto loose = given.unmatched().begin();
  for (const OwnFlag& flag : all_flags(recipe)) {
    if (flag.placeholder.empty()) {
      if (given[flag.name].as<bool>()) flags.words[flag.name] = "";
    } else if (given.count(flag.name) > 0 || !flag.usual.empty()) {
      flags.words[flag.name] = given[flag.name].as<std::string>();
    } else if (flag.is_operand && loose != given.unmatched().end()) {
      flags.words[flag.name] = *loose++;
    }
  }
  if (loose != given.unmatched().end())
    throw UsageError(text("\"", *loose, "\" is neither a flag nor the value of one."));
  constexpr std::int64_t most = 1'000'000'000;  // The product of two cannot overflow.
  flags.program = program;
  flags.unit = recipe.unit;
  flags.held_out = recipe.held_out;
  if (flags.has("epochs")) {
    flags.epochs = flags.integer("epochs", 0, most);
  } else {
    flags.steps = recipe.steps;
  }
  if (flags.has("batch")) flags.batch = flags.integer("batch", 1, most);
  if (flags.has("seed"))
    flags.seed = number<std::uint64_t>(flags, "seed", 0, std::numeric_limits<std::uint64_t>::max());
  if (flags.has("steps")) flags.steps = flags.integer("steps", 0, most);
  if (flags.has("stop-after")) flags.stop_after = flags.integer("stop-after", 1, most);
  flags.data = flags.path("data");
  flags.checkpoint = flags.path("checkpoint");
  flags.curve = flags.output("curve");
  flags.json = flags.has("json");
  return flags;
}

sinter::Device device_named(const std::string& name) {
  try {
    return name == "cuda" ? sinter::runtime::own_gpu() : sinter::Device::parse(name);
  } catch (const sinter::DeviceError&) {
    throw UsageError(text("--device is \"", name, "\". Give cpu, cuda, cuda:N or reference."));
  }
}

/// Ctrl-C ends the profile, and does not lose it. Under mpirun, only rank 0 reports.
void run_profiled(const std::function<void(const Flags&)>& sample, const Flags& flags) {
  const std::filesystem::path trace = flags.output("trace");
  sinter::Profiler profiler;
  const auto report = [&] {
    profiler.stop();
    const auto* member = sinter::runtime::find_membership();
    if (member != nullptr && member->rank != 0) return;
    // With --json, that line must be the last of the output.
    if (flags.has("profile")) (flags.json ? std::cerr : std::cout) << profiler.table();
    if (!trace.empty()) profiler.save_trace(trace);
  };
  try {
    sample(flags);
  } catch (const Interrupted&) {
    report();
    throw;
  }
  report();
}

}  // namespace

std::int64_t Flags::integer(const std::string& flag, std::int64_t least, std::int64_t most) const {
  return number(*this, flag, least, most);
}

double Flags::real(const std::string& flag, double least, double most) const {
  return number(*this, flag, least, most);
}

std::string Flags::choice(const std::string& flag, const std::vector<std::string>& choices) const {
  const std::string& word = words.at(flag);
  if (std::find(choices.begin(), choices.end(), word) != choices.end()) return word;
  std::string list;
  for (const std::string& each : choices) list += (list.empty() ? "" : ", ") + each;
  throw UsageError(text("--", flag, " is \"", word, "\". Give one of ", list, '.'));
}

std::filesystem::path Flags::path(const std::string& flag) const {
  if (!has(flag)) return {};
  const std::string& word = words.at(flag);
  if (word.empty() || word.starts_with("--")) throw UsageError(text("--", flag, " needs a path after it."));
  return word;
}

std::filesystem::path Flags::output(const std::string& flag) const {
  std::filesystem::path file = path(flag);
  if (file.empty()) return file;
  std::error_code absent;
  if (std::filesystem::is_directory(file, absent))
    throw UsageError(text("--", flag, " is the directory ", file, ". Name a file."));
  if (::access((file.parent_path() / ".").c_str(), W_OK) != 0 ||
      (std::filesystem::exists(file, absent) && ::access(file.c_str(), W_OK) != 0)) {
    throw UsageError(text("--", flag, " cannot be saved as ", file,
                          ". Create its directory, or choose a place that can be written."));
  }
  if (flag != "checkpoint" && !checkpoint.empty() &&
      std::filesystem::weakly_canonical(std::filesystem::absolute(file), absent) ==
          std::filesystem::weakly_canonical(std::filesystem::absolute(checkpoint), absent))
    throw UsageError(text("--", flag, " would overwrite the checkpoint. Name another file."));
  return file;
}

bool Flags::checkpoint_exists() const { return ::access(checkpoint.c_str(), F_OK) == 0; }

int run(int argc, const char* const* argv, const std::string& summary, const Recipe& recipe,
        const std::function<void(const Flags&)>& sample) {
  const std::string program = std::filesystem::path(argv[0]).filename().string();
  try {
    cxxopts::Options options = declare(program, summary, recipe);
    const cxxopts::ParseResult given = parse(options, argc, argv);
    if (given.count("help") > 0) {
      std::cout << options.help();
      return 0;
    }
    const Flags flags = read_flags(program, recipe, given);
    sinter::seed(flags.seed);
    if (flags.has("device")) sinter::set_default_device(device_named(flags.words.at("device")));
    flags.has("profile") || flags.has("trace") ? run_profiled(sample, flags) : sample(flags);
    return 0;
  } catch (const Interrupted& interrupted) {
    return 128 + interrupted.signal;
  } catch (const UsageError& error) {
    std::cerr << program << ": " << error.what() << " --help lists the flags.\n";
    return 2;
  } catch (const std::exception& error) {
    std::cerr << program << ": " << error.what() << '\n';
    return 1;
  }
}

}  // namespace samples
