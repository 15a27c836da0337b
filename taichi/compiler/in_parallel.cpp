#include "taichi/compiler/in_parallel.h"

#include <atomic>
#include <exception>
#include <list>
#include <vector>

#include "taichi/runtime/stack.h"

namespace taichi::compiler {

void in_parallel(int threads, size_t count, const std::function<void(size_t)>& work) {
  std::vector<std::exception_ptr> errors(count);
  std::atomic<size_t> next = 0;
  const auto take_work = [&] {
    for (size_t k = next++; k < count; k = next++) {
      try {
        work(k);
      } catch (...) {
        errors[k] = std::current_exception();
      }
    }
  };
  {
    std::list<runtime::Thread> helpers;
    while (helpers.size() + 1 < std::min<size_t>(threads, count)) helpers.emplace_back(take_work);
    take_work();
  }
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

}  // namespace taichi::compiler
