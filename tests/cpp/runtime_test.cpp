// The device, with tasks that are written in C++.
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "taichi/runtime/cpu/device.h"

namespace taichi::runtime {
namespace {

constexpr int kCountSlot = 1;
constexpr int kDataSlot = 2;
constexpr int kResultSlot = 3;

void yield_size(const Word* frame, Word* yields) { yields[0] = yields[1] = frame[kCountSlot]; }

Word launch(Task task, int threads, Word count, void* data, Context& context) {
  task.parallel = true;
  std::vector<Word> frame{0, count, 0, 0};
  write_as(&frame[kDataSlot], data);
  const Kernel kernel{.tasks = {std::move(task)}};
  cpu::Device(threads, 0).launch({kernel, frame}, context);
  return frame[kResultSlot];
}

TEST(Device, KeepsToAContainersQuota) {
  const std::string cgroups = testing::TempDir() + "cgroups" + std::to_string(getpid());
  std::filesystem::create_directories(cgroups + "/cpu");
  const int all = cpu::available_threads(cgroups);
  const auto threads_after = [&](const char* file, const char* text) {
    std::ofstream(cgroups + file) << text << '\n';
    return cpu::available_threads(cgroups);
  };
  EXPECT_EQ(threads_after("/cpu/cpu.cfs_period_us", "100000"), all);
  EXPECT_EQ(threads_after("/cpu/cpu.cfs_quota_us", "50000"), 1);
  EXPECT_EQ(threads_after("/cpu/cpu.cfs_quota_us", "-1"), all);
  EXPECT_EQ(threads_after("/cpu.max", "100000 100000"), 1);
  EXPECT_EQ(threads_after("/cpu.max", "150000 100000"), std::min(all, 2));
  EXPECT_EQ(threads_after("/cpu.max", "max 100000"), all);
  std::filesystem::remove_all(cgroups);
}

TEST(Device, RunsEachIterationOnce) {
  const Task task{.code = [](Context*, Word* frame, int64_t begin, int64_t end, Word* yields) {
    yield_size(frame, yields);
    for (int64_t k = begin; k < end; ++k) ++read_as<uint8_t*>(&frame[kDataSlot])[k];
  }};
  for (const size_t count : {0, 1, 1023, 20'000'003}) {
    std::vector<uint8_t> runs(count);
    Context context(false);
    launch(task, 5, count, runs.data(), context);
    EXPECT_EQ(std::ranges::count(runs, 1), count);
  }
}

TEST(Device, SumsAlikeOnAnyNumberOfThreads) {
  const Task task{.reductions = {{Combiner::add, Element::f32, kResultSlot}},
                  .code = [](Context*, Word* frame, int64_t begin, int64_t end, Word* yields) {
                    yield_size(frame, yields);
                    float sum = 0;
                    for (int64_t k = begin; k < end; ++k) sum += 1 / static_cast<float>(k + 1);
                    write_as(&yields[kSizeYields], sum);
                  }};
  Context context(false);
  const Word alone = launch(task, 1, 3'000'000, nullptr, context);
  EXPECT_NEAR(read_as<float>(&alone), 15.4913386, 1e-4);
  EXPECT_EQ(launch(task, 7, 3'000'000, nullptr, context), alone);
}

TEST(Device, MergesEachThreadsCopyOfAScatter) {
  const Task task{.scatters = {{Element::i32, kDataSlot, 10}},
                  .code = [](Context*, Word* frame, int64_t begin, int64_t end, Word* yields) {
                    yield_size(frame, yields);
                    for (int64_t k = begin; k < end; ++k)
                      ++read_as<int32_t*>(&frame[kDataSlot])[k % 10];
                  }};
  std::vector<int32_t> bins(10, 5);
  Context context(false);
  launch(task, 4, 10'000'000, bins.data(), context);
  EXPECT_EQ(bins, std::vector<int32_t>(10, 1'000'005));
}

TEST(Context, KeepsTheFirstFaultAndEveryPrint) {
  Context context(false);
  const Word value = 42;
  Context::report(&context, 0, 1, &value, 1);
  Context::report(&context, 3, 2, &value, 1);
  Context::report(&context, 4, 3, nullptr, 0);
  Context::report(&context, 0, 4, nullptr, 0);
  EXPECT_EQ(context.prints().size(), 2);
  EXPECT_EQ(context.first_fault().value_or(Report{}).site, 2);
  EXPECT_FALSE(context.stopped());
}

TEST(Allocation, IsZeroedAlignedAndPadded) {
  for (const size_t size : {1, 300'000, 5'000'000}) {
    const Allocation memory(size);
    const std::span padded(memory.data() - Allocation::kPadding, size + 2 * Allocation::kPadding);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(memory.data()) % 64, 0);
    EXPECT_EQ(std::ranges::count(padded, std::byte{0}), padded.size());
  }
}

}  // namespace
}  // namespace taichi::runtime
