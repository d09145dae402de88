// Joining a job and leaving it.
#pragma once

#include <sinter/jit/system/cores.hpp>
#include <sinter/runtime/random.hpp>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace sinter::runtime {

SINTER_DEFINITION void join_job(Membership member, std::unique_ptr<Network> network) {
  const int cores = std::min(member.cores, jit::system::cgroup_quota({}) / member.local_ranks);
  jit::system::host_share.rank = member.local_rank;
  jit::system::host_share.ranks = member.local_ranks;
  jit::system::host_share.cores = std::max(cores, 1);
  member.is_crowded = cores == 0;

  const auto lock = lock_devices();
  job = new Job(member, std::move(network));
  random_stream = static_cast<std::uint64_t>(member.rank) * 0xd1342543de82ef95U;
}

SINTER_DEFINITION bool leave_job(bool has_failed) noexcept {
  const auto lock = lock_devices();
  if (!job->leave(has_failed)) {
    // It stays, because MPI and the GPU's queue still refer to it.
    job->break_down();
    return false;
  }
  delete std::exchange(job, nullptr);
  random_stream = 0;
  return true;
}

SINTER_DEFINITION const Membership* find_membership() { return job != nullptr ? &job->member : nullptr; }

SINTER_DEFINITION const Membership& membership() { return current_job().member; }

SINTER_DEFINITION Traffic traffic() {
  const auto lock = lock_devices();
  return current_job().traffic;
}

SINTER_DEFINITION std::vector<std::string> exchange_words(const std::string& deed, const std::string& word) {
  const auto lock = lock_devices();
  return current_job().exchange(deed, word);
}

}  // namespace sinter::runtime
