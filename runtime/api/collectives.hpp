// The runtime's face for a job of several processes, and the little that it asks of the network between them.
#pragma once

#include <sinter/runtime/api/rows.hpp>

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace sinter {

/// The ranks of a job disagree, or one of them has gone.
struct DistributedError : Error {
  explicit DistributedError(const std::string& message) : Error("DistributedError", message) {}
};

}  // namespace sinter

namespace sinter::runtime {

using Seconds = std::chrono::duration<double>;

/// Collectives on the host's memory. Calls come one at a time.
class Network {
 public:
  /// Each has its own order, so that ranks which are out of step in their data can still say so.
  enum class Channel { control, data };
  /// Moves a collective along, and says whether it is over.
  using Request = std::function<bool()>;

  virtual ~Network() = default;
  virtual Request start(Channel channel, const ir::Collective& collective, const void* operand,
                        void* result) = 0;
};

/// This process's place in its job.
struct Membership {
  int rank = 0, ranks = 1;
  int local_rank = 0;  ///< Among the ranks on this host.
  int local_ranks = 1;
  int cores = 1;            ///< Its share of those that it may run on; 0 if there are not enough to go round.
  bool is_crowded = false;  ///< Ranks take turns on a core, so none may spin. `join_job` works it out.
  bool is_confined = false;  ///< The launcher has bound this host's ranks to a few of its cores.
  Seconds timeout{};
  std::int64_t bucket_bytes = 0;
};

/// Also limits the threads of this process to its share of the host.
void join_job(Membership member, std::unique_ptr<Network> network);
/// Waits for the other ranks to leave too, but only briefly if this one `has_failed`. Returns whether they
/// have. If not, the network is in no state to be used or closed.
bool leave_job(bool has_failed) noexcept;

/// Null outside a job.
const Membership* find_membership();
/// Throws outside a job.
const Membership& membership();

/// The GPU that "cuda" stands for: in a job, that of the local rank.
Device own_gpu();

/// Totals since the job began.
struct Traffic {
  std::int64_t bytes = 0;  ///< In the operands or the results of collectives, whichever are larger.
  std::int64_t overlapped_steps = 0;  ///< Kernels and library calls issued while one was under way.
};

Traffic traffic();

/// Takes the number of ranks from the job, and the type and the shape from `operand`.
ValueRef communicate(const ValueRef& operand, ir::Collective collective);
void barrier();

/// Each rank's `word`. Throws unless all give the same `deed`, which completes "rank 1 ...".
std::vector<std::string> exchange_words(const std::string& deed, const std::string& word);
/// The elementwise maximum. A compiled function asks again at each call, and has a trace for each answer.
std::vector<std::int64_t> largest_on_any_rank(const std::vector<std::int64_t>& own);

/// `loss` times this rank's part of the sum of all counts; 0 if its count is, whatever the loss.
ValueRef share_of_loss(const ValueRef& loss, const ValueRef& count);
/// Replaces each gradient, and any loss, by its sum over the ranks. A list of rows comes back merged.
void sum_gradients(const std::vector<VariableRef>& parameters, std::vector<Rows>& gradients, ValueRef& loss);

/// Gives each variable that is not sharded the value that it has on rank 0.
void replicate(const std::vector<std::string>& names, const std::vector<VariableRef>& variables);

/// Row r of a sharded table lies with rank r % ranks, as its row r / ranks. One spare row follows the last.
Shape shape_of_shard(const Shape& table);
/// The rows of the whole table at `indices`, which are int64 and in range.
ValueRef look_up_shards(const ValueRef& shard, const ValueRef& indices);
/// The whole table on the CPU, or null on a rank that does not want it.
ValueRef collect_shards(const VariableRef& shard, bool is_wanted);
/// Gives each rank its rows of rank 0's `table`. The others' is ignored.
void deal_out_shards(const VariableRef& shard, const ValueRef& table);

}  // namespace sinter::runtime
