#include "image.hpp"

#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#define STBI_NO_LINEAR
#define STBI_NO_STDIO
#include <stb/stb_image.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <cstddef>
#include <memory>
#include <numeric>
#include <string>

#include "common/stream.hpp"

namespace samples {
namespace {

constexpr int colours = 3;
constexpr int weight_bits = 22;  // Pillow's fixed point.

double weight_at(double distance, Filter filter) {
  const double x = std::abs(distance);
  if (filter == Filter::bilinear) return std::max(1 - x, 0.0);
  return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : x < 2 ? -0.5 * (((x - 5) * x + 8) * x - 4) : 0;
}

/// The old pixels that make one new one.
struct Blend {
  std::int64_t first;
  std::vector<std::int32_t> weights;
};

/// When shrinking, the filter widens, so that every old pixel counts.
Blend blend_for(std::int64_t pixel, std::int64_t old_extent, std::int64_t new_extent, Filter filter) {
  const double scale = static_cast<double>(old_extent) / static_cast<double>(new_extent),
               stretch = std::max(scale, 1.0);
  const double centre = (static_cast<double>(pixel) + 0.5) * scale,
               reach = (filter == Filter::bicubic ? 2 : 1) * stretch;
  Blend blend{std::max<std::int64_t>(std::llround(centre - reach), 0), {}};
  const std::int64_t end = std::min<std::int64_t>(std::llround(centre + reach), old_extent);
  std::vector<double> weights;
  for (std::int64_t i = blend.first; i < end; ++i)
    weights.push_back(weight_at((static_cast<double>(i) + 0.5 - centre) / stretch, filter));
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (const double weight : weights)
    blend.weights.push_back(static_cast<std::int32_t>(std::lround(std::ldexp(weight / total, weight_bits))));
  return blend;
}

/// Scales the rows to `scaled` pixels, keeps the `size` in the middle, and makes columns of them.
Image scale_rows_and_transpose(const Image& image, std::int64_t scaled, std::int64_t size, Filter filter) {
  const std::int64_t margin =
      std::llrint(static_cast<double>(scaled - size) / 2);  // A half goes to even, as in Python.
  Image result{size, image.height, {}};
  for (std::int64_t x = 0; x < size; ++x) {
    const Blend blend = blend_for(margin + x, image.width, scaled, filter);
    for (std::int64_t y = 0; y < image.height; ++y) {
      const std::uint8_t* run = image.pixels.data() + (y * image.width + blend.first) * colours;
      for (std::size_t colour = 0; colour < colours; ++colour) {
        std::int32_t sum = 1 << (weight_bits - 1);
        for (std::size_t i = 0; i < blend.weights.size(); ++i)
          sum += blend.weights[i] * run[i * colours + colour];
        result.pixels.push_back(static_cast<std::uint8_t>(std::clamp(sum >> weight_bits, 0, 255)));
      }
    }
  }
  return result;
}

}  // namespace

Image read_image(const std::filesystem::path& path) {
  Stream stream(path);
  const std::string bytes = stream.read_all();
  if (!bytes.starts_with("\x89PNG") && !bytes.starts_with("\xFF\xD8"))
    stream.fail("is neither a PNG nor a JPEG. Convert it to one");
  int width = 0, height = 0, stored_colours = 0;
  const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(
      stbi_load_from_memory(reinterpret_cast<const stbi_uc*>(bytes.data()),
                            static_cast<int>(std::min<std::size_t>(bytes.size(), INT_MAX)), &width, &height,
                            &stored_colours, colours),
      stbi_image_free);
  if (!pixels) stream.fail("is damaged, or of a rare kind (", stbi_failure_reason(), "). Save it again");
  return {height, width, {pixels.get(), pixels.get() + std::int64_t{height} * width * colours}};
}

Image scale_and_crop(const Image& image, std::int64_t scaled, std::int64_t size, Filter filter) {
  const std::int64_t shorter = std::min(image.height, image.width);
  const Image narrow = scale_rows_and_transpose(image, scaled * image.width / shorter, size, filter);
  return scale_rows_and_transpose(narrow, scaled * image.height / shorter, size, filter);
}

}  // namespace samples
