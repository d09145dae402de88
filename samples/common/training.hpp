// The bookkeeping around a training loop: batches, progress, the checkpoint, the loss curve and the result.
#pragma once

#include <sinter/batch_loader.hpp>
#include <sinter/io/contents.hpp>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "flags.hpp"
#include "interruption.hpp"
#include "json_line.hpp"
#include "loss_history.hpp"
#include "progress.hpp"

namespace samples {

using Indices = sinter::Tensor<std::int64_t>;

/// What `sinter::save` and `load` take, gathered so that they, and their JSON parser, are compiled only once.
using Parts = sinter::detail::Contents;

/// Takes the model alone from the checkpoint.
void load_model(const Flags& flags, const Parts& model);

/// How many batches a sample has made in advance, say of sentences of one length. Each step is dealt the
/// index of one.
struct ReadyBatches {
  std::size_t count;
};

class Training {
 public:
  /// Resumes `parts`, a model and its optimizers, from the checkpoint if there is one. They are saved to it
  /// when training ends, for whatever reason but an error.
  template <class... Modules>
  Training(const Flags& flags, std::int64_t examples, Modules&... parts)
      : Training(flags, examples, flags.batch, Parts(parts...)) {}
  template <class... Modules>
  Training(const Flags& flags, ReadyBatches batches, Modules&... parts)
      : Training(flags, static_cast<std::int64_t>(batches.count), 1, Parts(parts...)) {}

  /// How many steps have been done since training first began, and how many it has in all.
  [[nodiscard]] std::int64_t step() const { return step_; }
  [[nodiscard]] std::int64_t steps() const { return steps_; }
  /// Whether this run is over, as it may be early with --stop-after.
  [[nodiscard]] bool done() const { return step_ >= last_step_; }

  /// The examples for this step. Each epoch has its own order, and leaves out those that fill no batch.
  Indices batch() { return loader_.next(); }
  std::span<const std::int64_t> batch_on_host() { return loader_.next_on_host(); }

  /// Ends a step that dealt with `units` of the recipe's unit, by default one for each example. The loss is
  /// read only when it is shown, so the device seldom waits for the host. After Ctrl-C, this saves and throws
  /// `Interrupted`.
  void record(const sinter::Tensor<>& loss, std::optional<std::int64_t> units = {});

  /// Prints the result, and that of each member if the model has several; with --json, as JSON too.
  void report(const std::string& metric, double value, const std::vector<double>& members = {}) const;
  /// The same, for a sample that has more to say: returns the JSON, and does not print it.
  [[nodiscard]] JsonLine result(const std::string& metric, double value,
                                const std::vector<double>& members = {}) const;

 private:
  using Clock = std::chrono::steady_clock;

  Training(const Flags& flags, std::int64_t examples, std::int64_t per_step, Parts parts);

  void announce() const;
  void show(const sinter::Tensor<>& loss);
  void finish(const sinter::Tensor<>& loss);
  void draw_curve() const;

  Flags flags_;
  sinter::BatchLoader loader_;
  LossHistory history_;
  Parts parts_;
  std::int64_t steps_;
  std::int64_t step_ = 0, first_step_ = 0,
               last_step_ = 0;  ///< Steps done: now, and at this run's start and end.
  std::optional<Interruption> interruption_;

  Progress progress_ = Progress::on_standard_output();
  Clock::time_point clock_start_;
  std::int64_t timed_units_ = 0;
  double per_second_ = 0;
};

}  // namespace samples
