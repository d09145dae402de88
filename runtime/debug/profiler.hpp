// Defines what <sinter/runtime/api/profiler.hpp> declares: a profile as a table, and as a trace.
#pragma once

#include <sinter/jit/system/files.hpp>
#include <sinter/runtime/api/profiler.hpp>
#include <sinter/runtime/debug/profile.hpp>
#include <sinter/runtime/debug/text.hpp>
#include <sinter/runtime/devices/devices.hpp>

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace sinter::runtime {

inline double microseconds(std::chrono::nanoseconds time) { return static_cast<double>(time.count()) / 1e3; }

inline std::string milliseconds_text(std::chrono::nanoseconds time) {
  return with_decimals(microseconds(time) / 1e3, 3);
}

inline Lines cells_of(const Profile::Row& row, std::chrono::nanoseconds total) {
  const double time = microseconds(row.time);
  return {time > 0 ? with_decimals(100 * time / microseconds(total), 1) : "0.0",
          milliseconds_text(row.time),
          ir::text(row.calls),
          with_decimals(time / static_cast<double>(row.calls), 2),
          time > 0 && row.bytes > 0 ? with_decimals(static_cast<double>(row.bytes) / time / 1e3, 1) : "-",
          row.title,
          row.lines};
}

inline std::string table_of(const Profile& measured, std::size_t most_rows) {
  std::vector<Profile::Row> rows;
  std::set<Device> devices;
  std::chrono::nanoseconds total{}, planning{};
  std::size_t calls = 0;
  for (const Profile::Row& row : measured.rows) {
    (row.device ? total : planning) += row.time;
    if (!row.device || row.calls == 0) continue;
    rows.push_back(row);
    devices.insert(*row.device);
    calls += static_cast<std::size_t>(row.calls);
  }
  std::sort(rows.begin(), rows.end(), [](const Profile::Row& a, const Profile::Row& b) {
    return std::tie(b.time, a.lines, a.title) < std::tie(a.time, b.lines, b.title);
  });
  const std::string summary =
      ir::text("In ", milliseconds_text(measured.ended - measured.began), " ms, ", counted(calls, "call"),
               " of ", counted(rows.size(), "kernel"), " took ", milliseconds_text(total),
               " ms. Planning and compiling took ", milliseconds_text(planning), " ms.\n");
  if (rows.empty()) return summary + "Statements are lazy: eval() their results while the profiler runs.\n";

  std::vector<Lines> cells{{"%", "ms", "calls", "us each", "GB/s", "kernel", "source"}};
  Profile::Row rest{{}, ir::text(rows.size() - std::min(most_rows, rows.size()), " more"), ""};
  for (Profile::Row& row : rows) {
    if (devices.size() > 1 && row.device) row.title += ir::text(" on ", *row.device);
    if (cells.size() <= most_rows) {
      cells.push_back(cells_of(row, total));
    } else {
      rest.calls += row.calls;
      rest.time += row.time;
    }
  }
  if (rest.calls > 0) cells.push_back(cells_of(rest, total));
  return summary + indented(in_columns(cells, "rrrrrll"));
}

/// In the Trace Event Format, with a track for each device. Times are in microseconds.
inline std::string trace_of(const Profile& measured) {
  const std::string opening = ir::text(R"({"pid":)", ::getpid(), R"(,"tid":)");
  std::string json = ir::text(R"({"displayTimeUnit":"ns","traceEvents":[)", '\n', opening,
                              R"(0,"ph":"M","name":"process_name","args":{"name":"sinter"}})");
  std::map<std::optional<Device>, std::size_t> tracks;
  Lines beginnings;  // By row: what its events have in common.
  for (const Profile::Row& row : measured.rows) {
    const auto [track, is_new] = tracks.try_emplace(row.device, tracks.size() + 1);
    if (is_new) {
      json += ir::text(",\n", opening, track->second, R"(,"ph":"M","name":"thread_name","args":{"name":")",
                       row.device ? ir::text(*row.device) : "planning", R"("}})");
    }
    beginnings.push_back(ir::text(",\n", opening, track->second, R"(,"ph":"X","cat":")",
                                  row.device ? "kernel" : "planning", R"(","name":")", escaped(row.title),
                                  R"(","args":{"source":")", escaped(row.lines), R"(","bytes":)"));
  }
  for (const auto& [row, bytes, start, end] : measured.events) {
    json += ir::text(beginnings[row], bytes, R"(},"ts":)", std::fixed, std::setprecision(3),
                     microseconds(start - measured.began), R"(,"dur":)", microseconds(end - start), '}');
  }
  return json + "\n]}\n";
}

}  // namespace sinter::runtime

namespace sinter {

SINTER_DEFINITION Profiler::Profiler() : profile_(std::make_shared<runtime::Profile>()) {
  const auto lock = runtime::lock_devices();
  if (runtime::profile != nullptr) throw Error("another Profiler is running. Stop that one first.");
  runtime::profile = profile_.get();
}

SINTER_DEFINITION Profiler::~Profiler() {
  const auto lock = runtime::lock_devices();
  if (runtime::profile == profile_.get()) runtime::profile = nullptr;
  profile_.reset();
}

SINTER_DEFINITION void Profiler::stop() {
  const auto lock = runtime::lock_devices();
  if (runtime::profile != profile_.get()) return;
  runtime::profile = nullptr;
  profile_->collect();
}

SINTER_DEFINITION std::string Profiler::table(std::size_t most_rows) const {
  const auto lock = runtime::lock_devices();
  if (runtime::profile == profile_.get()) profile_->collect();
  return runtime::table_of(*profile_, most_rows);
}

SINTER_DEFINITION void Profiler::save_trace(const std::string& path) const {
  const auto lock = runtime::lock_devices();
  if (runtime::profile == profile_.get()) profile_->collect();
  if (jit::system::write_file(path, runtime::trace_of(*profile_))) return;
  throw IoError(ir::text("cannot save the trace as ", path, ": ", jit::system::error_text(),
                         ". Choose a place that can be written."));
}

}  // namespace sinter
