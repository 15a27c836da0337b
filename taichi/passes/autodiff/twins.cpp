#include "taichi/passes/autodiff/twins.h"

#include "taichi/passes/autodiff/rules.h"

namespace taichi::passes::autodiff {

using enum OpKind;

TwinRewriter::TwinRewriter(const Function& kernel, const Twins& twins)
    : Rewriter(kernel),
      twins_(twins),
      varied_(kernel.op_count()),
      varied_locals_(kernel.buffers().size()),
      local_twins_(kernel.buffers().size()) {
  for (bool changed = true; changed;) {
    changed = false;
    ir::walk(kernel.body(), [&](const Op& op) { changed = spread(op) || changed; });
  }
  ir::walk(kernel.body(), [&](const Op& op) {
    if (op.kind != collective) return;
    if (std::ranges::any_of(op.operands, [&](const Op* operand) { return varied_[operand->id]; })) {
      throw NoDerivative("a derivative cannot pass between threads", {op.site});
    }
  });
}

// Marks what the op makes vary, and tells whether any of that is new.
bool TwinRewriter::spread(const Op& op) {
  bool changed = false;
  const auto mark = [&](std::vector<bool>& marks, int id, bool is_varied) {
    changed = changed || (is_varied && !marks[id]);
    marks[id] = marks[id] || is_varied;
  };
  if (op.is_access()) {
    const bool local = is_local(*op.buffer);
    if (local && op.is_write()) mark(varied_locals_, op.buffer->id, varied_[op.value()->id]);
    mark(varied_, op.id, local ? varied_locals_[op.buffer->id] : has_twin(op));
  } else if (op.is_pure()) {
    for (const Op* operand : op.operands) {
      mark(varied_, op.id, varied_[operand->id] && passes_variation(op, *operand));
    }
  }
  for (size_t k = 0; k < op.results.size(); ++k) {
    bool is_varied = op.is_loop() && varied_[op.carried(op.operands)[k]->id];
    for (const Block* block : op.blocks) is_varied |= varied_[op.carried(block->yields)[k]->id];
    mark(varied_, op.results[k]->id, is_varied);
    if (op.is_loop()) mark(varied_, op.carried(op.body().params)[k]->id, is_varied);
  }
  return changed;
}

bool TwinRewriter::has_twin(const Op& op) const {
  if ((!op.is_access() && op.kind != declare) || !Type(op.buffer->type).is_float()) return false;
  return is_local(*op.buffer) ? varied_locals_[op.buffer->id]
                              : twins_.contains(memory_of(*op.buffer));
}

void TwinRewriter::declare_twin(const Op& declaration) {
  local_twins_[declaration.buffer->id] = b_.declare(*declaration.buffer);
}

const Buffer* TwinRewriter::twin_of(const Buffer& buffer) {
  if (is_local(buffer)) return local_twins_[buffer.id];
  const Buffer& twin = twins_.at(memory_of(buffer)).buffer;
  const Buffer*& made = global_twins_[memory_of(twin)];
  if (made != nullptr) return made;
  // One memory must be one buffer, even if the kernel names the twin itself.
  const auto named = std::ranges::find_if(source_.buffers(), [&](const Buffer& other) {
    return memory_of(other) == memory_of(twin) && other.type == twin.type;
  });
  made = named != source_.buffers().end() ? get(&*named) : b_.function().add_buffer(adapt(twin));
  return made;
}

Op* TwinRewriter::on_twin(const Op& access, OpKind kind, Op* value, OpKind combiner) {
  const Buffer& buffer = *access.buffer;
  Values operands{get(access.guard())};
  if (value != nullptr) operands.push_back(value);
  for (const Op* index : access.indices()) operands.push_back(get(index));
  if (!is_local(buffer)) {
    for (const int64_t index : twins_.at(memory_of(buffer)).component) {
      operands.push_back(b_.integer(Scalar::i32, index));
    }
  }
  return b_.emit(kind, kind == store ? Scalar::none : buffer.type, std::move(operands),
                 {.buffer = twin_of(buffer), .combiner = combiner, .site = access.site});
}

}  // namespace taichi::passes::autodiff
