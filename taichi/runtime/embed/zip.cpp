// The records are those of PKWARE's APPNOTE. We always write their 64-bit forms, and read both.
#include "taichi/runtime/embed/zip.h"

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <random>
#include <system_error>

#include "taichi/runtime/element.h"

namespace taichi::runtime::embed {
namespace {

constexpr uint32_t kMember = 0x04034b50;
constexpr uint32_t kEntry = 0x02014b50;
constexpr uint32_t kEnd = 0x06054b50;
constexpr uint32_t kWideEnd = 0x06064b50;
constexpr uint32_t kLocator = 0x07064b50;
constexpr uint16_t kWideExtra = 1;
constexpr uint32_t kSeeExtra = UINT32_MAX;
constexpr uint16_t kVersion = 45;
constexpr uint16_t kFirstDay = 0x21;  // 1 January 1980.

void check(bool succeeded) {
  if (!succeeded) throw std::system_error(errno, std::generic_category());
}

void expect(bool holds, const char* otherwise) {
  if (!holds) throw std::invalid_argument(otherwise);
}

// Eight bytes at a time, with a table for each.
uint32_t crc32(std::span<const char> bytes) {
  static const auto kTables = [] {
    std::array<std::array<uint32_t, 256>, 8> tables{};
    for (uint32_t byte = 0; byte < 256; ++byte) {
      uint32_t sum = byte;
      for (auto& table : tables) {
        for (int bit = 0; bit < 8; ++bit) sum = (sum >> 1) ^ ((sum & 1) * 0xedb88320);
        table[byte] = sum;
      }
    }
    return tables;
  }();
  uint32_t sum = UINT32_MAX;
  for (; bytes.size() >= 8; bytes = bytes.subspan(8)) {
    const uint64_t word = read_as<uint64_t>(bytes.data()) ^ sum;
    sum = 0;
    for (int k = 0; k < 8; ++k) sum ^= kTables[7 - k][uint8_t(word >> (8 * k))];
  }
  for (const char byte : bytes) sum = (sum >> 8) ^ kTables[0][uint8_t(sum ^ uint8_t(byte))];
  return ~sum;
}

std::string record(auto... numbers) {
  std::string bytes;
  (bytes.append(reinterpret_cast<const char*>(&numbers), sizeof numbers), ...);
  return bytes;
}

template <class T>
uint64_t number_at(const Bytes& bytes, size_t offset) {
  expect(offset + sizeof(T) <= bytes.size(), "a record is cut short");
  return read_as<T>(bytes.data() + offset);
}

class Reader {
 public:
  explicit Reader(const std::string& path) : file_(std::fopen(path.c_str(), "rbe")) {
    check(file_ != nullptr);
    size_ = std::filesystem::file_size(path);
  }

  std::map<std::string, Bytes> read_members() {
    std::map<std::string, Bytes> members;
    const Bytes directory = read_directory();
    for (size_t at = 0; at < directory.size();) {
      const auto half = [&](size_t offset) { return number_at<uint16_t>(directory, at + offset); };
      const auto word = [&](size_t offset) { return number_at<uint32_t>(directory, at + offset); };
      const size_t extras = 46 + half(28);
      const size_t comment = extras + half(30);
      expect(word(0) == kEntry && at + comment <= directory.size(), "its directory is broken");
      expect(half(10) == 0, "it is compressed");
      std::array places = {word(24), word(20), word(42)};  // Two sizes, and the start.
      for (size_t extra = extras; extra < comment; extra += 4 + half(extra + 2)) {
        size_t next = at + extra + 4;
        for (uint64_t& place : places) {
          if (half(extra) != kWideExtra || place != kSeeExtra) continue;
          place = number_at<uint64_t>(directory, next);
          next += 8;
        }
      }
      const Bytes head = read(places[2], 30);
      Bytes contents =
          read(places[2] + 30 + number_at<uint16_t>(head, 26) + number_at<uint16_t>(head, 28),
               places[0]);
      expect(crc32(contents) == word(16), "a checksum is wrong");
      members[{directory.data() + at + 46, extras - 46}] = std::move(contents);
      at += comment + half(32);
    }
    return members;
  }

 private:
  Bytes read(uint64_t start, uint64_t count) {
    expect(start <= size_ && count <= size_ - start, "it is cut short");
    Bytes bytes(count);
    check(fseeko(file_.get(), static_cast<off_t>(start), SEEK_SET) == 0);
    check(count == 0 || std::fread(bytes.data(), count, 1, file_.get()) == 1);
    return bytes;
  }

  Bytes read_directory() {
    const Bytes end = read(size_ - 22, 22);
    expect(number_at<uint32_t>(end, 0) == kEnd, "it does not end as a ZIP archive does");
    if (const Bytes locator = read(size_ - 42, 20); number_at<uint32_t>(locator, 0) == kLocator) {
      const Bytes wide = read(number_at<uint64_t>(locator, 8), 56);
      return read(number_at<uint64_t>(wide, 48), number_at<uint64_t>(wide, 40));
    }
    return read(number_at<uint32_t>(end, 16), number_at<uint32_t>(end, 12));
  }

  File file_;
  uint64_t size_ = 0;
};

}  // namespace

std::map<std::string, Bytes> read_zip(const std::string& path) {
  return Reader(path).read_members();
}

ZipWriter::ZipWriter(const std::string& path)
    : target_(std::filesystem::weakly_canonical(path)),
      draft_(std::filesystem::path(target_).replace_filename(
          "." + std::to_string(std::random_device()()) + ".partial")),
      file_(std::fopen(draft_.c_str(), "wbxe")) {
  check(file_ != nullptr);
  if (struct stat old{}; stat(target_.c_str(), &old) == 0) fchmod(fileno(file_.get()), old.st_mode);
}

ZipWriter::~ZipWriter() { unlink(draft_.c_str()); }

void ZipWriter::write(std::span<const char> bytes) {
  check(bytes.empty() || std::fwrite(bytes.data(), bytes.size(), 1, file_.get()) == 1);
  written_ += bytes.size();
}

void ZipWriter::add(const std::string& name, std::span<const char> contents) {
  const uint64_t size = contents.size();
  const uint16_t zero = 0;
  const std::string common = record(kVersion, zero, zero, zero, kFirstDay, crc32(contents),
                                    kSeeExtra, kSeeExtra, static_cast<uint16_t>(name.size()));
  directory_ += record(kEntry, kVersion) + common +
                record(uint16_t{28}, zero, zero, zero, uint32_t{0}, kSeeExtra) + name +
                record(kWideExtra, uint16_t{24}, size, size, written_);
  ++members_;
  write(record(kMember) + common + record(uint16_t{20}) + name +
        record(kWideExtra, uint16_t{16}, size, size));
  write(contents);
}

void ZipWriter::finish() {
  const uint64_t start = written_;
  const uint64_t size = directory_.size();
  write(directory_ +
        record(kWideEnd, uint64_t{44}, kVersion, kVersion, uint64_t{0}, members_, members_, size,
               start) +
        record(kLocator, uint32_t{0}, start + size, uint32_t{1}) +
        record(kEnd, uint32_t{0}, kSeeExtra, kSeeExtra, kSeeExtra, uint16_t{0}));
  check(std::fflush(file_.get()) == 0 && fsync(fileno(file_.get())) == 0);
  check(std::rename(draft_.c_str(), target_.c_str()) == 0);
}

}  // namespace taichi::runtime::embed
