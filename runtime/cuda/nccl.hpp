// Collectives between GPUs. They have a stream of their own, so that kernels run while they travel.
#pragma once

#include <sinter/jit/system/cuda_search.hpp>
#include <sinter/runtime/collectives/waiting.hpp>
#include <sinter/runtime/cuda/nccl_api.hpp>
#include <sinter/runtime/cuda/queue.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <utility>
#include <vector>

namespace sinter::runtime::cuda {

/// A GPU would wait for ever for a rank that has gone. So the host never blocks on the GPU while a collective
/// is queued: it polls, and aborts the collective when the time is up.
class Nccl {
 public:
  /// `share` gives every rank the bytes that rank 0 passes to it.
  Nccl(Queue& queue, const Membership& member, const std::function<std::string(const std::string&)>& share)
      : queue_(queue), member_(member), api_{open()} {
    nccl::UniqueId id{};
    if (member.rank == 0) check(api_.get_unique_id, &id);
    share({id.bytes, sizeof id.bytes}).copy(id.bytes, sizeof id.bytes);
    queue_.enter_outside_capture("start NCCL");  // It takes the current context's GPU.
    check(api_.comm_init_rank, &comm_, member.ranks, id, member.rank);
    driver_.check(driver_.stream_create, &stream_, driver::stream_non_blocking);
    operand_ready_ = take_event();
    queue_.before_waiting = [this] { await(issued_); };
  }

  [[nodiscard]] bool serves(const Queue& queue) const { return &queue == &queue_; }

  /// Waits for the round before the last. A host that ran further ahead could block in a launch.
  void begin_round() { await(std::exchange(issued_before_round_, issued_)); }

  void start(const ir::Collective& collective, const void* operand, void* result) {
    queue_.enter_outside_capture("start a collective");
    driver_.check(driver_.event_record, operand_ready_, queue_.stream());
    driver_.check(driver_.stream_wait_event, stream_, operand_ready_, 0U);
    issue(collective, operand, result);
    pending_.push_back({result, take_event()});
    ++issued_;
    driver_.check(driver_.event_record, pending_.back().done, stream_);
  }

  /// Makes later kernels wait for the result. The host goes on.
  void finish(const void* result) {
    const auto found = std::find_if(pending_.rbegin(), pending_.rend(),
                                    [&](const Pending& each) { return each.result == result; });
    if (found == pending_.rend()) return;
    queue_.enter_outside_capture("finish a collective");
    driver_.check(driver_.stream_wait_event, queue_.stream(), found->done, 0U);
  }

  /// Notes which collectives are over, and throws if one has failed.
  void look() {
    if (!failure_.empty()) throw DistributedError(failure_);
    if (pending_.empty()) return;
    queue_.enter_context();
    for (; !pending_.empty() && has_passed(pending_.front().done); pending_.pop_front())
      spare_events_.push_back(pending_.front().done);
    nccl::Result state = nccl::Result::success;
    check(api_.comm_get_async_error, comm_, &state);
    if (state == nccl::Result::success) return;
    abort(ir::text("NCCL has failed on rank ", member_.rank, ": ", api_.get_error_string(state),
                   ". Another rank may have died; NCCL_DEBUG=WARN says more."));
    throw DistributedError(failure_);
  }

  /// Every rank must do this.
  void close() {
    await(issued_);
    queue_.before_waiting = nullptr;
    queue_.enter_context();
    check(api_.comm_destroy, std::exchange(comm_, nullptr));
    spare_events_.push_back(operand_ready_);
    for (const driver::Event event : spare_events_) driver_.event_destroy(event);
    driver_.stream_destroy(stream_);
  }

  /// Frees the GPU. What it computes from now on is rubbish, so each wait for it throws `why`.
  void abort(const std::string& why) {
    if (failure_.empty()) failure_ = why;
    if (comm_ != nullptr && queue_.try_enter()) api_.comm_abort(std::exchange(comm_, nullptr));
  }

