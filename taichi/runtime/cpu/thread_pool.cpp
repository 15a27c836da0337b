#include "taichi/runtime/cpu/thread_pool.h"

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <thread>

#include "taichi/runtime/spin.h"

namespace taichi::runtime::cpu {
namespace {

// Long enough to bridge the Python between two launches. Waking a sleeper takes about 50 us.
constexpr auto kSpinTime = std::chrono::microseconds(300);

int allowed_processors() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

}  // namespace

// Threads beyond the quota would spend it in part of each period, and all be paused for the rest.
int available_threads(const std::string& cgroups) {
  int64_t quota = 0;  // Without one, version 2 says "max", and version 1 says -1.
  int64_t period = 0;
  std::ifstream(cgroups + "/cpu/cpu.cfs_quota_us") >> quota;
  std::ifstream(cgroups + "/cpu/cpu.cfs_period_us") >> period;
  std::ifstream(cgroups + "/cpu.max") >> quota >> period;
  if (quota <= 0 || period <= 0) return allowed_processors();
  return static_cast<int>(std::min<int64_t>(allowed_processors(), (quota + period - 1) / period));
}

ThreadPool::~ThreadPool() {
  closing_ = true;
  ++round_;
  round_.notify_all();
  workers_.clear();
}

void ThreadPool::run(int threads, const Job& job) {
  while (std::ssize(workers_) + 1 < threads) {
    workers_.emplace_back(
        [this, thread = static_cast<int>(workers_.size()) + 1] { serve(thread); });
  }
  threads_ = threads;
  job_ = &job;
  ++round_;
  round_.notify_all();
  job(0);
  job_ = nullptr;
  if (spin_until([&] { return busy_ == 0; }, kSpinTime)) return;
  for (int busy = busy_; busy != 0; busy = busy_) busy_.wait(busy);
}

void ThreadPool::serve(int thread) {
  for (uint32_t seen = 0;;) {
    if (!spin_until([&] { return round_ != seen; }, kSpinTime)) round_.wait(seen);
    seen = round_;
    if (closing_) return;
    if (thread >= threads_) continue;
    // Counting ourselves in first means that the caller cannot leave while we hold its job.
    ++busy_;
    if (const Job* job = job_; job != nullptr && thread < threads_) (*job)(thread);
    if (--busy_ == 0) busy_.notify_one();
  }
}

}  // namespace taichi::runtime::cpu
