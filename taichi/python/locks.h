// Python's lock and a program's, taken so that they cannot wait for each other.
#pragma once

#include <mutex>

#include "taichi/python/bindings.h"

namespace taichi::python {

// Lets other Python threads run while it lives.
class WithoutPython {
 public:
  WithoutPython() = default;
  WithoutPython(const WithoutPython&) = delete;
  WithoutPython& operator=(const WithoutPython&) = delete;
  ~WithoutPython() {
    unless_shutting_down([&] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

// Takes a program's lock. Its holder may need Python's, so we let go of that while we wait.
inline std::unique_lock<std::mutex> take(std::mutex& mutex) {
  std::unique_lock lock(mutex, std::try_to_lock);
  if (!lock) {
    const WithoutPython unlocked;
    lock.lock();
  }
  return lock;
}

// For long work, which needs a program's lock and not Python's.
template <class Work>
void run_with_program_lock(std::mutex& mutex, const Work& work) {
  const WithoutPython unlocked;
  const std::scoped_lock lock(mutex);
  work();
}

}  // namespace taichi::python