 private:
  struct Pending {
    const void* result;
    driver::Event done;
  };

  static jit::system::SharedLibrary open() {
    jit::system::CudaSearch search({"libnccl.so.2"}, jit::system::cuda_folders("nccl"));
    if (jit::system::SharedLibrary library = search.open_first()) return library;
    throw DeviceError(
        "collectives between GPUs need NCCL, and there is no libnccl.so.2. Install it, for example with pip "
        "install nvidia-nccl-cu13, or set SINTER_DEVICE=cpu." +
        search.report());
  }

  template <class Function, class... Arguments>
  void check(const Function& function, Arguments... arguments) const {
    const nccl::Result result = function(arguments...);
    if (result == nccl::Result::success) return;
    const bool may_share_gpu = result == nccl::Result::invalid_usage && stream_ == nullptr;
    throw DeviceError(
        ir::text(function.name(), " failed on rank ", member_.rank, ": ", api_.get_error_string(result), ". ",
                 may_share_gpu ? "Each rank needs a GPU of its own: start no more ranks on a host "
                                 "than it has GPUs, and make the Session before any tensor."
                               : "NCCL_DEBUG=WARN says more."));
  }

  static nccl::DataType type_of(ir::DType dtype) {
    using enum nccl::DataType;
    if (ir::is_floating(dtype)) return dtype == ir::DType::f64 ? f64 : f32;
    return dtype == ir::DType::i64 ? i64 : dtype == ir::DType::i32 ? i32 : u8;
  }

  void issue(const ir::Collective& collective, const void* operand, void* result) const {
    using enum ir::Collective::Kind;
    constexpr nccl::Reduction reductions[] = {nccl::Reduction::sum, nccl::Reduction::max,
                                              nccl::Reduction::min};
    const auto count = static_cast<std::size_t>(collective.count());
    const nccl::DataType type = type_of(collective.dtype);
    if (collective.kind == all_gather)
      return check(api_.all_gather, operand, result, count, type, comm_, stream_);
    if (collective.kind == broadcast)
      return check(api_.broadcast, operand, result, count, type, collective.root, comm_, stream_);
    check(collective.kind == reduce_scatter ? api_.reduce_scatter : api_.all_reduce, operand, result, count,
          type, reductions[static_cast<int>(collective.reduction)], comm_, stream_);
  }

  driver::Event take_event() {
    driver::Event event = nullptr;
    if (spare_events_.empty()) {
      driver_.check(driver_.event_create, &event, driver::event_disable_timing);
    } else {
      event = spare_events_.back();
      spare_events_.pop_back();
    }
    return event;
  }

  [[nodiscard]] bool has_passed(driver::Event event) const {
    const driver::Result result = driver_.event_query(event);
    if (result == driver::Result::not_ready) return false;
    driver_.check_result(result, driver_.event_query.name());
    return true;
  }

  /// Waits for the first `count` collectives.
  void await(std::int64_t count) {
    const auto are_over = [&] {
      look();
      return issued_ - std::ssize(pending_) >= count;
    };
    if (poll(are_over, member_, member_.timeout)) return;
    abort(ir::text(
        "rank ", member_.rank, " has waited ", member_.timeout.count(),
        " s for NCCL. Another rank or the network has stalled. If a step really takes so long, give the "
        "Session a longer timeout."));
    throw DistributedError(failure_);
  }

  const Driver& driver_ = Driver::instance();
  Queue& queue_;
  const Membership& member_;
  nccl::Api api_;
  nccl::Comm comm_ = nullptr;
  driver::Stream stream_ = nullptr;
  driver::Event operand_ready_ = nullptr;
  std::deque<Pending> pending_;
  std::vector<driver::Event> spare_events_;
  std::int64_t issued_ = 0, issued_before_round_ = 0;
  std::string failure_;
};

}  // namespace sinter::runtime::cuda
