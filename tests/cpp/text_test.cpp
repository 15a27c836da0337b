#include "taichi/ir/error.h"
#include "tests/cpp/ir_text.h"

namespace taichi::tests {
namespace {

TEST(Text, PrintsWhatItParsed) {
  const std::string text = R"(fast_math
array @0:f64[$3*$4, 3*1] at $1 overlaps 0 strided
field @1:u8[4*64 / 8*1] at $7
%0:i32 = arg #3
%1:f64<add> = parallel 0, %0 #4 !2 { |%2:i32|
  %3:u1 = lt %2, 5
  %4:f64 = load @0[%2, 2] when %3 !1
  %5:f64 = if %3 {
    %6:u8 = atomic<max> @1[%2], 200:u8
    %7:f64 = neg %4
    yield %7
  } else {
    yield -1.5e-300:f64
  }
  yield %5
}
print %1, 0.1, -inf, true, 18446744073709551615:u64 !3
)";
  EXPECT_EQ(ir::to_text(parsed(text)), text);
}

TEST(Text, NamesTheLineOfAMistake) {
  for (const char* line :
       {"%b:i32 = frobnicate %a", "%b:i32 = add %a, %missing", "%b:i32 = add %a, 1.0",
        "%b:i32 = add %a", "%b:i32 = load @nothing[]", "store", "if %a {\n}", "}"}) {
    try {
      ir::parse(std::string("%a:i32 = arg #1\n") + line);
      ADD_FAILURE() << line;
    } catch (const std::invalid_argument& error) {
      EXPECT_TRUE(std::string_view(error.what()).starts_with("IR line 2")) << error.what();
    }
  }
}

TEST(Verify, RefusesALoopThatChangesTheTypeOfACarriedValue) {
  EXPECT_THROW(parsed("%r:f32 = while 0 { |%a:i32|\n yield false, 1.0 \n}"), ir::InternalError);
}

TEST(Verify, RefusesALocalOutsideItsScope) {
  EXPECT_THROW(parsed("local @v:i32[]\n %c:u1 = arg #1\n if %c {\n declare @v \n}\n store @v[], 1"),
               ir::InternalError);
}

TEST(Verify, RefusesAValueThatIsUsedBeforeItIsDefined) {
  ir::Function function = parsed("%a:i32 = arg #1\n set %a #2");
  std::ranges::reverse(function.body().ops);
  EXPECT_THROW(ir::verify(function), ir::InternalError);
}

}  // namespace
}  // namespace taichi::tests
