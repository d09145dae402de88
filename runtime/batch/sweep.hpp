// The backward pass of many small steps, run a batch at a time straight from the tape. The tape is a graph
// already, so this makes no nodes; and a gradient is used and freed while it is still in the cache.
#pragma once

#include <sinter/runtime/batch/queue.hpp>
#include <sinter/runtime/sweep.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

namespace sinter::runtime {

class BatchedSweep {
 public:
  /// A short tape is left lazy, so that the gradients of many such can run together.
  static bool suits(const ReverseSweep& sweep) {
    constexpr std::size_t fewest_entries = 32;
    return sweep.may_batch && sweep.tape.has_only_small_steps && sweep.tape.entries.size() >= fewest_entries;
  }

  explicit BatchedSweep(ReverseSweep& sweep)
      : sweep_(sweep), tape_(sweep.tape), makers_(static_cast<std::size_t>(tape_.count), ir::none) {
    steps_.reserve(tape_.entries.size());
    for (const Tape::Entry& own : tape_.entries) {
      int depth = 0;
      for_each_maker(own, [&](int maker) {
        ++step(maker).waits_for;
        depth = std::max(depth, step(maker).depth + 1);
      });
      std::fill_n(makers_.begin() + own.first_output, own.outputs, static_cast<int>(steps_.size()));
      steps_.push_back({depth});
    }
    for (int place = 0; place < std::ssize(steps_); ++place) {
      if (step(place).waits_for == 0) due_.push_back(place);
    }
  }

  void run() {
    // Enough for an efficient product, and few enough for their operands to be in the cache still.
    constexpr std::size_t terms_at_once = 256;
    for (begin_turns(); !queue_.is_empty(); begin_turns()) {
      const int group = queue_.most_urgent();
      const Pullback& pullback = *pullbacks_[static_cast<std::size_t>(group)];
      const std::span<const int> places = queue_.take(group);
      run_group(pullback, places);
      for (const int place : places) pass_on(place);
      terms_since_sums_ += places.size();
      if (terms_since_sums_ < terms_at_once) continue;
      terms_since_sums_ = 0;
      const Values sums = sweep_.sum_terms(terms_at_once);
      const auto lock = lock_devices();
      compute(sums);
    }
  }

 private:
  struct Step {
    int depth;          // The longest path from here to a root.
    int waits_for = 0;  // Uses of its outputs that have yet to have their turns.
  };

  Step& step(int place) { return steps_[static_cast<std::size_t>(place)]; }
  [[nodiscard]] const Tape::Entry& entry(int place) const {
    return tape_.entries[static_cast<std::size_t>(place)];
  }

  template <class Visit>
  void for_each_maker(const Tape::Entry& reader, const Visit& visit) const {
    for (const int number : tape_.inputs_of(reader)) {
      const int maker = number == ir::none ? ir::none : makers_[static_cast<std::size_t>(number)];
      if (maker != ir::none) visit(maker);
    }
  }

  void pass_on(int place) {
    for_each_maker(entry(place), [&](int maker) {
      if (--step(maker).waits_for == 0) due_.push_back(maker);
    });
  }

  /// Queues the entries that are due and have work to be batched, and is done with the others.
  void begin_turns() {
    // NOLINTNEXTLINE(modernize-loop-convert): the list grows.
    for (std::size_t next = 0; next < due_.size(); ++next) {
      const int place = due_[next];
      Ref<const Pullback> pullback = sweep_.begin_turn(entry(place));
      if (pullback && is_small(pullback->work) && !pullback->inputs.empty()) {
        const int group = queue_.group_of({pullback.get(), entry(place).shared_inputs});
        if (group == std::ssize(pullbacks_)) pullbacks_.push_back(std::move(pullback));
        queue_.add(group, place, step(place).depth);
        continue;
      }
      if (pullback) sweep_.defer_turn(entry(place), *pullback);
      pass_on(place);
    }
    due_.clear();
  }

  void run_group(const Pullback& pullback, std::span<const int> places) {
    const auto slots = static_cast<std::size_t>(pullback.inputs.size()),
               outputs = pullback.work.form->outputs.size();
    for (const int place : places) sweep_.prefetch(entry(place));
    for (const int place : places) sweep_.append_inputs(entry(place), pullback, inputs_);

    const CalledFrom called_from(entry(places[0]).at.backward());
    // All but always, they are on one device.
    results_.resize(places.size() * outputs);
    Device device;
    for (std::size_t row = 0; row < places.size(); ++row) {
      const std::span<const ValueRef> own(&inputs_[row * slots], slots);
      for (const ValueRef& input : own) require_concrete(input, entry(places[row]).at);
      const Device next = *common_device(own, entry(places[row]).at);
      if (!rows_.empty() && next != device) run_rows(pullback.work, device);
      device = next;
      rows_.push_back({own.data(), nullptr});
    }
    run_rows(pullback.work, device);
    inputs_.clear();

    for (std::size_t row = 0; row < places.size(); ++row)
      sweep_.end_turn(entry(places[row]), pullback, std::span(results_).subspan(row * outputs, outputs));
    results_.clear();
  }

  void run_rows(const Operation& work, Device device) {
    const Form& form = *work.form;
    const auto lock = lock_devices();
    compute(inputs_);
    run_together({work, {}, device}, rows_, [&](const Row& row, const auto& storage_of) {
      const std::size_t first =
          static_cast<std::size_t>(row.inputs - inputs_.data()) / form.inputs.size() * form.outputs.size();
      for (std::size_t i = 0; i < form.outputs.size(); ++i)
        results_[first + i] =
            computed(form.shared_outputs[i], work.routine->output_type(i), device, storage_of(i));
    });
    rows_.clear();
  }

  ReverseSweep& sweep_;
  const Tape& tape_;
  List<int> makers_;  // By number: the place of the entry that made it.
  List<Step> steps_;  // By place on the tape.
  List<int> due_;
  BatchQueue queue_;
  List<Ref<const Pullback>> pullbacks_;  // By group.
  std::size_t terms_since_sums_ = 0;

  // Of the group that is running.
  Values inputs_, results_;
  List<Row> rows_;
};

}  // namespace sinter::runtime
