#include "taichi/ir/buffer.h"

namespace taichi::ir {

std::optional<int64_t> constant_extent(const Axis& axis) {
  int64_t extent = 1;
  for (const Digit& digit : axis) {
    if (!digit.extent.is_constant()) return std::nullopt;
    extent *= digit.extent.value;
  }
  return extent;
}

Buffer Buffer::local(Scalar type, const std::vector<int64_t>& shape) {
  Buffer buffer{.type = type, .axes = std::vector<Axis>(shape.size())};
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    buffer.axes[axis] = {{.extent = {shape[axis]}, .stride = {stride}}};
    stride *= shape[axis];
  }
  return buffer;
}

std::optional<int64_t> Buffer::span() const {
  if (tree) return tree->most_bytes / Type(type).bytes();
  int64_t last = 0;
  for (const Axis& axis : axes) {
    for (const auto& [extent, stride] : axis) {
      if (!extent.is_constant() || !stride.is_constant()) return std::nullopt;
      last += (extent.value - 1) * stride.value;
    }
  }
  return last + 1;
}

}  // namespace taichi::ir
