// Threads with enough stack for recursive kernels, large local matrices and the compiler.
#pragma once

#include <pthread.h>

#include <functional>

namespace taichi::runtime {

// Like std::jthread, whose stack size we could not choose: under `ulimit -s unlimited` it is 2 MiB.
class Thread {
 public:
  explicit Thread(std::function<void()> work);
  Thread(const Thread&) = delete;
  Thread& operator=(const Thread&) = delete;
  ~Thread();

 private:
  std::function<void()> work_;
  pthread_t handle_{};
};

// Runs `work` here if most of the usual 8 MiB is left, and otherwise on a Thread, and waits for it.
void with_large_stack(const std::function<void()>& work);

}  // namespace taichi::runtime
