#include "taichi/passes/autodiff/differentiate.h"

#include "taichi/passes/autodiff/gather.h"
#include "taichi/passes/autodiff/overwrites.h"
#include "taichi/passes/promote_locals.h"

namespace taichi::passes::autodiff {
namespace {

// The gradient kernel changes twins as it goes.
void refuse_needed_twins(const std::vector<Need>& needs, const Twins& twins) {
  std::set<Memory> changing;
  for (const auto& entry : twins) changing.insert(memory_of(entry.second.buffer));
  for (const Need& need : needs) {
    if (need.op->kind == OpKind::load && changing.contains(memory_of(*need.buffer))) {
      throw NoDerivative("this reads a gradient that is being computed", {need.op->site});
    }
  }
}

Function improve(const Function& gradient) { return gather_stencils(promote_locals(gradient)); }

}  // namespace

Function make_gradient(const Function& kernel, const Twins& twins) {
  const Reversed reversed = reverse_mode(kernel, twins);
  refuse_needed_twins(reversed.needs, twins);
  refuse_overwrites(kernel, reversed.needs);
  return improve(reversed.function);
}

// The first gradient kernel is only made to learn its needs.
Taped make_taped(const Function& kernel, const Twins& twins, const Ledger& ledger,
                 bool saves_values) {
  const Reversed trial = reverse_mode(kernel, twins);
  refuse_needed_twins(trial.needs, twins);
  LedgerPlan plan = plan_ledger(trial, saves_values);
  Accounted filling = add_checksums(kernel, plan, ledger, Direction::forward);
  const Accounted settling = add_checksums(kernel, plan, ledger, Direction::backward);
  const Reversed reversed =
      reverse_mode(settling.function, twins, ledger.buffer.slot, settling.stand_ins);
  return {std::move(filling.function), improve(reversed.function), std::move(plan)};
}

}  // namespace taichi::passes::autodiff
