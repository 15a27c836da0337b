#include "taichi/runtime/stack.h"

#include <cstdint>
#include <future>
#include <system_error>

namespace taichi::runtime {
namespace {

constexpr size_t kThreadStackBytes = 16 << 20;
constexpr size_t kNeededStackBytes = 15 << 19;

uintptr_t lowest_stack_address() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return UINTPTR_MAX - kNeededStackBytes;
  void* lowest = nullptr;
  size_t size = 0;
  pthread_attr_getstack(&attributes, &lowest, &size);
  pthread_attr_destroy(&attributes);
  return reinterpret_cast<uintptr_t>(lowest);
}

}  // namespace

Thread::Thread(std::function<void()> work) : work_(std::move(work)) {
  const auto start = [](void* self) -> void* {
    static_cast<Thread*>(self)->work_();
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kThreadStackBytes);
  const int error = pthread_create(&handle_, &attributes, start, this);
  pthread_attr_destroy(&attributes);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot start a thread");
}

Thread::~Thread() { pthread_join(handle_, nullptr); }

void with_large_stack(const std::function<void()>& work) {
  thread_local const uintptr_t lowest = lowest_stack_address();
  if (reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) >= lowest + kNeededStackBytes) {
    work();
    return;
  }
  std::packaged_task<void()> task(work);
  std::future<void> done = task.get_future();
  const Thread thread(std::ref(task));
  done.get();
}

}  // namespace taichi::runtime
