// Hands out the device's memory. Drivers allow few allocations, so small blocks share one.
#pragma once

#include <mutex>

#include "taichi/runtime/gpu/queue.h"
#include "taichi/runtime/memory.h"

namespace taichi::runtime::gpu {

class Block;

class Pool {
 public:
  Pool(std::shared_ptr<Driver> driver, Queue& queue) : driver_(std::move(driver)), queue_(queue) {}

  // Its contents are undefined. Throws std::bad_alloc.
  std::shared_ptr<Block> allocate(size_t bytes);

  // Frees the blocks that have been dropped, once the commands so far have run.
  void collect();

 private:
  friend class Block;

  struct Piece {
    std::shared_ptr<Buffer> buffer;
    size_t offset;
    size_t size;
  };

  // A block may be dropped on any thread, and after the pool is gone.
  struct Bin {
    std::mutex mutex;
    std::vector<Piece> pieces;
  };

  Piece take(size_t bytes);
  void release_idle_slabs();

  std::shared_ptr<Driver> driver_;
  Queue& queue_;
  std::shared_ptr<Bin> dropped_ = std::make_shared<Bin>();
  std::shared_ptr<std::map<size_t, std::vector<Piece>>> free_ =
      std::make_shared<std::map<size_t, std::vector<Piece>>>();  // By size.
  size_t collected_bytes_ = 0;  // Since the pool last waited for them.
};

class Block : public Memory {
 public:
  Block(Pool::Piece piece, size_t bytes, std::shared_ptr<Pool::Bin> bin);
  ~Block() override;

  Spot spot() const { return {piece_.buffer.get(), piece_.offset}; }

 private:
  Pool::Piece piece_;
  std::shared_ptr<Pool::Bin> bin_;
};

}  // namespace taichi::runtime::gpu
