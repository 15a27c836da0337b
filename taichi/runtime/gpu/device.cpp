#include "taichi/runtime/gpu/device.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>

namespace taichi::runtime::gpu {
namespace {

// More would let a thread's running f32 sum drift.
constexpr double kMaxIterationsInThread = 4096;
// A processor starts a thread of its own slowly, and keeps nothing busy by having more.
constexpr double kCyclesInEmulatedThread = 2000;

double length_of(const Extent& extent, std::span<const Word> frame) {
  auto length = static_cast<double>(extent.constant);
  for (const auto& [slot, factor, is_wide] : extent.terms) {
    if (factor == 0) continue;
    length +=
        static_cast<double>(factor) * static_cast<double>(is_wide ? read_as<int64_t>(&frame[slot])
                                                                  : read_as<int32_t>(&frame[slot]));
  }
  return std::max(length, 0.0);
}

bool writes_slot(const Kernel& kernel, int slot) {
  return std::ranges::any_of(kernel.tasks, [&](const Task& task) {
    return std::ranges::any_of(task.uses,
                               [&](const Use& use) { return use.slot == slot && use.writes; });
  });
}

// Copies the elements from `axis` on. Both pointers are to the lowest of them.
void copy_elements(const HostArray& view, size_t axis, const std::byte* from, std::byte* to) {
  if (axis == view.extents.size()) {
    std::memcpy(to, from, view.element_bytes);
    return;
  }
  const int64_t step = std::abs(view.strides[axis]) * view.element_bytes;
  if (axis + 1 == view.extents.size() && step == view.element_bytes) {
    std::memcpy(to, from, view.extents[axis] * step);
    return;
  }
  for (int64_t k = 0; k < view.extents[axis]; ++k)
    copy_elements(view, axis + 1, from + k * step, to + k * step);
}

// The gaps are left alone, as another thread may have written to them since the upload.
void copy_back(Queue& queue, const HostArray& array, Spot from) {
  if (array.extents.empty()) {
    queue.download({array.lowest, array.past_highest}, from);
    return;
  }
  std::vector<std::byte> whole(array.past_highest - array.lowest);
  queue.download(whole, from);
  copy_elements(array, 0, whole.data(), array.lowest);
}

}  // namespace

Device::Device(std::shared_ptr<Driver> driver, const Settings& settings)
    : runtime::Device(settings.seed),
      driver_(std::move(driver)),
      settings_(settings),
      mailbox_(driver_->allocate(sizeof(Word) * (kFirstPrintWord + kPrintWords), true)),
      queue_(std::make_shared<Queue>(driver_,
                                     [this](const std::string& name, double start, double seconds) {
                                       profiler().record(name, start, seconds);
                                     })),
      pool_(driver_, *queue_) {
  write_as(mailbox_->mapped, Word{0});
}

void Device::after_fork() {
  queue_->abandon(kForked);
  // Their destructors would wait for the driver's threads, which do not exist here.
  [[maybe_unused]] const auto* const abandoned =
      new std::tuple(queue_, driver_, std::move(mailbox_));
}

std::shared_ptr<Memory> Device::allocate(size_t bytes) {
  std::shared_ptr<Block> block = pool_.allocate(bytes);
  queue_->fill(block->spot(), (bytes + 3) / 4 * 4, 0);
  return block;
}

std::shared_ptr<runtime::Heap> Device::make_heap(const HeapPlan& plan) {
  auto heap = std::make_shared<Heap>(plan, settings_.spare_heap_bytes, driver_->properties(), pool_,
                                     *queue_);
  std::erase_if(heaps_, [](const auto& other) { return other.expired(); });
  heaps_.push_back(heap);
  return heap;
}

// Arrays that overlap are copied as one, so that they still do.
std::vector<Device::Staged> Device::stage(const Launch& launch) {
  std::vector<HostArray> arrays(launch.host_arrays.begin(), launch.host_arrays.end());
  std::ranges::sort(arrays, {}, &HostArray::lowest);
  std::vector<Staged> staged;
  for (auto first = arrays.begin(), end = first; first != arrays.end(); first = end) {
    HostArray span = *first;
    for (; end == first || (end != arrays.end() && end->lowest < span.past_highest); ++end) {
      span.past_highest = std::max(span.past_highest, end->past_highest);
    }
    const size_t shift = reinterpret_cast<uintptr_t>(span.lowest) % 64;  // Keeps it aligned.
    const std::shared_ptr<Block> block =
        pool_.allocate(shift + (span.past_highest - span.lowest) + 4);
    queue_->upload(block->spot() + shift, {span.lowest, span.past_highest});
    for (const HostArray& array : std::span(first, end)) {
      Word& origin = launch.frame[array.slot];
      origin = block->spot().address() + shift +
               (span.lowest == nullptr ? 0 : origin - reinterpret_cast<uintptr_t>(span.lowest));
      staged.push_back({array, block, shift + (array.lowest - span.lowest),
                        writes_slot(launch.kernel, array.slot)});
    }
  }
  return staged;
}

int64_t Device::count_blocks(const Task& task, std::span<const Word> frame, double& work) const {
  const Properties& device = driver_->properties();
  double iterations = 1;
  for (const Extent& extent : task.extents) iterations *= length_of(extent, frame);
  work = std::min(iterations * task.cycles, 1e12);
  if (!task.parallel || task.max_threads == 1) return 1;

  const double busy = std::min(iterations, static_cast<double>(task.gpu_code->resident_threads));
  double threads = iterations;
  if (!task.has_known_size) {
    threads = busy;
  } else if (device.is_processor && !task.sees_threads) {
    threads = std::max(busy, task.bounded ? work / kCyclesInEmulatedThread : iterations);
  } else if (!task.reductions.empty() && !task.sees_threads) {
    threads = std::max(busy, iterations / kMaxIterationsInThread);
  }
  const double most = std::min(static_cast<double>(device.max_blocks), 0x1p30 / task.block_size);
  // Extents ignore casts and overflow, so a loop that looks empty may not be. Any grid does it all.
  return static_cast<int64_t>(
      std::clamp(std::ceil(std::min(threads, iterations) / task.block_size), 1.0, most));
}

void Device::dispatch(const Launch& launch, size_t number) {
  const Task& task = launch.kernel.tasks[number];
  double work = 0;
  const int64_t blocks = count_blocks(task, launch.frame, work);
  pushed_.clear();
  touches_.clear();
  for (const int slot : task.pushed) pushed_.push_back(launch.frame[slot]);
  for (const auto& [slot, writes] : task.uses)
    touches_.push_back({slot < 0 ? 0 : launch.frame[slot], writes});
  queue_->dispatch(task.gpu_code, blocks, pushed_, touches_, work,
                   launch.task_names.empty() ? nullptr : &launch.task_names[number]);
}

void Device::launch(const Launch& launch, Context& context) {
  const Kernel& kernel = launch.kernel;
  prepare(launch);
  if (kernel.tasks.empty()) return;
  for (const HostArray& array : launch.lent_arrays) {
    if (array.lowest != nullptr) {
      driver_->borrow(reinterpret_cast<Word>(array.lowest));
    } else {  // An empty array has no memory, but a load out of bounds reads a first cell.
      launch.frame[array.slot] = mailbox_->address;
    }
  }
  const std::vector<Staged> staged = stage(launch);
  std::vector<std::shared_ptr<Memory>> temporaries;
  for (const Region& region : kernel.temporaries) {
    temporaries.push_back(allocate(region.bytes(launch.frame)));
    write_as(&launch.frame[region.slot], temporaries.back()->data());
  }
  launch.frame[kernel.own_slots.mailbox] = mailbox_->address;
  launch.frame[kernel.own_slots.tag] = launch.tag;
  if (kernel.needs_frame) {
    if (!frame_ || frame_->size() < launch.frame.size_bytes())
      frame_ = pool_.allocate(2 * launch.frame.size_bytes());
    launch.frame[kernel.own_slots.frame] = frame_->spot().address();
    for (const Task& task : kernel.tasks) {
      for (const Reduction& reduction : task.reductions)
        launch.frame[reduction.slot] = reduction.identity;
    }
    if (!kernel.draws) launch.frame[kRandomKeySlot] = 0;  // Else no two launches would be alike.
    queue_->upload_frame(frame_->spot(), launch.frame);
  }

  for (size_t number = 0; number < kernel.tasks.size(); ++number) dispatch(launch, number);

  bool waits = kernel.prints || settings_.waits_for_faults || has_reports();
  if (launch.has_results && kernel.needs_frame) {
    queue_->download(std::as_writable_bytes(launch.frame), frame_->spot());
    waits = true;
  }
  for (const auto& [span, block, shift, written] : staged) {
    if (written) copy_back(*queue_, span, block->spot() + shift);
    waits = waits || written;
  }
  if (waits || !launch.lent_arrays.empty()) sync(context);
}

bool Device::has_reports() const {
  return mailbox_ && std::atomic_ref(*reinterpret_cast<Word*>(mailbox_->mapped))
                             .load(std::memory_order_relaxed) != 0;
}

void Device::sync(Context& context) {
  pool_.collect();
  queue_->finish();
  if (has_reports()) take_reports(context);
}

void Device::take_reports(Context& context) {
  Word* const words = reinterpret_cast<Word*>(mailbox_->mapped);
  const auto take = [&](const Word* record) {
    const int count = static_cast<int>(record[1] >> 32);
    context.add({static_cast<int>(record[1] & 0xff),
                 static_cast<int>(uint32_t(record[1]) >> 8),
                 {record + 2, record + 2 + count},
                 record[0]});
    return 2 + count;
  };
  const auto asked = static_cast<int64_t>(words[0] >> 32);
  const Word* const prints = words + kFirstPrintWord;
  for (int64_t at = 0; at < std::min(asked, kPrintWords) && prints[at] != 0;)
    at += take(prints + at);
  if (uint32_t(words[0]) != 0) {
    take(words + kFaultWord);
    for (const auto& heap : heaps_) {
      if (const auto alive = heap.lock()) alive->review_soon();
    }
  }
  if (asked > kPrintWords) context.add({kLostPrints, 0, {}, 0});
  words[0] = 0;
}

}  // namespace taichi::runtime::gpu
