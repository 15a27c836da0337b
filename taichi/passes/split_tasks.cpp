// Makes a task of each parallel loop, and of each stretch of serial code between them.
//
// A value that a later task needs is computed again there if that is cheap, and otherwise passed in
// a slot of the frame. A variable that is still in memory and that two tasks touch becomes shared.
#include "taichi/passes/split_tasks.h"

#include "taichi/passes/rewriter.h"

namespace taichi::passes {
namespace {

constexpr int kMaxRecomputedOps = 48;

// Such a serial loop ends its task, so that the next can use the blocks again.
bool frees_blocks(const Op& top) {
  bool found = false;
  if (top.is_loop() && top.kind != OpKind::parallel)
    ir::walk(top.body(), [&](const Op& op) { found = found || op.kind == OpKind::deactivate; });
  return found;
}

class Splitter : public Rewriter {
 public:
  Splitter(const Function& kernel, int slots)
      : Rewriter(kernel),
        facts_(kernel.op_count()),
        declared_in_(kernel.buffers().size()),
        buffer_slots_(kernel.buffers().size(), -1) {
    tasks_.slots = slots;
    int stretch = 0;
    for (const Op* top : kernel.body().ops) {
      const int step = top->kind == OpKind::parallel ? 1 : 0;
      survey(*top, stretch + step);
      stretch += 2 * step + (frees_blocks(*top) ? 1 : 0);
    }
  }

  Tasks split() {
    for (const Op* op : source_.body().ops) {
      if (op->kind == OpKind::parallel) {
        finish_serial_task();
        add_parallel_task(*op);
        continue;
      }
      copy(*op);
      pass_on(op);
      for (const Op* result : op->results) pass_on(result);
      if (frees_blocks(*op)) finish_serial_task();
    }
    finish_serial_task();
    return std::move(tasks_);
  }

 private:
  // Of a value at the kernel's top level.
  struct Facts {
    int stretch = 0;
    int cost = 0;  // To compute it again, in ops.
    int slot = -1;
  };

  static bool is_cheap(const Facts& facts) { return facts.cost <= kMaxRecomputedOps; }

  void survey(const Op& top, int stretch) {
    int cost = top.is_pure() ? 1 : kMaxRecomputedOps + 1;
    for (const Op* operand : top.operands) {
      cost += is_cheap(facts_[operand->id]) ? facts_[operand->id].cost : 1;
    }
    facts_[top.id] = {stretch, cost};
    for (const Op* result : top.results) facts_[result->id] = {stretch, kMaxRecomputedOps + 1};

    const auto note_uses = [&](const Op& op) {
      need(op.operands, stretch);
      for (const Block* block : op.blocks) need(block->yields, stretch);
      if (op.kind == OpKind::declare) declared_in_[op.buffer->id] = stretch;
      if (op.buffer != nullptr) need(*op.buffer, stretch);
    };
    note_uses(top);
    for (const Block* block : top.blocks) ir::walk(*block, note_uses);
  }

  void need(const Values& values, int stretch) {
    for (const Op* value : values) {
      Facts& facts = facts_[value->id];
      if (value->is_constant() || value->block->depth > 0 || facts.stretch == stretch) continue;
      if (is_cheap(facts)) {
        need(value->operands, stretch);
      } else if (facts.slot < 0) {
        facts.slot = tasks_.slots++;
      }
    }
  }

  void need(const Buffer& buffer, int stretch) {
    if (buffer.storage != ir::Storage::local || declared_in_[buffer.id] == stretch) return;
    if (buffer_slots_[buffer.id] >= 0) return;
    buffer_slots_[buffer.id] = tasks_.slots++;
    tasks_.shared.push_back(adapt(buffer));
  }

  Buffer adapt(const Buffer& buffer) override {
    Buffer adapted = buffer;
    if (buffer_slots_[buffer.id] >= 0) {
      adapted.storage = ir::Storage::shared;
      adapted.slot = buffer_slots_[buffer.id];
    }
    return adapted;
  }

  Op* get_unset(const Op& op) override {
    const Facts& facts = facts_[op.id];
    return is_cheap(facts) ? emit_like(op, op.type, get(op.operands)) : b_.arg(op.type, facts.slot);
  }

  void pass_on(const Op* value) {
    const int slot = facts_[value->id].slot;
    if (slot >= 0) b_.emit(OpKind::set, {}, {get(value)}, {.imm = slot});
  }

  void finish_serial_task() {
    Function function = finish({});
    if (!function.body().ops.empty()) tasks_.list.push_back({.function = std::move(function)});
  }

  void add_parallel_task(const Op& loop) {
    copy(loop);
    Task task{.function = finish(get(loop.results)),
              .parallel = true,
              .kind = loop.buffer != nullptr ? TaskKind::sparse_loop : TaskKind::plain,
              .site = loop.site,
              .max_threads = ir::max_threads_of(loop.imm),
              .block_size = ir::block_size_of(loop.imm)};
    for (const Op* result : loop.results) {
      int& slot = facts_[result->id].slot;
      if (slot < 0) slot = tasks_.slots++;
      task.reductions.push_back({result->combiner, result->type.scalar, slot});
    }
    tasks_.list.push_back(std::move(task));
  }

  std::vector<Facts> facts_;
  std::vector<int> declared_in_;
  std::vector<int> buffer_slots_;
  Tasks tasks_;
};

}  // namespace

Tasks split_tasks(const Function& kernel, int slots) { return Splitter(kernel, slots).split(); }

}  // namespace taichi::passes
