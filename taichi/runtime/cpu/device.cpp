#include "taichi/runtime/cpu/device.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <ranges>

#include "taichi/runtime/cpu/combine.h"
#include "taichi/runtime/cpu/copies.h"
#include "taichi/runtime/cpu/heap.h"
#include "taichi/runtime/processor.h"

namespace taichi::runtime::cpu {
namespace {

// A loop is cut into about this many chunks, whatever the number of threads, so that sums repeat.
constexpr int64_t kChunks = 1024;
constexpr int64_t kMaxChunksAtOnce = 4 * kChunks;
constexpr int64_t kMaxVectorsInChunk = 4096;  // More would let a running f32 sum drift.
constexpr double kMinCyclesInChunk = 4000;
// Programs written for Taichi can count on this many iterations running in order.
constexpr double kOrderedIterations = 512;

constexpr double kNanosecondsPerCycle = 0.3;
constexpr double kMinNanosecondsPerThread = 2000;
constexpr double kNanosecondsPerCopiedByte = 0.1;
constexpr double kMaxCopiedBytes = 4e9;
constexpr size_t kDrainedBytesAtOnce = 32 << 10;
constexpr int64_t kZeroedBytesAtOnce = 256 << 10;

double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// Subnormal numbers are a hundred times as slow. Kernels treat them as zero; their callers must
// not.
class FlushToZero {
 public:
  FlushToZero() { set_float_mode(saved_ | kFlushToZero); }
  FlushToZero(const FlushToZero&) = delete;
  FlushToZero& operator=(const FlushToZero&) = delete;
  ~FlushToZero() { set_float_mode(saved_); }

 private:
  uint64_t saved_ = float_mode();
};

int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

}  // namespace

// One run of a parallel task.
class Device::Loop {
 public:
  Loop(Device& device, const Task& task, std::span<Word> frame, Context& context)
      : device_(device), task_(task), frame_(frame), context_(context) {}

  void run() {
    device_.yields_.resize(std::max(device_.yields_.size(), stride_));
    Word* const yields = device_.yields_.data();
    task_.code(&context_, frame_.data(), 0, 0, yields);
    vectors_ = static_cast<int64_t>(yields[0]);
    // The share of an empty chunk is the identity.
    for (size_t k = 0; k < task_.reductions.size(); ++k)
      frame_[task_.reductions[k].slot] = yields[kSizeYields + k];
    if (vectors_ <= 0) return;

    choose_chunk(static_cast<double>(yields[1]));
    choose_threads();
    if (threads_ == 1 && task_.reductions.empty()) chunk_ = std::max(chunk_, kMaxVectorsInChunk);
    threads_ = copies_.lend(threads_);
    const int64_t chunks = divide_up(vectors_, chunk_);
    for (int64_t first = 0; first < chunks && !context_.stopped(); first += kMaxChunksAtOnce) {
      run_chunks(first, std::min(chunks - first, kMaxChunksAtOnce));
    }
    drain_copies();
  }

 private:
  void choose_chunk(double iterations) {
    double least = task_.bounded ? kMinCyclesInChunk / task_.cycles : 1;
    if (task_.ordered)
      least = std::max(least, kOrderedIterations * static_cast<double>(vectors_) / iterations);
    chunk_ = std::max(std::min(vectors_ / kChunks, kMaxVectorsInChunk),
                      static_cast<int64_t>(std::ceil(least)));
  }

  void choose_threads() {
    double each = task_.nanoseconds;
    if (each == 0) each = task_.bounded ? task_.cycles * kNanosecondsPerCycle : 1e6;
    const double work = each * static_cast<double>(vectors_);
    double most =
        std::min(work / kMinNanosecondsPerThread, static_cast<double>(divide_up(vectors_, chunk_)));
    if (const auto bytes = static_cast<double>(copies_.expected_bytes()); bytes > 0) {
      most =
          std::min({most, work / (bytes * kNanosecondsPerCopiedByte), 1 + kMaxCopiedBytes / bytes});
    }
    // Nobody knows yet how far the heap will grow, and every copy will be read to its end.
    if (!task_.heap_copies.empty() && task_.heap_bytes == 0) most = std::min(most, 4.0);
    if (task_.max_threads > 0) most = std::min<double>(most, task_.max_threads);
    threads_ = static_cast<int>(std::clamp<double>(most, 1, device_.threads_));
  }

