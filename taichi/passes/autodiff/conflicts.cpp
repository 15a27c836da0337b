#include "taichi/passes/autodiff/conflicts.h"

#include "taichi/ir/simplify.h"

namespace taichi::passes::autodiff {

using namespace ir;

namespace {

bool trips_stay_apart(const Op& a, const Op& b, const Op& loop) {
  if (always_apart(a, b, loop)) return true;
  for (size_t k = 0; loop.kind == OpKind::for_ && a.buffer == b.buffer && k < a.indices().size();
       ++k) {
    Op* const index = a.indices()[k];
    if (index == b.indices()[k] && split_constant(index).base == loop.body().params[0]) return true;
  }
  return false;
}

}  // namespace

bool may_follow(const Op& first, const Op& second) {
  if (!first.buffer->may_alias(*second.buffer)) return false;
  const Op* a = &first;
  const Op* b = &second;
  while (a->block != b->block) {
    const Op*& deeper = a->block->depth > b->block->depth ? a : b;
    deeper = deeper->block->owner;
  }
  if (a->block->depth == 0 && a != b) return false;
  if (a->id < b->id && !distinct_elements(first, second)) return true;
  for (const Op* outer = a->block->owner; outer != nullptr; outer = outer->block->owner) {
    const bool is_serial = outer->is_loop() && outer->kind != OpKind::parallel;
    if (is_serial && !trips_stay_apart(first, second, *outer)) return true;
  }
  return false;
}

Conflicts::Conflicts(const Function& kernel, const Op& loop) {
  Dependence dependence(kernel, loop);
  for (const Accesses& group : group_accesses(loop.body())) {
    if (std::ranges::none_of(group, &Op::is_write) || dependence.is_private(group)) continue;
    for (const Op* write : group) {
      if (!write->is_write()) continue;
      for (const Op* other : group) {
        const bool commute = write->kind == OpKind::atomic && other->kind == OpKind::atomic &&
                             write->combiner == other->combiner;
        const std::set<const Op*>& found = commute ? shared_ : ordered_;
        if (found.contains(write) && found.contains(other)) continue;
        if (dependence.is_private({write, other})) continue;
        shared_.insert({write, other});
        if (!commute) ordered_.insert({write, other});
      }
    }
  }
}

}  // namespace taichi::passes::autodiff
