#include "taichi/runtime/gpu/pool.h"

#include <bit>
#include <utility>

namespace taichi::runtime::gpu {
namespace {

constexpr size_t kMinBlockBytes = 256;
constexpr size_t kMaxSharedBytes = 4 << 20;
constexpr size_t kMaxLingeringBytes = 64 << 20;

// Four sizes to each power of two.
size_t size_class(size_t bytes) {
  const size_t step = std::max(std::bit_floor(bytes) / 4, kMinBlockBytes);
  return std::max((bytes + step - 1) / step * step, kMinBlockBytes);
}

}  // namespace

Block::Block(Pool::Piece piece, size_t bytes, std::shared_ptr<Pool::Bin> bin)
    : piece_(std::move(piece)), bin_(std::move(bin)) {
  data_ = std::bit_cast<std::byte*>(spot().address());
  size_ = bytes;
}

Block::~Block() {
  const std::scoped_lock lock(bin_->mutex);
  bin_->pieces.push_back(std::move(piece_));
}

void Pool::collect() {
  std::vector<Piece> pieces;
  {
    const std::scoped_lock lock(dropped_->mutex);
    pieces.swap(dropped_->pieces);
  }
  if (pieces.empty()) return;
  for (const Piece& piece : pieces) collected_bytes_ += piece.size;
  queue_.afterwards([pieces = std::move(pieces), free = free_] {
    for (const Piece& piece : pieces) {
      if (piece.size <= kMaxSharedBytes) (*free)[piece.size].push_back(piece);
    }
  });
}

Pool::Piece Pool::take(size_t bytes) {
  if (bytes > kMaxSharedBytes) {
    const size_t size = (bytes + kMinBlockBytes - 1) / kMinBlockBytes * kMinBlockBytes;
    return {driver_->allocate(size, false), 0, size};
  }
  const size_t size = size_class(bytes);
  std::vector<Piece>& spare = (*free_)[size];
  if (spare.empty()) {
    const size_t count = std::max<size_t>((1 << 20) / size, 4);
    const std::shared_ptr<Buffer> slab = driver_->allocate(count * size, false);
    for (size_t k = count; k-- > 0;) spare.push_back({slab, k * size, size});
  }
  Piece piece = std::move(spare.back());
  spare.pop_back();
  return piece;
}

void Pool::release_idle_slabs() {
  for (auto& [size, spare] : *free_) {
    std::map<const Buffer*, size_t> used;
    for (const Piece& piece : spare)
      used.try_emplace(piece.buffer.get(), piece.buffer->size).first->second -= size;
    std::erase_if(spare, [&](const Piece& piece) { return used[piece.buffer.get()] == 0; });
  }
}

std::shared_ptr<Block> Pool::allocate(size_t bytes) {
  if (bytes > driver_->properties().largest_buffer) throw OutOfMemory();
  const auto wait_for_dropped = [&] {
    queue_.finish();
    collected_bytes_ = 0;
  };
  collect();
  if (collected_bytes_ > kMaxLingeringBytes) wait_for_dropped();
  try {
    return std::make_shared<Block>(take(bytes), bytes, dropped_);
  } catch (const std::bad_alloc&) {
    wait_for_dropped();
    release_idle_slabs();
    return std::make_shared<Block>(take(bytes), bytes, dropped_);
  }
}

}  // namespace taichi::runtime::gpu
