// What the tasks of one launch tell the host, and the flag that stops them.
#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <vector>

#include "taichi/runtime/element.h"

namespace taichi::runtime {

inline constexpr int kStackOverflow = 6;  // The one fault after which a launch cannot go on.

inline constexpr int kLostPrints = 255;  // A GPU had no room for them all.

struct Report {
  int fault;  // An ir::Fault, or zero for a print.
  int site;
  std::vector<Word> values;
  Word tag = 0;  // Of its launch. Zero for the current one.
};

class Context {
 public:
  explicit Context(bool stop_at_fault) : stop_at_fault_(stop_at_fault) {}

  // Safe in a signal handler.
  void stop() { stopped_.store(true, std::memory_order_relaxed); }
  bool stopped() const { return stopped_.load(std::memory_order_relaxed); }

  // Generated code calls this, from any thread.
  static void report(Context* context, int fault, int site, const Word* values, int count) noexcept;

  // Keeps every print, and the first fault. Not for several threads.
  void add(Report report);

  const std::vector<Report>& prints() const { return prints_; }
  const std::optional<Report>& first_fault() const { return first_fault_; }
  bool out_of_memory() const { return out_of_memory_; }

 private:
  std::atomic<bool> stopped_ = false;  // Generated code reads the first byte of a context.
  std::atomic<bool> failed_ = false;
  bool stop_at_fault_;
  bool out_of_memory_ = false;
  std::mutex mutex_;
  std::vector<Report> prints_;
  std::optional<Report> first_fault_;
};

}  // namespace taichi::runtime
