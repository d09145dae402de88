// Tensors in the safetensors format, by name.
#pragma once

#include <sinter/io/header.hpp>
#include <sinter/tensor.hpp>

#include <algorithm>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace sinter {
namespace detail {

inline runtime::ValueRef upload_stored(const StoredTensor& tensor, std::string bytes, Device device) {
  if (tensor.dtype() == ir::DType::boolean) {  // Kernels rely on true being 1.
    for (char& byte : bytes) byte = byte != 0 ? '\1' : '\0';
  }
  return runtime::upload(tensor.shape, *tensor.dtype(), bytes.data(), device);
}

/// Holds one tensor at a time on the host.
inline void write_safetensors(const std::filesystem::path& path,
                              const std::map<std::string, runtime::ValueRef>& tensors,
                              const std::map<std::string, std::string>& metadata) {
  Header header{{}, metadata};
  runtime::Values in_order;
  std::uint64_t offset = 0;
  for (const std::int64_t width : {8, 4, 1}) {  // Widest first, so that every tensor is aligned.
    for (const auto& [name, value] : tensors) {
      if (ir::size_of(value->dtype) != width) continue;
      const std::uint64_t begin = std::exchange(offset, offset + byte_size(value->shape, value->dtype));
      header.tensors[name] = {std::string(stored_types[static_cast<int>(value->dtype)]), value->shape, begin,
                              offset};
      in_order.push_back(value);
    }
  }
  runtime::evaluate(in_order);  // A pending error is thrown here, before any file is touched.

  ReplacementFile file(path);
  file.write(format_header(header));
  std::string bytes;
  for (const runtime::ValueRef& value : in_order) {
    bytes.resize(byte_size(value->shape, value->dtype));
    runtime::download(value, bytes.data());
    file.write(bytes);
  }
  file.commit();
}

}  // namespace detail

/// An open safetensors file. Its header has been checked; a tensor is read when it is asked for.
class Safetensors {
 public:
  explicit Safetensors(const std::filesystem::path& path)
      : file_(path), header_(detail::HeaderReader(file_).read()) {}

  /// Sorted.
  [[nodiscard]] std::vector<std::string> names() const {
    std::vector<std::string> names;
    names.reserve(header_.tensors.size());
    for (const auto& [name, tensor] : header_.tensors) names.push_back(name);
    return names;
  }

  [[nodiscard]] bool contains(const std::string& name) const { return header_.tensors.contains(name); }
  [[nodiscard]] Shape shape(const std::string& name) const { return stored(name).shape; }
  [[nodiscard]] std::map<std::string, std::string> metadata() const { return header_.metadata; }

  /// The tensor `name`, which must be stored as `T`.
  template <class T = float>
  [[nodiscard]] Tensor<T> get(const std::string& name, Device device = default_device()) const {
    const detail::StoredTensor& tensor = stored(name);
    if (tensor.dtype() != ir::dtype_of<T>) {
      file_.fail("holds ", detail::in_quotes(name), " as ", tensor.type_name(), ", not ",
                 ir::name_of(ir::dtype_of<T>),
                 tensor.dtype() ? ". Get it as that type, then cast it."
                                : ". Sinter has no such type: convert the tensor before saving it.");
    }
    return Tensor<T>(detail::upload_stored(tensor, bytes_of(tensor), device));
  }

  /// For Sinter's own use.
  [[nodiscard]] const detail::InputFile& file() const { return file_; }
  [[nodiscard]] std::string bytes_of(const detail::StoredTensor& tensor) const {
    return file_.read(header_.data_start + tensor.begin, tensor.end - tensor.begin);
  }
  [[nodiscard]] const detail::StoredTensor& stored(const std::string& name) const {
    if (!contains(name))
      file_.fail("has no tensor ", detail::in_quotes(name), ". names() lists what it has.");
    return header_.tensors.at(name);
  }

 private:
  detail::InputFile file_;
  detail::Header header_;
};

/// Opens a safetensors file, whoever wrote it. Throws an `IoError` if it is anything else, or damaged.
inline Safetensors load_safetensors(const std::filesystem::path& path) { return Safetensors(path); }

}  // namespace sinter
