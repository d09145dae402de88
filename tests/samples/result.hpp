// What a sample says with --json.
#pragma once

#include <nlohmann/json.hpp>

#include "../io/scratch.hpp"

namespace testing {

/// The run must have succeeded.
inline nlohmann::json result_of(const Outcome& run) {
  REQUIRE_MESSAGE(run.status == 0, run.output);
  return nlohmann::json::parse(run.output.substr(run.output.rfind('\n', run.output.size() - 2) + 1));
}

}  // namespace testing
