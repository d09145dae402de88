// The measurements behind a `Profiler`. All of this needs `lock_devices`.
#pragma once

#include <sinter/ir/origins.hpp>
#include <sinter/runtime/api/device.hpp>
#include <sinter/runtime/cuda/nvtx.hpp>
#include <sinter/runtime/devices/backend.hpp>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sinter::runtime {

/// A piece of work, as the profiler is told of it.
struct Task {
  std::string_view title;
  ir::Location at;  ///< For want of `origins`.
  std::int64_t bytes = 0;
  ir::Ids origins{};
  std::size_t fingerprint = 0;  ///< Tells apart kernels with one title.
};

class Profile {
 public:
  /// One kernel, run for the same lines on one device.
  struct Row {
    std::optional<Device> device;  ///< None for planning and compiling.
    std::string title, lines;
    std::int64_t calls = 0, bytes = 0;
    std::chrono::nanoseconds time{};
  };

  struct Event {
    std::size_t row;
    std::int64_t bytes;
    Moment start, end;
  };

  static constexpr std::size_t most_events = 250'000;

  /// Times the work that `issue` queues.
  void measure(Device device, Backend& backend, const Task& task, const std::function<void()>& issue) {
    Track& track = tracks_[device];
    if (!track.timeline) track.timeline = backend.new_timeline();
    const std::size_t row = row_of(device, task), start = track.timeline->mark();
    {
      std::optional<cuda::Nvtx::Range> range;
      if (device.kind() == Device::Kind::cuda && cuda::Nvtx::is_attached())
        range.emplace(rows[row].title + ' ' + rows[row].lines);
      issue();
    }
    track.open.push_back({row, task.bytes, start, track.timeline->mark()});
    if (track.open.size() == most_open) collect(track);
  }

  void note_planning(Moment start, ir::Location at) {
    add({row_of(std::nullopt, {"plan and compile", at}), 0, start, Moment::clock::now()});
  }

  /// Waits for the devices, and brings the results up to date.
  void collect() {
    for (auto& [device, track] : tracks_) collect(track);
    ended = Moment::clock::now();
  }

  Moment began = Moment::clock::now(), ended = began;
  std::vector<Row> rows;
  std::vector<Event> events;  ///< Only the first `most_events`.

 private:
  static constexpr std::size_t most_open = 2048;

  struct Track {
    struct Marked {
      std::size_t row;
      std::int64_t bytes;
      std::size_t start, end;
    };

    std::unique_ptr<Timeline> timeline;
    std::vector<Marked> open;
  };

  std::size_t row_of(std::optional<Device> device, const Task& task) {
    ir::Ids origins = task.origins;
    if (origins.empty()) origins.push_back(ir::Origins::number_of(task.at));
    std::uint64_t hash = ir::hash_combine(task.fingerprint, std::hash<std::string_view>()(task.title));
    for (const int origin : origins) hash = ir::hash_combine(hash, static_cast<std::uint64_t>(origin));
    const auto [entry, is_new] = places_.try_emplace({hash, device}, rows.size());
    if (is_new) rows.push_back({device, std::string(task.title), ir::lines_text(origins)});
    return entry->second;
  }

  void collect(Track& track) {
    const std::vector<Track::Marked> open = std::exchange(track.open, {});
    const std::vector<Moment> moments = track.timeline ? track.timeline->collect() : std::vector<Moment>();
    for (const auto& [row, bytes, start, end] : open) add({row, bytes, moments[start], moments[end]});
  }

  void add(const Event& event) {
    Row& row = rows[event.row];
    ++row.calls;
    row.bytes += event.bytes;
    row.time += event.end - event.start;
    if (events.size() < most_events) events.push_back(event);
  }

  std::map<Device, Track> tracks_;
  std::map<std::pair<std::uint64_t, std::optional<Device>>, std::size_t> places_;  // Of rows.
};

/// Of the `Profiler` that is running, if one is.
inline constinit Profile* profile = nullptr;

/// For work that is no step of a plan.
template <class Issue>
void profiled(Device device, Backend& backend, const Task& task, const Issue& issue) {
  profile != nullptr ? profile->measure(device, backend, task, issue) : issue();
}

}  // namespace sinter::runtime
