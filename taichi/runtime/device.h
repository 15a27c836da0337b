// What runs kernels and holds their memory. Its owner holds a lock around each call.
#pragma once

#include <memory>
#include <span>
#include <stdexcept>
#include <string>

#include "taichi/runtime/context.h"
#include "taichi/runtime/heap.h"
#include "taichi/runtime/kernel.h"
#include "taichi/runtime/profiler.h"

namespace taichi::runtime {

// A driver is missing or has failed. The text names the cause.
class DeviceError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

inline constexpr const char* kForked =
    "A GPU cannot be used after `fork`. Start the process with the `spawn` method.";

struct Binding {
  std::shared_ptr<Memory> memory;
  int slot;
  size_t byte_offset;
};

// An argument in the host's memory. Its slot has the address of its first element.
struct HostArray {
  int slot;
  std::byte* lowest;
  std::byte* past_highest;
  // Empty unless there are gaps between the elements. Strides are in elements.
  std::span<const int64_t> extents;
  std::span<const int64_t> strides;
  int64_t element_bytes = 0;
};

struct Launch {
  const Kernel& kernel;
  std::span<Word> frame;  // The arguments, and afterwards the results.
  std::span<const Binding> fields;
  std::span<const HostArray> host_arrays;
  bool has_results = false;
  Word tag = 1;  // Comes back with its reports, which on a GPU may be after later launches.
  std::span<const std::string> task_names;  // Only for the profiler.
  std::span<const HostArray> lent_arrays;   // In the memory of the device, by another library.
};

class Device {
 public:
  explicit Device(uint64_t seed) : random_state_(seed) { random_state_ = next_key(); }
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  virtual std::string name() const = 0;

  // Zeroed. Both throw std::bad_alloc.
  virtual std::shared_ptr<Memory> allocate(size_t bytes) = 0;
  virtual std::shared_ptr<Heap> make_heap(const HeapPlan& plan) = 0;

  // Both leave in the context what has been reported so far.
  virtual void launch(const Launch& launch, Context& context) = 0;
  virtual void sync(Context& /*context*/) {}

  // In a forked child, where the threads and the driver are gone.
  virtual void after_fork() = 0;

  Profiler& profiler() { return profiler_; }

 protected:
  // Fills the slots of the fields, and of the key of the random numbers.
  void prepare(const Launch& launch) {
    launch.frame[kRandomKeySlot] = next_key();
    for (const auto& [memory, slot, offset] : launch.fields) {
      memory->bind(&launch.frame[slot], offset, launch.kernel.activates);
    }
  }

 private:
  // SplitMix64.
  uint64_t next_key() {
    uint64_t key = random_state_ += 0x9e3779b97f4a7c15;
    key = (key ^ (key >> 30)) * 0xbf58476d1ce4e5b9;
    key = (key ^ (key >> 27)) * 0x94d049bb133111eb;
    return key ^ (key >> 31);
  }

  uint64_t random_state_;
  Profiler profiler_;
};

}  // namespace taichi::runtime
