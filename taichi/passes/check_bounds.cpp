// Checks every axis of every access.
//
//   store @0[%i], %v    becomes    %ok = in_range %i, 16
//                                  check (not %ok), %i
//                                  store @0[%i], %v when %ok
//
// Runs first, so that later passes need not think about faults. Most guards are true, and the
// builder proves that from ranges as soon as promote_locals has exposed the indices.
#include "taichi/passes/check_bounds.h"

#include "taichi/passes/rewriter.h"

namespace taichi::passes {
namespace {

class BoundsChecker : public Rewriter {
 public:
  BoundsChecker(const Function& kernel, BoundsPolicy policy) : Rewriter(kernel), policy_(policy) {}

 private:
  void visit(const Op& op) override {
    if (!op.is_indexed()) {
      copy(op);
      return;
    }
    const Values indices = get(op.indices());
    Op* inside = b_.boolean(true);
    for (size_t k = 0; k < indices.size(); ++k) {
      const ir::Axis& axis = op.buffer->axes[k];
      const std::optional<int64_t> known = ir::constant_extent(axis);
      Op* const extent =
          b_.size(known ? ir::Size{*known} : axis[0].extent, indices[k]->type.scalar);
      inside = b_.both(inside, b_.apply(OpKind::in_range, indices[k], extent));
    }

    Values operands = get(op.operands);
    const bool writes = op.effect() == ir::Effect::writes;
    if (writes ? policy_.report_writes : policy_.report_reads) {
      Values report{b_.both(operands[0], b_.negate(inside))};
      report.insert(report.end(), indices.begin(), indices.end());
      const ir::Fault fault = writes ? ir::Fault::stray_write : ir::Fault::stray_read;
      b_.emit(OpKind::check, {}, report, {.imm = static_cast<int>(fault), .site = op.site});
    }
    operands[0] = b_.both(operands[0], inside);
    ir::Attributes attributes = attributes_of(op);
    // Only a sparse heap can still fail. A store's site tells its unrolled copies from others.
    if (!op.buffer->tree && !policy_.keep_sites && op.kind != OpKind::store) attributes.site = 0;
    set(&op, b_.emit(op.kind, op.type, operands, attributes));
  }

  BoundsPolicy policy_;
};

}  // namespace

Function check_bounds(const Function& kernel, BoundsPolicy policy) {
  return BoundsChecker(kernel, policy).run();
}

}  // namespace taichi::passes
