// Uncompressed ZIP archives, which saved trees are. A library for them would be one more that every
// user must link.
#pragma once

#include <cstdint>
#include <cstdio>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace taichi::runtime::embed {

using Bytes = std::vector<char>;

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

// Both throw std::system_error if the system fails them.

// Throws std::invalid_argument, with the reason, if the file is damaged.
std::map<std::string, Bytes> read_zip(const std::string& path);

// Replaces the file when it has finished, and otherwise leaves it alone.
class ZipWriter {
 public:
  explicit ZipWriter(const std::string& path);
  ZipWriter(const ZipWriter&) = delete;
  ZipWriter& operator=(const ZipWriter&) = delete;
  ~ZipWriter();

  void add(const std::string& name, std::span<const char> contents);
  void finish();

 private:
  void write(std::span<const char> bytes);

  std::string target_;
  std::string draft_;
  File file_;
  uint64_t written_ = 0;
  uint64_t members_ = 0;
  std::string directory_;
};

}  // namespace taichi::runtime::embed
