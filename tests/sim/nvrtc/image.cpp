#include "nvrtc/image.hpp"

#include "fault.hpp"

#include <elf.h>

#include <algorithm>
#include <cstring>

namespace sim {
namespace {

constexpr std::string_view marker = "// PTX for sinter-sim\n";

template <class T>
T read_at(const char* file, std::size_t offset) {
  T value;
  std::memcpy(&value, file + offset, sizeof(T));
  return value;
}

Elf64_Shdr section(const char* file, std::size_t index) {
  const auto header = read_at<Elf64_Ehdr>(file, 0);
  return read_at<Elf64_Shdr>(file, header.e_shoff + index * header.e_shentsize);
}

/// The driver is not told an image's size, so it has to come from the headers.
std::size_t elf_size(const char* file) {
  const auto header = read_at<Elf64_Ehdr>(file, 0);
  std::size_t size = std::max(header.e_shoff + std::size_t{header.e_shnum} * header.e_shentsize,
                              header.e_phoff + std::size_t{header.e_phnum} * header.e_phentsize);
  for (std::size_t index = 0; index < header.e_shnum; ++index) {
    const Elf64_Shdr part = section(file, index);
    if (part.sh_type == SHT_PROGBITS) size = std::max(size, part.sh_offset + part.sh_size);
  }
  return size;
}

}  // namespace

std::string attach_ptx(std::string_view cubin, std::string_view ptx) {
  std::string image(cubin);
  image.resize(elf_size(image.c_str()));
  return image.append(marker).append(ptx).append(1, '\0');
}

Image::Image(const void* data) {
  const auto* text = static_cast<const char*>(data);
  if (std::strncmp(text, ELFMAG, SELFMAG) != 0) {
    ptx_ = text;
    if (ptx_.find(".target") == std::string_view::npos) throw Refusal{CUDA_ERROR_INVALID_IMAGE};
    return;
  }
  cubin_ = {text, elf_size(text)};
  if (std::strncmp(cubin_.end(), marker.data(), marker.size()) != 0) {
    fail(CUDA_ERROR_INVALID_IMAGE,
         "this CUBIN carries no PTX, so it was not compiled under the simulator. If it came from a kernel "
         "cache, give the simulator a cache of its own.");
  }
  ptx_ = cubin_.end() + marker.size();
}

int Image::registers_of(std::string_view kernel) const {
  if (!is_cubin()) return 0;
  // The section .nv.info is a list of attributes. Those of the sized format are followed by a payload.
  struct Attribute {
    std::uint8_t format, kind;
    std::uint16_t payload_bytes;
  };
  struct RegisterCount {
    std::uint32_t symbol, registers;
  };
  constexpr std::uint8_t sized_format = 4;
  constexpr std::uint8_t register_count_kind = 0x2f;

  const char* file = cubin_.data();
  const auto header = read_at<Elf64_Ehdr>(file, 0);
  const auto string_in = [&](std::size_t table, std::size_t offset) {
    return std::string_view(file + section(file, table).sh_offset + offset);
  };
  for (std::size_t index = 0; index < header.e_shnum; ++index) {
    const Elf64_Shdr info = section(file, index);
    if (string_in(header.e_shstrndx, info.sh_name) != ".nv.info") continue;
    const Elf64_Shdr symbols = section(file, info.sh_link);
    for (std::size_t at = info.sh_offset; at < info.sh_offset + info.sh_size;) {
      const auto attribute = read_at<Attribute>(file, at);
      at += sizeof(Attribute);
      if (attribute.format != sized_format) continue;
      if (attribute.kind == register_count_kind) {
        const auto count = read_at<RegisterCount>(file, at);
        const auto symbol = read_at<Elf64_Sym>(file, symbols.sh_offset + count.symbol * sizeof(Elf64_Sym));
        if (string_in(symbols.sh_link, symbol.st_name) == kernel) return static_cast<int>(count.registers);
      }
      at += attribute.payload_bytes;
    }
  }
  return 0;
}

}  // namespace sim
