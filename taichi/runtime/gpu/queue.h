// Records commands in batches, with the barriers that they need, and moves data to and from the
// host.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <optional>

#include "taichi/runtime/gpu/replayer.h"

namespace taichi::runtime::gpu {

class Queue {
 public:
  using Timer = std::function<void(const std::string& name, double start, double seconds)>;

  Queue(std::shared_ptr<Driver> driver, Timer timer);
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue();

  // `name`, unless null, is given to the timer. `work` is a rough count of cycles.
  void dispatch(const std::shared_ptr<Code>& code, int64_t blocks, std::span<const Word> pushed,
                std::span<const Touch> touches, double work, const std::string* name);
  void copy(Spot to, Spot from, size_t bytes);
  void fill(Spot to, size_t bytes, uint32_t pattern);

  // The bytes are taken at once, and arrive in order with the commands.
  void upload(Spot to, std::span<const std::byte> bytes);
  // Waits for all commands so far.
  void fetch(std::span<std::byte> bytes, Spot from);
  // The same, but small reads are served from pages that earlier ones brought.
  void download(std::span<std::byte> bytes, Spot from);

  void upload_frame(Spot frame, std::span<const Word> words);

  // Between these, dispatches and frames are held back, to be compared with the last run's. Any
  // other command lets them go as they are.
  void begin_graph();
  void end_graph(Replayer& replayer);

  // Runs once the commands so far have.
  void afterwards(std::function<void()> action);
  void finish();

  // After a failure nothing more is recorded, and each call throws this.
  void abandon(std::string why);

 private:
  struct Batch {
    std::unique_ptr<Buffer> outgoing;
    size_t outgoing_used = 0;
    std::vector<std::shared_ptr<void>> kept;  // Code and recordings.
    std::vector<std::string> names;           // Each has two stamps.
    std::vector<std::function<void()>> actions;
    double work = 0;
    bool in_flight = false;
  };

  Batch& recording();
  void release_held();
  void record(Replayer& replayer);
  void submit();
  void retire(int number);
  void order(std::span<const Touch> touches);
  void order_transfer();
  template <class Call>
  auto guarded(const Call& call);

  std::shared_ptr<Driver> driver_;
  Timer timer_;
  std::array<Batch, kBatches> batches_;
  int current_ = 0;
  int commands_ = 0;  // In the current batch. It has not begun while there are none.
  std::unique_ptr<Buffer> incoming_;

  std::vector<Touch> pending_;  // Since the last barrier.
  bool transfer_pending_ = false;
  std::map<Word, std::vector<std::byte>> pages_;  // By address. No dispatch has run since.
  std::optional<std::vector<Step>> held_;
  std::string failure_;
};

}  // namespace taichi::runtime::gpu
