// The IR is structured as SPIR-V must be, so each op is translated where it stands.
#include "taichi/codegen/spirv/compile.h"

#include "taichi/codegen/spirv/flow.h"
#include "taichi/codegen/spirv/memory.h"
#include "taichi/codegen/spirv/threads.h"
#include "taichi/ir/error.h"

namespace taichi::codegen::spirv {
namespace {

using enum ir::OpKind;
using ir::Op;
using ir::Scalar;

class Emitter {
 public:
  Emitter(const GpuTask& task, const Features& features)
      : task_(task),
        m_(features),
        values_(task.function.op_count()),
        uses_(ir::count_uses(task.function)) {}

  std::string run() {
    emit_block(task_.function.body());
    return m_.finish(task_.block_size);
  }

 private:
  Id get(const Op* op) {
    if (!op->is_constant()) return values_[op->id];
    return op->type.is_float() ? m_.real(op->type.scalar, op->real())
                               : m_.constant(op->type.scalar, op->imm);
  }

  Words get(std::span<Op* const> ops) {
    Words ids;
    for (const Op* op : ops) ids.push_back(get(op));
    return ids;
  }

  Words types_of(std::span<Op* const> ops) {
    Words types;
    for (const Op* op : ops) types.push_back(m_.type(op->type.scalar));
    return types;
  }

  void define(std::span<Op* const> ops, std::span<const Id> ids) {
    for (size_t k = 0; k < ops.size(); ++k) values_[ops[k]->id] = ids[k];
  }

  Words emit_block(const ir::Block& block) {
    for (const Op* op : block.ops) {
      if (op->kind == if_) {
        define(op->results, branch(
                                m_, get(op->operands[0]), types_of(op->results),
                                [&] { return emit_block(*op->blocks[0]); },
                                [&] { return emit_block(*op->blocks[1]); }));
      } else if (op->is_loop()) {
        emit_loop(*op);
      } else {
        values_[op->id] = emit_op(*op, get(op->operands));
      }
    }
    return get(block.yields);
  }

  // The state is whether to go on, then the block's parameters.
  void emit_loop(const Op& op) {
    const ir::Block& body = op.body();
    const bool counted = op.kind == for_;
    Words types = types_of(body.params);
    Words initial = get(op.operands);
    if (counted) initial.erase(initial.begin() + 1);
    types.insert(types.begin(), m_.type(Scalar::u1));
    initial.insert(initial.begin(), m_.constant(Scalar::u1, 1));

    const auto test = [&](const Words& state) {
      if (!counted) return state[0];
      const Id inside = math_.binary(lt, body.params[0]->type, state[1], get(op.operands[1]));
      return body.yields[0]->is_true() ? inside
                                       : math_.binary(bit_and, Scalar::u1, state[0], inside);
    };
    const auto step = [&](const Words& state) {
      define(body.params, std::span(state).subspan(1));
      Words next = emit_block(body);
      if (!counted) return next;
      const ir::Type index = body.params[0]->type;
      next.insert(next.begin() + 1,
                  math_.binary(add, index, state[1], m_.constant(index.scalar, 1)));
      return next;
    };
    const Words last = loop(m_, types, initial, test, step);
    define(op.results, std::span(last).last(op.results.size()));
  }

  static bool absorbs(const Op& op) {
    if (!op.type.is_float() || (op.kind != mul && op.kind != div)) return false;
    const Op& term = *op.operands[op.kind == mul ? 1 : 0];
    return term.is_constant() && term.real() == 0;
  }

  // Mesa 22.3 takes `x * 0` and `0 / x` to be zero whatever x is, so their NaN is made another way.
  Id keep_nan(const Op& op, const Words& terms) {
    const ir::Type type = op.type;
    const Id x = terms[op.kind == mul ? 0 : 1];
    const Id nan = math_.binary(op.kind == mul ? sub : div, type, x, x);
    const Id is_number = op.kind == mul
                             ? math_.binary(eq, type, nan, nan)
                             : math_.binary(bit_or, Scalar::u1, math_.binary(lt, type, x, terms[0]),
                                            math_.binary(lt, type, terms[0], x));
    return math_.select(type, is_number, math_.binary(op.kind, type, terms[0], terms[1]), nan);
  }

  // The driver is told to change nothing, so products and sums are fused here.
  Id fuse(const Op& sum) {
    for (size_t side = 0; side < 2; ++side) {
      const Op& product = *sum.operands[side];
      if (product.kind != mul || uses_[product.id] != 1 || product.block != sum.block) continue;
      if (absorbs(product)) continue;
      Id factor = get(product.operands[0]);
      Id other = get(sum.operands[1 - side]);
      Id& subtracted = side == 0 ? other : factor;
      if (sum.kind == sub) subtracted = math_.unary(neg, sum.type, subtracted);
      return math_.fma(sum.type, factor, get(product.operands[1]), other);
    }
    return math_.binary(sum.kind, sum.type, get(sum.operands[0]), get(sum.operands[1]));
  }

  // Mesa 22.3 gets the comparison of a constant with a sign-extended i32 wrong, so it sees none.
  Id widen(const Op& op) {
    const Op* const narrow = op.operands[0];
    if (narrow->range.low >= 0) return math_.cast(get(narrow), Scalar::u32, Scalar::u64);
    const Id biased = math_.binary(bit_xor, Scalar::u32, get(narrow), m_.number(1U << 31));
    return math_.binary(sub, Scalar::u64, math_.cast(biased, Scalar::u32, Scalar::u64),
                        m_.constant(Scalar::u64, 1U << 31));
  }

  Id emit_op(const Op& op, const Words& x) {
    if (op.is_access()) return memory_.access(op, x);
    const ir::Type type = x.empty() ? op.type : op.operands[0]->type;
    switch (op.kind) {
      case arg: return memory_.read_slot(static_cast<int>(op.imm), type);
      case set: memory_.write_slot(static_cast<int>(op.imm), type, x[0]); return 0;
      case declare: memory_.clear(*op.buffer); return 0;
      case thread: return threads_.number(static_cast<ir::Thread>(op.imm));
      case barrier: threads_.barrier(static_cast<ir::Barrier>(op.imm)); return 0;
      case collective: return threads_.collective(op, x);
      case call: throw ir::Refusal("it calls a function that recurses, which Vulkan cannot do");
      case select: return math_.select(op.type, x[0], x[1], x[2]);
      case fma: return math_.fma(type, x[0], x[1], x[2]);
      case cast:
        if (type == Scalar::i32 && op.type.is_integer() && op.type.bits() == 64) return widen(op);
        return math_.cast(x[0], type, op.type);
      case bit_cast: return math_.bit_cast(x[0], type, op.type);
      default: break;
    }
    if (absorbs(op)) return keep_nan(op, x);
    if ((op.kind == add || op.kind == sub) && type.is_float() && task_.function.fast_math())
      return fuse(op);
    return x.size() == 1 ? math_.unary(op.kind, type, x[0])
                         : math_.binary(op.kind, type, x.at(0), x.at(1));
  }

  const GpuTask& task_;
  Module m_;
  Arithmetic math_{m_};
  Memory memory_{m_, task_};
  Threads threads_{m_, task_.block_size};
  Words values_;
  std::vector<int> uses_;
};

}  // namespace

std::string compile(const GpuTask& task, const Features& features) {
  return Emitter(task, features).run();
}

}  // namespace taichi::codegen::spirv
