// Passes are tested as text in and text out.
#pragma once

#include <gtest/gtest.h>

#include "taichi/ir/text.h"
#include "taichi/ir/verify.h"
#include "taichi/passes/task.h"

namespace taichi::tests {

inline ir::Function parsed(std::string_view text) {
  ir::Function function = ir::parse(text);
  ir::verify(function);
  return function;
}

// Names and layout of the expected text are free. The order of its ops is not.
inline void expect_ir(const ir::Function& actual, std::string_view expected) {
  ir::verify(actual);
  EXPECT_EQ(ir::to_text(actual), ir::to_text(parsed(expected)));
}

inline passes::Task parallel_task(std::string_view text) {
  return {.function = parsed(text), .parallel = true};
}

inline int count_ops(const ir::Function& function, ir::OpKind kind) {
  int count = 0;
  ir::walk(function.body(), [&](const ir::Op& op) { count += op.kind == kind ? 1 : 0; });
  return count;
}

// A loop over %i, with three fields to use.
inline std::string loop_over(std::string_view body) {
  return R"(
    field @x:i32[1000*1] at $1
    field @y:i32[1000*1] at $2
    field @grid:i32[100*100, 100*1] at $3
    parallel 1, 97 { |%i:i32|
  )" + std::string(body) +
         "\n}";
}

}  // namespace taichi::tests
