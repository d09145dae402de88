// The state behind the driver's entry points, and the checks that they all make.
#pragma once

#include "driver/handles.hpp"
#include "driver/stream.hpp"
#include "fault.hpp"
#include "machine/kernel.hpp"
#include "memory/global_memory.hpp"
#include "settings.hpp"

#include <cuda.h>

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace sim {

/// A device and its primary context, which is the only kind simulated.
struct Device {
  int ordinal;
  CUcontext context;
  int retained = 0;
  std::size_t allocated = 0;
  double clock = 0;  ///< In made-up milliseconds, which only library calls advance.
  std::shared_ptr<Stream> null_stream{};
  std::vector<std::shared_ptr<Stream>> streams{};  ///< Destroyed ones stay until their work is done.
};

struct Function {
  std::shared_ptr<const Kernel> kernel;
  int device;
  int registers;
  int max_dynamic_shared;
};

struct Module {
  std::map<std::string, CUfunction, std::less<>> functions;
  std::vector<Region*> variables;
};

struct Graph {
  int device;
  std::vector<Work> nodes;
};

/// A thread's context stack. Trivially destructible, because static destructors still use it.
struct ContextStack {
  std::array<CUcontext, 64> contexts;
  std::size_t depth;
  CUstreamCaptureMode capture_mode;
};

class Driver {
 public:
  Driver();

  static ContextStack& thread_state();
  Device& device(CUdevice ordinal);
  Device& device_of(CUcontext context);
  Device& current_device();
  /// A stream of the current context.
  Stream& stream(CUstream handle);

  /// Queues device work, or records it if the stream is capturing.
  void submit(Stream& stream, Work work);
  /// Makes the null stream and the blocking streams take turns. Call it before using a stream's queue.
  void order_with_null_stream(Stream& stream);
  void synchronize(Device& device);

  /// Charges a library call to a device's clock. This only gives a search something to find.
  void spend_time(int device, double multiplications) { devices[device].clock += 1e-5 * multiplications; }

  /// Faults, and spoils the capture, if a capture forbids this thread calls that may allocate or wait.
  void forbid_during_capture();
  [[noreturn]] static void spoil(Capture& capture, CUresult code, std::string_view why);

  const Settings settings = Settings::from_environment();
  bool initialized = false;
  CUresult sticky_error = CUDA_SUCCESS;
  GlobalMemory memory;
  std::vector<Device> devices;
  std::vector<std::shared_ptr<Capture>> captures;
  std::set<std::uint64_t> blocks;                     ///< The live results of cuMemAlloc.
  std::map<const Region*, int> pending_pinned_reads;  ///< Queued uploads from each pinned buffer.
  bool exiting = false;
  std::map<std::string_view, long> counts;                             ///< See `sinter_sim_count`.
  std::map<std::string, std::vector<CUresult>, std::less<>> refusals;  ///< See `sinter_sim_refuse`.

  Handles<CUstream, Stream> streams{"stream"};
  Handles<CUevent, Event> events{"event"};
  Handles<CUmodule, Module> modules{"module"};
  Handles<CUfunction, Function> functions{"function"};
  Handles<CUgraph, Graph> graphs{"graph"};
  Handles<CUgraphExec, Graph> executable_graphs{"executable graph"};
};

enum class Needs { nothing, initialization, context };

/// Runs the body of an entry point, one at a time, and turns what it throws into a result.
CUresult enter(const char* name, Needs needs, const std::function<void(Driver&)>& body);

inline CUresult enter(const char* name, const std::function<void(Driver&)>& body) {
  return enter(name, Needs::context, body);
}

/// Replaces the driver with a new one.
void reset_driver();

}  // namespace sim
