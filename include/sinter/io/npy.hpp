// One tensor in NumPy's .npy format.
#pragma once

#include <sinter/io/npy_header.hpp>
#include <sinter/tensor.hpp>

#include <algorithm>
#include <filesystem>
#include <string>

namespace sinter {
namespace detail {

inline runtime::ValueRef read_npy(const std::filesystem::path& path, ir::DType wanted, Device device) {
  const InputFile file(path);
  const NpyHeader header =
      NpyHeaderReader(file, "", file.size()).read([&](std::uint64_t count) { return file.read(0, count); });
  // numpy.save may have added more arrays to the file. Anything else there means that the data has shifted.
  const std::uint64_t spare = file.size() - header.data_end;
  if (spare > 0 &&
      file.read(header.data_end, std::min<std::uint64_t>(spare, npy_signature.size())) != npy_signature)
    file.damaged(spare, " bytes at its end belong to no array");
  const Decoder decode(file, "its array", header.encoding, wanted);
  return decode(file.map(header.data_start, header.data_end - header.data_start).view(), device);
}

inline void write_npy(const std::filesystem::path& path, const runtime::ValueRef& value) {
  runtime::evaluate({&value, 1});  // A pending error is thrown here, before any file is touched.
  ReplacementFile file(path);
  file.write(format_npy_header(*value));
  file.write(encode(value));
  file.commit();
}

}  // namespace detail

/// The array that `numpy.save` wrote, converted to `T`. Floats are never read as integers, and integers must
/// fit. Throws an `IoError` if the file is anything else, or damaged.
template <class T = float>
[[nodiscard]] Tensor<T> load_npy(const std::filesystem::path& path, Device device = default_device()) {
  return Tensor<T>(detail::read_npy(path, ir::dtype_of<T>, device));
}

/// Writes `x` for `numpy.load`. `path` holds either what it held or the whole new file.
template <detail::TensorLike X>
void save_npy(const std::filesystem::path& path, const X& x) {
  detail::write_npy(path, detail::handle_of(x));
}

}  // namespace sinter
