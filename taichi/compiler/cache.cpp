#include "taichi/compiler/cache.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/BLAKE3.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <random>
#include <sstream>

#include "taichi/runtime/archive.h"

namespace taichi::compiler {
namespace {

namespace fs = std::filesystem;

constexpr size_t kDigestLength = 32;
constexpr const char* kSuffix = ".kernel";

}  // namespace

std::string digest(std::string_view text) {
  return llvm::toHex(llvm::BLAKE3::hash<kDigestLength / 2>(llvm::arrayRefFromStringRef(text)),
                     true);
}

std::optional<CacheEntry> Cache::find(const std::string& key) const {
  const fs::path path = folder_ / (key + kSuffix);
  std::ostringstream file;
  file << std::ifstream(path, std::ios::binary).rdbuf();
  const std::string contents = std::move(file).str();
  if (contents.size() < kDigestLength) return std::nullopt;
  const std::string payload = contents.substr(kDigestLength);
  if (!contents.starts_with(digest(key + payload))) return std::nullopt;

  std::error_code ignored;
  fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
  return runtime::from_bytes<CacheEntry>(payload);
}

void Cache::store(const std::string& key, CacheEntry entry) const {
  const std::string payload = runtime::to_bytes(std::move(entry));

  std::error_code error;
  fs::create_directories(folder_, error);
  const fs::path draft = folder_ / (key + "." + std::to_string(std::random_device()()) + kSuffix);
  std::ofstream file(draft, std::ios::binary);
  file << digest(key + payload) << payload;
  file.close();
  if (file) fs::rename(draft, folder_ / (key + kSuffix), error);
  if (!file || error) fs::remove(draft, error);

  // Listing the folder is slow: once for each process, and again whenever it may have grown much.
  // These outlive us, as each `ti.init` makes a new Cache.
  static std::atomic<uint64_t> last_settings;
  static std::atomic<uint64_t> written_since_trim;
  const uint64_t settings = fs::hash_value(folder_) ^ max_bytes_;
  written_since_trim += payload.size();
  if (last_settings.exchange(settings) == settings && written_since_trim < max_bytes_ / 8) return;
  written_since_trim = 0;
  trim();
}

// Removes the entries that were used longest ago. The folder may hold other files, which are not
// ours.
void Cache::trim() const {
  std::vector<std::tuple<fs::file_time_type, uint64_t, fs::path>> entries;
  uint64_t total = 0;
  std::error_code error;
  for (fs::directory_iterator file(folder_, error); !error && file != end(file);
       file.increment(error)) {
    const std::string name = file->path().filename();
    if (name.find_first_not_of("0123456789abcdef") != kDigestLength || !name.ends_with(kSuffix))
      continue;
    std::error_code gone;
    const uint64_t size = file->file_size(gone);
    if (gone) continue;
    entries.emplace_back(file->last_write_time(gone), size, file->path());
    total += size;
  }
  std::ranges::sort(entries);
  for (const auto& [time, size, path] : entries) {
    if (total <= max_bytes_) break;
    fs::remove(path, error);
    total -= size;
  }
}

}  // namespace taichi::compiler
