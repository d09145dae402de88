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

struct Captions {
  std::string title, x, y;
};

struct Series {
  std::span<const double> x, y;
};

/// Dots, and a line that spans them, as SVG. All the numbers must be finite.
void write_scatter(const std::filesystem::path& path, const Captions& captions, const Series& dots,
                   const Series& line);

/// Grey images in a square grid, as PNG. `pixels` run from 0 to 1, with the shape (images, height, width).
void write_grid(const std::filesystem::path& path, std::span<const float> pixels, const sinter::Shape& shape);

}  // namespace samples
