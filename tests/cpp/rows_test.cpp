// The passes that shape a loop's rows before they become vectors.
#include "taichi/passes/simd/chunk_loop.h"
#include "taichi/passes/simd/merge_axes.h"
#include "taichi/passes/simd/prefetch_streams.h"
#include "tests/cpp/ir_text.h"

namespace taichi::tests {
namespace {

using namespace passes;
using enum ir::OpKind;

// The kinds of the ops in the interior of a row, which are none if it has no interior.
std::string interior_of(const std::string& body, bool ragged = false) {
  Task task = parallel_task(R"(
    field @x:i32[1000*1] at $1
    field @y:i32[1000*1] at $2
    %t:i32 = arg #3
    parallel 0, 96 { |%i:i32|
  )" + body + "\n}");
  task.lanes = 4;
  task.ragged = ragged;
  chunk_loop(task);
  ir::verify(task.function);
  std::string kinds;
  ir::walk(task.function.body(), [&](const ir::Op& row) {
    if (row.kind != parallel || row.imm != kWholeVectors) return;
    ir::walk(row.body(), [&](const ir::Op& op) {
      kinds +=
          std::string(info(op.kind).name) + (op.is_access() && !op.guard()->is_true() ? "? " : " ");
    });
  });
  return kinds;
}

TEST(ChunkLoop, YieldsTheSizeOfTheLoopAndRunsPartOfARow) {
  Task task = parallel_task("%sum:i32<add> = parallel 0, 10 { |%i:i32|\n yield %i\n}\n yield %sum");
  task.lanes = 4;
  task.ragged = false;
  chunk_loop(task);
  expect_ir(task.function, R"(
    %a:i64 = chunk
    %begin:i64 = max %a, 0:i64
    %b:i64 = chunk #1
    %end:i64 = max %b, 0:i64
    %from:i64 = mul %begin, 4:i64
    %first:i32 = cast %from
    %to:i64 = mul %end, 4:i64
    %within:i64 = min %to, 10:i64
    %last:i32 = cast %within
    %sum:i32<add> = parallel %first, %last { |%i:i32|
      yield %i
    }
    yield 3:i64, 10:i64, %sum)");
}

TEST(ChunkLoop, GivesTheWholeVectorsOfACheapBodyALoopOfTheirOwn) {
  EXPECT_EQ(interior_of("store @x[%i], %i", true), "store ");
  EXPECT_EQ(interior_of("store @x[%i], %i", false), "");
}

TEST(ChunkLoop, LeavesGuardsClampsAndWrapsToTheEdges) {
  const std::string use = "\n %a:i32 = read @x[%j]\n store @y[%i], %a";
  EXPECT_EQ(interior_of("%j:i32 = min %i, 94" + use), "read store ");
  EXPECT_EQ(interior_of("%k:i32 = add %i, 95\n %j:i32 = rem %k, 96" + use), "add read store ");
  EXPECT_EQ(interior_of("%first:u1 = eq %i, 0\n %j:i32 = select %first, 95, %i" + use),
            "read store ");
  EXPECT_EQ(interior_of(R"(
    %j:i32 = add %i, %t
    %inside:u1 = in_range %j, 96
    %a:i32 = read @x[%j] when %inside
    store @y[%i], %a)"),
            "add read store ");
}

TEST(ChunkLoop, MakesNoGuessAboutATestInTheMiddleOfARow) {
  EXPECT_EQ(interior_of("%left:u1 = lt %i, 50\n store @y[%i], 1 when %left"), "");
}

TEST(ChunkLoop, KeepsAReadThatLostItsGuardInTheInterior) {
  EXPECT_EQ(interior_of(R"(
    %exists:u1 = in_range %t, 1000
    %inner:u1 = lt 0, %i
    %both:u1 = and %exists, %inner
    %a:i32 = read @x[%t] when %both
    store @y[%i], %a)"),
            "load store ");
}

size_t axes_after_merging(const std::string& body, bool ordered = false) {
  Task task = parallel_task(R"(
    field @x:i32[1000*1] at $1
    parallel 1, 4, 0, 5, 0, 7 { |%i:i32, %j:i32, %k:i32|
      %plane:i32 = mul %i, 35
      %row:i32 = mul %j, 7
      %start:i32 = add %plane, %row
      %at:i32 = add %start, %k
  )" + body + "\n}");
  task.ordered = ordered;
  merge_axes(task);
  ir::verify(task.function);
  return task.loop()->body().params.size();
}

TEST(MergeAxes, MergesThoseThatTheBodyCannotTellApart) {
  EXPECT_EQ(axes_after_merging("store @x[%at], %at"), 1);
  EXPECT_EQ(axes_after_merging("store @x[%at], %i"), 2);
  EXPECT_EQ(axes_after_merging("store @x[%at], %start"), 3);
  EXPECT_EQ(axes_after_merging("store @x[%at], 0", true), 3);
}

TEST(PrefetchStreams, HelpsOnlyALoopWithManyOfThem) {
  const auto prefetches = [](int planes) {
    std::string text = "field @x:i32[9000000*1] at $1\n parallel 0, 9000 { |%i:i32|\n";
    for (int k = 0; k < planes; ++k) text += "store @x[%i], 1 #" + std::to_string(k * 9000) + "\n";
    Task task = parallel_task(text + "}");
    task.lanes = 8;
    prefetch_streams(task);
    return count_ops(task.function, prefetch);
  };
  EXPECT_EQ(prefetches(3), 0);
  EXPECT_EQ(prefetches(19), 19);
}

}  // namespace
}  // namespace taichi::tests
