// Each thread but the first adds into zeroed copies of a task's scatter targets.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "taichi/runtime/allocation.h"
#include "taichi/runtime/kernel.h"

namespace taichi::runtime::cpu {

class Copies {
 public:
  // A thread's memory for them, which is all zeros between tasks.
  struct Spare {
    std::unique_ptr<Allocation> fields;
    std::vector<std::unique_ptr<Allocation>> heaps;
  };

  struct Target {
    Element element;
    int slot;
    size_t bytes;
  };

  Copies(const Task& task, std::span<Word> frame, std::span<Spare> spares);

  size_t expected_bytes() const;  // For each thread.

  // Gives the threads frames in which their copies stand for the targets. Returns how many
  // it could serve.
  int lend(int threads);
  Word* frame_of(int thread) {
    return thread == 0 || frames_.empty() ? frame_.data() : &frames_[(thread - 1) * frame_.size()];
  }

  // After the task, all of each target must be drained. Stretches may be drained in parallel.
  std::vector<Target> targets() const;
  void drain(const Target& target, size_t start, size_t bytes);
  void finish();

 private:
  size_t field_bytes() const;
  size_t heap_bytes() const;

  const Task& task_;
  std::span<Word> frame_;
  std::span<Spare> spares_;
  int threads_ = 1;
  std::vector<Word> frames_;
};

}  // namespace taichi::runtime::cpu
