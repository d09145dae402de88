// Running a node on a stand-in, so that the program takes the path that it will take on the real machine.
#pragma once

#include <sinter/runtime/cell.hpp>
#include <sinter/runtime/routine.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

namespace sinter::runtime {

/// Copies between two views in the host's memory.
inline void copy_elements(const Storage& to, const Storage& from, const Shape& shape, ir::DType dtype) {
  const std::int64_t size = ir::size_of(dtype);
  std::vector<const void*> sources;
  if (from.block)
    from.layout().for_each(shape,
                           [&](std::int64_t place) { sources.push_back(from.block->data() + place * size); });
  auto next = sources.begin();
  to.layout().for_each(shape, [&](std::int64_t place) {
    std::memcpy(to.block->data() + place * size, from.block ? *next++ : &from.fill,
                static_cast<std::size_t>(size));
  });
}

/// The host's own kernels give the values. The stand-in's plan gives their layouts, on which the kernels of
/// later nodes depend. `run(work, device)` plans and runs for a device's back end.
template <class Run>
Storages rehearse(const Work& work, const Run& run) {
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): a second owner keeps them from being
  // overwritten.
  const Values inputs = work.inputs;
  Storages results = run(work, work.device);
  const Storages values = run(work, Device::reference());  // Its back end is the host's.
  for (std::size_t i = 0; i < results.size(); ++i) {
    const auto is_viewed = [&](const ValueRef& input) {
      return cell_of(input).storage.block == results[i].block;
    };
    if (results[i].block && std::none_of(inputs.begin(), inputs.end(), is_viewed))
      copy_elements(results[i], values[i], work.form->outputs[i], work.routine->output_type(i));
  }
  return results;
}

}  // namespace sinter::runtime
