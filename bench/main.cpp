// sinter-bench: times workloads, and prints one JSON line for each, as peers.py does.
#include "workloads.hpp"

#include <sinter/runtime/runtime.hpp>

#include <cxxopts.hpp>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <iostream>
#include <stdexcept>
#include <string>

namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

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

void measure(const bench::Workload& workload, int scale, int burst, double seconds) {
  const bench::Prepared prepared = workload.prepare(scale);
  const sinter::Stats before = sinter::stats();
  const double first_call = seconds_for(prepared.run, 1);
  const sinter::Stats after = sinter::stats();
  median_seconds(prepared.run, burst, seconds / 5, 3);
  const double median = median_seconds(prepared.run, burst, seconds, 11);

  nlohmann::ordered_json line{{"workload", workload.name},
                              {"peer", "sinter"},
                              {"median_us", std::round(median * 1e7) / 10},
                              {"first_call_s", std::round(first_call * 1e3) / 1e3},
                              {"launches", after.launches - before.launches}};
  if (prepared.least_bytes > 0) line["least_bytes"] = prepared.least_bytes;
  std::cout << line << '\n' << std::flush;
}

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
      ("workloads", "", cxxopts::value<std::vector<std::string>>())("h,help", "Show this");
  options.parse_positional("workloads");
  const cxxopts::ParseResult flags = options.parse(argc, argv);
  if (flags.count("help") > 0) {
    std::cout << options.help();
    return 0;
  }
  const int scale = flags["scale"].as<int>(), burst = flags["burst"].as<int>();
  if (scale < 1 || burst < 1) throw std::runtime_error("--scale and --burst must be at least 1");
  if (flags.count("device") > 0)
    sinter::set_default_device(sinter::Device::parse(flags["device"].as<std::string>(), "--device"));

  std::vector<bench::Workload> chosen = flags.count("workloads") > 0 ? std::vector<bench::Workload>{} : all;
  for (const cxxopts::KeyValue& flag : flags.arguments()) {
    if (flag.key() != "workloads") continue;
    const auto found = std::find_if(all.begin(), all.end(),
                                    [&](const auto& workload) { return workload.name == flag.value(); });
    if (found == all.end())
      throw std::runtime_error("there is no workload \"" + flag.value() + "\". Choose from " + names);
    chosen.push_back(*found);
  }
  for (const bench::Workload& workload : chosen)
    measure(workload, scale, burst, flags["seconds"].as<double>());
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
