#include "taichi/passes/simd/vectorize.h"

#include "tests/cpp/ir_text.h"

namespace taichi::tests {
namespace {

using namespace passes;
using enum ir::OpKind;

ir::Function vectorized(const std::string& body, bool ragged = false, SlowAccesses slow = {}) {
  Task task = parallel_task(R"(
    field @x:i32[1000*1] at $1
    field @v:i32[3000*1] at $2 cell 3
    parallel 0, 64 { |%i:i32|
  )" + body + "\n}");
  task.lanes = 4;
  task.ragged = ragged;
  vectorize(task, slow);
  ir::verify(task.function);
  return std::move(task.function);
}

std::string vector_loop(const std::string& body) {
  return R"(
    field @x:i32[1000*1] at $1
    field @v:i32[3000*1] at $2 cell 3
    for 0:i64, 16:i64 #1 { |%vector:i64|
      %done:i64 = mul %vector, 4:i64
      %i:i32 = cast %done
  )" + body +
         "\n yield true\n}";
}

int count_gathers(const ir::Function& function) {
  int count = 0;
  ir::walk(function.body(), [&](const ir::Op& op) {
    count += op.is_access() && op.indices()[0]->type.is_vector() ? 1 : 0;
  });
  return count;
}

std::vector<int> widths_of(const ir::Function& function, ir::OpKind write, int slot) {
  std::vector<int> widths;
  ir::walk(function.body(), [&](const ir::Op& op) {
    if (op.kind == write && op.buffer->slot == slot) widths.push_back(op.value()->type.lanes);
  });
  return widths;
}

TEST(Vectorize, KeepsUniformValuesScalarAndLinearAccessesWhole) {
  expect_ir(vectorized(R"(
    %gain:i32 = load @v[0]
    %old:i32 = load @x[%i] #1
    %new:i32 = mul %old, %gain
    store @x[%i], %new #1)"),
            vector_loop(R"(
    %gain:i32 = load @v[0]
    %old:i32x4 = load @x[%i] #1
    %gains:i32x4 = splat %gain
    %new:i32x4 = mul %old, %gains
    store @x[%i], %new #1)"));
}

TEST(Vectorize, MasksADivergentBranch) {
  expect_ir(vectorized(R"(
    %old:i32 = load @x[%i]
    %negative:u1 = lt %old, 0
    if %negative {
      store @x[%i], 0
    })"),
            vector_loop(R"(
    %old:i32x4 = load @x[%i]
    %negative:u1x4 = lt %old, 0:i32x4
    store @x[%i], 0:i32x4 when %negative)"));
}

TEST(Vectorize, RunsADivergentLoopUntilNoLaneIsLeft) {
  expect_ir(vectorized(R"(
    %start:i32 = load @x[%i]
    %end:i32 = while %start { |%n:i32|
      %half:i32 = shr %n, 1
      %large:u1 = lt 9, %half
      yield %large, %half
    }
    store @x[%i], %end)"),
            vector_loop(R"(
    %start:i32x4 = load @x[%i]
    %a:i32x4, %end:i32x4, %b:u1x4 = while %start, %start, true:u1x4 { |%n:i32x4, %seen:i32x4, %active:u1x4|
      %half:i32x4 = shr %n, 1:i32x4
      %large:u1x4 = lt 9:i32x4, %half
      %staying:u1x4 = and %active, %large
      %kept:i32x4 = select %active, %half, %seen
      %any:u1 = reduce<or> %staying
      yield %any, %half, %kept, %staying
    }
    store @x[%i], %end)"));
}

TEST(Vectorize, StoresTheComponentsOfCellsTogether) {
  const ir::Function function = vectorized(R"(
    %cell:i32 = mul %i, 3
    store @v[%cell], %i
    store @v[%cell], 7 #1
    store @v[%cell], %cell #2)");
  EXPECT_EQ(count_ops(function, store), 3);
  ir::walk(function.body(), [](const ir::Op& op) {
    if (op.kind == store) EXPECT_TRUE(op.guard()->is_true() && op.value()->kind == interleave);
  });
}

TEST(Vectorize, GathersAClampedIndexOnlyOnARareBranch) {
  const ir::Function function =
      vectorized("%j:i32 = min %i, 50\n %a:i32 = load @x[%j]\n store @x[%i], %a #500");
  EXPECT_EQ(count_ops(function, if_), 1);
  EXPECT_EQ(count_ops(function, load), 2);
  EXPECT_EQ(count_gathers(function), 1);
}

TEST(Vectorize, CountsTheTripsOfADivergentLoopWithAScalar) {
  const ir::Function function = vectorized(R"(
    %limit:i32 = load @x[%i]
    %trips:i32 = while 0 { |%n:i32|
      %more:u1 = lt %n, %limit
      %next:i32 = if %more {
        %up:i32 = add %n, 1
        yield %up
      } else {
        yield %n
      }
      yield %more, %next
    }
    store @x[%i], %trips)");
  EXPECT_EQ(count_ops(function, select), 1);
  ir::walk(function.body(), [](const ir::Op& op) {
    if (op.kind == while_) EXPECT_FALSE(op.results[0]->type.is_vector());
  });
}

TEST(Vectorize, ReadsPastTheEndOfARowWithoutAMask) {
  const ir::Function function = vectorized("%a:i32 = load @x[%i]\n store @x[%i], %a #500", true);
  ir::walk(function.body(), [](const ir::Op& op) {
    if (op.kind == load) EXPECT_TRUE(op.guard()->is_true());
  });
}

TEST(Vectorize, TakesLanesOneByOneWhereTheProcessorIsSlow) {
  const std::string gather = "%j:i32 = load @x[%i]\n %a:i32 = read @x[%j]\n store @v[%i], %a";
  EXPECT_EQ(count_gathers(vectorized(gather)), 1);
  EXPECT_EQ(count_gathers(vectorized(gather, false, {.gathers = true})), 0);
  const std::string gaps = "%cell:i32 = mul %i, 3\n store @v[%cell], 7";
  EXPECT_EQ(count_ops(vectorized(gaps), store), 3);
  ir::walk(vectorized(gaps, false, {.masked_stores = true}).body(), [](const ir::Op& op) {
    if (op.kind == store) EXPECT_TRUE(op.guard()->is_true());
  });
}

TEST(Vectorize, AddsToAdjacentElementsAtOnce) {
  std::string body = "%cell:i32 = load @x[%i]\n";
  for (int k = 0; k < 6; ++k) body += "accumulate<add> @v[%cell], %i #" + std::to_string(k) + "\n";
  const ir::Function function = vectorized(body);
  EXPECT_EQ(widths_of(function, store, 2), (std::vector{4, 2}));
  EXPECT_EQ(count_ops(function, while_), 1);
}

TEST(Vectorize, GivesLanesThatFailSomeGuardsOfAStencilALoopOfTheirOwn) {
  const ir::Function function = vectorized(R"(
    %cell:i32 = load @x[%i]
    %first:u1 = in_range %cell, 3000
    %second:u1 = in_range %cell, 2999
    accumulate<add> @v[%cell], 1 when %first
    accumulate<add> @v[%cell], %i when %second #1)");
  EXPECT_EQ(widths_of(function, store, 2), std::vector{2});
  EXPECT_EQ(count_ops(function, accumulate), 2);
  EXPECT_EQ(count_ops(function, while_), 2);
}

TEST(Vectorize, SharesTheOffsetsOfNearbyGathersWhateverTheirGuards) {
  const auto offsets_for = [](int distance) {
    return count_ops(vectorized(R"(
      %cell:i32 = load @x[%i]
      %first:u1 = in_range %cell, 3000
      %second:u1 = in_range %cell, 2000
      %a:i32 = read @v[%cell] when %first
      %b:i32 = read @v[%cell] when %second #)" +
                                std::to_string(distance) + R"(
      %sum:i32 = add %a, %b
      store @x[%i], %sum)"),
                     declare);
  };
  EXPECT_EQ(offsets_for(6), 1);
  EXPECT_EQ(offsets_for(600), 2);
}

TEST(Vectorize, TakesAListsOffsetsApartBeforeTheLoopOverIt) {
  const ir::Function function = vectorized(R"(
    %list:i32 = load @x[%i]
    for 0, 20 { |%k:i32|
      %at:i32 = add %list, %k
      %a:i32 = read @v[%at]
      store @x[%i], %a
      yield true
    })");
  EXPECT_EQ(count_ops(function, lane), 4);
  ir::walk(function.body(), [](const ir::Op& op) {
    if (op.kind == lane) EXPECT_EQ(op.block->depth, 1);
  });
}

TEST(Vectorize, ReadsEachLanesCellOnceForAllComponents) {
  const ir::Function function = vectorized(R"(
    %cell:i32 = load @x[%i]
    %a:i32 = read @v[%cell]
    %b:i32 = read @v[%cell] #2
    %sum:i32 = add %a, %b
    store @x[%i], %sum)");
  EXPECT_EQ(count_gathers(function), 0);
  EXPECT_EQ(count_ops(function, read), 4);
}

TEST(Vectorize, SharesOneLoopOverTheLanesAmongCollidingUpdates) {
  const ir::Function function = vectorized(R"(
    %cell:i32 = load @x[%i]
    accumulate<add> @v[%cell], 1
    accumulate<add> @v[%cell], %i #2)");
  EXPECT_EQ(count_ops(function, while_), 1);
  EXPECT_EQ(count_ops(function, accumulate), 2);
}

}  // namespace
}  // namespace taichi::tests
