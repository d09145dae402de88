// The Fashion-MNIST data set (Xiao, Rasul and Vollgraf, 2017), held on the default device.
#pragma once

#include <sinter/tensor.hpp>

#include <cstdint>
#include <filesystem>
#include <functional>

namespace samples {

/// Batches are gathered on the device from the bytes as they were stored, so a step uploads only indices.
/// Both accessors may be called inside a compiled function.
class LabelledImages {
 public:
  using Classifier = std::function<sinter::Tensor<>(const sinter::Tensor<>&)>;

  LabelledImages(sinter::Tensor<std::uint8_t> pixels, sinter::Tensor<std::int64_t> labels);

  [[nodiscard]] std::int64_t size() const { return labels_.size(); }
  /// (N, 1, height, width), scaled to [0, 1].
  [[nodiscard]] sinter::Tensor<> images(const sinter::Tensor<std::int64_t>& indices) const;
  [[nodiscard]] sinter::Tensor<std::int64_t> labels(const sinter::Tensor<std::int64_t>& indices) const;

  /// The mean of a score over all the images. `total` gives the sum of the scores at some indices.
  [[nodiscard]] double mean_of(
      const std::function<sinter::Tensor<>(const sinter::Tensor<std::int64_t>&)>& total) const;
  /// The fraction of the images whose label gets the largest logit.
  [[nodiscard]] double accuracy(const Classifier& classify) const;

 private:
  sinter::Tensor<std::uint8_t> pixels_;
  sinter::Tensor<std::int64_t> labels_;
};

struct FashionMnist {
  /// Reads the four IDX files in `directory` or, if that is empty, those of Debian's package. Throws a
  /// `DataError` that says how to get them.
  explicit FashionMnist(const std::filesystem::path& directory);

  LabelledImages train, test;
};

}  // namespace samples
