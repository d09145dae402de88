// Reads photographs, and cuts them to size as timm does.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

namespace samples {

struct Image {
  std::int64_t height = 0, width = 0;
  std::vector<std::uint8_t> pixels;  ///< (height, width, red green and blue)
};

/// A PNG or a JPEG. Grey becomes colour, and transparency is ignored.
Image read_image(const std::filesystem::path& path);

enum class Filter { bilinear, bicubic };

/// Scales the image until its shorter side is `scaled`, and gives the square of side `size` at its centre.
/// The pixels are the very ones that Pillow gives.
Image scale_and_crop(const Image& image, std::int64_t scaled, std::int64_t size, Filter filter);

}  // namespace samples
