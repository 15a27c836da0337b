// The one context of the one device, and what every driver call does first and last.
#pragma once

#include <bit>
#include <chrono>
#include <deque>
#include <functional>
#include <optional>
#include <source_location>

#include "tests/cuda_double/execute.h"
#include "tests/cuda_double/failure.h"

namespace cuda_double {

using Work = std::function<void()>;

inline uintptr_t last_handle = 0;

// The live objects of a kind. A handle is a number that is never given twice.
template <class Handle, class Object>
class Handles {
 public:
  Handle add(Object object) {
    const auto handle = std::bit_cast<Handle>(last_handle += 16);
    objects_.emplace(handle, std::move(object));
    return handle;
  }

  Object& operator[](Handle handle) {
    require(objects_.contains(handle), CUDA_ERROR_INVALID_HANDLE, "the handle is not a live one");
    return objects_.at(handle);
  }

  void remove(Handle handle) {
    (*this)[handle];
    objects_.erase(handle);
  }

  std::map<Handle, Object>& all() { return objects_; }
  size_t size() const { return objects_.size(); }

 private:
  std::map<Handle, Object> objects_;
};

// Its work is done as late as a driver might do it: when the host waits.
struct Stream {
  std::deque<Work> pending;
  std::optional<std::vector<Work>> captured;
  bool capture_is_spoilt = false;
};

struct Mark {
  CUstream stream;
  std::optional<std::chrono::steady_clock::time_point> reached;
};

struct Event {
  bool has_timing;
  std::shared_ptr<Mark> mark;
};

struct Kernel {
  CUmodule module;
  const Function* entry;
  unsigned max_shared_bytes = 48 << 10;
};

struct Module {
  Program program;
  std::map<std::string, CUfunction> kernels;
};

struct Context {
  int retained = 0;
  size_t stack_bytes = 1024;
  Memory memory;
  Handles<CUstream, Stream> streams;
  Handles<CUevent, Event> events;
  Handles<CUmodule, Module> modules;
  Handles<CUfunction, Kernel> kernels;
  Handles<CUgraph, std::vector<Work>> graphs;
  Handles<CUgraphExec, std::vector<Work>> runnables;
};

Context& context();

// Of this thread.
struct ThreadState {
  int pushed = 0;
  CUstream capturing = nullptr;
};

ThreadState& this_thread();

// The number in the variable CUDA_DOUBLE_<name>.
int64_t setting(const std::string& name, int64_t otherwise);

// Each includes those before it.
enum class Needs : uint8_t { nothing, init, context, no_capture };

// Runs the body of a driver call, unless it is made in the wrong state or is chosen to fail.
CUresult serve(Needs needs, const Work& body,
               std::source_location call = std::source_location::current());

void mark_initialized();

// After a fault on the device, each call in the context fails.
bool is_ruined();

}  // namespace cuda_double
