// Zip archives, as far as NumPy uses them: stored or deflated entries, with 32-bit or 64-bit sizes.
#pragma once

#include <sinter/io/file.hpp>
#include <sinter/io/foreign.hpp>
#include <sinter/io/zlib.hpp>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace sinter::detail {
namespace zip {

// The signatures of the records, and the lengths of their fixed parts.
inline constexpr std::string_view local = "PK\3\4", central = "PK\1\2", end = "PK\5\6";
inline constexpr std::string_view end64 = "PK\6\6", locator64 = "PK\6\7";
inline constexpr std::size_t local_bytes = 30, central_bytes = 46, end_bytes = 22, end64_bytes = 56,
                             locator64_bytes = 20;

inline constexpr std::uint16_t stored = 0, deflated = 8;              // Methods.
inline constexpr std::uint16_t is_encrypted = 1, is_utf8 = 1U << 11;  // Flags.
inline constexpr std::uint16_t field64 = 1;                           // The extra field with 64-bit numbers,
inline constexpr std::uint32_t see_field64 = 0xffffffff;              // and what stands in for one of them.

struct Entry {
  std::uint16_t flags = 0, method = 0;
  std::uint32_t crc = 0;
  std::uint64_t size = 0, packed_size = 0, offset = 0;
};

}  // namespace zip

/// Reads the directory at once, and an entry when it is asked for. Trusts nothing in the file.
class ZipReader {
 public:
  explicit ZipReader(const std::filesystem::path& path) : file_(path) {
    const std::string start = file_.read(0, std::min<std::uint64_t>(file_.size(), telltale_bytes));
    if (!start.starts_with(zip::local) && !start.starts_with(zip::end))
      file_.fail("is not a .npz file. It is ", describe_any(start));
    const Bytes directory = find_directory();
    for (std::string_view rest = directory.view(); !rest.empty();) add_entry(rest);
  }

  [[nodiscard]] const InputFile& file() const { return file_; }
  [[nodiscard]] const std::map<std::string, zip::Entry>& entries() const { return entries_; }

  /// The first `count` bytes of an entry, which has at least that many.
  [[nodiscard]] std::string first(const std::string& name, std::uint64_t count) const {
    const zip::Entry& entry = entries_.at(name);
    const std::uint64_t start = data_start(name, entry);
    if (entry.method == zip::stored) return file_.read(start, count);
    return inflated(name, file_.map(start, entry.packed_size, InputFile::Use::start), count);
  }

  /// All of an entry, whose checksum is compared.
  [[nodiscard]] Bytes whole(const std::string& name) const {
    const zip::Entry& entry = entries_.at(name);
    Bytes bytes = file_.map(data_start(name, entry), entry.packed_size);
    if (entry.method == zip::deflated) bytes = Bytes(inflated(name, bytes, entry.size));
    if (Zlib::instance().crc32(bytes.view()) != entry.crc)
      file_.damaged(in_quotes(name), " fails its checksum");
    return bytes;
  }

 private:
  [[nodiscard]] Bytes find_directory() const {
    constexpr std::uint64_t longest_comment = 0xffff, longest_directory = 100'000'000;
    const std::uint64_t tail_size =
        std::min(file_.size(), zip::locator64_bytes + zip::end_bytes + longest_comment);
    const std::string tail = file_.read(file_.size() - tail_size, tail_size);
    const std::size_t at =
        tail.size() < zip::end_bytes ? std::string::npos : tail.rfind(zip::end, tail.size() - zip::end_bytes);
    if (at == std::string::npos) file_.truncated("its zip directory");

    std::uint64_t size = number_at<std::uint32_t>(tail, at + 12),
                  offset = number_at<std::uint32_t>(tail, at + 16);
    std::uint64_t after = file_.size() - tail_size + at;
    if (at >= zip::locator64_bytes && tail.compare(at - zip::locator64_bytes, 4, zip::locator64) == 0) {
      after = number_at<std::uint64_t>(tail, at - zip::locator64_bytes + 8);
      const std::string record = read_record(after, zip::end64, zip::end64_bytes);
      size = number_at<std::uint64_t>(record, 40);
      offset = number_at<std::uint64_t>(record, 48);
    }
    if (offset > after || size != after - offset) malformed();
    if (size > longest_directory)
      file_.damaged("its zip directory claims ", size, " bytes, and the limit is ", longest_directory);
    return file_.map(offset, size);
  }

  /// Takes one record from the front of `rest`.
  void add_entry(std::string_view& rest) {
    const std::string_view record = take(rest, zip::central_bytes);
    if (!record.starts_with(zip::central)) malformed();
    zip::Entry entry{.flags = number_at<std::uint16_t>(record, 8),
                     .method = number_at<std::uint16_t>(record, 10),
                     .crc = number_at<std::uint32_t>(record, 16),
                     .size = number_at<std::uint32_t>(record, 24),
                     .packed_size = number_at<std::uint32_t>(record, 20),
                     .offset = number_at<std::uint32_t>(record, 42)};
    const std::string_view name = take(rest, number_at<std::uint16_t>(record, 28));
    for (std::string_view fields = take(rest, number_at<std::uint16_t>(record, 30)); fields.size() >= 4;) {
      const std::string_view label = take(fields, 4);
      std::string_view field = take(fields, number_at<std::uint16_t>(label, 2));
      if (number_at<std::uint16_t>(label, 0) != zip::field64) continue;
      for (std::uint64_t* number : {&entry.size, &entry.packed_size, &entry.offset}) {
        if (*number == zip::see_field64) *number = number_at<std::uint64_t>(take(field, 8), 0);
      }
    }
    take(rest, number_at<std::uint16_t>(record, 32));  // A comment.
    entries_.insert_or_assign(std::string(name),
                              entry);  // Appending leaves the old one in; Python takes the last.
  }

