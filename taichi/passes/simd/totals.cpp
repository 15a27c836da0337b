// A `min` that must expect a NaN on both sides is three instructions. So an extreme of floats
// starts from infinity, and a mask says which lanes have met a number. A mask for each result
// follows the totals themselves.
#include "taichi/passes/simd/totals.h"

#include <cmath>

namespace taichi::passes {
namespace {

using namespace ir;
using enum OpKind;

bool is_real_extreme(const Op& result) {
  return result.type.is_float() && (result.combiner == min || result.combiner == max);
}

}  // namespace

Values first_totals(Lanes& lanes, const Op& row) {
  Builder& b = lanes.builder();
  Values totals;
  for (const Op* result : row.results) {
    const Type type = result->type.with_lanes(lanes.count());
    totals.push_back(is_real_extreme(*result)
                         ? b.real(type, result->combiner == min ? HUGE_VAL : -HUGE_VAL)
                         : b.identity(result->combiner, type));
  }
  for (const Op* result : row.results)
    totals.push_back(b.boolean(!is_real_extreme(*result), lanes.count()));
  return totals;
}

Values next_totals(Lanes& lanes, const Op& row, Values totals, const Values& terms, Op* mask) {
  Builder& b = lanes.builder();
  for (size_t k = 0; k < terms.size(); ++k) {
    const Op& result = *row.results[k];
    Op* const term = terms[k];
    Op*& total = totals[k];
    if (!is_real_extreme(result)) {
      total = b.select(mask, b.apply(result.combiner, total, term), total);
      continue;
    }
    Op* const wins = result.combiner == min ? b.apply(lt, term, total) : b.apply(lt, total, term);
    total = b.select(b.both(mask, wins), term, total);
    Op*& has_number = totals[terms.size() + k];
    has_number = b.apply(bit_or, has_number, b.both(mask, b.apply(eq, term, term)));
  }
  return totals;
}

Values final_totals(Lanes& lanes, const Op& row, const Values& totals) {
  Builder& b = lanes.builder();
  Values results;
  for (size_t k = 0; k < row.results.size(); ++k) {
    const Op& result = *row.results[k];
    Op* total = totals[k];
    if (is_real_extreme(result))
      total =
          b.select(totals[row.results.size() + k], total, b.identity(result.combiner, total->type));
    results.push_back(b.emit(reduce, result.type, {total}, {.combiner = result.combiner}));
  }
  return results;
}

}  // namespace taichi::passes
