// The interval in which an integer value lies.
#pragma once

#include <algorithm>

#include "taichi/ir/type.h"

namespace taichi::ir {

struct Op;
using Wide = __int128;  // Holds both i64 and u64.

struct Range {
  Wide low = 0;
  Wide high = 0;  // Inclusive.

  static Range of(Type type);

  bool contains(Wide value) const { return low <= value && value <= high; }
  bool within(const Range& other) const { return other.low <= low && high <= other.high; }
  Range join(const Range& other) const {
    return {std::min(low, other.low), std::max(high, other.high)};
  }
  Range operator+(const Range& other) const { return {low + other.low, high + other.high}; }
  Range operator-(const Range& other) const { return {low - other.high, high - other.low}; }
  Range operator*(const Range& other) const;
};

// The range of an op that owns no block, from those of its operands. It holds on every path: no
// condition of an enclosing `if` goes into it, so it stays true wherever the op is moved.
Range infer_range(const Op& op);

}  // namespace taichi::ir
