// Sizes that depend on the other ranks, in a function that each rank traces when it alone sees fit.
#pragma once

#include <sinter/runtime/devices/devices.hpp>
#include <sinter/runtime/lru_cache.hpp>

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

namespace sinter::runtime {

/// What one rank asked for, and the most that any did.
struct Agreement {
  Key own, largest;

  bool operator==(const Agreement&) const = default;
};

inline Key ask_for_largest(const Key& own) {
  const auto lock = lock_devices();
  // After a bad index a rank's parameters stand still until it reads a value, which only rank 0 may ever do.
  // This runs once a step, so it looks now and then.
  constexpr int steps_between_looks = 64;
  if (++current_job().agreements % steps_between_looks == 0) state_of(the_default_device).report_fault();
  const std::string word(reinterpret_cast<const char*>(own.data()), own.size() * sizeof(Key::value_type));
  Key largest = own, theirs = own;
  const std::string deed =
      ir::text("is about to exchange ", own.size(), own.size() == 1 ? " tensor" : " tensors");
  for (const std::string& answer : job->exchange(deed, word)) {
    answer.copy(reinterpret_cast<char*>(theirs.data()), word.size());
    for (std::size_t i = 0; i < own.size(); ++i) largest[i] = std::max(largest[i], theirs[i]);
  }
  return largest;
}

/// The questions of one call of a compiled function. Each is put to the other ranks exactly once, be it to
/// check an old trace or to make a new one, so it does not matter which of the two they are doing.
class Negotiation {
 public:
  /// For a trace that will not run, and which one rank may make alone. It takes the others to be like this
  /// one.
  static Negotiation imagined() {
    Negotiation negotiation;
    negotiation.asks_ = false;
    return negotiation;
  }

  Key answer(std::size_t turn, const Key& own) {
    if (turn == answers_.size()) answers_.push_back(asks_ ? ask_for_largest(own) : own);
    return answers_[turn];
  }

  bool confirms(const std::vector<Agreement>& agreements) {
    for (std::size_t turn = 0; turn < agreements.size(); ++turn) {
      if (answer(turn, agreements[turn].own) != agreements[turn].largest) return false;
    }
    return true;
  }

 private:
  std::vector<Key> answers_;
  bool asks_ = true;
};

}  // namespace sinter::runtime
