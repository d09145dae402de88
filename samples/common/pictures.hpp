// Files to look at.
#pragma once

#include <sinter/ir/shape.hpp>

#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace samples {

struct Point {
  double step, value;
};

/// A line chart as SVG. Values that are not finite are marked in red along the top.
void write_curve(const std::filesystem::path& path, const std::string& title,
                 const std::vector<Point>& points);

/// Grey images in a square grid, as PNG. `pixels` run from 0 to 1, with the shape (images, height, width).
void write_grid(const std::filesystem::path& path, std::span<const float> pixels, const sinter::Shape& shape);

}  // namespace samples
