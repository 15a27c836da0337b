// The passes over one task, up to the choice of its width.
#include "taichi/passes/demote_atomics.h"
#include "taichi/passes/expand_integer_ops.h"
#include "taichi/passes/expand_math.h"
#include "taichi/passes/forward_memory.h"
#include "taichi/passes/hold_elements.h"
#include "taichi/passes/lower_access.h"
#include "taichi/passes/simd/braid_chains.h"
#include "taichi/passes/simd/choose_lanes.h"
#include "taichi/passes/simd/limit_lanes.h"
#include "taichi/passes/sink_values.h"
#include "tests/cpp/ir_text.h"

namespace taichi::tests {
namespace {

using namespace passes;
using enum ir::OpKind;

Task demoted(const std::string& text) {
  Task task = parallel_task(text);
  demote_atomics(task, true);
  ir::verify(task.function);
  return task;
}

TEST(SinkValues, MovesOnlyWhatKeepsNothingElseAlive) {
  const std::string fields = "field @x:i32[9*1] at $1\n field @y:i32[9*1] at $2\n";
  const std::string fixed = "%l:i32 = load @y[0]\n %m:i32 = neg %l\n";
  const std::string a = "%a:i32 = read @x[1]\n";
  const std::string b = "%b:i32 = read @x[2]\n";
  const std::string first = "%p:i32 = add %m, %a\n store @y[1], %p\n";
  const std::string second = "store @y[2], %b";
  ir::Function function = parsed(fields + b + a + fixed + first + second);
  sink_values(function, 0);
  expect_ir(function, fields + fixed + a + first + b + second);
}

TEST(BraidChains, AdvancesTwoChainsInTurns) {
  const std::string loads = R"(
    field @x:f32[9*1] at $1
    %a:f32x4 = load @x[0]
    %b:f32x4 = load @x[4]
  )";
  const std::string a1 = "%a1:f32x4 = sqrt %a\n";
  const std::string a2 = "%a2:f32x4 = sqrt %a1\n";
  const std::string b1 = "%b1:f32x4 = sqrt %b\n";
  const std::string b2 = "%b2:f32x4 = sqrt %b1\n";
  const std::string stores = "store @x[0], %a2\n store @x[4], %b2";
  ir::Function function = parsed(loads + a1 + a2 + b1 + b2 + stores);
  braid_chains(function);
  expect_ir(function, loads + a1 + b1 + a2 + b2 + stores);
}

ir::Function held(const std::string& text) {
  Task task = parallel_task(text);
  hold_elements(task);
  return std::move(task.function);
}

std::string summing_into(const std::string& index, const std::string& term) {
  return loop_over("%half:i32 = shr %i, 1\n for 0, %i { |%k:i32|\n %old:i32 = load @x[" + index +
                   "]\n %term:i32 = load " + term + "\n %new:i32 = add %old, %term\n store @x[" +
                   index + "], %new\n yield true\n}\n print %half");
}

TEST(HoldElements, TakesTheIterationsOwnElementOutOfAnInnerLoop) {
  expect_ir(held(summing_into("%i", "@y[%k]")), loop_over(R"(
    %half:i32 = shr %i, 1
    %first:i32 = load @x[%i]
    %last:i32 = for 0, %i, %first { |%k:i32, %old:i32|
      %term:i32 = load @y[%k]
      %new:i32 = add %old, %term
      yield true, %new
    }
    store @x[%i], %last
    print %half)"));
}

TEST(HoldElements, LeavesWhatAnotherIterationOrAnotherIndexMayReach) {
  for (const std::string& text : {summing_into("%half", "@y[%k]"), summing_into("%i", "@x[%k]"),
                                  summing_into("%k", "@y[%k]")}) {
    expect_ir(held(text), text);
  }
}

TEST(DemoteAtomics, MakesAnUpdateOfTheIterationsOwnElementPlain) {
  expect_ir(demoted(loop_over("%old:i32 = atomic<add> @x[%i], 1")).function,
            loop_over("%old:i32 = load @x[%i]\n %new:i32 = add %old, 1\n store @x[%i], %new"));
}

TEST(DemoteAtomics, SeesThroughAFlattenedIndexOnlyIfRowsStayApart) {
  const auto copies = [](const std::string& pitch) {
    return demoted(R"(
      field @x:i32[1000*1] at $1
      parallel 0, 10, 0, 20 { |%i:i32, %j:i32|
        %row:i32 = mul %i, )" +
                   pitch + R"(
        %k:i32 = add %row, %j
        %old:i32 = atomic<add> @x[%k], 1
      })")
        .scatters.size();
  };
  EXPECT_EQ(copies("20"), 0);
  EXPECT_EQ(copies("19"), 1);
}

TEST(DemoteAtomics, GivesThreadsCopiesOfWhatTheyOnlyAddTo) {
  const Task task =
      demoted(loop_over("%half:i32 = shr %i, 1\n %old:i32 = atomic<add> @x[%half], 1"));
  expect_ir(task.function, loop_over("%half:i32 = shr %i, 1\n accumulate<add> @x[%half], 1"));
  EXPECT_EQ(task.scatters.at(0).slot, 1);
}

TEST(DemoteAtomics, KeepsAnAtomicThatANeighbourCanSee) {
  for (const char* other :
       {"%v:i32 = load @x[%next]\n print %v", "%b:i32 = atomic<max> @x[%next], 1"}) {
    const std::string text = loop_over(
        std::string("%next:i32 = add %i, 1\n %old:i32 = atomic<add> @x[%i], 1\n") + other);
    expect_ir(demoted(text).function, text);
  }
}

TEST(ForwardMemory, KeepsAnElementInARegister) {
  expect_ir(forward_memory(parsed(loop_over(R"(
    store @x[%i], 5
    %a:i32 = load @x[%i]
    %b:i32 = load @y[0]
    %sum:i32 = add %a, %b
    store @x[%i], %sum)")),
                           true),
            loop_over("%b:i32 = read @y[0]\n %sum:i32 = add %b, 5\n store @x[%i], %sum"));
}

TEST(ForwardMemory, ForgetsWhatAnotherIndexOrALoopMayOverwrite) {
  for (const char* between :
       {"store @x[7], 6", "for 0, 50 { |%k:i32|\n store @x[%k], 6\n yield true\n}"}) {
    const std::string text = loop_over(std::string("store @x[%i], 5\n") + between +
                                       "\n %a:i32 = load @x[%i]\n print %a");
    expect_ir(forward_memory(parsed(text), true), text);
  }
}

TEST(ForwardMemory, KeepsAStoreThatAnOverlappingArrayMayRead) {
  const std::string text = R"(
    array @a:i32[$3*1] at $1 overlaps 0
    array @b:i32[$7*1] at $5 overlaps 0
    store @a[0], 1
    %seen:i32 = load @b[1]
    store @a[0], %seen)";
  expect_ir(forward_memory(parsed(text), true), text);
}

bool may_vectorize(const std::string& body) {
  Task task = parallel_task(loop_over(R"(
    %before:i32 = sub %i, 1
    %far:i32 = add %i, 200
    %even:i32 = mul %i, 2
    %odd:i32 = add %even, 1
    %data:i32 = load @y[%i]
    %beside:i32 = add %data, 1
  )" + body));
  limit_lanes(task);
  return task.scalar_because.empty();
}

TEST(LimitLanes, AllowsAccessesThatNeighboursCannotShare) {
  EXPECT_TRUE(may_vectorize("%v:i32 = load @x[%i]\n store @x[%i], %v"));
  EXPECT_TRUE(may_vectorize("%v:i32 = load @x[%far]\n store @x[%i], %v"));
  EXPECT_TRUE(may_vectorize("%v:i32 = load @x[%odd]\n store @x[%even], %v"));
  EXPECT_TRUE(may_vectorize("%v:i32 = load @grid[0, %before]\n store @grid[1, %i], %v"));
  EXPECT_TRUE(may_vectorize("store @x[%data], %i"));
  EXPECT_TRUE(may_vectorize("%a:i32 = atomic<add> @x[%data], 1\n %b:i32 = atomic<add> @x[%i], 1"));
}

TEST(LimitLanes, RefusesWhatTheOrderOfIterationsDecides) {
  EXPECT_FALSE(may_vectorize("%v:i32 = load @x[%before]\n store @x[%i], %v"));
  EXPECT_FALSE(may_vectorize("%v:i32 = load @x[%data]\n store @x[%i], %v"));
  EXPECT_FALSE(may_vectorize("store @x[%i], 1\n store @x[%before], 2"));
  EXPECT_FALSE(may_vectorize("store @x[%data], %i\n store @x[%beside], %i"));
  EXPECT_FALSE(may_vectorize("for 0, %i { |%k:i32|\n store @x[%k], %i\n yield true\n}"));
  EXPECT_FALSE(may_vectorize("%slot:i32 = atomic<add> @x[0], 1\n store @grid[0, %i], %slot"));
  EXPECT_FALSE(may_vectorize("print %i"));
}

TEST(LowerAccess, SharesOneOffsetAmongComponentsAndNeighbours) {
  expect_ir(lower_access(parsed(R"(
    field @v:f32[8*48, 16*3, 3*1] at $1
    %i:i32 = arg #2
    %j:i32 = arg #3
    %below:i32 = add %i, 1
    %a:f32 = load @v[%below, %j, 2]
    store @v[%i, %j, 0], %a)")),
            R"(
    field @v:f32[384*1] at $1 cell 3
    %i:i32 = arg #2
    %j:i32 = arg #3
    %row:i32 = mul %i, 48
    %column:i32 = mul %j, 3
    %offset:i32 = add %row, %column
    %a:f32 = load @v[%offset] #50
    store @v[%offset], %a)");
}

TEST(LowerAccess, WidensTheOffsetsOfAHugeField) {
  expect_ir(
      lower_access(parsed(
          "field @v:u8[65536*65536, 65536*1] at $1\n %i:i32 = arg #2\n store @v[%i, 0], 1:u8")),
      R"(
    field @v:u8[4294967296*1] at $1
    %i:i32 = arg #2
    %wide:i64 = cast %i #1
    %offset:i64 = mul %wide, 65536:i64
    store @v[%offset], 1:u8)");
}

TEST(ExpandIntegerOps, CorrectsANegativeRemainder) {
  expect_ir(expand_integer_ops(parsed("%x:i32 = arg #1\n %r:i32 = mod %x, 7\n yield %r")), R"(
    %x:i32 = arg #1
    %rest:i32 = rem %x, 7
    %negative:u1 = lt %rest, 0
    %raised:i32 = add %rest, 7
    %r:i32 = select %negative, %raised, %rest
    yield %r)");
}

TEST(ExpandMath, LeavesNoCallButForAHugeAngle) {
  const ir::Function function = expand_math(parsed(R"(
    %x:f32 = arg #1
    %a:f32 = exp %x
    %b:f32 = pow %a, %x
    %c:f32 = atan2 %b, %x
    %d:f32 = sin %c
    yield %d)"),
                                            true);
  ir::verify(function);
  EXPECT_EQ(count_ops(function, exp) + count_ops(function, pow) + count_ops(function, atan2), 0);
  EXPECT_EQ(function.body().ops.back()->body().ops.at(0)->kind, sin);
}

int lanes_of(const std::string& text) {
  Task task = parallel_task(text);
  choose_lanes(task, 512);
  return task.lanes;
}

TEST(ChooseLanes, FillsARegisterUnlessRowsAreShort) {
  EXPECT_EQ(lanes_of(loop_over("store @x[%i], %i")), 16);
  EXPECT_EQ(lanes_of("field @x:i32[8*1] at $1\n parallel 0, 7 { |%i:i32|\n store @x[%i], %i\n}"),
            8);
}

TEST(ChooseLanes, TakesTwoRegistersOnlyIfTheirAccessesAreRuns) {
  const auto lanes_in_blocks_of = [](int cells) {
    return lanes_of("field @x:i32[1024*1] at $1\n parallel 0, 256 { |%i:i32|\n %j:i32 = and %i, " +
                    std::to_string(cells - 1) + "\n %a:i32 = load @x[%j]\n store @x[%i], %a\n}");
  };
  EXPECT_EQ(lanes_in_blocks_of(32), 32);
  EXPECT_EQ(lanes_in_blocks_of(16), 16);
}

TEST(ChooseLanes, LeavesAChainOfGathersScalar) {
  EXPECT_EQ(
      lanes_of(loop_over(
          "%a:i32 = load @y[%i]\n %b:i32 = load @y[%a]\n %c:i32 = load @y[%b]\n store @x[%c], %i")),
      1);
}

}  // namespace
}  // namespace taichi::tests
