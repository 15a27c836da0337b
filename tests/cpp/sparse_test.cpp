// Sparse trees in the IR, and their lowering to a flat heap.
#include "taichi/passes/rewriter.h"
#include "taichi/passes/sparse/lower_sparse.h"
#include "tests/cpp/ir_text.h"

namespace taichi::tests {
namespace {

using enum ir::OpKind;

// %a is any i32. %block is from 0 to 15, and %cell from 0 to 7.
void expect_digit(const std::string& given, const std::string& expected) {
  const auto function = [](const std::string& lines) {
    return passes::rebuild(parsed(R"(
      %a:i32 = arg #1
      %b:i32 = arg #2
      %block:i32 = and %a, 15
      %cell:i32 = and %b, 7
      %first:i32 = mul %block, 8
      %index:i32 = add %first, %cell
    )" + lines + "\n print %a, %b, %block, %cell, %r"));
  };
  EXPECT_EQ(ir::to_text(function(given)), ir::to_text(function(expected)));
}

TEST(Digits, ComeOffANumberThatWasMadeOfThem) {
  expect_digit("%r:i32 = floor_div %index, 8", "%r:i32 = add %block, 0");
  expect_digit("%r:i32 = mod %index, 8", "%r:i32 = add %cell, 0");
  expect_digit("%r:i32 = floor_div %index, 32", "%r:i32 = shr %block, 2");
  expect_digit("%r:i32 = and %index, 3", "%r:i32 = and %cell, 3");
}

TEST(Digits, CarryIntoTheNextBlock) {
  expect_digit(
      "%next:i32 = add %index, 1\n %r:i32 = floor_div %next, 8",
      "%next:i32 = add %cell, 1\n %carry:i32 = shr %next, 3\n %r:i32 = add %block, %carry");
}

TEST(Digits, StayOnANumberThatMayWrap) {
  const std::string text = "%0:i32 = arg #1\n%1:i32 = mul %0, 6\n%2:i32 = mod %1, 6\nset %2 #2\n";
  EXPECT_EQ(ir::to_text(parsed(text)), text);
}

TEST(TreeText, PrintsWhatItParsed) {
  const std::string text = R"(tree $1 bytes 65536
  hash[0:100, 1:3] in -1 offset 128 cell 16 size 512 frozen
  list[] in 0 offset 0 cell 16 size 20
  table[2:3] in 1 offset 4 cell 32
  chunk[2:8] in 2 offset 0 cell 4
field @0:i32[100*0, 3*0] at $1 node 1 offset 0
field @1:f32[100*0, 3*0, 20*0] at $1 node 3 offset 0
%0:i32 = append @0[7, 2] !1
%1:u1 = is_active @1[7, 2, %0]
%2:f32 = swap_if @1[7, 2, %0], 1.0, 0.0 when %1
deactivate @0[7, 2]
)";
  EXPECT_EQ(ir::to_text(parsed(text)), text);
}

// @x and @y lie in pointer(i, 4).dense(i, 8), whose cells @blocks names. %i is from 0 to 31.
ir::Function lowered(const std::string& body, const std::string& frozen = "") {
  passes::Task task{.function = parsed(R"(
    tree $1 bytes 4096
      pointer[0:4] in -1 offset 64 cell 64 )" +
                                       frozen + R"(
      dense[0:8] in 0 offset 0 cell 8
    field @x:i32[32*0] at $1 node 1 offset 0
    field @y:i32[32*0] at $1 node 1 offset 4
    field @blocks:i32[4*0] at $1 node 0 offset 0
    %a:i32 = arg #3
    %i:i32 = and %a, 31
    %block:i32 = shr %i, 3
  )" + body)};
  passes::Changes changes;
  passes::add_changes(task.function, changes);
  int slots = 5;
  passes::lower_sparse(task, changes, 1, slots);
  ir::verify(task.function);
  return std::move(task.function);
}

TEST(LowerSparse, LooksABlockUpOnceAndReadsWithoutABranch) {
  expect_ir(lowered("%p:i32 = load @x[%i]\n %q:i32 = load @y[%i]\n print %p, %q"), R"(
    field @handles:i32[1024*1] at $1 reserved
    field @x:i32[1024*1] at $1 reserved
    field @y:i32[1024*1] at $1 reserved
    %a:i32 = arg #3
    %i:i32 = and %a, 31
    %block:i32 = shr %i, 3
    %link:i32 = add %block, 16
    %handle:i32 = read @handles[%link]
    %cell:i32 = and %i, 7
    %start:i32 = mul %handle, 16
    %within:i32 = mul %cell, 2
    %at:i32 = add %start, %within
    %p:i32 = load @x[%at]
    %next:i32 = add %at, 1
    %q:i32 = load @y[%next]
    print %p, %q
  )");
}

// Each activation links its block by one swap.
TEST(LowerSparse, ActivatesABlockOnceForAllWritesToIt) {
  EXPECT_EQ(count_ops(lowered("store @x[%i], 1\n store @y[%i], 2"), swap_if), 1);
  EXPECT_EQ(count_ops(lowered("store @x[%i], 1\n store @y[%a], 2"), swap_if), 2);
}

TEST(LowerSparse, ActivatesAgainAfterADeactivation) {
  const std::string body = "store @x[%i], 1\n deactivate @blocks[%block]\n store @y[%i], 2";
  EXPECT_EQ(count_ops(lowered(body), swap_if), 3);
}

TEST(LowerSparse, ActivatesAFrozenNodeOnlyByName) {
  EXPECT_EQ(count_ops(lowered("store @x[%i], 1", "frozen"), swap_if), 0);
  EXPECT_EQ(count_ops(lowered("activate @blocks[%block]", "frozen"), swap_if), 1);
}

}  // namespace
}  // namespace taichi::tests
