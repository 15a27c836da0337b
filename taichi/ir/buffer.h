// The layout of anything that is indexed: a field, an array argument or a local variable.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "taichi/ir/tree.h"
#include "taichi/ir/type.h"

namespace taichi::ir {

// A count of elements: a constant, or the i64 in a slot of the frame.
struct Size {
  int64_t value = 0;
  int slot = -1;

  bool is_constant() const { return slot < 0; }
};

// An index is a number in mixed radix, and each of its digits has a stride. A plain axis has one
// digit; `dense(i, 4).dense(i, 8)` can need two.
struct Digit {
  Size extent;
  Size stride;
};
using Axis = std::vector<Digit>;  // Most significant digit first.

// The number of indices along the axis, if that is a constant.
std::optional<int64_t> constant_extent(const Axis& axis);

enum class Storage : uint8_t {
  local,   // Private to an iteration or a serial task.
  shared,  // A kernel's variable that several tasks, or all iterations of a loop, see.
  field,   // Ours, with padding at both ends that vector loads may run into.
  array,   // An argument. It may be somebody else's memory, and may overlap other arrays.
  passed,  // The words that a `call` hands to a routine. The first keys its random numbers.
  block,   // The threads of a GPU's block share it. It starts undefined.
};

inline constexpr std::array<std::string_view, 6> kStorageNames = {"local", "shared", "field",
                                                                  "array", "passed", "block"};

inline constexpr int64_t kFieldPadding = 256;  // In bytes.
inline constexpr int kMaxCell = 4;             // Of `Buffer::cell`.

// Which component of a cell of this size a displacement names.
constexpr int64_t component_at(int64_t displacement, int cell) {
  return (displacement % cell + cell) % cell;
}

// An offset and a displacement below this cannot wrap an i32 between them.
inline constexpr int64_t kMaxNarrowOffset = int64_t{1} << 30;

// An array's slots start with its address and its number of elements.
inline constexpr int kArrayCountSlot = 1;

struct Buffer {
  Storage storage = Storage::local;
  Scalar type = Scalar::none;
  std::vector<Axis> axes;  // The components of a vector or matrix element are the last axes.
  int slot = -1;           // Where the frame holds the address. Locals have none.
  int overlaps = -1;       // Arrays that share a number here may share memory.
  bool strided = false;    // An array whose offsets may be negative or huge.
  bool reserved = false;   // A sparse heap, whose span is more than its memory.
  bool acquires = false;   // After a load, a GPU sees what came before the swap that it read.
  bool aligned = false;    // Its first element is at a multiple of 32 bytes, and once it is flat,
                           // each cell at a multiple of its size.
  int cell = 1;  // Components that lie side by side, and may be read together. See lower_access.
  int id = -1;   // Its position in the function.

  // A sparse field lies `offset` bytes into each cell of a node. The strides of its cells' axes are
  // unused. The operations on a node take such a buffer too, with no components.
  std::shared_ptr<const Tree> tree;
  int node = -1;
  int64_t offset = 0;

  static Buffer local(Scalar type, const std::vector<int64_t>& shape = {});

  // The distance from the first element to just past the last, if that is a constant.
  std::optional<int64_t> span() const;
  // Of the span, or zero.
  int64_t bytes() const { return span().value_or(0) * Type(type).bytes(); }
  bool may_alias(const Buffer& other) const {
    return id == other.id || (overlaps >= 0 && overlaps == other.overlaps);
  }
};

}  // namespace taichi::ir
