#include "taichi/ir/function.h"

#include <utility>

namespace taichi::ir {

Op* Function::add_op(Op op) {
  op.id = static_cast<int>(ops_.size());
  op.range = infer_range(op);
  return &ops_.emplace_back(std::move(op));
}

Block* Function::add_block(Op* owner, int depth) {
  return &blocks_.emplace_back(Block{.owner = owner, .depth = depth});
}

const Buffer* Function::add_buffer(Buffer buffer) {
  buffer.id = static_cast<int>(buffers_.size());
  return &buffers_.emplace_back(std::move(buffer));
}

Op* Function::constant(Type type, int64_t imm) {
  Op*& known = constants_[{imm, type.scalar, type.lanes}];
  if (known == nullptr) {
    Op op;
    op.type = type;
    op.imm = imm;
    op.block = &body();
    known = add_op(std::move(op));
  }
  return known;
}

bool makes_calls(const Block& block) {
  bool found = false;
  walk(block, [&](const Op& op) { found = found || op.kind == OpKind::call; });
  return found;
}

bool has_hidden_writes(const Block& block) {
  bool found = makes_calls(block);
  walk(block, [&](const Op& op) {
    found = found || op.kind == OpKind::deactivate || op.kind == OpKind::barrier ||
            op.kind == OpKind::collective;
  });
  return found;
}

std::vector<int> count_uses(const Function& function) {
  std::vector<int> uses(function.op_count());
  const auto count = [&](const Values& values) {
    for (const Op* value : values) ++uses[value->id];
  };
  count(function.body().yields);
  walk(function.body(), [&](const Op& op) {
    count(op.operands);
    for (const Block* block : op.blocks) count(block->yields);
  });
  return uses;
}

}  // namespace taichi::ir
