// Threads that spin for a moment after each job, and then sleep.
#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <string>

#include "taichi/runtime/stack.h"

namespace taichi::runtime::cpu {

// The processors that this process may run on, and that its container's quota keeps busy.
int available_threads(const std::string& cgroups = "/sys/fs/cgroup");

class ThreadPool {
 public:
  using Job = std::function<void(int thread)>;

  ThreadPool() = default;
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  // Runs `job(0)` here, and offers `job(1)` to `job(threads - 1)` to workers until that returns. A
  // worker may come late or not at all, so each call must go on until no work is left to take.
  void run(int threads, const Job& job);

 private:
  void serve(int thread);

  std::list<Thread> workers_;
  alignas(64) std::atomic<uint32_t> round_ = 0;
  std::atomic<const Job*> job_ = nullptr;
  std::atomic<int> threads_ = 0;
  std::atomic<bool> closing_ = false;
  alignas(64) std::atomic<int> busy_ = 0;
};

}  // namespace taichi::runtime::cpu
