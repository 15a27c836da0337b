// Runs kernels on the processor's threads. One launch at a time: the owner holds a lock.
#pragma once

#include <memory>
#include <span>

#include "taichi/runtime/allocation.h"
#include "taichi/runtime/context.h"
#include "taichi/runtime/cpu/copies.h"
#include "taichi/runtime/cpu/thread_pool.h"
#include "taichi/runtime/kernel.h"

namespace taichi::runtime::cpu {

class Device {
 public:
  using Timer = std::function<void(size_t task, double start, double seconds)>;

  Device(int threads, uint64_t seed);

  // `frame` holds the arguments, and afterwards the results. `timer`, if set, hears of each task.
  void launch(const Kernel& kernel, std::span<Word> frame, Context& context,
              const Timer& timer = {});

  // In a forked child, where the workers are gone.
  void forget_threads();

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
  uint64_t random_state_;
  std::unique_ptr<ThreadPool> pool_;
  std::vector<Share> shares_;
  std::vector<Word> yields_;
  std::vector<Copies::Spare> spares_;  // For each thread.
};

}  // namespace taichi::runtime::cpu
