#include "tests/cuda_double/memory.h"

#include <cstring>

#include "tests/cuda_double/failure.h"

namespace cuda_double {

Window Memory::allocate(size_t bytes, bool pinned) {
  constexpr uint64_t kGap = 1 << 20;
  constexpr uint64_t kPromisedAlignment = 256;
  require(bytes > 0, CUDA_ERROR_INVALID_VALUE, "an allocation of no bytes");
  auto owner = std::make_unique_for_overwrite<std::byte[]>(bytes);
  std::memset(owner.get(), kPoison & 0xff, bytes);
  const Window window{next_ + kPromisedAlignment, bytes, owner.get()};
  allocations_[window.start] = {window, pinned, std::move(owner)};
  next_ += (bytes / kGap + 2) * kGap;
  if (!pinned) used_ += bytes;
  return window;
}

void Memory::free(uint64_t address, bool pinned) {
  const auto found = allocations_.find(address);
  require(found != allocations_.end() && found->second.pinned == pinned, CUDA_ERROR_INVALID_VALUE,
          "this memory was not allocated in that way");
  if (!pinned) used_ -= found->second.window.size;
  allocations_.erase(found);
}

Window Memory::find(uint64_t address, size_t count) const {
  const auto after = allocations_.upper_bound(address);
  if (after == allocations_.begin()) return {};
  const Window& window = std::prev(after)->second.window;
  return window.holds(address, count) ? window : Window{};
}

uint64_t Memory::address_of(const void* pinned, size_t count) const {
  for (const auto& [start, allocation] : allocations_) {
    const uint64_t address = start + reinterpret_cast<uintptr_t>(pinned) -
                             reinterpret_cast<uintptr_t>(allocation.window.bytes);
    if (allocation.pinned && allocation.window.holds(address, count)) return address;
  }
  throw Failure{CUDA_ERROR_INVALID_VALUE, "this host memory is not pinned"};
}

}  // namespace cuda_double
