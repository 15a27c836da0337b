// The memory of fields and ndarrays, on any device.
#pragma once

#include <vector>

#include "taichi/runtime/element.h"

namespace taichi::runtime {

class Memory {
 public:
  Memory() = default;
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  virtual ~Memory() = default;

  // Aligned to a cache line. Only kernels may follow it, unless the memory `is_host`.
  std::byte* data() const { return data_; }
  size_t size() const { return size_; }
  virtual bool is_host() const { return false; }

  // Tells a launch where it is. `may_grow` says that the kernel activates cells of some tree.
  virtual void bind(Word* slots, size_t byte_offset, bool /*may_grow*/) {
    write_as(slots, data_ + byte_offset);
  }

  // Its address, for another library, which from now on may write to it at any time.
  std::byte* share() {
    shared_ = true;
    return data_;
  }
  bool shared() const { return shared_; }

  // Its fields were destroyed. Views may keep the memory, but no kernel may use it.
  void retire() { retired_ = true; }
  bool retired() const { return retired_; }

 protected:
  std::byte* data_ = nullptr;
  size_t size_ = 0;

 private:
  bool shared_ = false;
  bool retired_ = false;
};

}  // namespace taichi::runtime
