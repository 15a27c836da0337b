#include "taichi/runtime/allocation.h"

#include <sys/mman.h>

#include <cstdint>
#include <cstdlib>
#include <new>

namespace taichi::runtime {
namespace {

constexpr size_t kLine = 64;
constexpr size_t kMinMappedBytes = 256 << 10;
constexpr size_t kMaxBytes = size_t{1} << 47;  // The address space.
constexpr size_t kStaggerLines = 509;

std::byte* align_up(void* address, size_t alignment) {
  return static_cast<std::byte*>(address) + (-reinterpret_cast<uintptr_t>(address) % alignment);
}

}  // namespace

Allocation::Allocation(size_t bytes, Touch touch) {
  size_ = bytes;
  if (bytes > kMaxBytes) throw std::bad_alloc();
  if (bytes < kMinMappedBytes) {
    block_ = std::calloc(1, bytes + 2 * kPadding + kLine);
    if (block_ == nullptr) throw std::bad_alloc();
    data_ = align_up(block_, kLine) + kPadding;
    return;
  }

  const size_t alignment = bytes >= kHugePage ? kHugePage : kLine;
  mapped_bytes_ = bytes + 2 * kPadding + alignment + kStaggerLines * kLine;
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | (touch == Touch::wholly ? 0 : MAP_NORESERVE);
  block_ = mmap(nullptr, mapped_bytes_, PROT_READ | PROT_WRITE, flags, -1, 0);
  if (block_ == MAP_FAILED) throw std::bad_alloc();
  if (alignment == kHugePage)
    madvise(block_, mapped_bytes_, touch == Touch::sparsely ? MADV_NOHUGEPAGE : MADV_HUGEPAGE);
  // Fields are walked in step. If all began on a page, their elements would share cache sets.
  const size_t stagger = (reinterpret_cast<uintptr_t>(block_) >> 12) * 37 % kStaggerLines;
  data_ = align_up(block_, alignment) + kPadding + stagger * kLine;
}

Allocation::~Allocation() {
  if (mapped_bytes_ == 0) {
    std::free(block_);
  } else {
    munmap(block_, mapped_bytes_);
  }
}

}  // namespace taichi::runtime