  [[nodiscard]] std::uint64_t data_start(const std::string& name, const zip::Entry& entry) const {
    if ((entry.flags & zip::is_encrypted) != 0 ||
        (entry.method != zip::stored && entry.method != zip::deflated)) {
      file_.fail("has ", in_quotes(name),
                 " encrypted, or compressed in a way that NumPy never uses. Unzip it, "
                 "and read each array with load_npy.");
    }
    const std::string record = read_record(entry.offset, zip::local, zip::local_bytes);
    const std::uint64_t name_start = entry.offset + zip::local_bytes,
                        name_size = number_at<std::uint16_t>(record, 26);
    const std::uint64_t start = name_start + name_size + number_at<std::uint16_t>(record, 28);
    constexpr std::uint64_t best_ratio = 1032;  // That deflate can reach.
    if (start > file_.size() || entry.packed_size > file_.size() - start ||
        file_.read(name_start, name_size) != name ||
        (entry.method == zip::stored ? entry.size != entry.packed_size
                                     : entry.size / best_ratio > entry.packed_size))
      malformed();
    return start;
  }

  [[nodiscard]] std::string inflated(const std::string& name, const Bytes& packed,
                                     std::uint64_t count) const {
    std::optional<std::string> bytes = Zlib::instance().inflate(packed.view(), count);
    if (!bytes) file_.damaged(in_quotes(name), " does not decompress");
    return std::move(*bytes);
  }

  [[nodiscard]] std::string read_record(std::uint64_t offset, std::string_view signature,
                                        std::size_t size) const {
    if (offset > file_.size() || size > file_.size() - offset) malformed();
    std::string record = file_.read(offset, size);
    if (!record.starts_with(signature)) malformed();
    return record;
  }

  std::string_view take(std::string_view& bytes,
                        std::size_t count) const {  // NOLINT(modernize-use-nodiscard)
    if (count > bytes.size()) malformed();
    return std::exchange(bytes, bytes.substr(count)).substr(0, count);
  }

  [[noreturn]] void malformed() const { file_.damaged("its zip directory is malformed"); }

  InputFile file_;
  std::map<std::string, zip::Entry> entries_;
};

/// Always writes 64-bit sizes, so that small archives test the path that large ones take.
class ZipWriter {
 public:
  explicit ZipWriter(const std::filesystem::path& path) : file_(path) {}

  void add(const std::string& name, std::string_view bytes, bool compress) {
    const std::string deflated = compress ? Zlib::instance().deflate(bytes) : "";
    const std::string_view packed = compress ? deflated : bytes;
    constexpr std::uint16_t first_of_january_1980 = 0x21;  // A fixed date makes the file reproducible.
    const std::string shared = u16(version) + u16(zip::is_utf8) +
                               u16(compress ? zip::deflated : zip::stored) + u16(0) +
                               u16(first_of_january_1980) + u32(Zlib::instance().crc32(bytes)) +
                               u32(zip::see_field64) + u32(zip::see_field64) + u16(name.size());
    const std::string sizes = u64(bytes.size()) + u64(packed.size());
    const std::string local_field = field64(sizes), central_field = field64(sizes + u64(written_));
    constexpr std::size_t comment_disk_and_attributes = 10;
    directory_ += std::string(zip::central) + u16(version) + shared + u16(central_field.size()) +
                  std::string(comment_disk_and_attributes, '\0') + u32(zip::see_field64) + name +
                  central_field;
    ++entries_;
    write(std::string(zip::local) + shared + u16(local_field.size()) + name + local_field);
    write(packed);
  }

  void commit() {
    const std::uint64_t offset = written_, size = directory_.size();
    write(directory_);
    if (entries_ > 0) {  // NumPy knows an empty archive by its starting with the plain end record.
      write(std::string(zip::end64) + u64(zip::end64_bytes - 12) + u16(version) + u16(version) + u64(0) +
            u64(entries_) + u64(entries_) + u64(size) + u64(offset));
      write(std::string(zip::locator64) + u32(0) + u64(offset + size) + u32(1));
    }
    const std::string count = u16(std::min<std::uint64_t>(entries_, 0xffff));
    write(std::string(zip::end) + u32(0) + count + count +
          u32(std::min<std::uint64_t>(size, zip::see_field64)) +
          u32(std::min<std::uint64_t>(offset, zip::see_field64)) + u16(0));
    file_.commit();
  }

 private:
  static constexpr std::uint16_t version = 45;  ///< 4.5 brought the 64-bit sizes.
  static constexpr auto u16 = little_endian<std::uint16_t>;
  static constexpr auto u32 = little_endian<std::uint32_t>;
  static constexpr auto u64 = little_endian<std::uint64_t>;

  static std::string field64(const std::string& numbers) {
    return u16(zip::field64) + u16(numbers.size()) + numbers;
  }

  void write(std::string_view bytes) {
    file_.write(bytes);
    written_ += bytes.size();
  }

  ReplacementFile file_;
  std::string directory_;
  std::uint64_t written_ = 0, entries_ = 0;
};

}  // namespace sinter::detail
