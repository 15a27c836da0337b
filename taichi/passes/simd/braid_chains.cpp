// Fills the wait for one result with ops that do not need it.
//
//   a0 a1 a2 ... b0 b1 b2 ...    becomes    a0 b0 a1 b1 a2 b2 ...
//
// A processor does this too, but it looks only a few dozen ops ahead, and the rows of a large
// matrix product are further apart. Runs last, as every other pass keeps the order that it finds.
#include "taichi/passes/simd/braid_chains.h"

#include <climits>
#include <utility>

namespace taichi::passes {
namespace {

using namespace ir;

constexpr int kLatency = 4;  // In ops that could start meanwhile.
constexpr size_t kMaxLookAhead = 64;
constexpr size_t kMaxChainsAhead = 3;  // Each takes a register.
constexpr int kNotYet = INT_MAX;

bool is_slow(const Op& op) { return op.is_pure() && op.type.is_vector() && op.type.is_float(); }

class Braider {
 public:
  explicit Braider(const Function& function)
      : uses_(count_uses(function)), rides_(uses_.size()), ready_(uses_.size()) {}

  void braid(Block& block) {
    for (const Op* op : block.ops) {
      for (Block* inner : op->blocks) braid(*inner);
    }
    for (const Op* op : block.ops) {
      for (const Op* operand : op->operands) rides_[operand->id] = rides_with(*operand, *op);
    }
    Values queue;
    for (Op* op : std::exchange(block.ops, {})) {
      set_ready(*op, kNotYet);
      if (!rides_[op->id]) queue.push_back(op);
    }
    Values ahead;  // The latest op of each chain that has jumped the queue.
    for (size_t k = 0; k < queue.size(); ++k) {
      Op* const first = queue[k];
      std::erase(ahead, first);
      if (ready_[first->id] != kNotYet) continue;
      const auto window = std::span(queue).subspan(k, std::min(kMaxLookAhead, queue.size() - k));
      while (earliest_start(*first) > now_) {
        const auto next =
            std::ranges::find_if(window, [&](Op* op) { return may_jump(*op, ahead); });
        if (next == window.end()) break;
        std::erase_if(ahead, [&](Op* op) { return is_last_use(op, **next); });
        ahead.push_back(*next);
        issue(**next, block);
      }
      issue(*first, block);
    }
    for (const Op* op : block.ops) set_ready(*op, 0);
  }

 private:
  // These become part of their user's instruction.
  bool rides_with(const Op& op, const Op& user) const {
    if (op.block != user.block || uses_[op.id] != 1 || !op.is_pure()) return false;
    return op.kind == OpKind::splat || (op.kind == OpKind::read && user.kind == OpKind::splat) ||
           (op.kind == OpKind::mul && is_slow(op) &&
            (user.kind == OpKind::add || user.kind == OpKind::sub));
  }

  void set_ready(const Op& op, int time) {
    ready_[op.id] = time;
    for (const Op* result : op.results) ready_[result->id] = time;
  }

  int earliest_start(const Op& op) const {
    int start = 0;
    for (const Op* operand : op.operands)
      start = std::max(start, rides_[operand->id] ? earliest_start(*operand) : ready_[operand->id]);
    return start;
  }

  bool is_last_use(const Op* value, const Op& user) const {
    return uses_[value->id] == 1 && std::ranges::any_of(user.operands, [&](const Op* operand) {
             return operand == value || (rides_[operand->id] && is_last_use(value, *operand));
           });
  }

  bool may_jump(const Op& op, const Values& ahead) const {
    if (ready_[op.id] != kNotYet || !is_slow(op) || earliest_start(op) > now_) return false;
    return ahead.size() < kMaxChainsAhead ||
           std::ranges::any_of(ahead, [&](const Op* value) { return is_last_use(value, op); });
  }

  void issue(Op& op, Block& block) {
    now_ = std::max(now_, earliest_start(op));
    append(op, block);
    set_ready(op, now_++ + (is_slow(op) ? kLatency : 1));
  }

  void append(Op& op, Block& block) {
    for (Op* operand : op.operands) {
      if (rides_[operand->id]) append(*operand, block);
    }
    block.ops.push_back(&op);
  }

  std::vector<int> uses_;
  std::vector<bool> rides_;
  std::vector<int> ready_;  // When each value can be used.
  int now_ = 0;
};

}  // namespace

void braid_chains(Function& function) { Braider(function).braid(function.body()); }

}  // namespace taichi::passes
