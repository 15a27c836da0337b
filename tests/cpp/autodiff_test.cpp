// The passes that differentiate. tests/python/test_autodiff.py checks the numbers.
#include "taichi/passes/autodiff/differentiate.h"
#include "taichi/passes/autodiff/forward.h"
#include "taichi/passes/autodiff/gather.h"
#include "tests/cpp/ir_text.h"

namespace taichi::tests {
namespace {

using namespace passes::autodiff;
using enum ir::OpKind;

std::string with_fields(std::string_view ops) {
  return R"(
    field @x:f32[8*1] at $1
    field @y:f32[8*1] at $2
    field @dx:f32[8*1] at $3
    field @dy:f32[8*1] at $4
  )" + std::string(ops);
}

Twins twins_of_x_and_y() {
  Twins twins;
  for (const int slot : {1, 2}) {
    ir::Buffer field = ir::Buffer::local(ir::Scalar::f32, {8});
    field.storage = ir::Storage::field;
    field.slot = slot;
    Twin& twin = twins[memory_of(field)];
    twin.buffer = field;
    twin.buffer.slot += 2;
  }
  return twins;
}

constexpr std::string_view kSine = R"(
  %v:f32 = load @x[0]
  %s:f32 = sin %v
  store @y[0], %s)";

TEST(ForwardMode, WritesATangentBesideEachValue) {
  expect_ir(forward_mode(parsed(with_fields(kSine)), twins_of_x_and_y()), with_fields(R"(
    %v:f32 = load @x[0]
    %dv:f32 = load @dx[0]
    %s:f32 = sin %v
    %c:f32 = cos %v
    %ds:f32 = mul %dv, %c
    store @y[0], %s
    store @dy[0], %ds)"));
}

TEST(ReverseMode, HandsOnTheAdjointOfAStoreAndWritesOnlyTwins) {
  expect_ir(make_gradient(parsed(with_fields(kSine)), twins_of_x_and_y()), with_fields(R"(
    %v:f32 = load @x[0]
    %g:f32 = load @dy[0]
    store @dy[0], 0.0
    %c:f32 = cos %v
    %term:f32 = mul %g, %c
    %old:f32 = atomic<add> @dx[0], %term)"));
}

TEST(ReverseMode, ASumNeedsNoValuesAndNoCheckpoints) {
  const auto gradient_of = [](const std::string& fold) {
    const ir::Function kernel = parsed(with_fields(R"(
      %n:i32 = arg #5
      %total:f32 = for 0, %n, 1.0 { |%i:i32, %so_far:f32|
        %v:f32 = load @x[%i]
        %next:f32 = )" + fold + R"( %so_far, %v
        yield true, %next
      }
      store @y[0], %total)"));
    const Reversed reversed = reverse_mode(kernel, twins_of_x_and_y());
    return std::pair<int, int>(reversed.needs.size(), count_ops(reversed.function, for_));
  };
  EXPECT_EQ(gradient_of("add"), std::pair(0, 1));
  EXPECT_EQ(gradient_of("mul"), std::pair(1, 2));
}

TEST(GatherStencils, NeedsLoadsThatTheLoopHasNotChanged) {
  const auto loops_after = [](const std::string& first, const std::string& second) {
    const ir::Function gradient = parsed(with_fields("parallel 1, 7 { |%i:i32|\n" + first + R"(
      %g:f32 = load @dy[%i]
      %left:i32 = add %i, -1
      %a:f32 = atomic<add> @dx[%left], %g
      %b:f32 = atomic<add> @dx[%i], %g
      )" + second + "\n}"));
    return count_ops(gather_stencils(gradient), parallel);
  };
  EXPECT_EQ(loops_after("", "store @dy[%i], 0.0"), 2);
  EXPECT_EQ(loops_after("store @dy[%i], 1.0", ""), 1);
  EXPECT_EQ(loops_after("", "store @dy[%left], 0.0"), 1);
}

}  // namespace
}  // namespace taichi::tests
