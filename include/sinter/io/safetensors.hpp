// Tensors in the safetensors format, by name.
#pragma once

#include <sinter/io/header.hpp>
#include <sinter/io/named_tensors.hpp>

#ifdef SINTER_WITH_DEFINITIONS
#include <sinter/io/header_json.hpp>
#endif

#include <filesystem>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace sinter {
namespace detail {

class SafetensorsReader {
 public:
  explicit SafetensorsReader(const std::filesystem::path& path);

  [[nodiscard]] const InputFile& file() const { return file_; }
  [[nodiscard]] const std::map<std::string, StoredTensor>& tensors() const { return header_.tensors; }
  [[nodiscard]] std::map<std::string, std::string> metadata() const { return header_.metadata; }
  [[nodiscard]] const StoredTensor& stored(const std::string& name) const {
    return file_.entry(header_.tensors, name);
  }
  [[nodiscard]] runtime::ValueRef read(const std::string& name, ir::DType wanted, Device device,
                                       bool transposed = false) const;

 private:
  InputFile file_;
  Header header_;
};

void write_safetensors(const std::filesystem::path& path, const NamedValues& tensors,
                       const std::map<std::string, std::string>& metadata);

#ifdef SINTER_WITH_DEFINITIONS

SINTER_DEFINITION SafetensorsReader::SafetensorsReader(const std::filesystem::path& path)
    : file_(path), header_(HeaderReader(file_).read()) {}

SINTER_DEFINITION runtime::ValueRef SafetensorsReader::read(const std::string& name, ir::DType wanted,
                                                            Device device, bool transposed) const {
  const StoredTensor& tensor = stored(name);
  if (tensor.known_type() == nullptr) {
    file_.fail("holds ", in_quotes(name), " as ", tensor.type_name(),
               ". Sinter has no such type: convert the tensor before saving it.");
  }
  const Decoder decode(file_, in_quotes(name),
                       {tensor.known_type(), tensor.shape_as(transposed), false, transposed}, wanted);
  return decode(file_.map(header_.data_start + tensor.begin, tensor.end - tensor.begin).view(), device);
}

SINTER_DEFINITION void write_safetensors(const std::filesystem::path& path, const NamedValues& tensors,
                                         const std::map<std::string, std::string>& metadata) {
  const auto& values = tensors.evaluated();
  if (values.contains(Header::metadata_key))
    throw IoError("safetensors keeps the name \"__metadata__\" for itself. Rename the tensor.");
  for (const auto& [key, text] : metadata) {
    require_utf8(key);
    require_utf8(text);
  }

  Header header{{}, metadata};
  runtime::Values in_order;
  std::uint64_t offset = 0;
  for (const std::size_t width : {8U, 4U, 2U, 1U}) {  // Widest first, so that every tensor is aligned.
    for (const auto& [name, value] : values) {
      const StoredType& type = stored_type(value->dtype);
      if (type.width != width) continue;
      const std::uint64_t begin = std::exchange(offset, offset + type.bytes_for(value->shape));
      header.tensors[name] = {std::string(type.safetensors), value->shape, begin, offset};
      in_order.push_back(value);
    }
  }

  ReplacementFile file(path);
  file.write(format_header(header));
  for (const runtime::ValueRef& value : in_order) file.write(encode(value));
  file.commit();
}

#endif

}  // namespace detail

/// An open safetensors file. Its header has been checked; a tensor is mapped and read when it is asked for.
class Safetensors {
 public:
  explicit Safetensors(const std::filesystem::path& path) : reader_(path) {}

  /// Sorted.
  [[nodiscard]] std::vector<std::string> names() const { return detail::keys_of(reader_.tensors()); }
  [[nodiscard]] bool contains(const std::string& name) const { return reader_.tensors().contains(name); }
  [[nodiscard]] Shape shape(const std::string& name) const { return reader_.stored(name).shape; }
  /// The type as it is stored, such as "bfloat16".
  [[nodiscard]] std::string dtype(const std::string& name) const { return reader_.stored(name).type_name(); }
  [[nodiscard]] std::map<std::string, std::string> metadata() const { return reader_.metadata(); }

  /// The tensor `name`, converted to `T`. Floats are never read as integers, and integers must fit.
  template <class T = float>
  [[nodiscard]] Tensor<T> get(const std::string& name, Device device = default_device()) const {
    return Tensor<T>(reader_.read(name, ir::dtype_of<T>, device));
  }

 private:
  detail::SafetensorsReader reader_;
};

/// Opens a safetensors file, whoever wrote it. Throws an `IoError` if it is anything else, or damaged.
inline Safetensors load_safetensors(const std::filesystem::path& path) { return Safetensors(path); }

/// Writes each tensor in row-major order, whatever its layout, with one at a time on the host. `path` holds
/// either what it held or the whole new file.
inline void save_safetensors(const std::filesystem::path& path, const NamedTensors& tensors,
                             const std::map<std::string, std::string>& metadata = {}) {
  detail::write_safetensors(path, detail::handle_of(tensors), metadata);
}

}  // namespace sinter
