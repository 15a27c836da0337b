// The times of tasks, in bounded memory.
#pragma once

#include <deque>
#include <map>
#include <string>

namespace taichi::runtime {

class Profiler {
 public:
  struct Statistics {
    int64_t count = 0;
    double total = 0;
    double least = 0;
    double most = 0;
  };
  struct Event {
    const std::string* name;
    double start;
    double seconds;
  };

  void record(const std::string& name, double start, double seconds);
  void clear();

  const std::map<std::string, Statistics>& statistics() const { return statistics_; }
  const std::deque<Event>& latest_events() const { return events_; }

 private:
  std::map<std::string, Statistics> statistics_;
  std::deque<Event> events_;
};

}  // namespace taichi::runtime