  void run_chunks(int64_t first, int64_t count) {
    // Without reductions, each thread has its own line to throw its yields into.
    const bool reduces = !task_.reductions.empty();
    const size_t stride = reduces ? stride_ : 16;
    device_.yields_.resize(std::max(device_.yields_.size(), stride * (reduces ? count : threads_)));
    Word* const yields = device_.yields_.data();

    const bool timed =
        !task_.bounded || task_.cycles * static_cast<double>(vectors_) > kMinCyclesInChunk;
    const double start = timed ? now() : 0;
    alignas(64) int64_t done_here = 0;
    device_.for_each(threads_, count, [&](int thread, int64_t k) {
      if (context_.stopped() && !reduces) return;
      const int64_t begin = (first + k) * chunk_;
      const int64_t end = context_.stopped() ? begin : std::min(begin + chunk_, vectors_);
      task_.code(&context_, copies_.frame_of(thread), begin, end,
                 yields + stride * (reduces ? k : thread));
      if (thread == 0) done_here += end - begin;
    });
    // A loop that was slow lately keeps its threads for a while.
    if (timed && done_here > 0) {
      task_.nanoseconds = std::max((now() - start) * 1e9 / static_cast<double>(done_here),
                                   task_.nanoseconds * 0.75);
    }

    for (size_t k = 0; k < task_.reductions.size(); ++k) {
      const Reduction& reduction = task_.reductions[k];
      combine(reduction, frame_[reduction.slot], yields + kSizeYields + k, count, stride);
    }
  }

  void drain_copies() {
    for (const Copies::Target& target : copies_.targets()) {
      const int64_t pieces = divide_up(static_cast<int64_t>(target.bytes), kDrainedBytesAtOnce);
      const int drainers = static_cast<int>(std::clamp<int64_t>(pieces, 1, threads_));
      device_.for_each(drainers, pieces, [&](int, int64_t piece) {
        const size_t start = piece * kDrainedBytesAtOnce;
        copies_.drain(target, start, std::min(kDrainedBytesAtOnce, target.bytes - start));
      });
    }
    copies_.finish();
  }

  Device& device_;
  const Task& task_;
  std::span<Word> frame_;
  Context& context_;
  size_t stride_ = kSizeYields + task_.reductions.size();
  int64_t vectors_ = 0;
  int64_t chunk_ = 1;
  int threads_ = 1;
  Copies copies_{task_, frame_, device_.spares_};
};

Device::Device(int threads, uint64_t seed)
    : runtime::Device(seed), threads_(threads), shares_(threads), spares_(threads) {}

std::shared_ptr<Memory> Device::allocate(size_t bytes) {
  return std::make_shared<Allocation>(bytes);
}

void Device::after_fork() {
  // Its destructor would wait for threads that do not exist here.
  [[maybe_unused]] const ThreadPool* const abandoned = pool_.release();
}

template <class Work>
void Device::for_each(int threads, int64_t count, const Work& work) {
  if (threads == 1) {
    for (int64_t k = 0; k < count; ++k) work(0, k);
    return;
  }
  for (int thread = 0; thread < threads; ++thread) {
    shares_[thread].next.store(count * thread / threads, std::memory_order_relaxed);
    shares_[thread].end = count * (thread + 1) / threads;
  }
  const auto job = [&](int thread) {
    const FlushToZero mode;
    for (int step = 0; step < threads; ++step) {
      Share& share = shares_[(thread + step) % threads];
      while (share.next.load(std::memory_order_relaxed) < share.end) {
        const int64_t k = share.next.fetch_add(1, std::memory_order_relaxed);
        if (k < share.end) work(thread, k);
      }
    }
  };
  if (!pool_) pool_ = std::make_unique<ThreadPool>();
  pool_->run(threads, std::cref(job));
}

std::shared_ptr<runtime::Heap> Device::make_heap(const HeapPlan& plan) {
  return std::make_shared<Heap>(plan, [this](std::span<std::byte> bytes) {
    const int64_t pieces = divide_up(std::ssize(bytes), kZeroedBytesAtOnce);
    for_each(static_cast<int>(std::clamp<int64_t>(pieces, 1, threads_)), pieces,
             [&](int, int64_t k) {
               std::ranges::fill(
                   bytes.subspan(k * kZeroedBytesAtOnce) | std::views::take(kZeroedBytesAtOnce),
                   std::byte{0});
             });
  });
}

void Device::launch(const Launch& launch, Context& context) {
  const Kernel& kernel = launch.kernel;
  const std::span<Word> frame = launch.frame;
  const bool timed = !launch.task_names.empty();
  prepare(launch);
  std::vector<std::unique_ptr<Allocation>> temporaries;
  for (const Region& region : kernel.temporaries) {
    temporaries.push_back(std::make_unique<Allocation>(region.bytes(frame)));
    write_as(&frame[region.slot], temporaries.back()->data());
  }

  const FlushToZero mode;
  for (size_t k = 0; k < kernel.tasks.size(); ++k) {
    const Task& task = kernel.tasks[k];
    std::optional<Context> calm;
    if (task.kind >= TaskKind::listing) calm.emplace(false);
    Context& own = calm ? *calm : context;
    if (own.stopped()) continue;
    const double start = timed ? now() : 0;
    if (task.parallel) {
      Loop(*this, task, frame, own).run();
    } else {
      task.code(&own, frame.data(), 0, 0, nullptr);
    }
    if (timed) profiler().record(launch.task_names[k], start, now() - start);
  }
}

}  // namespace taichi::runtime::cpu
