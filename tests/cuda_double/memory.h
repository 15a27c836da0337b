// Device memory. Its addresses mean nothing on the host, nor the host's here, and none is reused.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>

namespace cuda_double {

// What memory and registers hold before they are written.
inline constexpr uint64_t kPoison = 0xcdcdcdcdcdcdcdcd;

// A run of addresses, and the bytes behind them.
struct Window {
  uint64_t start = 0;
  size_t size = 0;
  std::byte* bytes = nullptr;

  bool holds(uint64_t address, size_t count) const {
    return address - start < size && count <= size - (address - start);
  }
  std::byte* at(uint64_t address) const { return bytes + (address - start); }
};

class Memory {
 public:
  Window allocate(size_t bytes, bool pinned);
  void free(uint64_t address, bool pinned);

  // The allocation that holds all these bytes, or an empty window.
  Window find(uint64_t address, size_t count) const;
  // The device's address for pinned bytes of the host.
  uint64_t address_of(const void* pinned, size_t count) const;

  size_t used() const { return used_; }  // Not counting pinned memory.
  size_t allocations() const { return allocations_.size(); }

 private:
  struct Allocation {
    Window window;
    bool pinned;
    std::unique_ptr<std::byte[]> owner;
  };

  std::map<uint64_t, Allocation> allocations_;
  uint64_t next_ = uint64_t{1} << 45;
  size_t used_ = 0;
};

}  // namespace cuda_double
