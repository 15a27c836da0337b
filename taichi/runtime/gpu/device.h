// Runs kernels on a GPU. A launch only records commands, unless the host needs what it gives.
#pragma once

#include "taichi/runtime/device.h"
#include "taichi/runtime/gpu/heap.h"

namespace taichi::runtime::gpu {

// Where kernels leave their reports, in words: see passes/gpu/lower_reports.h.
inline constexpr int64_t kFaultWord = 8;
inline constexpr int64_t kFirstPrintWord = 2048;
inline constexpr int64_t kPrintWords = 2 << 20;

class Device : public runtime::Device {
 public:
  struct Settings {
    uint64_t seed;
    bool waits_for_faults;
    int64_t spare_heap_bytes;
  };

  Device(std::shared_ptr<Driver> driver, const Settings& settings);
  // Commands may still be queued, and must end before the pool frees their memory.
  ~Device() override { queue_.reset(); }

  std::string name() const override { return driver_->properties().name; }
  std::shared_ptr<Memory> allocate(size_t bytes) override;
  std::shared_ptr<runtime::Heap> make_heap(const HeapPlan& plan) override;
  void launch(const Launch& launch, Context& context) override;
  void sync(Context& context) override;
  void after_fork() override;

  // The host's way to the memory that `allocate` gave.
  Queue& queue() { return *queue_; }
  // Whether a kernel has reported something that `sync` would give.
  bool has_reports() const;

 private:
  struct Staged {
    HostArray span;
    std::shared_ptr<Block> block;
    size_t shift;  // Of its lowest element in the block.
    bool written;
  };

  std::vector<Staged> stage(const Launch& launch);
  int64_t count_blocks(const Task& task, std::span<const Word> frame, double& work) const;
  void dispatch(const Launch& launch, size_t number);
  void take_reports(Context& context);

  std::shared_ptr<Driver> driver_;
  Settings settings_;
  std::unique_ptr<Buffer> mailbox_;
  std::shared_ptr<Queue> queue_;
  Pool pool_;
  std::shared_ptr<Block> frame_;
  std::vector<std::weak_ptr<Heap>> heaps_;
  std::vector<Word> pushed_;
  std::vector<Touch> touches_;
};

}  // namespace taichi::runtime::gpu
