#include "taichi/runtime/machine_memory.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>

namespace taichi::runtime {
namespace {

constexpr int64_t kUnlimited = int64_t{1} << 47;

// The number after `name` in one of the kernel's tables, or the file's first word if there is none.
int64_t look_up(const char* path, std::string_view name, int64_t otherwise) {
  std::ifstream file(path);
  for (std::string word; word != name && file >> word;) {
  }
  int64_t number = 0;
  return file >> number ? number : otherwise;
}

}  // namespace

int64_t total_memory() {
  struct sysinfo machine{};
  sysinfo(&machine);
  return static_cast<int64_t>((machine.totalram + machine.totalswap) * machine.mem_unit);
}

int64_t available_memory() {
  const int64_t on_machine = 1024 * (look_up("/proc/meminfo", "MemAvailable:", kUnlimited >> 10) +
                                     look_up("/proc/meminfo", "SwapFree:", 0));
  const int64_t limit = look_up("/sys/fs/cgroup/memory.max", "", kUnlimited);
  if (limit >= kUnlimited) return on_machine;
  return std::clamp<int64_t>(limit - look_up("/sys/fs/cgroup/memory.stat", "anon", 0), 0,
                             on_machine);
}

int64_t free_address_space() {
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur >= kUnlimited) return kUnlimited;
  const int64_t mapped = 1024 * look_up("/proc/self/status", "VmSize:", 0);
  return std::max<int64_t>(static_cast<int64_t>(limit.rlim_cur) - mapped, 0);
}

void release_pages(std::byte* start, size_t bytes) {
  const size_t page = getpagesize();
  const size_t head = std::min(-reinterpret_cast<uintptr_t>(start) % page, bytes);
  const size_t whole = (bytes - head) / page * page;
  std::fill_n(start, head, std::byte{0});
  if (whole > 0 && madvise(start + head, whole, MADV_DONTNEED) != 0) {
    std::fill_n(start + head, whole, std::byte{0});  // The pages are locked.
  }
  std::fill_n(start + head + whole, bytes - head - whole, std::byte{0});
}

}  // namespace taichi::runtime
