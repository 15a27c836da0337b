#include "taichi/runtime/cpu/heap.h"

#include <sys/mman.h>

#include "taichi/runtime/machine_memory.h"

namespace taichi::runtime::cpu {
namespace {

constexpr auto kReviewPeriod = std::chrono::milliseconds(100);
// A heap that is emptied keeps this much, as it is likely to fill again.
constexpr int64_t kKeptBytes = 256 << 20;

int64_t bytes_to_reserve(const HeapPlan& plan) {
  if (plan.fixed_bytes() > HeapHeader::kMaxBytes) throw std::bad_alloc();
  // Under a limit on address space, leave most of it to the lists, to other trees and to Python.
  const int64_t blocks = std::min(total_memory(), free_address_space() / 8);
  return std::min({plan.most_bytes, plan.fixed_bytes() + blocks, HeapHeader::kMaxBytes});
}

}  // namespace

Heap::Heap(const HeapPlan& plan, Zeroer zero)
    : plan_(plan),
      zero_(std::move(zero)),
      reserved_bytes_(bytes_to_reserve(plan)),
      memory_(plan.header_bytes(reserved_bytes_) + reserved_bytes_ + 2 * plan.zero_bytes,
              Allocation::Touch::sparsely) {
  data_ = memory_.data() + plan.header_bytes(reserved_bytes_) + plan.zero_bytes;
  start_header();
  // Blocks are handed out in order, so once there are many they fill huge pages well.
  const int64_t first = plan.fixed_bytes() + kHugePage;
  const int64_t skipped = first + (-reinterpret_cast<intptr_t>(data_ + first) & (kHugePage - 1));
  if (skipped < reserved_bytes_) madvise(data_ + skipped, reserved_bytes_ - skipped, MADV_HUGEPAGE);
}

void Heap::start_header() {
  std::ranges::copy(plan_.header_for(reserved_bytes_), reinterpret_cast<int32_t*>(memory_.data()));
}

std::vector<int32_t> Heap::read_header() {
  const auto* const words = reinterpret_cast<const int32_t*>(memory_.data());
  return {words, words + plan_.header_words};
}

void Heap::bind(Word* slots, size_t /*byte_offset*/, bool may_grow) {
  write_as(&slots[0], data_);
  write_as(&slots[1], memory_.data());
  // A launch that asks for more than there is must raise, before the system ends the process.
  if (!may_grow || std::chrono::steady_clock::now() - reviewed_ < kReviewPeriod) return;
  reviewed_ = std::chrono::steady_clock::now();
  const int64_t affordable = header().top + available_memory() / HeapHeader::kUnit * 7 / 8;
  header().capacity = static_cast<int32_t>(std::min<int64_t>(header().reserved, affordable));
}

void Heap::clear() {
  const HeapHeader old = header();
  std::byte* const root = data_ + plan_.zero_bytes;
  std::byte* const end = data_ + old.used_bytes();
  // A large root is mostly pages that were never touched, and must stay so.
  const int64_t kept = plan_.root_bytes > kKeptBytes / 32 ? 0 : kKeptBytes;
  std::byte* const middle = root + std::min<int64_t>(end - root, kept);
  zero_({root, middle});
  release_pages(middle, end - middle);
  start_header();
  header().capacity = old.capacity;
  if (middle < end) reviewed_ = {};
}

}  // namespace taichi::runtime::cpu
