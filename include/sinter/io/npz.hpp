// Tensors in NumPy's .npz format: a zip archive of .npy files.
#pragma once

#include <sinter/io/named_tensors.hpp>
#include <sinter/io/npy_header.hpp>
#include <sinter/io/zip.hpp>

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace sinter {

/// An open .npz file, compressed or not. An array is read and checked when it is asked for.
class Npz {
 public:
  explicit Npz(const std::filesystem::path& path) : archive_(path) {
    for (const auto& [name, entry] : archive_.entries()) {
      if (name.ends_with("/data.pkl")) {
        archive_.file().fail(
            "is not a .npz file. It is from torch.save, and holds a pickle, which could run code and "
            "is never read. Convert it in Python with safetensors.torch.save_file.");
      }
      if (name.ends_with(".npy")) entry_names_[name.substr(0, name.size() - 4)] = name;
    }
    if (entry_names_.empty() && !archive_.entries().empty()) {
      archive_.file().fail("is not a .npz file. It is a zip archive of other files, such as ",
                           detail::in_quotes(archive_.entries().begin()->first), ". Unzip it.");
    }
  }

  /// Sorted, and without ".npy".
  [[nodiscard]] std::vector<std::string> names() const { return detail::keys_of(entry_names_); }
  [[nodiscard]] bool contains(const std::string& name) const { return entry_names_.contains(name); }
  [[nodiscard]] Shape shape(const std::string& name) const { return header_of(name).encoding.shape; }
  /// The type as it is stored, such as "float16".
  [[nodiscard]] std::string dtype(const std::string& name) const {
    return std::string(header_of(name).encoding.type->name);
  }

  /// The array `name`, converted to `T`. Floats are never read as integers, and integers must fit.
  template <class T = float>
  [[nodiscard]] Tensor<T> get(const std::string& name, Device device = default_device()) const {
    const detail::NpyHeader header = header_of(name);
    const detail::Decoder decode(archive_.file(), detail::in_quotes(name), header.encoding, ir::dtype_of<T>);
    return Tensor<T>(decode(archive_.whole(entry_names_.at(name)).view().substr(header.data_start), device));
  }

 private:
  [[nodiscard]] detail::NpyHeader header_of(const std::string& name) const {
    const detail::InputFile& file = archive_.file();
    const std::string& entry = file.entry(entry_names_, name);
    const std::uint64_t size = archive_.entries().at(entry).size;
    detail::NpyHeader header =
        detail::NpyHeaderReader(file, detail::in_quotes(name), size).read([&](std::uint64_t count) {
          return archive_.first(entry, count);
        });
    if (header.data_end != size) file.damaged(detail::in_quotes(name), " is longer than its shape says");
    return header;
  }

  detail::ZipReader archive_;
  std::map<std::string, std::string> entry_names_;
};

/// Opens what `numpy.savez` or `numpy.savez_compressed` wrote. Throws an `IoError` if it is anything else.
inline Npz load_npz(const std::filesystem::path& path) { return Npz(path); }

struct NpzOptions {
  bool compress = false;
};

/// Writes the tensors for `numpy.load`, with one at a time on the host. `path` holds either what it held or
/// the whole new file.
inline void save_npz(const std::filesystem::path& path, const NamedTensors& tensors,
                     NpzOptions options = {}) {
  const auto& values = detail::handle_of(tensors).evaluated();
  detail::ZipWriter archive(path);
  for (const auto& [name, value] : values) {
    if (name.size() > 65'000 || name.find('\0') != std::string::npos)
      throw IoError(ir::text("the name ", detail::in_quotes(name),
                             " is too long for a .npz file, or has a zero byte. Change it."));
    archive.add(name + ".npy", detail::format_npy_header(*value) + detail::encode(value), options.compress);
  }
  archive.commit();
}

}  // namespace sinter
