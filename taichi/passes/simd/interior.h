// Finds the tests of indices that come out the same way everywhere but at the edges of a loop.
#pragma once

#include <map>

#include "taichi/ir/function.h"

namespace taichi::passes {

// That `low <= index < high` holds. Each limit is a fixed value or null, plus a constant.
struct Assumption {
  struct Limit {
    const ir::Op* value;
    ir::Wide constant;
  };
  const ir::Op* index;
  bool moves;       // The index is that of the row plus a fixed value. Otherwise just the value.
  ir::Range slack;  // What the indices of inner loops may add to that.
  std::optional<Limit> low;
  std::optional<Limit> high;
};

// The part of each row in which all assumptions hold, if the fixed tests have their outcomes.
struct Interior {
  // What an op is there: another value or null, plus a constant.
  struct Outcome {
    const ir::Op* value;
    int64_t constant;
  };

  // All in program order.
  std::vector<const ir::Op*> fixed;    // The body's ops that stay the same along a row.
  std::vector<const ir::Op*> tests;    // Fixed booleans, also from before the loop.
  std::vector<const ir::Op*> indices;  // The values that assumptions need, and that are not fixed.
  std::vector<Assumption> assumptions;
  std::map<const ir::Op*, Outcome> outcomes;
};

// It assumes nothing if that would not repay a second copy of the body.
Interior find_interior(const ir::Function& task, const ir::Op& loop, int lanes);

}  // namespace taichi::passes
