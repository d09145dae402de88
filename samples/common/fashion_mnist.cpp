#include "fashion_mnist.hpp"

#include <sinter/batch_loader.hpp>
#include <sinter/compile.hpp>
#include <sinter/views.hpp>

#include <algorithm>
#include <string>
#include <utility>

#include "idx.hpp"

namespace samples {
namespace {

using namespace sinter;
namespace fs = std::filesystem;

constexpr int side = 28, classes = 10;
constexpr const char* debian_directory = "/usr/share/datasets/fashion-mnist";
constexpr const char* how_to_get_it =
    "To get Fashion-MNIST, run `sudo apt-get install --reinstall dataset-fashion-mnist` and leave out "
    "--data;\n"
    "or download the four .gz files from https://github.com/zalandoresearch/fashion-mnist (data/fashion)\n"
    "and name their directory with --data.";

/// Some unpackers turn the dash before "idx" into a dot, and torchvision keeps the files two levels down.
fs::path find_file(const fs::path& directory, const std::string& stem, const std::string& kind) {
  std::error_code unreadable;
  if (!fs::is_directory(directory, unreadable))
    throw DataError(ir::text("there is no directory \"", directory.string(), "\"."));
  for (const char* below : {"", "raw", "FashionMNIST/raw"}) {
    for (const std::string& name : {stem + '-' + kind, stem + '.' + kind}) {
      for (const char* extension : {"", ".gz"}) {
        fs::path path = directory / below / (name + extension);
        if (fs::is_regular_file(path, unreadable)) return path;
      }
    }
  }
  throw DataError(ir::text('"', directory.string(), "\" has no ", stem, '-', kind, ", plain or gzipped."));
}

LabelledImages read_split(const fs::path& directory, const std::string& split) {
  const fs::path image_file = find_file(directory, split + "-images", "idx3-ubyte");
  const fs::path label_file = find_file(directory, split + "-labels", "idx1-ubyte");
  const ByteArray images = read_idx(image_file), labels = read_idx(label_file);

  const std::int64_t count = images.shape[0];
  if (count == 0 || images.shape != Shape{count, side, side})
    throw DataError(
        ir::text('"', image_file.string(), "\" has shape ", images.shape, ", not that of 28 x 28 images."));
  if (labels.shape != Shape{count})
    throw DataError(ir::text('"', label_file.string(), "\" has shape ", labels.shape, ", but there are ",
                             count, " images."));
  if (const int largest = *std::max_element(labels.elements.begin(), labels.elements.end());
      largest >= classes)
    throw DataError(
        ir::text('"', label_file.string(), "\" has the label ", largest, ", but the classes are 0 to 9."));
  return {tensor(images.elements, {count, 1, side, side}), tensor<std::int64_t>(labels.elements)};
}

LabelledImages load_split(const fs::path& directory, const std::string& split) {
  try {
    return read_split(directory.empty() ? debian_directory : directory, split);
  } catch (const DataError& error) {
    throw DataError(ir::text(error.what(), '\n', how_to_get_it));
  }
}

}  // namespace

FashionMnist::FashionMnist(const fs::path& directory)
    : train(load_split(directory, "train")), test(load_split(directory, "t10k")) {}

LabelledImages::LabelledImages(Tensor<std::uint8_t> pixels, Tensor<std::int64_t> labels)
    : pixels_(std::move(pixels)), labels_(std::move(labels)) {}

Tensor<> LabelledImages::images(const Tensor<std::int64_t>& indices) const {
  return cast<float>(take(constant(pixels_), indices, 0)) / 255;
}

Tensor<std::int64_t> LabelledImages::labels(const Tensor<std::int64_t>& indices) const {
  return take(constant(labels_), indices, 0);
}

double LabelledImages::mean_of(const std::function<Tensor<>(const Tensor<std::int64_t>&)>& total) const {
  const auto compiled = compile([&](const Tensor<std::int64_t>& batch) { return total(batch); });
  BatchLoader loader(size(), {.batch_size = 500, .shuffle = false, .seed = 0});
  double all = 0;
  for (const Tensor<std::int64_t>& batch : loader) all += compiled(batch).item();
  return all / static_cast<double>(size());
}

double LabelledImages::accuracy(const Classifier& classify) const {
  return mean_of([&](const Tensor<std::int64_t>& batch) {
    return sum(cast<float>(argmax(classify(images(batch)), 1) == labels(batch)));
  });
}

}  // namespace samples
