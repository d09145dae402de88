// Entry points of NCCL, for one rank in each process.
//
// A collective is work in its stream like any other, so it reads its operand and meets the other ranks only
// when something waits for it.
#include "driver/driver.hpp"
#include "nccl/mailbox.hpp"

#include <nccl.h>

#include <algorithm>
#include <cstring>
#include <set>

namespace sim::nccl {
namespace {

struct Communicator {
  int device, rank, ranks;
  std::unique_ptr<Mailbox> mailbox;  ///< Null once it is aborted.
  ncclResult_t state = ncclSuccess;
  Marker last{};  ///< NCCL runs a communicator's collectives in order, whatever their streams.
};

Handles<ncclComm_t, Communicator>& communicators() {
  static auto* all = new Handles<ncclComm_t, Communicator>("NCCL communicator");
  return *all;
}

ncclResult_t nccl_call(const char* name, Needs needs, const std::function<void(Driver&)>& body) {
  switch (enter(name, needs, body)) {
    case CUDA_SUCCESS:
      return ncclSuccess;
    case CUDA_ERROR_INVALID_VALUE:
    case CUDA_ERROR_INVALID_HANDLE:
      return ncclInvalidArgument;
    case CUDA_ERROR_ILLEGAL_STATE:
      return ncclInvalidUsage;
    case CUDA_ERROR_OPERATING_SYSTEM:
      return ncclSystemError;
    default:
      return ncclUnhandledCudaError;
  }
}

template <class Visit>
auto visit_element(ncclDataType_t type, Visit visit) {
  if (type == ncclUint8) return visit(std::uint8_t{});
  if (type == ncclInt32) return visit(std::int32_t{});
  if (type == ncclInt64) return visit(std::int64_t{});
  if (type == ncclFloat32) return visit(float{});
  if (type == ncclFloat64) return visit(double{});
  fail(CUDA_ERROR_INVALID_VALUE, "data type ", int{type}, " is not simulated");
}

struct Collective {
  enum Kind { all_reduce, broadcast, all_gather, reduce_scatter };

  const char* name;
  Kind kind;
  const void* send;
  void* receive;
  std::size_t count;
  ncclDataType_t type;
  ncclRedOp_t op = ncclSum;
  int root = 0;
  bool is_captured = false;

  [[nodiscard]] std::size_t part_bytes() const {
    return count * visit_element(type, [](auto zero) { return sizeof zero; });
  }
  [[nodiscard]] std::size_t send_bytes(const Communicator& comm) const {
    if (kind == broadcast && comm.rank != root) return 0;
    return part_bytes() * (kind == reduce_scatter ? comm.ranks : 1);
  }
  [[nodiscard]] std::size_t receive_bytes(const Communicator& comm) const {
    return part_bytes() * (kind == all_gather ? comm.ranks : 1);
  }

  /// What must be the same on every rank.
  [[nodiscard]] std::string heading() const {
    return concat(name, "(count ", count, ", type ", int{type}, ", op ", int{op}, ", root ", root, ")",
                  is_captured ? " in a graph" : "");
  }

  void check(const Communicator& comm) const {
    if (op != ncclSum && op != ncclMax && op != ncclMin)
      fail(CUDA_ERROR_INVALID_VALUE, "reduction ", int{op}, " is not simulated");
    if (root < 0 || root >= comm.ranks)
      fail(CUDA_ERROR_INVALID_VALUE, "there is no rank ", root, " to be the root");
    const auto from = reinterpret_cast<std::uint64_t>(send), to = reinterpret_cast<std::uint64_t>(receive);
    const std::size_t own_part = part_bytes() * comm.rank;
    const bool is_in_place =
        from + (kind == reduce_scatter ? own_part : 0) == to + (kind == all_gather ? own_part : 0);
    if (!is_in_place && from < to + receive_bytes(comm) && to < from + send_bytes(comm))
      fail(CUDA_ERROR_INVALID_VALUE, "the buffers overlap, but not as those of an in-place call do");
  }

  /// `parts` are what each rank sent.
  [[nodiscard]] std::string result_for(int rank, const std::vector<std::string>& parts) const {
    if (kind == broadcast) return parts[root];
    std::string result;
    for (const std::string& whole : parts) {
      const std::string part =
          kind == reduce_scatter ? whole.substr(rank * part_bytes(), part_bytes()) : whole;
      kind == all_gather || result.empty() ? void(result += part) : combine(result, part);
    }
    return result;
  }

  void combine(std::string& totals, const std::string& terms) const {
    visit_element(type, [&](auto total) {
      auto term = total;
      for (std::size_t at = 0; at < totals.size(); at += sizeof total) {
        std::memcpy(&total, &totals[at], sizeof total);
        std::memcpy(&term, &terms[at], sizeof term);
        total = op == ncclSum   ? static_cast<decltype(total)>(total + term)
                : op == ncclMax ? std::max(total, term)
                                : std::min(total, term);
        std::memcpy(&totals[at], &total, sizeof total);
      }
    });
  }

