// The passes that see a whole kernel.
#include "taichi/passes/check_bounds.h"
#include "taichi/passes/expand_random.h"
#include "taichi/passes/find_reductions.h"
#include "taichi/passes/lift_parallel_loops.h"
#include "taichi/passes/promote_locals.h"
#include "taichi/passes/split_tasks.h"
#include "taichi/passes/unroll_loops.h"
#include "tests/cpp/ir_text.h"

namespace taichi::tests {
namespace {

using namespace passes;
using enum ir::OpKind;

TEST(CheckBounds, GuardsEachAxisAndReportsOnlyWrites) {
  expect_ir(check_bounds(parsed(R"(
    field @x:i32[4*8, 8*1] at $1
    %i:i32 = arg #2
    %v:i32 = load @x[%i, 0] !1
    store @x[0, %i], %v !2)"),
                         {}),
            R"(
    field @x:i32[4*8, 8*1] at $1
    %i:i32 = arg #2
    %row:u1 = in_range %i, 4
    %v:i32 = load @x[%i, 0] when %row
    %column:u1 = in_range %i, 8
    %strays:u1 = not %column
    check %strays, 0, %i #3 !2
    store @x[0, %i], %v when %column !2)");
}

TEST(CheckBounds, NeedsNoGuardWhereTheLoopStaysInsideAnArray) {
  const auto guards = [](const std::string& shift) {
    return count_ops(check_bounds(parsed(R"(
      array @a:i32[$3*1] at $1
      %n:i32 = arg #3
      %end:i32 = sub %n, 1
      parallel 1, %end { |%i:i32|
        %j:i32 = add %i, )" + shift + "\n store @a[%j], 0\n}"),
                                  {}),
                     in_range);
  };
  EXPECT_EQ(guards("1"), 0);
  EXPECT_EQ(guards("-1"), 0);
  EXPECT_EQ(guards("2"), 1);
  EXPECT_EQ(guards("-2"), 1);
}

TEST(LiftParallelLoops, EmptiesALoopThatIsSkipped) {
  expect_ir(lift_parallel_loops(parsed(R"(
    field @x:i32[10*1] at $1
    %c:u1 = arg #2
    if %c {
      %v:i32 = load @x[0]
      parallel 1, 10 { |%i:i32|
        store @x[%i], %v
      }
      print
    })")),
            R"(
    field @x:i32[10*1] at $1
    %c:u1 = arg #2
    %v:i32 = if %c {
      %w:i32 = load @x[0]
      yield %w
    } else {
      yield 0
    }
    %end:i32 = select %c, 10, 1
    parallel 1, %end { |%i:i32|
      store @x[%i], %v
    }
    if %c {
      print
    })");
}

TEST(ExpandRandom, LeavesOnlyArithmeticOnTheKeyAndTheIndex) {
  const ir::Function function = promote_locals(
      expand_random(parsed(loop_over("%a:u32 = random\n %b:u32 = random\n print %a, %b")), 0));
  ir::verify(function);
  EXPECT_EQ(count_ops(function, random) + count_ops(function, load), 0);
  const ir::Op& shown = *function.body().ops.back()->body().ops.back();
  EXPECT_NE(shown.operands[0], shown.operands[1]);
  EXPECT_EQ(shown.operands[0]->block, shown.block);
}

TEST(PromoteLocals, CarriesVariablesThroughLoopsAndBranches) {
  expect_ir(promote_locals(parsed(R"(
    local @v:i32[2*1]
    %c:u1 = arg #1
    declare @v
    for 0, 100 { |%i:i32|
      if %c {
        %old:i32 = atomic<add> @v[1], %i
      }
      yield true
    }
    %a:i32 = load @v[0]
    %b:i32 = load @v[1]
    print %a, %b)")),
            R"(
    %c:u1 = arg #1
    %b:i32 = for 0, 100, 0 { |%i:i32, %v:i32|
      %next:i32 = if %c {
        %sum:i32 = add %v, %i
        yield %sum
      } else {
        yield %v
      }
      yield true, %next
    }
    print 0, %b)");
}

TEST(PromoteLocals, SelectsFromASmallVectorButKeepsALargeOneInMemory) {
  const auto loads = [](const std::string& length) {
    return count_ops(promote_locals(parsed("local @v:i32[" + length + R"(*1]
      %k:i32 = arg #1
      declare @v
      store @v[1], 7
      %a:i32 = load @v[%k]
      print %a)")),
                     load);
  };
  EXPECT_EQ(loads("3"), 0);
  EXPECT_EQ(loads("30"), 1);
}

TEST(PromoteLocals, KeepsAVariableThatAParallelLoopWrites) {
  const std::string text = "local @v:i32[]\n declare @v" + loop_over("store @v[], %i") +
                           "\n %a:i32 = load @v[]\n print %a";
  expect_ir(promote_locals(parsed(text)), text);
}

TEST(UnrollLoops, UnrollsAShortLoop) {
  expect_ir(unroll_loops(parsed(R"(
    %r:i32 = for 1, 4, 10 { |%i:i32, %s:i32|
      print %i
      %next:i32 = add %s, %i
      yield true, %next
    }
    print %r)")),
            "print 1\n print 2\n print 3\n print 16");
}

TEST(UnrollLoops, LeavesALoopThatMayBreak) {
  const std::string text = "%c:u1 = arg #1\n for 0, 3 { |%i:i32|\n print %i\n yield %c\n}";
  expect_ir(unroll_loops(parsed(text)), text);
}

TEST(UnrollLoops, UnrollsAShortLastAxis) {
  expect_ir(unroll_loops(parsed("parallel 0, 50, 0, 2 { |%i:i32, %k:i32|\n print %i, %k\n}")),
            "parallel 0, 50 { |%i:i32|\n print %i, 0\n print %i, 1\n}");
}

ir::Function reduced(const std::string& body) {
  return promote_locals(find_reductions(parsed("local @v:i32[]\n declare @v" + loop_over(body) +
                                               "\n %final:i32 = load @v[]\n print %final")));
}

TEST(FindReductions, FindsEachSpellingOfAMinimum) {
  for (const char* body : {"%old:i32 = atomic<min> @v[], %t",
                           "%old:i32 = load @v[]\n %new:i32 = min %t, %old\n store @v[], %new"}) {
    expect_ir(reduced(std::string("%t:i32 = load @x[%i]\n") + body), R"(
      field @x:i32[1000*1] at $1
      %least:i32<min> = parallel 1, 97 { |%i:i32|
        %t:i32 = load @x[%i]
        yield %t
      }
      %final:i32 = min %least, 0
      print %final)");
  }
  const ir::Function tested = reduced(R"(
    %t:i32 = load @x[%i]
    %old:i32 = load @v[]
    %less:u1 = lt %t, %old
    if %less {
      store @v[], %t
    })");
  EXPECT_EQ(tested.body().ops[0]->results.at(0)->combiner, min);
}

TEST(FindReductions, LeavesAPlaceThatIsAlsoReadOrUpdatedInAnotherWay) {
  for (const char* other :
       {"%seen:i32 = load @x[%i]\n print %seen", "%b:i32 = atomic<max> @x[0], %i", "print %a"}) {
    const std::string text = loop_over(std::string("%a:i32 = atomic<add> @x[0], %i\n") + other);
    expect_ir(find_reductions(parsed(text)), text);
  }
}

TEST(FindReductions, MakesALoopSerialThatCarriesAVariable) {
  const ir::Function function =
      reduced("%old:i32 = load @v[]\n store @x[%i], %old\n store @v[], %i");
  EXPECT_EQ(count_ops(function, parallel), 0);
  EXPECT_EQ(count_ops(function, for_), 1);
}

TEST(SplitTasks, RecomputesCheapValuesAndPassesOthers) {
  const Tasks tasks = split_tasks(parsed(R"(
    field @x:i32[10*1] at $1
    %n:i32 = arg #2
    %twice:i32 = mul %n, 2
    %first:i32 = load @x[0]
    %sum:i32<add> = parallel %first, %twice { |%i:i32|
      yield %i
    }
    print %sum)"),
                                  3);
  ASSERT_EQ(tasks.list.size(), 3);
  expect_ir(tasks.list[0].function,
            "field @x:i32[10*1] at $1\n %first:i32 = load @x[0]\n set %first #3");
  expect_ir(tasks.list[1].function, R"(
    %first:i32 = arg #3
    %n:i32 = arg #2
    %twice:i32 = mul %n, 2
    %sum:i32<add> = parallel %first, %twice { |%i:i32|
      yield %i
    }
    yield %sum)");
  EXPECT_EQ(tasks.list[1].reductions.at(0).slot, 4);
  expect_ir(tasks.list[2].function, "%sum:i32 = arg #4\n print %sum");
}

}  // namespace
}  // namespace taichi::tests
