#include "pictures.hpp"

#include <sinter/io/file.hpp>

#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STBI_WRITE_NO_STDIO
#include <stb/stb_image_write.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstdint>
#include <iomanip>
#include <new>
#include <string_view>

namespace samples {
namespace {

using sinter::ir::text;

void write_file(const std::filesystem::path& path, std::string_view bytes) {
  sinter::detail::ReplacementFile file(path);
  file.write(bytes);
  file.commit();
}

/// Covers a range with round numbers, and lays it along the pixels from `start` to `end`.
struct Axis {
  Axis(double least, double most, double from, double to) : start(from), end(to) {
    const double span = std::max({most - least, 1e-4 * std::abs(most), 1e-30}), rough = span / 8;
    const double power = std::pow(10, std::floor(std::log10(rough))), digit = rough / power;
    spacing = power * (digit <= 1 ? 1 : digit <= 2 ? 2 : digit <= 5 ? 5 : 10);
    first = std::floor(least / spacing);
    intervals = std::max(1, static_cast<int>(std::ceil(most / spacing) - first));
  }

  [[nodiscard]] double tick(int i) const { return (first + i) * spacing; }
  [[nodiscard]] double pixel(double value) const {
    return start + (end - start) * (value / spacing - first) / intervals;
  }

  double start, end, spacing, first;
  int intervals;
};

std::string label(double x, double y, const char* anchor, const std::string& words) {
  std::string escaped;
  for (const char c : words)
    escaped += c == '<'   ? "&lt;"
               : c == '&' ? "&amp;"
               : c == '>' ? "&gt;"
                          : std::string(1, std::iscntrl(static_cast<unsigned char>(c)) != 0 ? ' ' : c);
  return text("<text x='", x, "' y='", y, "' text-anchor='", anchor, "'>", escaped, "</text>\n");
}

std::string grid_lines(const Axis& x, const Axis& y) {
  std::string svg;
  for (int i = 0; i <= x.intervals; ++i) {
    const double at = x.pixel(x.tick(i));
    svg += text("<path d='M", at, ' ', y.start, 'V', y.end, "' stroke='#ddd'/>") +
           label(at, y.start + 20, "middle", text(std::setprecision(10), x.tick(i)));
  }
  for (int i = 0; i <= y.intervals; ++i) {
    const double at = y.pixel(y.tick(i));
    svg += text("<path d='M", x.start, ' ', at, 'H', x.end, "' stroke='#ddd'/>") +
           label(x.start - 8, at + 4, "end", text(y.tick(i)));
  }
  return svg;
}

/// A whole picture: the axes, `marks` as they are, and a line through the pixels in `corners`.
std::string chart(const Captions& captions, const Axis& x, const Axis& y, const std::string& marks,
                  const std::string& corners) {
  return "<svg xmlns='http://www.w3.org/2000/svg' width='720' height='400' font-family='sans-serif' "
         "font-size='13'>\n<rect width='720' height='400' fill='white'/>\n" +
         label(380, 26, "middle", captions.title) + label(380, 392, "middle", captions.x) +
         "<g transform='rotate(-90)'>" + label(-197, 18, "middle", captions.y) + "</g>" + grid_lines(x, y) +
         marks +
         "<polyline fill='none' stroke='#1f5fbf' stroke-width='2' stroke-linejoin='round' "
         "stroke-linecap='round' points='" +
         corners + "'/>\n</svg>\n";
}

}  // namespace

void write_curve(const std::filesystem::path& path, const std::string& title,
                 const std::vector<Point>& points) {
  std::vector<double> finite;
  for (const Point& point : points) {
    if (std::isfinite(point.value)) finite.push_back(point.value);
  }
  if (finite.empty()) finite = {0, 1};
  const auto [least, most] = std::minmax_element(finite.begin(), finite.end());
  constexpr double fewest_steps = 8;  // With fewer, ticks would fall between steps.
  const Axis x(0, std::max(points.empty() ? 0 : points.back().step, fewest_steps), 72, 690),
      y(*least, *most, 350, 44);

  std::string line, marks;
  for (const auto& [step, value] : points) {
    if (std::isfinite(value)) {
      line += text(x.pixel(step), ',', y.pixel(value), ' ');
    } else {
      marks += text("<circle cx='", x.pixel(step), "' cy='", y.end, "' r='2' fill='red'/>\n");
    }
  }
  if (points.size() == 1) line += line;  // Which draws a dot.
  write_file(path, chart({title, "step", ""}, x, y, marks, line));
}

void write_scatter(const std::filesystem::path& path, const Captions& captions, const Series& dots,
                   const Series& line) {
  std::vector<double> heights(dots.y.begin(), dots.y.end());
  heights.insert(heights.end(), line.y.begin(), line.y.end());
  const auto [left, right] = std::minmax_element(line.x.begin(), line.x.end());
  const auto [least, most] = std::minmax_element(heights.begin(), heights.end());
  const Axis x(*left, *right, 88, 690), y(*least, *most, 350, 44);

  std::string marks, corners;
  for (std::size_t i = 0; i < dots.x.size(); ++i)
    marks +=
        text("<circle cx='", x.pixel(dots.x[i]), "' cy='", y.pixel(dots.y[i]), "' r='3' fill='#e08a1e'/>\n");
  for (std::size_t i = 0; i < line.x.size(); ++i)
    corners += text(x.pixel(line.x[i]), ',', y.pixel(line.y[i]), ' ');
  write_file(path, chart(captions, x, y, marks, corners));
}

void write_grid(const std::filesystem::path& path, std::span<const float> pixels,
                const sinter::Shape& shape) {
  constexpr std::int64_t gap = 2;
  constexpr std::uint8_t gap_grey = 64;
  const std::int64_t count = shape[0], height = shape[1], width = shape[2];
  const auto columns = static_cast<std::int64_t>(std::ceil(std::sqrt(count))),
             rows = (count - 1) / columns + 1;
  const std::int64_t across = columns * (width + gap) + gap, down = rows * (height + gap) + gap;

  std::vector<std::uint8_t> canvas(static_cast<std::size_t>(across * down), gap_grey);
  const auto grey = [](float pixel) {
    return static_cast<std::uint8_t>(pixel > 0 ? std::lround(std::min(pixel, 1.0F) * 255) : 0);
  };
  for (std::int64_t line = 0; line < count * height; ++line) {
    const std::int64_t image = line / height, top = image / columns * (height + gap) + gap;
    const std::int64_t start = (top + line % height) * across + image % columns * (width + gap) + gap;
    std::transform(pixels.begin() + line * width, pixels.begin() + (line + 1) * width, canvas.begin() + start,
                   grey);
  }

  std::string png;
  const auto append = [](void* to, void* bytes, int size) {
    static_cast<std::string*>(to)->append(static_cast<const char*>(bytes), static_cast<std::size_t>(size));
  };
  if (stbi_write_png_to_func(append, &png, static_cast<int>(across), static_cast<int>(down), 1, canvas.data(),
                             0) == 0)
    throw std::bad_alloc();
  write_file(path, png);
}

}  // namespace samples
