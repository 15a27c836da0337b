// Lets Ctrl-C stop a launch.
#pragma once

#include <csignal>

#include "taichi/runtime/context.h"

namespace taichi::python {

// While it lives, SIGINT stops the context and then reaches Python as usual. It does nothing unless
// Python would raise KeyboardInterrupt here: a program with its own handler expects whole launches.
// Make it while holding Python's lock.
class InterruptWatch {
 public:
  explicit InterruptWatch(runtime::Context& context);
  InterruptWatch(const InterruptWatch&) = delete;
  InterruptWatch& operator=(const InterruptWatch&) = delete;
  ~InterruptWatch();

 private:
  bool watching_ = false;
  struct sigaction previous_{};
};

}  // namespace taichi::python
