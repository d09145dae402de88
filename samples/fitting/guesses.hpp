// Starting points for a user who has none, drawn to suit the data.
#pragma once

#include <cstddef>
#include <vector>

#include "normal_equations.hpp"
#include "observations.hpp"

namespace samples::fitting {

/// What a parameter means, which says how large it may be.
enum class Role {
  height,  ///< A value of y.
  place,   ///< A value of x.
  width,   ///< A distance along x.
  area,    ///< A height times a width.
  rate,    ///< One over a distance along x.
  phase,   ///< A rate times a place.
};

/// `count` starting points, the same in every run.
std::vector<Numbers> guesses(const std::vector<Role>& roles, const Observations& data, std::size_t count);

}  // namespace samples::fitting
