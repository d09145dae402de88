// A plan with its kernels loaded: binds memory to it and issues its steps.
#pragma once

#include <sinter/jit/plan.hpp>
#include <sinter/runtime/cell.hpp>
#include <sinter/runtime/cpu/arena_guard.hpp>
#include <sinter/runtime/devices.hpp>
#include <sinter/runtime/replay.hpp>

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <string>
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
  }

  /// The inputs must be computed. One that nothing else refers to may be overwritten.
  std::vector<Storage> run(const Values& inputs) {
    std::vector<std::shared_ptr<Block>> blocks(plan_.buffers.size());
    std::optional<Block> arena;
    if (plan_.arena_bytes > 0) arena.emplace(device_.backend, plan_.arena_bytes);

    bindings_.assign(1, address_word(device_.status));
    for (const ValueRef& input : inputs) {
      const Storage& storage = cell_of(input).storage;
      bindings_.push_back(storage.block ? address_word(storage.first(input->dtype))
                                        : static_cast<std::int64_t>(storage.fill));
    }
    for (std::size_t id = bindings_.size(); id < plan_.buffers.size(); ++id) {
      const jit::Buffer& buffer = plan_.buffers[id];
      if (buffer.role == jit::Buffer::Role::result) blocks[id] = block_for(buffer, inputs);
      bindings_.push_back(blocks[id] ? address_word(blocks[id]->data())
                          : arena    ? address_word(arena->data()) + buffer.arena_offset
                                     : 0);
    }

    const auto left_out = std::count_if(plan_.steps.begin(), plan_.steps.end(),
                                        [&](const jit::Step& step) { return is_needless(step); });
    issue(inputs);
    device_.may_have_faulted |= plan_.checks_indices;
    counters.launches += launches_ - left_out;
    counters.library_calls += library_calls_;

    std::vector<Storage> results;
    results.reserve(plan_.results.size());
    for (const jit::Result& result : plan_.results) results.push_back(storage_of(result, inputs, blocks));
    return results;
  }

 private:
  static std::int64_t address_word(const void* address) {
    return static_cast<std::int64_t>(ir::to_word(address));
  }

  std::shared_ptr<Block> block_for(const jit::Buffer& result, const Values& inputs) {
    for (const int slot : result.donors) {
      const ValueRef& input = inputs[static_cast<std::size_t>(slot)];
      const Storage& storage = cell_of(input).storage;
      const bool is_unobservable = input.use_count() == 1 && storage.block.use_count() == 1;
      if (is_unobservable && storage.block->bytes() == result.bytes) return storage.block;
    }
    return make_recycled<Block>(device_.backend, result.bytes);
  }

  [[nodiscard]] bool is_needless(const jit::Step& step) const {
    return step.copies && bindings_[static_cast<std::size_t>(step.copies->first)] ==
                              bindings_[static_cast<std::size_t>(step.copies->second)];
  }

  [[nodiscard]] ir::Word bind(const jit::Argument& argument) const {
    if (argument.kind == jit::Argument::Kind::literal) return argument.value;
    const int buffer = argument.kind == jit::Argument::Kind::address ? argument.source
                                                                     : jit::buffer_of_input(argument.source);
    return static_cast<ir::Word>(bindings_[static_cast<std::size_t>(buffer)]) + argument.value;
  }

  Storage storage_of(const jit::Result& result, const Values& inputs,
                     const std::vector<std::shared_ptr<Block>>& blocks) const {
    if (result.buffer == ir::none) return {nullptr, {}, bind(result.number)};
    if (const auto& own = blocks[static_cast<std::size_t>(result.buffer)]) return {own, result.layout};
    const Storage& input =
        cell_of(inputs[static_cast<std::size_t>(result.buffer - jit::buffer_of_input(0))]).storage;
    return {input.block, {input.layout.offset + result.layout.offset, result.layout.strides}};
  }

  void issue(const Values& inputs) {
    std::optional<Round> round;
    if (!deeds_.empty() && !device_.is_stand_in) round.emplace(deeds_, device_.backend);
    constexpr std::size_t fewest_steps_worth_recording = 3;
    if (plan_.steps.size() < fewest_steps_worth_recording ||
        device_.backend.target().kind == jit::Target::Kind::cpu)
      return issue_steps(0, plan_.steps.size());
    replayer_.run(
        bindings_, [&](std::size_t buffer) { return extent_of(buffer, inputs); },
        [this](std::size_t begin, std::size_t end) { issue_steps(begin, end); });
  }

  [[nodiscard]] Replayer::Extent extent_of(std::size_t buffer, const Values& inputs) const {
    if (plan_.buffers[buffer].role == jit::Buffer::Role::result) return {plan_.buffers[buffer].bytes, true};
    const std::size_t slot = buffer - jit::buffer_of_input(0);
    if (slot >= inputs.size()) return {};
    const Cell& cell = cell_of(inputs[slot]);
    if (!cell.storage.block || !cell.storage.layout.is_dense(cell.shape)) return {};
    return {cell.shape.elements() * ir::size_of(cell.dtype), false};
  }

  void issue_steps(std::size_t begin, std::size_t end) {
    const std::span steps(plan_.steps);
    auto kernel = kernels_.begin() +
                  std::ranges::count_if(steps.first(begin), [](const jit::Step& step) { return !step.call; });
    for (const jit::Step& step : steps.subspan(begin, end - begin)) {
      cpu::guard_arena(device_.backend, plan_, step, bindings_);
      words_.clear();
      for (const jit::Argument& argument : step.arguments) words_.push_back(bind(argument));
      if (const jit::Transfer* transfer = jit::transfer_in(step.call)) {
        if (!device_.is_stand_in) job->issue(*transfer, device_.backend, words_);
        continue;
      }
      if (job != nullptr) job->progress();
      if (step.call) {
        device_.backend.call(*step.call, words_);
      } else if (is_needless(step)) {
        ++kernel;
      } else {
        device_.backend.launch(*kernel++, step.grid, words_);
      }
    }
  }

  jit::Plan plan_;
  DeviceState& device_;
  std::vector<KernelHandle> kernels_;
  std::int64_t launches_ = 0, library_calls_ = 0;
  std::string deeds_;  // Its collectives.
  Replayer replayer_{device_.backend, plan_.steps};
  Key bindings_;  // By buffer: its address, or the input's number.
  std::vector<ir::Word> words_;
};

}  // namespace sinter::runtime
