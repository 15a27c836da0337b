// Compiled kernels on disk. Whatever goes wrong with a file is a miss, never an error.
//
// An entry is written whole under a name of its own and then renamed, so processes need no locks.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "taichi/runtime/kernel.h"

namespace taichi::compiler {

// 32 hex digits that stand for the text.
std::string digest(std::string_view text);

struct CacheEntry {
  runtime::Kernel kernel;
  std::vector<std::string> objects;
};

// The layout may change with every build, since the build is part of the key.
void transfer(auto& archive, CacheEntry& entry) { archive(entry.kernel, entry.objects); }

class Cache {
 public:
  Cache(std::filesystem::path folder, uint64_t max_bytes)
      : folder_(std::move(folder)), max_bytes_(max_bytes) {}

  std::optional<CacheEntry> find(const std::string& key) const;
  void store(const std::string& key, CacheEntry entry) const;

 private:
  void trim() const;

  std::filesystem::path folder_;
  uint64_t max_bytes_;
};

}  // namespace taichi::compiler
