#include "training.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <numbers>
#include <numeric>
#include <random>
#include <span>

namespace samples {
namespace {

using sinter::ir::text;

std::int64_t whole_batches(std::int64_t examples, std::int64_t batch) {
  if (batch > examples)
    throw UsageError(text("--batch is ", batch, ", but there are only ", examples, " examples to train on."));
  return examples / batch;
}

/// JSON has no NaN or infinity.
std::string json_number(double value) {
  return std::isfinite(value) ? text(std::setprecision(9), value) : "null";
}

}  // namespace

Training::Training(const Flags& flags, std::int64_t examples)
    : flags_(flags),
      steps_per_epoch_(whole_batches(examples, flags.batch)),
      steps_(flags.steps.value_or(flags.epochs * steps_per_epoch_)),
      order_(static_cast<std::size_t>(examples)) {}

bool Training::has_checkpoint() const { return ::access(flags_.checkpoint.c_str(), F_OK) == 0; }

void Training::begin() {
  step_ = first_step_ = position_.step.item();
  if (step_ < 0)
    throw UsageError(text("--checkpoint is damaged: it is at step ", step_, ". Name another file."));
  // A mistyped path is better found before training than after.
  const std::filesystem::path directory = flags_.checkpoint.parent_path() / ".";
  if (save_ && !done() && ::access(directory.c_str(), W_OK) != 0) {
    throw UsageError(text("--checkpoint cannot be saved as ", flags_.checkpoint,
                          ". Create its directory, or choose one that can be written."));
  }

  if (step_ > 0 && done()) {
    std::cout << flags_.checkpoint.string() << " is at step " << step_
              << " already. Raise --epochs or --steps to train further.\n";
  } else {
    if (step_ > 0) std::cout << "resuming " << flags_.checkpoint.string() << " after step " << step_ << '\n';
    std::cout << "training on " << sinter::default_device() << ": " << steps_ - step_ << " steps of "
              << flags_.batch << " examples\n"
              << std::flush;
  }
  clock_start_ = Clock::now();
}

double Training::cosine_decay() const {
  return (1 + std::cos(std::numbers::pi * static_cast<double>(step_) / static_cast<double>(steps_))) / 2;
}

void Training::shuffle(std::int64_t epoch) {
  std::seed_seq key{flags_.seed, flags_.seed >> 32U, static_cast<std::uint64_t>(epoch)};
  std::iota(order_.begin(), order_.end(), 0);
  std::shuffle(order_.begin(), order_.end(), std::mt19937_64(key));
}

Indices Training::batch() {
  const std::int64_t place = step_ % steps_per_epoch_;
  if (place == 0 || step_ == first_step_) shuffle(step_ / steps_per_epoch_);
  return sinter::tensor(
      std::span(order_.begin() + place * flags_.batch, static_cast<std::size_t>(flags_.batch)));
}

void Training::record(const sinter::Tensor<>& loss) {
  ++step_;
  ++timed_steps_;
  if (done() || step_ % steps_per_epoch_ == 0 || (step_ > first_step_ + 1 && progress_.is_due())) show(loss);
  if (step_ == first_step_ + 1) {  // The first step compiles the kernels, so throughput leaves it out.
    sinter::eval(loss);
    clock_start_ = Clock::now();
    timed_steps_ = 0;
  }
  if (!done()) return;
  position_.step.assign(sinter::full({}, step_));
  position_.loss.assign(loss);
  if (save_) save_();
}

void Training::show(const sinter::Tensor<>& loss) {
  const double value = loss.item();  // Before the clock is read, since this waits for the device.
  const std::chrono::duration<double> elapsed = Clock::now() - clock_start_;
  per_second_ = static_cast<double>(timed_steps_ * flags_.batch) / elapsed.count();

  const std::int64_t epoch = (step_ - 1) / steps_per_epoch_, before = epoch * steps_per_epoch_;
  progress_.show({.epoch = epoch + 1,
                  .epochs = (steps_ - 1) / steps_per_epoch_ + 1,
                  .step = step_ - before,
                  .steps = std::min(steps_per_epoch_, steps_ - before),
                  .loss = value,
                  .per_second = per_second_});
}

void Training::report(const std::string& metric, double value) const {
  std::cout << text("test ", metric, ' ', std::fixed, std::setprecision(4), value) << '\n';
  if (!flags_.json) return;
  std::cout << R"({"metric": ")" << metric << R"(", "value": )" << json_number(value) << R"(, "loss": )"
            << json_number(position_.loss.item()) << R"(, "per_second": )" << json_number(per_second_)
            << "}\n";
}

}  // namespace samples
