// Tiny models in the hub's form. Their weights and the pictures come from the formulas of make_expected.py.
#pragma once

#include <stb/stb_image_write.h>
#include <nlohmann/json.hpp>

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "../io/scratch.hpp"
#include "../samples/result.hpp"
#include "models/image.hpp"

namespace testing {

inline const nlohmann::json& expected(const std::string& section) {
  static const nlohmann::json all = nlohmann::json::parse(read_file(EXPECTED_DIR "/expected.json"));
  return all.at(section);
}

template <class Number>
std::string bytes_of(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

inline std::string weights_file(const nlohmann::json& shapes, double gain) {
  nlohmann::json header;
  std::string data;
  std::uint32_t state = 1;
  for (const auto& [name, shape] : shapes.items()) {
    const std::size_t begin = data.size();
    if (shape.empty()) {
      data += bytes_of(std::int64_t{0});
    } else {
      int count = 1;
      for (const int extent : shape) count *= extent;
      const double centre = shape.size() == 1 && (name.ends_with("weight") || name.ends_with("var")) ? 1 : 0;
      const double spread = shape.size() == 1 ? 0.5 : gain * std::sqrt(3 * shape[0].get<double>() / count);
      for (int i = 0; i < count; ++i) {
        state = state * 1664525 + 1013904223;
        data += bytes_of(static_cast<float>(centre + spread * (std::ldexp(state, -31) - 1)));
      }
    }
    header[name] = {
        {"dtype", shape.empty() ? "I64" : "F32"}, {"shape", shape}, {"data_offsets", {begin, data.size()}}};
  }
  return bytes_of(std::uint64_t{header.dump().size()}) + header.dump() + data;
}

inline samples::Image picture(int height, int width) {
  samples::Image image{height, width, {}};
  for (int i = 0; i < height * width * 3; ++i) {
    const int y = i / 3 / width, x = i / 3 % width;
    image.pixels.push_back(static_cast<std::uint8_t>(3 * x * x + 7 * y * (i % 3 + 1) + x * y + 40));
  }
  return image;
}

enum class Format { png, jpeg };

inline std::string encoded(const samples::Image& image, Format format = Format::png) {
  std::string file;
  const auto append = [](void* to, void* bytes, int size) {
    static_cast<std::string*>(to)->append(static_cast<const char*>(bytes), size);
  };
  const int height = static_cast<int>(image.height), width = static_cast<int>(image.width);
  const int channels = static_cast<int>(image.pixels.size()) / height / width;
  format == Format::png
      ? stbi_write_png_to_func(append, &file, width, height, channels, image.pixels.data(), 0)
      : stbi_write_jpg_to_func(append, &file, width, height, channels, image.pixels.data(), 100);
  return file;
}

/// A folder with a section of expected.json as a model, in which samples are run.
struct TinyModel : Scratch {
  explicit TinyModel(const std::string& name) : want(expected(name)) {
    configure(nlohmann::json::object());
    nlohmann::json shapes = want.at("shapes");
    if (want.contains("tokenizer")) {
      write_file(*this / "tokenizer.json", want.at("tokenizer").dump());
      shapes["z.attn.bias"] = {1, 1, 2, 2};  // A mask, as older files have. Its draws come last.
    }
    write_file(*this / "model.safetensors", weights_file(shapes, want.value("gain", 1.0)));
  }

  void configure(const nlohmann::json& changes) const {
    nlohmann::json config = want.at("config");
    config.merge_patch(changes);
    write_file(*this / "config.json", config.dump());
  }

  /// `words` are a sample's name and flags.
  [[nodiscard]] Outcome run(const std::string& words) const {
    return run_shell("cd '" + path().string() + "' && '" SAMPLES "'/" + words);
  }

  const nlohmann::json& want;
};

}  // namespace testing
