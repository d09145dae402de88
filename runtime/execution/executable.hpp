// A plan with its kernels loaded: binds memory to it and issues its steps.
#pragma once

#include <sinter/jit/plan.hpp>
#include <sinter/runtime/cell.hpp>
#include <sinter/runtime/cpu/arena_guard.hpp>
#include <sinter/runtime/debug/profile.hpp>
#include <sinter/runtime/devices/devices.hpp>
#include <sinter/runtime/execution/replay.hpp>

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace sinter::runtime {

class Executable {
 public:
  Executable(jit::Plan plan, DeviceState& device) : plan_(std::move(plan)), device_(device) {
    std::vector<jit::KernelSource> sources;
    for (jit::Step& step : plan_.steps) {
      if (!step.call) sources.push_back(std::move(step.source));
      const jit::Transfer* transfer = jit::transfer_in(step.call);
      if (transfer == nullptr) ++(step.call || step.is_product ? library_calls_ : launches_);
      if (transfer != nullptr && transfer->is_start) deeds_ += deed_of(transfer->collective, device.backend);
    }
    if (!sources.empty()) kernels_ = device.backend.load(sources);
    for (const jit::Step& step : plan_.steps) {
      for (const jit::Argument& argument : step.arguments) {
        if (argument.kind != jit::Argument::Kind::literal)
          gaps_.push_back({words_.size(), buffer_of(argument), argument.value});
        words_.push_back(argument.value);
      }
    }
    std::vector<bool> is_used(plan_.buffers.size());
    for (const Gap& gap : gaps_) is_used[gap.buffer] = true;
    for (std::size_t id = 0; id < plan_.buffers.size(); ++id) {
      const jit::Buffer::Role role = plan_.buffers[id].role;
      if (role == jit::Buffer::Role::result) fresh_.push_back(id);
      if (role == jit::Buffer::Role::temporary && is_used[id]) temporaries_.push_back(id);
    }
    for (const jit::Result& result : plan_.results) strides_.emplace_back(result.layout.strides);
    bindings_.resize(plan_.buffers.size());
  }

  /// The inputs must be computed. One that nothing else refers to may be overwritten.
  Storages run(const Work& work) {
    const Values& inputs = work.inputs;
    bindings_[jit::status_buffer] = address_word(device_.status);
    for (std::size_t slot = 0; slot < inputs.size(); ++slot) {
      const Cell& input = cell_of(inputs[slot]);
      bindings_[slot + jit::buffer_of_input(0)] = input.storage.block
                                                      ? address_word(input.storage.first(input.dtype))
                                                      : static_cast<std::int64_t>(input.storage.fill);
    }
    std::optional<Block> arena;
    if (plan_.arena_bytes > 0) arena.emplace(device_.backend, plan_.arena_bytes);
    for (const std::size_t id : temporaries_)
      bindings_[id] = arena ? address_word(arena->data()) + plan_.buffers[id].arena_offset : 0;
    List<Ref<Block>> blocks;
    blocks.reserve(fresh_.size());
    for (const std::size_t id : fresh_)
      bindings_[id] = address_word(blocks.emplace_back(block_for(plan_.buffers[id], inputs))->data());

    const auto left_out = std::count_if(plan_.steps.begin(), plan_.steps.end(),
                                        [&](const jit::Step& step) { return is_needless(step); });
    issue(work);
    device_.may_have_faulted |= plan_.checks_indices;
    solo.fetch_add<std::int64_t>(counters.launches, launches_ - left_out);
    solo.fetch_add(counters.library_calls, library_calls_);

    Storages results;
    results.reserve(plan_.results.size());
    for (std::size_t i = 0; i < plan_.results.size(); ++i) results.push_back(storage_of(i, inputs, blocks));
    return results;
  }

 private:
  /// A place in `words_` that each run fills with a buffer's binding, plus an offset.
  struct Gap {
    std::size_t place, buffer;
    ir::Word offset;
  };

  static std::int64_t address_word(const void* address) {
    return static_cast<std::int64_t>(ir::to_word(address));
  }

  static std::size_t buffer_of(const jit::Argument& argument) {
    return static_cast<std::size_t>(argument.kind == jit::Argument::Kind::address
                                        ? argument.source
                                        : jit::buffer_of_input(argument.source));
  }

  [[nodiscard]] ir::Word bound(std::size_t buffer, ir::Word offset) const {
    return static_cast<ir::Word>(bindings_[buffer]) + offset;
  }

  Ref<Block> block_for(const jit::Buffer& result, const Values& inputs) {
    for (const int slot : result.donors) {
      const ValueRef& input = inputs[static_cast<std::size_t>(slot)];
      const Ref<Block>& block = cell_of(input).storage.block;
      if (is_unobservable(input) && block->bytes() == result.bytes) return block;
    }
    return make_ref<Block>(device_.backend, result.bytes);
  }

  [[nodiscard]] bool is_needless(const jit::Step& step) const {
    return step.copies && bindings_[static_cast<std::size_t>(step.copies->first)] ==
                              bindings_[static_cast<std::size_t>(step.copies->second)];
  }

  /// `blocks` are those of `fresh_`.
  [[nodiscard]] Storage storage_of(std::size_t place, const Values& inputs,
                                   const List<Ref<Block>>& blocks) const {
    const auto& [buffer, layout, number] = plan_.results[place];
    if (buffer == ir::none) {
      const bool is_literal = number.kind == jit::Argument::Kind::literal;
      return Storage::number(is_literal ? number.value : bound(buffer_of(number), number.value));
    }
    const auto id = static_cast<std::size_t>(buffer);
    if (plan_.buffers[id].role == jit::Buffer::Role::result) {
      const auto found = std::lower_bound(fresh_.begin(), fresh_.end(), id);
      return {blocks[static_cast<std::size_t>(found - fresh_.begin())], layout.offset, strides_[place]};
    }
    const Storage& input = cell_of(inputs[id - jit::buffer_of_input(0)]).storage;
    return {input.block, input.offset + layout.offset, strides_[place]};
  }

  void issue(const Work& work) {
    std::optional<Round> round;
    if (!deeds_.empty() && !device_.is_stand_in) round.emplace(deeds_, device_.backend);
    // A recording could be timed only as a whole.
    if (profile != nullptr) return issue_steps(0, plan_.steps.size(), &work);
    if (is_host_) return issue_steps(0, plan_.steps.size());

    std::optional<cuda::Nvtx::Range> range;
    if (cuda::Nvtx::is_attached())
      range.emplace(ir::text("sinter ", ir::lines_text({ir::Origins::number_of(work.at)})));
    constexpr std::size_t fewest_steps_worth_recording = 3;
    if (plan_.steps.size() < fewest_steps_worth_recording) return issue_steps(0, plan_.steps.size());
    replayer_.run(
        bindings_, [&](std::size_t buffer) { return extent_of(buffer, work.inputs); },
        [this](std::size_t begin, std::size_t end) { issue_steps(begin, end); });
  }

  [[nodiscard]] Replayer::Extent extent_of(std::size_t buffer, const Values& inputs) const {
    if (plan_.buffers[buffer].role == jit::Buffer::Role::result) return {plan_.buffers[buffer].bytes, true};
    const std::size_t slot = buffer - jit::buffer_of_input(0);
    if (slot >= inputs.size()) return {};
    const Cell& cell = cell_of(inputs[slot]);
    if (!cell.storage.is_dense(cell.shape)) return {};
    return {cell.shape.elements() * ir::size_of(cell.dtype), false};
  }

  /// To be timed, they need the work that they are part of.
  void issue_steps(std::size_t begin, std::size_t end, const Work* timed = nullptr) {
    for (const Gap& gap : gaps_) words_[gap.place] = bound(gap.buffer, gap.offset);
    const KernelHandle* next_kernel = kernels_.data();
    const ir::Word* next = words_.data();
    for (std::size_t i = 0; i < end; ++i) {
      const jit::Step& step = plan_.steps[i];
      const std::span<const ir::Word> words(std::exchange(next, next + step.arguments.size()),
                                            step.arguments.size());
      const KernelHandle* kernel = step.call ? nullptr : next_kernel++;
      if (i < begin || is_needless(step)) continue;
      // MPI works on temporaries during any step.
      if (deeds_.empty()) cpu::guard_arena(device_.backend, plan_, step, bindings_);
      timed != nullptr ? measure_step(step, kernel, words, *timed) : issue_step(step, kernel, words);
    }
  }

  void issue_step(const jit::Step& step, const KernelHandle* kernel, std::span<const ir::Word> words) const {
    if (const jit::Transfer* transfer = jit::transfer_in(step.call)) {
      if (!device_.is_stand_in) job->issue(*transfer, device_.backend, words);
      return;
    }
    if (job != nullptr) job->progress();
    step.call ? device_.backend.call(*step.call, words) : device_.backend.launch(*kernel, step.grid, words);
  }

  [[gnu::noinline]] void measure_step(const jit::Step& step, const KernelHandle* kernel,
                                      std::span<const ir::Word> words, const Work& work) const {
    profile->measure(work.device, device_.backend,
                     {step.title, work.at, step.bytes, step.origins, step.fingerprint},
                     [&] { issue_step(step, kernel, words); });
  }

  jit::Plan plan_;
  DeviceState& device_;
  bool is_host_ = device_.backend.target().kind == jit::Target::Kind::cpu;
  std::vector<KernelHandle> kernels_;
  std::int64_t launches_ = 0, library_calls_ = 0;
  std::string deeds_;  // Its collectives.
  Replayer replayer_{device_.backend, plan_.steps};
  std::vector<std::size_t> fresh_, temporaries_;  // The buffers that each run needs memory for.
  std::vector<SharedAxes> strides_;               // By result.
  Key bindings_;                                  // By buffer: its address, or the input's number.
  std::vector<ir::Word> words_;                   // The arguments of all steps.
  std::vector<Gap> gaps_;
};

}  // namespace sinter::runtime
