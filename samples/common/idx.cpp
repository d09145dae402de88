#include "idx.hpp"

#include <string_view>

namespace samples {
namespace {

/// The first four bytes are two zeros, the code of the element type, and the rank.
int read_rank(Stream& stream) {
  constexpr std::uint8_t unsigned_bytes = 0x08;
  const Bytes magic = stream.read(4);
  const std::string_view start(reinterpret_cast<const char*>(magic.data()), magic.size());
  if (start.empty()) stream.fail("is empty");
  if (start.starts_with('<')) stream.fail("is a web page, not an IDX file");
  if (start.starts_with("vers")) stream.fail("is a Git LFS pointer, not an IDX file");
  if (start.starts_with("\x1f\x8b")) stream.fail("was gzipped twice");
  if (magic.size() < 4 || magic[0] != 0 || magic[1] != 0 || magic[3] == 0) stream.fail("is not an IDX file");
  if (magic[2] != unsigned_bytes) stream.fail("does not hold unsigned bytes");
  return magic[3];
}

}  // namespace

ByteArray read_idx(const std::filesystem::path& path) {
  Stream stream(path);
  sinter::Shape shape;
  for (int axes = read_rank(stream); axes > 0; --axes) {
    const Bytes digits = stream.read(4);
    if (digits.size() < 4) stream.fail("is truncated");
    std::int64_t extent = 0;
    for (const std::uint8_t byte : digits) extent = extent << 8 | byte;  // Big-endian.
    shape.push_back(extent);
  }
  try {
    sinter::ir::require_possible(shape, "read_idx");
  } catch (const sinter::ShapeError&) {
    stream.fail("is damaged: it claims the shape ", shape);
  }
  // Asking for one byte too many makes zlib reach the end and verify the checksum.
  const auto count = static_cast<std::size_t>(shape.elements());
  ByteArray array{shape, stream.read(count + 1)};
  if (array.elements.size() < count) stream.fail("is truncated");
  if (array.elements.size() > count) stream.fail("is damaged: it is longer than its shape ", shape, " needs");
  return array;
}

}  // namespace samples
