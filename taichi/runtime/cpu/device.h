// Runs kernels on the processor's threads.
#pragma once

#include <memory>
#include <span>

#include "taichi/runtime/allocation.h"
#include "taichi/runtime/context.h"
#include "taichi/runtime/cpu/copies.h"
#include "taichi/runtime/cpu/thread_pool.h"
#include "taichi/runtime/device.h"

namespace taichi::runtime::cpu {

class Device : public runtime::Device {
 public:
  Device(int threads, uint64_t seed);

  std::string name() const override { return "the processor"; }
  std::shared_ptr<Memory> allocate(size_t bytes) override;
  std::shared_ptr<runtime::Heap> make_heap(const HeapPlan& plan) override;
  void launch(const Launch& launch, Context& context) override;
  void after_fork() override;

 private:
  class Loop;

  // Hands out the numbers below `count`. Each thread starts in a share of its own, which it will
  // find in its cache at the next launch, and then helps with the others'.
  template <class Work>
  void for_each(int threads, int64_t count, const Work& work);

  struct alignas(64) Share {
    std::atomic<int64_t> next;
    int64_t end;
  };

  int threads_;
  std::unique_ptr<ThreadPool> pool_;
  std::vector<Share> shares_;
  std::vector<Word> yields_;
  std::vector<Copies::Spare> spares_;  // For each thread.
};

}  // namespace taichi::runtime::cpu
