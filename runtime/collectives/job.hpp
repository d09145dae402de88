// The job that this process is a rank of. All of this needs `lock_devices`.
#pragma once

#include <sinter/runtime/collectives/messenger.hpp>
#include <sinter/runtime/collectives/waiting.hpp>
#include <sinter/runtime/cuda/backend.hpp>
#include <sinter/runtime/cuda/nccl.hpp>

#include <algorithm>
#include <cstdint>
#include <exception>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace sinter::runtime {

inline cuda::Queue* gpu_queue_of(Backend& backend) {
  auto* gpu = dynamic_cast<cuda::CudaBackend*>(&backend);
  return gpu != nullptr ? &gpu->queue() : nullptr;
}

/// One line that completes "rank 1 ...". Ranks that say the same can do the collective together.
inline std::string deed_of(const ir::Collective& collective, Backend& backend) {
  using enum ir::Collective::Kind;
  constexpr const char* kinds[] = {"all_reduce", "broadcast", "all_gather", "reduce_scatter"};
  constexpr const char* reductions[] = {"", " (max)", " (min)"};
  const char* place = gpu_queue_of(backend) != nullptr ? " on a GPU\n" : " on the CPU\n";
  if (collective.kind == barrier)
    return ir::text("calls a barrier, or a collective with no elements,", place);
  return ir::text("calls ", kinds[static_cast<int>(collective.kind)],
                  reductions[static_cast<int>(collective.reduction)],
                  collective.kind == broadcast ? ir::text(" from rank ", collective.root) : "", " of ",
                  ir::name_of(collective.dtype), ' ', collective.shape, place);
}

class Job {
 public:
  Job(const Membership& given, std::unique_ptr<Network> network)
      : member(given), network_(std::move(network)), messenger_(*network_, given.ranks) {}

  const Membership member;
  Traffic traffic;
  std::int64_t agreements = 0;

  std::vector<std::string> exchange(const std::string& deed, const std::string& word = "") {
    if (!failure_.empty()) throw DistributedError(failure_);
    doing_ = deed.substr(0, deed.find('\n'));
    return messenger_.exchange(deed, word,
                               [&](const Network::Request& request) { wait(request, member.timeout); });
  }

  /// Makes sure that all ranks are about to start the same collectives, and that they can.
  void announce(const std::string& deeds, Backend& backend) {
    exchange(deeds);
    cuda::Queue* queue = gpu_queue_of(backend);
    if (queue == nullptr) return;
    if (!nccl_)
      nccl_.emplace(*queue, member, [&](const std::string& id) { return exchange("starts NCCL", id)[0]; });
    if (!nccl_->serves(*queue))
      throw DeviceError("a rank's collectives must all use one GPU. Start a rank for each GPU.");
    nccl_->begin_round();
  }

  /// Neither buffer may be touched until `finish`.
  void start(const ir::Collective& collective, Backend& backend, const void* operand, void* result) {
    if (collective.ranks != member.ranks) {
      throw DistributedError(ir::text("this collective is from a session of ", collective.ranks,
                                      " ranks, and there are now ", member.ranks, ". Call vjp again."));
    }
    traffic.bytes += std::max(collective.shape.elements(), collective.result_shape().elements()) *
                     ir::size_of(collective.dtype);
    if (gpu_queue_of(backend) != nullptr) {
      nccl_->start(collective, operand, result);
      under_way_.push_back({result, nullptr});
    } else {
      under_way_.push_back({result, network_->start(Network::Channel::data, collective, operand, result)});
    }
  }

  void finish(const void* result) {
    const auto found = std::find_if(under_way_.begin(), under_way_.end(),
                                    [&](const UnderWay& each) { return each.result == result; });
    found->request ? wait(found->request, member.timeout) : nccl_->finish(result);
    under_way_.erase(found);
  }

  void issue(const jit::Transfer& transfer, Backend& backend, std::span<const ir::Word> arguments) {
    void* result = ir::from_word<void*>(arguments[1]);
    transfer.is_start ? start(transfer.collective, backend, ir::from_word<void*>(arguments[0]), result)
                      : finish(result);
  }

  /// Called between kernels, since MPI has no thread of its own.
  void progress() {
    if (under_way_.empty() || !failure_.empty()) return;
    ++traffic.overlapped_steps;
    for (const UnderWay& each : under_way_) {
      if (each.request && !each.request()) break;
    }
  }

  /// From now on, every collective throws `why`.
  void break_down(
      const std::string& why =
          "an earlier error has left the ranks out of step. Start the job again from its last checkpoint.") {
    if (failure_.empty()) failure_ = why;
    if (nccl_) nccl_->abort(failure_);
  }

  /// A rank that is still at work hears of this at its next collective, and throws.
  bool leave(bool has_failed) noexcept {
    if (!failure_.empty()) return false;
    const std::string ended = "has ended its session", failed = "has failed";
    const auto is_farewell = [&](const std::string& message) {
      return message == ended || message == failed;
    };
    // Another rank may have hours of its own work left. But one that has failed has an error to show.
    const Seconds limit(has_failed ? 2 : std::numeric_limits<double>::infinity());
    try {
      std::vector<std::string> messages;
      do {
        messages = messenger_.gather(has_failed ? failed : ended,
                                     [&](const Network::Request& request) { wait(request, limit); });
      } while (!std::all_of(messages.begin(), messages.end(), is_farewell));
      if (nccl_) nccl_->close();
      return true;
    } catch (const std::exception&) {
      return false;
    }
  }

 private:
  struct UnderWay {
    const void* result;
    Network::Request request;  // Null on a GPU.
  };

  void wait(const Network::Request& request, Seconds limit) {
    const auto is_done = [&] {
      if (request()) return true;
      if (nccl_) nccl_->look();
      return false;
    };
    try {
      if (poll(is_done, member, limit)) return;
    } catch (...) {
      break_down();
      throw;
    }
    break_down(
        ir::text("rank ", member.rank, ' ', doing_, ", and has waited ", limit.count(),
                 " s for the others. One has died or stalled. If it is only busy, give the Session a longer "
                 "timeout."));
    throw DistributedError(failure_);
  }

  std::unique_ptr<Network> network_;
  Messenger messenger_;
  std::optional<cuda::Nccl> nccl_;
  std::vector<UnderWay> under_way_;
  std::string doing_, failure_;
};

/// Null outside a job.
inline constinit Job* job = nullptr;

inline Job& current_job() {
  if (job != nullptr) return *job;
  throw DistributedError("there is no session. Begin main with `sinter::distributed::Session session;`.");
}

/// Collectives that the ranks have agreed to do. If an exception cuts them short, the ranks are out of step
/// for good.
class Round {
 public:
  Round(const std::string& deeds, Backend& backend) { current_job().announce(deeds, backend); }
  Round(const Round&) = delete;
  Round& operator=(const Round&) = delete;

  ~Round() {
    if (std::uncaught_exceptions() > exceptions_) job->break_down();
  }

 private:
  int exceptions_ = std::uncaught_exceptions();
};

}  // namespace sinter::runtime
