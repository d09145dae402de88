#include "resnet_files.hpp"

#include <sinter/creation.hpp>
#include <sinter/io/npy.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <iomanip>
#include <iostream>
#include <map>
#include <sstream>
#include <utility>

#include "common/stream.hpp"
#include "corpus.hpp"
#include "json_file.hpp"

namespace samples {
namespace {

ResNetConfig read_resnet_config(const JsonFile& file) {
  const std::map<std::string, std::array<std::int64_t, 4>> depths{{"resnet18", {2, 2, 2, 2}},
                                                                  {"resnet34", {3, 4, 6, 3}},
                                                                  {"resnet50", {3, 4, 6, 3}},
                                                                  {"resnet101", {3, 4, 23, 3}},
                                                                  {"resnet152", {3, 8, 36, 3}}};
  const auto name = file.get<std::string>("architecture", "");
  if (!depths.contains(name))
    file.refuse("architecture", "timm's resnet18, resnet34, resnet50, resnet101 or resnet152");
  for (const auto& [argument, value] : file["model_args"].items()) {
    if (argument != "layers" && argument != "channels")
      file.refuse("model_args", R"(no more than "layers" and "channels")");
  }
  ResNetConfig config{depths.at(name),
                      {64, 128, 256, 512},
                      name != "resnet18" && name != "resnet34",
                      file.size("num_classes", 1000)};
  for (std::size_t stage = 0; stage < 4; ++stage) {
    config.blocks[stage] = file.size("model_args/layers/" + std::to_string(stage), config.blocks[stage], 256);
    config.channels[stage] =
        file.size("model_args/channels/" + std::to_string(stage), config.channels[stage], 4096);
  }
  return config;
}

}  // namespace

ResNetFiles::ResNetFiles(const Flags& flags) : folder(flags, "timm/resnet18.a1_in1k") {
  const JsonFile file(folder.file("config.json"));
  config = read_resnet_config(file);
  read_preprocessing(file);
  read_labels(flags.path("labels"), file);
}

void ResNetFiles::read_preprocessing(const JsonFile& file) {
  const std::string section = "pretrained_cfg/";
  file.require(section + "input_size/0", {3});
  size_ = file.size(section + "input_size/1", 224, 4096);
  file.require(section + "input_size/2", {size_});
  file.require(section + "crop_mode", {"center"});
  file.require(section + "interpolation", {"bicubic", "bilinear"});
  if (file[section + "interpolation"] == "bilinear") filter_ = Filter::bilinear;
  const double kept = file.get(section + "crop_pct", 0.875);
  if (kept < 0.1 || kept > 1) file.refuse(section + "crop_pct", "a number from 0.1 to 1");
  scaled_ = static_cast<std::int64_t>(static_cast<double>(size_) / kept);

  const auto per_colour = [&](const char* name, const std::vector<float>& usual) {
    std::vector<float> values = file.get(section + name, usual);
    if (values.size() != 3) file.refuse(section + name, "three numbers");
    return values;
  };
  mean_ = per_colour("mean", {0.485F, 0.456F, 0.406F});
  deviation_ = per_colour("std", {0.229F, 0.224F, 0.225F});
}

void ResNetFiles::read_labels(const std::filesystem::path& given, const JsonFile& file) {
  if (given.empty() && !folder.has("labels.txt")) {
    if (file["label_names"].is_array()) labels_ = file.get("label_names", labels_);
    if (!labels_.empty() && std::ssize(labels_) != config.classes)
      file.refuse("label_names", "a name for each class");
    return;
  }
  const std::filesystem::path path = given.empty() ? folder.file("labels.txt") : given;
  std::istringstream lines(read_utf8(path));
  for (std::string line; std::getline(lines, line);) {
    line.erase(line.find_last_not_of(" \t") + 1);
    if (!line.empty()) labels_.push_back(line.substr(line.find_first_not_of(" \t")));
  }
  if (std::ssize(labels_) != config.classes)
    throw DataError(sinter::ir::text(path, " has ", labels_.size(), " names, for ", config.classes,
                                     " classes. Give each class one line."));
}

sinter::Tensor<> ResNetFiles::read_input(const std::filesystem::path& path) const {
  if (path.empty()) throw UsageError("Name a PNG or a JPEG to classify.");
  if (path.extension() == ".npy") {
    const sinter::Tensor<> x = sinter::load_npy(path);
    const sinter::Shape& shape = x.shape();
    if (x.size() > 0 && x.rank() >= 3 && shape[-3] == 3 && x.size() == 3 * shape[-2] * shape[-1])
      return sinter::tensor(x.to_vector(), {1, 3, shape[-2], shape[-1]});
    throw DataError(
        sinter::ir::text(path, " has shape ", shape, ". Save one normalised image, as (3, height, width)."));
  }
  const Image image = scale_and_crop(read_image(path), scaled_, size_, filter_);
  std::vector<float> planes;
  planes.reserve(image.pixels.size());
  for (std::size_t colour = 0; colour < 3; ++colour) {
    for (std::size_t i = colour; i < image.pixels.size(); i += 3)
      planes.push_back((static_cast<float>(image.pixels[i]) / 255 - mean_[colour]) / deviation_[colour]);
  }
  return sinter::tensor(planes, {1, 3, size_, size_});
}

JsonLine ResNetFiles::print_best(const std::vector<float>& probabilities, std::int64_t count) const {
  if (std::isnan(probabilities[0]))
    throw DataError("the logits are not numbers. Look for NaN in the input or the weights.");
  std::vector<std::pair<float, std::int64_t>> ranked;
  ranked.reserve(probabilities.size());
  for (const float probability : probabilities) ranked.emplace_back(-probability, std::ssize(ranked));
  std::sort(ranked.begin(), ranked.end());
  ranked.resize(std::min(ranked.size(), static_cast<std::size_t>(count)));

  std::vector<std::int64_t> classes;
  std::vector<double> shares;
  std::vector<std::string> names;
  for (const auto& [negated, number] : ranked) {
    classes.push_back(number);
    shares.push_back(-negated);
    if (!labels_.empty()) names.push_back(labels_[static_cast<std::size_t>(number)]);
    std::cout << sinter::ir::text(std::fixed, std::setprecision(2), std::setw(6), 100 * shares.back(),
                                  "%  class ", number, names.empty() ? "" : ": " + names.back(), '\n');
  }
  JsonLine json;
  json.add("classes", classes).add("probabilities", shares);
  return names.empty() ? json : json.add("labels", names);
}

}  // namespace samples
