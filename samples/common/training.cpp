#include "training.hpp"

#include <sinter/distributed/checkpoint.hpp>

#include <algorithm>
#include <iomanip>
#include <iostream>
#include <utility>

#include "pictures.hpp"

namespace samples {
namespace {

using sinter::ir::text;

sinter::BatchLoader loader_for(std::int64_t examples, std::int64_t batch, bool shuffles) {
  if (batch > examples)
    throw UsageError(text("--batch is ", batch, ", but there are only ", examples, " examples to train on."));
  return sinter::BatchLoader(examples, {.batch_size = batch, .shuffle = shuffles, .drop_last = true});
}

bool is_in_job() { return sinter::runtime::find_membership() != nullptr; }

/// Under mpirun, only rank 0 writes files.
bool writes_files() { return !is_in_job() || sinter::distributed::rank() == 0; }

void resume(const Flags& flags, const Parts& parts) {
  if (!is_in_job() && flags.checkpoint_exists()) sinter::detail::load_contents(flags.checkpoint, parts);
  if (is_in_job() && sinter::distributed::exists(flags.checkpoint))
    sinter::detail::load_together(flags.checkpoint, parts);
}

/// The ranks of a job get a signal at different times, but must stop after the same step.
int signal_to_stop() {
  const int own = Interruption::signal();
  return is_in_job() ? static_cast<int>(sinter::runtime::largest_on_any_rank({own})[0]) : own;
}

}  // namespace

void load_model(const Flags& flags, const Parts& model) {
  sinter::detail::load_contents(flags.checkpoint, model);
}

Training::Training(const Flags& flags, std::int64_t examples, std::int64_t per_step, Parts parts)
    : flags_(flags),
      loader_(loader_for(examples, per_step, !flags.has("in-order"))),
      parts_(std::move(parts)),
      steps_(flags.steps.value_or(flags.epochs * loader_.batches_per_epoch())) {
  parts_.add_section(loader_);
  parts_.add_section(history_);
  resume(flags, parts_);
  step_ = first_step_ = history_.step.item();
  if (step_ < 0 || step_ > INT64_MAX / 4)
    throw UsageError(text("--checkpoint is damaged: it is at step ", step_, ". Name another file."));
  last_step_ = flags.stop_after ? std::min(steps_, step_ + *flags.stop_after) : steps_;

  if (done()) {
    draw_curve();
  } else {
    if (writes_files()) std::ignore = flags.output("checkpoint");
    interruption_.emplace();
  }
  announce();
  clock_start_ = Clock::now();
}

void Training::announce() const {
  const std::string file = flags_.checkpoint.string();
  if (step_ > 0 && done()) {
    std::cout << file << " is at step " << step_ << " already. Raise --epochs or --steps to train further.\n";
    return;
  }
  if (step_ > 0) std::cout << "resuming " << file << " after step " << step_ << '\n';
  std::cout << "training on " << sinter::default_device() << ": " << last_step_ - step_ << " steps of "
            << flags_.batch << " examples\n"
            << std::flush;
}

void Training::record(const sinter::Tensor<>& loss, std::optional<std::int64_t> units) {
  history_.add(step_++, loss);
  timed_units_ += units.value_or(flags_.batch);
  const int signal = signal_to_stop();
  if (signal != 0) last_step_ = step_;

  const bool is_first = step_ == first_step_ + 1;
  if (done() || step_ % loader_.batches_per_epoch() == 0 || (!is_first && progress_.is_due())) show(loss);
  if (is_first) {  // It compiles the kernels, so throughput leaves it out.
    sinter::eval(loss);
    clock_start_ = Clock::now();
    timed_units_ = 0;
  }
  if (done()) finish(loss);
  if (signal != 0) throw Interrupted{signal};
}

void Training::show(const sinter::Tensor<>& loss) {
  const double value = loss.item();  // Before the clock is read, since this waits for the device.
  const std::chrono::duration<double> elapsed = Clock::now() - clock_start_;
  per_second_ = static_cast<double>(timed_units_) / elapsed.count();

  const std::int64_t per_epoch = loader_.batches_per_epoch();
  const std::int64_t epoch = (step_ - 1) / per_epoch, before = epoch * per_epoch;
  progress_.show({.epoch = epoch + 1,
                  .epochs = (steps_ - 1) / per_epoch + 1,
                  .step = step_ - before,
                  .steps = std::min(per_epoch, steps_ - before),
                  .loss = value,
                  .per_second = per_second_,
                  .unit = flags_.unit});
}

void Training::finish(const sinter::Tensor<>& loss) {
  history_.close(step_, loss);
  if (!flags_.checkpoint.empty()) {
    is_in_job() ? sinter::detail::save_together(flags_.checkpoint, parts_)
                : sinter::detail::save_contents(flags_.checkpoint, parts_);
  }
  interruption_.reset();
  progress_.end_line();
  if (step_ < steps_) {
    std::cout << "stopped after step " << step_ << " of " << steps_ << ". "
              << (flags_.checkpoint.empty()
                      ? "With --checkpoint, it could have been resumed.\n"
                      : "Run it again to resume from " + flags_.checkpoint.string() + ".\n");
  }
  draw_curve();
}

void Training::draw_curve() const {
  if (!flags_.curve.empty() && writes_files())
    write_curve(flags_.curve, flags_.program + ": training loss", history_.points());
}

void Training::report(const std::string& metric, double value, const std::vector<double>& members) const {
  const JsonLine json = result(metric, value, members);
  if (flags_.json) std::cout << json;
}

JsonLine Training::result(const std::string& metric, double value, const std::vector<double>& members) const {
  const auto line = [&](double figure) {
    return text(flags_.held_out, ' ', metric, ' ', std::fixed, std::setprecision(4), figure, '\n');
  };
  for (std::size_t i = 0; i < members.size(); ++i)
    std::cout << "member " << i + 1 << ": " << line(members[i]);
  std::cout << (members.empty() ? "" : "together: ") << line(value);
  JsonLine json;
  json.add("metric", metric).add("value", value);
  if (!members.empty()) json.add("members", members);
  return json.add("loss", history_.loss.item()).add("per_second", per_second_);
}

}  // namespace samples
