#include "taichi/runtime/profiler.h"

#include <algorithm>

namespace taichi::runtime {
namespace {

constexpr size_t kMaxEvents = 100'000;

}  // namespace

void Profiler::record(const std::string& name, double start, double seconds) {
  const auto entry = statistics_.try_emplace(name).first;
  Statistics& row = entry->second;
  row.least = row.count == 0 ? seconds : std::min(row.least, seconds);
  row.most = std::max(row.most, seconds);
  row.total += seconds;
  ++row.count;
  if (events_.size() == kMaxEvents) events_.pop_front();
  events_.push_back({&entry->first, start, seconds});
}

void Profiler::clear() {
  events_.clear();
  statistics_.clear();
}

}  // namespace taichi::runtime