  void run(Communicator& comm, const GlobalMemory& memory) const {
    const auto from = reinterpret_cast<std::uint64_t>(send), to = reinterpret_cast<std::uint64_t>(receive);
    std::string letter = heading() + '\n';
    if (const std::size_t bytes = send_bytes(comm); bytes > 0)
      letter.append(reinterpret_cast<const char*>(memory.at(from, comm.device).read(from, bytes)), bytes);

    std::string result(receive_bytes(comm), '\0');  // What a collective that never ends leaves.
    if (auto letters =
            comm.mailbox && comm.state == ncclSuccess ? comm.mailbox->exchange(letter) : std::nullopt) {
      for (std::string& other : *letters) {
        const std::string theirs = other.substr(0, other.find('\n'));
        if (theirs != heading()) fail(CUDA_ERROR_LAUNCH_FAILED, heading(), " meets another rank's ", theirs);
        other.erase(0, theirs.size() + 1);
      }
      result = result_for(comm.rank, *letters);
    } else {
      comm.state = ncclRemoteError;
    }
    if (!result.empty())
      std::memcpy(memory.at(to, comm.device).write(to, result.size()), result.data(), result.size());
  }
};

ncclResult_t enqueue(Collective collective, ncclComm_t handle, cudaStream_t stream_handle) {
  return nccl_call(collective.name, Needs::context, [&](Driver& driver) {
    const std::shared_ptr<Communicator> comm = communicators()[handle];
    Stream& stream = driver.stream(stream_handle);
    if (stream.device != comm->device)
      fail(CUDA_ERROR_INVALID_VALUE, "the stream is not of the communicator's device");
    collective.check(*comm);
    collective.is_captured = stream.capture != nullptr;
    if (!stream.capture) stream.enqueue_wait(comm->last);
    driver.submit(stream, [collective, comm, &driver] { collective.run(*comm, driver.memory); });
    if (!stream.capture) comm->last = stream.end();
  });
}

}  // namespace
}  // namespace sim::nccl

using namespace sim;
using namespace sim::nccl;

const char* ncclGetErrorString(ncclResult_t result) {
  constexpr const char* texts[] = {
      "no error",         "unhandled cuda error", "unhandled system error", "internal error",
      "invalid argument", "invalid usage",        "remote process exited"};
  return result < std::ssize(texts) ? texts[result] : "unknown result code";
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  return nccl_call(__func__, Needs::nothing, [&](Driver& /*driver*/) {
    const std::string directory = Mailbox::make_directory();
    if (directory.size() >= sizeof id->internal)
      fail(CUDA_ERROR_INVALID_VALUE, "TMPDIR is too long for an id");
    required(id) = {};
    directory.copy(id->internal, directory.size());
  });
}

ncclResult_t ncclCommInitRank(ncclComm_t* handle, int ranks, ncclUniqueId id, int rank) {
  return nccl_call(__func__, Needs::context, [&](Driver& driver) {
    if (rank < 0 || rank >= ranks) fail(CUDA_ERROR_INVALID_VALUE, "there is no rank ", rank, " of ", ranks);
    driver.forbid_during_capture();
    const int device = driver.current_device().ordinal;
    auto mailbox = std::make_unique<Mailbox>(
        std::string(id.internal, ::strnlen(id.internal, sizeof id.internal)), rank, ranks);
    const auto sizes = mailbox->exchange(to_text(ranks));
    if (sizes && std::count(sizes->begin(), sizes->end(), to_text(ranks)) != ranks)
      fail(CUDA_ERROR_ILLEGAL_STATE, "the ranks disagree on how many they are");
    const auto devices = mailbox->exchange(to_text(device));
    if (!devices) throw Refusal{CUDA_ERROR_OPERATING_SYSTEM};
    if (std::set(devices->begin(), devices->end()).size() < devices->size())
      throw Refusal{CUDA_ERROR_ILLEGAL_STATE};
    required(handle) = communicators().add(
        std::make_shared<Communicator>(Communicator{device, rank, ranks, std::move(mailbox)}));
  });
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t handle, ncclResult_t* state) {
  return nccl_call(__func__, Needs::nothing,
                   [&](Driver& /*driver*/) { required(state) = communicators()[handle]->state; });
}

ncclResult_t ncclCommDestroy(ncclComm_t handle) {
  return nccl_call(__func__, Needs::nothing, [&](Driver& /*driver*/) {
    communicators()[handle]->last.wait();
    communicators().remove(handle)->mailbox.reset();
  });
}

ncclResult_t ncclCommAbort(ncclComm_t handle) {
  return nccl_call(__func__, Needs::nothing,
                   [&](Driver& /*driver*/) { communicators().remove(handle)->mailbox.reset(); });
}

ncclResult_t ncclAllReduce(const void* send, void* receive, size_t count, ncclDataType_t type, ncclRedOp_t op,
                           ncclComm_t comm, cudaStream_t stream) {
  return enqueue({__func__, Collective::all_reduce, send, receive, count, type, op}, comm, stream);
}

ncclResult_t ncclBroadcast(const void* send, void* receive, size_t count, ncclDataType_t type, int root,
                           ncclComm_t comm, cudaStream_t stream) {
  return enqueue({__func__, Collective::broadcast, send, receive, count, type, ncclSum, root}, comm, stream);
}

ncclResult_t ncclAllGather(const void* send, void* receive, size_t count, ncclDataType_t type,
                           ncclComm_t comm, cudaStream_t stream) {
  return enqueue({__func__, Collective::all_gather, send, receive, count, type}, comm, stream);
}

ncclResult_t ncclReduceScatter(const void* send, void* receive, size_t count, ncclDataType_t type,
                               ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  return enqueue({__func__, Collective::reduce_scatter, send, receive, count, type, op}, comm, stream);
}
