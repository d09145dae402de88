// sinter-bench: times workloads, and prints one JSON line for each, as peers.py does.
#include "workloads.hpp"

#include <cxxopts.hpp>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <fstream>
#include <iostream>
#include <optional>
#include <stdexcept>
#include <string>

namespace {

using Clock = std::chrono::steady_clock;
using Json = nlohmann::ordered_json;

struct Settings {
  int scale, burst;
  double seconds;
  bool digest, floor;
};

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

double rounded(double x, double per_unit) { return std::round(x * per_unit) / per_unit; }

double seconds_for(const bench::Run& run, int repeats) {
  const Clock::time_point start = Clock::now();
  run(repeats);
  return seconds_since(start) / repeats;
}

double median_seconds(const bench::Run& run, int burst, double seconds, std::size_t at_least) {
  std::vector<double> times;
  for (const Clock::time_point start = Clock::now();
       times.size() < at_least || seconds_since(start) < seconds;) {
    times.push_back(seconds_for(run, burst));
  }
  std::sort(times.begin(), times.end());
  return (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
}

/// The norm, and a sum that is weighted by position.
std::array<double, 2> digest(const sinter::Tensor<>& x) {
  double squares = 0, weighted = 0;
  std::int64_t position = 0;
  for (const double value : x.to_vector()) {
    squares += value * value;
    weighted += value * (static_cast<double>(position++ * 7919 % 1009) / 1009 - 0.5);
  }
  return {std::sqrt(squares), weighted};
}

double peak_resident_mb() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != "VmHWM:";) {
  }
  double kilobytes = 0;
  status >> kilobytes;
  return kilobytes / 1024;
}

/// One workload, prepared once and then timed as often as asked.
class Session {
 public:
  Session(const bench::Workload& workload, const Settings& settings)
      : name(workload.name), settings_(settings), prepared_(workload.prepare(settings.scale)) {
    facts_["first_call_s"] = rounded(seconds_for(prepared_.run, 1), 1e3);
    facts_["first_call_ended"] = seconds_since({});
    const sinter::Stats before = sinter::stats();
    prepared_.run(1);
    facts_["launches"] = sinter::stats().launches - before.launches;
    for (const sinter::Tensor<>& result : prepared_.run(1)) {
      if (settings.digest) facts_["digest"].push_back(digest(result));
    }
    if (prepared_.least_bytes > 0) facts_["least_bytes"] = prepared_.least_bytes;
    if (settings.floor && prepared_.least_bytes > 0) ceiling_ = bench::copy_of(prepared_.least_bytes);
    if (settings.floor && prepared_.multiply_adds > 0) ceiling_ = bench::square_product();
  }

  [[nodiscard]] Json measure() const {
    Json line{{"workload", name}, {"peer", "sinter"}, {"median_us", rounded(microseconds(prepared_), 100)}};
    if (ceiling_) {
      const auto size = [](const bench::Prepared& work) {
        return static_cast<double>(work.least_bytes + work.multiply_adds);
      };
      line["floor_us"] = rounded(microseconds(*ceiling_) * size(prepared_) / size(*ceiling_), 100);
    }
    line.update(facts_);
    line["peak_resident_mb"] = rounded(peak_resident_mb(), 10);
    return line;
  }

  std::string_view name;

 private:
  [[nodiscard]] double microseconds(const bench::Prepared& work) const {
    median_seconds(work.run, settings_.burst, settings_.seconds / 5, 1);
    return 1e6 * median_seconds(work.run, settings_.burst, settings_.seconds, 5);
  }

  Settings settings_;
  bench::Prepared prepared_;
  std::optional<bench::Prepared> ceiling_;
  Json facts_;
};

int run(int argc, char** argv) {
  std::vector<bench::Workload> all = bench::kernel_workloads();
  for (const bench::Workload& model : bench::model_workloads()) all.push_back(model);
  std::string names;
  for (const bench::Workload& workload : all)
    names += (names.empty() ? "" : ", ") + std::string(workload.name);

  cxxopts::Options options("sinter-bench", "Times workloads, by default all: " + names);
  options.positional_help("[WORKLOAD...]")
      .add_options()                                                                               //
      ("device", "cpu or cuda[:N]", cxxopts::value<std::string>())                                 //
      ("scale", "Multiply each batch by this", cxxopts::value<int>()->default_value("1"))          //
      ("burst", "Calls to make before each wait", cxxopts::value<int>()->default_value("1"))       //
      ("seconds", "How long to time each workload", cxxopts::value<double>()->default_value("1"))  //
      ("digest", "Sum up the third call's results")                                                //
      ("floor", "Also time a copy of as many bytes, or as many multiply-adds in a large product")  //
      ("serve", "Read the workloads' names from standard input")                                   //
      ("workloads", "", cxxopts::value<std::vector<std::string>>())("h,help", "Show this");
  options.parse_positional("workloads");
  const cxxopts::ParseResult flags = options.parse(argc, argv);
  if (flags.count("help") > 0) {
    std::cout << options.help();
    return 0;
  }
  const Settings settings{flags["scale"].as<int>(), flags["burst"].as<int>(), flags["seconds"].as<double>(),
                          flags["digest"].as<bool>(), flags["floor"].as<bool>()};
  if (settings.scale < 1 || settings.burst < 1)
    throw std::runtime_error("--scale and --burst must be at least 1");
  if (flags.count("device") > 0)
    sinter::set_default_device(sinter::Device::parse(flags["device"].as<std::string>(), "--device"));

  const auto named = [&](const std::string& name) -> const bench::Workload& {
    const auto found =
        std::find_if(all.begin(), all.end(), [&](const auto& each) { return each.name == name; });
    if (found != all.end()) return *found;
    throw std::runtime_error("there is no workload \"" + name + "\". Choose from " + names);
  };
  std::optional<Session> session;
  const auto measure = [&](const bench::Workload& workload) {
    if (!session || session->name != workload.name) session.emplace(workload, settings);
    std::cout << session->measure() << '\n' << std::flush;
  };

  if (flags["serve"].as<bool>()) {
    for (std::string name; std::cin >> name;) measure(named(name));
    return 0;
  }
  std::vector<bench::Workload> chosen = flags.count("workloads") > 0 ? std::vector<bench::Workload>{} : all;
  for (const cxxopts::KeyValue& flag : flags.arguments()) {
    if (flag.key() == "workloads") chosen.push_back(named(flag.value()));
  }
  for (const bench::Workload& workload : chosen) measure(workload);
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "sinter-bench: " << error.what() << '\n';
    return 1;
  }
}
