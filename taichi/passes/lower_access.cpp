// Applies layouts: afterwards every buffer has one axis, and every access one offset.
//
//   load @0[%i + 1, %j, 2]  of f32[8*48, 16*3, 3*1]    becomes    load @0[%i * 48 + %j * 3] #50
//
// The constant part goes to `imm`, so the points of a stencil and the components of a vector share
// one offset. Offsets are 32 bits wide where they fit, since gathers then take half the registers.
#include "taichi/passes/lower_access.h"

#include "taichi/ir/simplify.h"
#include "taichi/passes/rewriter.h"

namespace taichi::passes {
namespace {

using enum OpKind;
using ir::kMaxCell;
using ir::kMaxNarrowOffset;

class AccessLowering : public Rewriter {
 public:
  explicit AccessLowering(const Function& task)
      : Rewriter(task), run_time_axes_(task.buffers().size()) {
    ir::walk(task.body(), [&](const Op& op) {
      for (size_t k = 0; op.is_access() && k < op.indices().size(); ++k) {
        if (!op.indices()[k]->is_constant()) run_time_axes_[op.buffer->id] |= 1U << k;
      }
    });
  }

 private:
  Buffer adapt(const Buffer& buffer) override {
    Buffer flat = buffer;
    const std::optional<int64_t> span = buffer.span();
    const ir::Size count =
        span ? ir::Size{*span} : ir::Size{.slot = buffer.slot + ir::kArrayCountSlot};
    flat.axes = {{{.extent = count, .stride = {1}}}};
    flat.cell = cell_of(buffer);
    flat.aligned = buffer.aligned && flat.cell > 1 && flat.cell != 3;
    for (const ir::Axis& axis : buffer.axes) {
      for (const auto& [extent, stride] : axis) {
        const bool is_within = extent.is_constant() && extent.value * stride.value <= flat.cell;
        flat.aligned =
            flat.aligned && stride.is_constant() && (is_within || stride.value % flat.cell == 0);
      }
    }
    return flat;
  }

  // The last axes make up a cell if they are packed, and only ever indexed by constants.
  int cell_of(const Buffer& buffer) const {
    if (buffer.strided ||
        (buffer.storage != ir::Storage::field && buffer.storage != ir::Storage::array))
      return 1;
    int64_t cell = 1;
    for (size_t k = buffer.axes.size(); k-- > 0;) {
      if ((run_time_axes_[buffer.id] >> k & 1) != 0) break;
      const auto& [extent, stride] = buffer.axes[k].back();
      if (!extent.is_constant() || stride.value != cell || cell * extent.value > kMaxCell) break;
      cell *= extent.value;
    }
    return static_cast<int>(cell);
  }

  Op* offset_of(const Op& op) {
    const bool narrow = !op.buffer->strided && op.buffer->span().value_or(0) < kMaxNarrowOffset;
    const Scalar type = narrow ? Scalar::i32 : Scalar::i64;
    Op* offset = b_.zero(type);
    for (size_t k = 0; k < op.indices().size(); ++k) {
      const ir::Axis& axis = op.buffer->axes[k];
      Op* rest = get(op.indices()[k]);
      for (size_t place = axis.size(); place-- > 0;) {
        Op* digit = rest;
        if (place > 0) {
          digit = b_.apply_constant(mod, rest, axis[place].extent.value);
          rest = b_.apply_constant(floor_div, rest, axis[place].extent.value);
        }
        Op* const stride = b_.size(axis[place].stride, type);
        offset = b_.apply(add, offset, b_.apply(mul, b_.cast(digit, type, ir::kNoWrap), stride));
      }
    }
    return offset;
  }

  void visit(const Op& op) override {
    if (!op.is_access()) {
      copy(op);
      return;
    }
    Op* offset = offset_of(op);
    ir::Attributes attributes{.buffer = get(op.buffer), .combiner = op.combiner};
    const auto [base, displacement] = ir::split_constant(offset);
    if (-kMaxNarrowOffset < displacement && displacement < kMaxNarrowOffset) {
      attributes.imm = displacement;
      offset = base != nullptr ? base : b_.zero(offset->type);
    }
    Values operands = get(std::span(op.operands).first(op.first_index()));
    operands.push_back(offset);
    set(&op, b_.emit(op.kind, op.type, operands, attributes));
  }

  std::vector<uint32_t> run_time_axes_;  // For each buffer, a bit for each axis.
};

}  // namespace

Function lower_access(const Function& task) { return AccessLowering(task).run(); }

}  // namespace taichi::passes
