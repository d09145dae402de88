// The bookkeeping around a training loop: batches, progress, the checkpoint and the result.
#pragma once

#include <sinter/io.hpp>

#include <chrono>
#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "flags.hpp"
#include "progress.hpp"

namespace samples {

using Indices = sinter::Tensor<std::int64_t>;

class Training {
 public:
  /// Resumes `parts`, a model and its optimizers, from the checkpoint if there is one. They are saved to it
  /// after the last step.
  template <class... Parts>
  Training(const Flags& flags, std::int64_t examples, Parts&... parts) : Training(flags, examples) {
    if (!flags.checkpoint.empty()) {
      save_ = [this, &parts...] { sinter::save(flags_.checkpoint, parts..., position_); };
      if (has_checkpoint()) sinter::load(flags.checkpoint, parts..., position_);
    }
    begin();
  }

  Training(const Training&) = delete;
  Training& operator=(const Training&) = delete;

  [[nodiscard]] bool done() const { return step_ >= steps_; }
  /// Falls from 1 at the first step towards 0 at the last.
  [[nodiscard]] double cosine_decay() const;

  /// The examples for this step. Each epoch has its own order, and leaves out those that fill no batch.
  Indices batch();
  /// Ends a step. The loss is read only when it is shown, so the device seldom waits for the host.
  void record(const sinter::Tensor<>& loss);

  /// Prints the result, as text and with --json as JSON too.
  void report(const std::string& metric, double value) const;

 private:
  using Clock = std::chrono::steady_clock;

  /// What a checkpoint needs beside the model and its optimizers. The order of examples follows from the
  /// step.
  struct Position {
    sinter::State<std::int64_t> step{sinter::zeros<std::int64_t>({})};
    sinter::State<> loss{sinter::full({}, std::numeric_limits<float>::quiet_NaN())};
    SINTER_MODULE(Position, step, loss);
  };

  Training(const Flags& flags, std::int64_t examples);

  [[nodiscard]] bool has_checkpoint() const;
  void begin();
  void shuffle(std::int64_t epoch);
  void show(const sinter::Tensor<>& loss);

  Flags flags_;
  std::int64_t steps_per_epoch_, steps_;
  std::int64_t step_ = 0, first_step_ = 0;  ///< Steps done: now, and when this run began.
  std::vector<std::int64_t> order_;
  Position position_;
  std::function<void()> save_;

  Progress progress_ = Progress::on_standard_output();
  Clock::time_point clock_start_;
  std::int64_t timed_steps_ = 0;
  double per_second_ = 0;
};

}  // namespace samples
