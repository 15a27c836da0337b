#include "taichi/runtime/heap.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "taichi/runtime/machine_memory.h"

namespace taichi::runtime {
namespace {

constexpr int64_t kUnit = Ledger::kUnit;
// Handles are i32, and the top must not wrap around while many threads push it past the capacity.
constexpr int64_t kMaxBytes = int64_t{112} << 30;
constexpr auto kReviewPeriod = std::chrono::milliseconds(100);
// A heap that is emptied keeps this much, as it is likely to fill again.
constexpr int64_t kKeptBytes = 256 << 20;
constexpr int64_t kHugePage = 2 << 20;

int64_t round_up(int64_t bytes, int64_t unit) { return (bytes + unit - 1) / unit * unit; }

int64_t room_of(const HeapPlan::List& list, int64_t reserved_bytes) {
  const double units = static_cast<double>(reserved_bytes) / kUnit;
  return static_cast<int64_t>(std::min({list.total, list.per_unit * units + 1, double{INT32_MAX}}));
}

int64_t ledger_bytes(const HeapPlan& plan, int64_t reserved_bytes) {
  int64_t bytes = round_up(int64_t{4} * plan.ledger_words, kUnit);
  for (const HeapPlan::List& list : plan.lists) {
    bytes += round_up(room_of(list, reserved_bytes) * list.entry_bytes, kUnit);
  }
  return bytes;
}

int64_t bytes_to_reserve(const HeapPlan& plan) {
  const int64_t fixed = plan.zero_bytes + plan.root_bytes;
  // Under a limit on address space, leave most of it to the lists, to other trees and to Python.
  const int64_t blocks = std::min(total_memory(), free_address_space() / 8);
  if (fixed > kMaxBytes) throw std::bad_alloc();
  return round_up(std::min({plan.most_bytes, fixed + blocks, kMaxBytes}), kUnit);
}

}  // namespace

Heap::Heap(const HeapPlan& plan) : Heap(plan, bytes_to_reserve(plan)) {}

Heap::Heap(const HeapPlan& plan, int64_t reserved_bytes)
    : Allocation(ledger_bytes(plan, reserved_bytes) + reserved_bytes + 2 * plan.zero_bytes,
                 Touch::sparsely),
      plan_(plan),
      reserved_bytes_(reserved_bytes),
      blocks_(data() + ledger_bytes(plan, reserved_bytes) + plan.zero_bytes) {
  start_ledger();
  // Blocks are handed out in order, so once there are many they fill huge pages well.
  const auto first = reinterpret_cast<intptr_t>(blocks_ + plan.zero_bytes + plan.root_bytes);
  const int64_t skipped =
      round_up(first + kHugePage, kHugePage) - reinterpret_cast<intptr_t>(blocks_);
  if (skipped < reserved_bytes) madvise(blocks_ + skipped, reserved_bytes - skipped, MADV_HUGEPAGE);
}

void Heap::start_ledger() {
  auto* const words = reinterpret_cast<int32_t*>(data());
  std::fill_n(words, plan_.ledger_words, 0);
  int64_t place = round_up(int64_t{4} * plan_.ledger_words, kUnit);
  for (const HeapPlan::List& list : plan_.lists) {
    const int64_t room = room_of(list, reserved_bytes_);
    words[list.place_word] = static_cast<int32_t>(place / kUnit);
    if (list.room_word > 0) words[list.room_word] = static_cast<int32_t>(room);
    place += round_up(room * list.entry_bytes, kUnit);
  }
  Ledger& ledger = *reinterpret_cast<Ledger*>(data());
  ledger.top = static_cast<int32_t>(round_up(plan_.zero_bytes + plan_.root_bytes, kUnit) / kUnit);
  ledger.reserved = static_cast<int32_t>(reserved_bytes_ / kUnit);
}

void Heap::bind(Word* slots, size_t /*byte_offset*/) {
  write_as(&slots[0], blocks_);
  write_as(&slots[1], data());
  // A launch that asks for more than there is must raise, before the system ends the process.
  const auto now = std::chrono::steady_clock::now();
  if (now - reviewed_ < kReviewPeriod) return;
  reviewed_ = now;
  Ledger& ledger = *reinterpret_cast<Ledger*>(data());
  const int64_t affordable = ledger.top + available_memory() / kUnit * 7 / 8;
  ledger.capacity = static_cast<int32_t>(std::min<int64_t>(ledger.reserved, affordable));
}

void Heap::clear() {
  const Ledger old = ledger();
  std::byte* const root = blocks_ + plan_.zero_bytes;
  std::byte* const end = blocks_ + old.used_bytes();
  // A large root is mostly pages that were never touched, and must stay so.
  const int64_t kept = plan_.root_bytes > kKeptBytes / 32 ? 0 : kKeptBytes;
  std::byte* const middle = root + std::min<int64_t>(end - root, kept);
  std::fill(root, middle, std::byte{0});
  release_pages(middle, end - middle);
  start_ledger();
  reinterpret_cast<Ledger*>(data())->capacity = old.capacity;
  if (middle < end) reviewed_ = {};
}

}  // namespace taichi::runtime
