// Takes an element's loads and stores out of an inner loop.
//
//   for j in range(n):       becomes    f = force[i]
//     force[i] += g(i, j)               for j in range(n): f += g(i, j)
//                                       force[i] = f
//
// The element is stored even if the loop left it alone, so no other iteration may reach it. Runs
// after demote_atomics, which makes such updates plain.
#include "taichi/passes/hold_elements.h"

#include <set>

#include "taichi/passes/dependence.h"
#include "taichi/passes/promote_locals.h"
#include "taichi/passes/rewriter.h"

namespace taichi::passes {
namespace {

constexpr size_t kMaxHeldElements = 32;  // In one loop. More would only be spilled.

bool is_fixed_in(const Op& loop, const Op& access) {
  const auto varies = [&](const Op* value) { return value->is_inside(loop.body()); };
  return (access.kind == OpKind::load || access.kind == OpKind::store) && !varies(access.guard()) &&
         std::ranges::none_of(access.indices(), varies);
}

// The accesses to each element. Nothing if they cannot all be told apart.
std::vector<Accesses> sort_by_element(const Op& loop, const Accesses& group) {
  std::vector<Accesses> elements;
  for (const Op* op : group) {
    const auto meets = [&](const Accesses& other) { return !distinct_elements(*other[0], *op); };
    const auto found = std::ranges::find_if(elements, meets);
    Accesses& element = found != elements.end() ? *found : elements.emplace_back();
    element.push_back(op);
    if (!is_fixed_in(loop, *op) || !same_element(*element[0], *op) ||
        element[0]->guard() != op->guard() || elements.size() > kMaxHeldElements) {
      return {};
    }
  }
  return elements;
}

class Holder : public Rewriter {
 public:
  explicit Holder(const Task& task) : Rewriter(task.function) {
    const Op* const loop = task.loop();
    const Block& body = loop != nullptr ? loop->body() : source_.body();
    std::optional<Dependence> dependence;
    if (loop != nullptr) dependence.emplace(source_, *loop, Dependence::Lengths::doubted);
    for (const Accesses& group : group_accesses(body)) {
      const Buffer& buffer = *group[0]->buffer;
      const bool is_plain = !buffer.tree && (buffer.storage == ir::Storage::field ||
                                             buffer.storage == ir::Storage::array);
      if (is_plain && std::ranges::any_of(group, &Op::is_write) &&
          (!dependence || dependence->is_private(group))) {
        own_.insert(group.begin(), group.end());
      }
    }
    ir::walk(body, [&](const Op& op) {
      if (op.is_loop()) plan(op);
    });
  }

  bool finds_any() const { return !held_.empty(); }

 private:
  // Outer loops come first, and take an access for good.
  void plan(const Op& loop) {
    for (const Accesses& group : group_accesses(loop.body())) {
      if (!own_.contains(group[0])) continue;
      for (Accesses& element : sort_by_element(loop, group)) {
        if (std::ranges::none_of(element, &Op::is_write) || variables_.contains(element[0]))
          continue;
        if (held_[&loop].size() == kMaxHeldElements) return;
        for (const Op* op : element) variables_[op] = nullptr;
        held_[&loop].push_back(std::move(element));
      }
    }
  }

  void visit(const Op& op) override {
    if (const auto loop = held_.find(&op); loop != held_.end()) {
      copy_holding(op, loop->second);
    } else if (const auto variable = variables_.find(&op); variable == variables_.end()) {
      copy(op);
    } else if (op.kind == OpKind::store) {
      b_.store(variable->second, get(op.value()));
    } else {
      set(&op, b_.select(get(op.guard()), b_.load(variable->second), b_.zero(op.type)));
    }
  }

  void copy_holding(const Op& loop, const std::vector<Accesses>& elements) {
    const auto access = [&](const Op& model, Op* value) {
      Values operands = get(model.indices());
      if (value != nullptr) operands.insert(operands.begin(), value);
      operands.insert(operands.begin(), get(model.guard()));
      const ir::Attributes place{.buffer = get(model.buffer)};
      return value != nullptr ? b_.emit(OpKind::store, {}, operands, place)
                              : b_.emit(OpKind::load, model.buffer->type, operands, place);
    };
    for (const Accesses& element : elements) {
      const Buffer* const variable = b_.declare(Buffer::local(element[0]->buffer->type));
      b_.store(variable, access(*element[0], nullptr));
      for (const Op* op : element) variables_[op] = variable;
    }
    copy(loop);
    for (const Accesses& element : elements) access(*element[0], b_.load(variables_[element[0]]));
  }

  std::set<const Op*> own_;                          // Accesses to what no other iteration reaches.
  std::map<const Op*, std::vector<Accesses>> held_;  // For each loop.
  std::map<const Op*, const Buffer*> variables_;     // For each access that is held.
};

}  // namespace

void hold_elements(Task& task) {
  const Block& body = task.function.body();
  if (ir::makes_calls(body) || ir::has_hidden_writes(body)) return;
  if (Holder holder(task); holder.finds_any()) task.function = promote_locals(holder.run());
}

}  // namespace taichi::passes
