// The devices in use, and which of them is the default.
#pragma once

#include <sinter/ir/ops/integer.hpp>
#include <sinter/ir/warning.hpp>
#include <sinter/jit/plan.hpp>
#include <sinter/jit/system/environment.hpp>
#include <sinter/jit/system/fork.hpp>
#include <sinter/runtime/api.hpp>
#include <sinter/runtime/collectives/job.hpp>
#include <sinter/runtime/cpu/backend.hpp>
#include <sinter/runtime/cuda/backend.hpp>
#include <sinter/runtime/devices/stand_in.hpp>

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <optional>

namespace sinter::runtime {

/// Held by whichever thread is planning, running or reading. Building expressions does not need it.
inline std::unique_lock<std::mutex> lock_devices() {
  return std::unique_lock(jit::system::fork_safe_mutex<2>());
}

/// A back end, and its record of faults in the data. Use it only under `lock_devices`.
class DeviceState {
 public:
  explicit DeviceState(Backend& real) : backend(real), status(backend.allocate(sizeof(jit::Status))) {
    clear_status();
  }

  /// The host does a stand-in's work, and so meets its faults.
  DeviceState(StandIn& absent, const DeviceState& host)
      : backend(absent), status(host.status), is_stand_in(true) {}

  /// Throws if a kernel has met a fault since the last call. Variables can be written again after that.
  void report_fault() {
    if (!may_have_faulted) return;
    jit::Status fault;
    backend.download(&fault, status, sizeof fault);
    may_have_faulted = false;
    if (fault.faulted == 0) return;
    clear_status();
    const char* others =
        job == nullptr || job->member.ranks == 1
            ? ""
            : " The other ranks' may have, so call distributed::synchronize before training further.";
    if (fault.bound == static_cast<std::int64_t>(ir::Fault::division_by_zero)) {
      throw Error(ir::text(
          "integer division by zero. Replace such divisors first, as in where(b == 0, 1, b); no parameter or "
          "state has changed since it was met.",
          others));
    }
    throw IndexError(ir::text(
        "index ", fault.index, " is out of range for an axis of size ", fault.bound,
        ". Check the indices or labels; no parameter or state has changed since it was met.", others));
  }

  Backend& backend;
  void* const status;
  const bool is_stand_in = false;
  bool may_have_faulted = false;

 private:
  void clear_status() {
    const jit::Status clear;
    backend.upload(status, &clear, sizeof clear);
  }
};

inline DeviceState& state_of(Device device) {
  static auto& states = *new std::map<Device, DeviceState>;  // Tensors may outlive `main`.
  if (const auto found = states.find(device); found != states.end()) return found->second;
  if (StandIn* absent = stand_in(); absent != nullptr && absent->device().kind() == device.kind()) {
    const DeviceState& host = states.try_emplace(Device::reference(), cpu::backend()).first->second;
    return states.try_emplace(device, *absent, host).first->second;
  }
  Backend& backend = device.kind() == Device::Kind::cuda ? cuda::backend(device.index()) : cpu::backend();
  return states.try_emplace(device, backend).first->second;
}

SINTER_DEFINITION Device own_gpu() {
  return Device::cuda(
      job == nullptr ? 0 : job->member.local_rank % std::max(cuda::Driver::instance().devices(), 1));
}

inline Device choose_default_device() {
  if (const StandIn* absent = stand_in()) return absent->device();
  const std::string asked = jit::system::environment("SINTER_DEVICE");
  if (!asked.empty()) return asked == "cuda" ? own_gpu() : Device::parse(asked, "SINTER_DEVICE");
  const cuda::Probe gpus = cuda::probe();
  if (!gpus.problem.empty())
    ir::warn_once("gpu", "running on the CPU, because the GPU cannot be used: " + gpus.problem);
  return gpus.devices > 0 ? own_gpu() : Device::cpu();
}

inline constinit std::atomic<bool> has_default_device{false};
inline constinit std::atomic<Device> the_default_device{Device::cpu()};

/// Needs `lock_devices`.
inline void make_default(Device device) {
  state_of(device);
  the_default_device = device;
  has_default_device = true;
}

}  // namespace sinter::runtime

namespace sinter {

SINTER_DEFINITION void set_default_device(Device device) {
  const auto lock = runtime::lock_devices();
  runtime::make_default(device);
}

SINTER_DEFINITION Device default_device() {
  if (runtime::has_default_device) return runtime::the_default_device;
  const auto lock = runtime::lock_devices();  // Or a slow search could undo another thread's choice.
  if (!runtime::has_default_device) runtime::make_default(runtime::choose_default_device());
  return runtime::the_default_device;
}

SINTER_DEFINITION Stats stats() {
  const runtime::Counters& now = runtime::counters;
  return {now.launches,    now.library_calls, now.compilations, now.disk_hits,
          now.allocations, now.live_bytes,    now.peak_bytes};
}

}  // namespace sinter
