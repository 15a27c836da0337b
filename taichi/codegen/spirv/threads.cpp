#include "taichi/codegen/spirv/threads.h"

#include "taichi/ir/error.h"

namespace taichi::codegen::spirv {
namespace {

using ir::OpKind;
using ir::Scalar;

spv::Op group_op(OpKind combiner, ir::Type type) {
  const auto pick = [&](spv::Op real, spv::Op is_signed, spv::Op is_unsigned, spv::Op truth) {
    return type.is_float()    ? real
           : type.is_bool()   ? truth
           : type.is_signed() ? is_signed
                              : is_unsigned;
  };
  using namespace spv;
  switch (combiner) {
    case OpKind::add:
      return pick(OpGroupNonUniformFAdd, OpGroupNonUniformIAdd, OpGroupNonUniformIAdd,
                  OpGroupNonUniformLogicalXor);
    case OpKind::mul:
      return pick(OpGroupNonUniformFMul, OpGroupNonUniformIMul, OpGroupNonUniformIMul,
                  OpGroupNonUniformLogicalAnd);
    case OpKind::min:
      return pick(OpGroupNonUniformFMin, OpGroupNonUniformSMin, OpGroupNonUniformUMin,
                  OpGroupNonUniformLogicalAnd);
    case OpKind::max:
      return pick(OpGroupNonUniformFMax, OpGroupNonUniformSMax, OpGroupNonUniformUMax,
                  OpGroupNonUniformLogicalOr);
    case OpKind::bit_and:
      return type.is_bool() ? OpGroupNonUniformLogicalAnd : OpGroupNonUniformBitwiseAnd;
    case OpKind::bit_or:
      return type.is_bool() ? OpGroupNonUniformLogicalOr : OpGroupNonUniformBitwiseOr;
    default: return type.is_bool() ? OpGroupNonUniformLogicalXor : OpGroupNonUniformBitwiseXor;
  }
}

}  // namespace

Id Threads::built_in(spv::BuiltIn name, bool has_axes) {
  const Id word = m_.type(Scalar::u32);
  const Id type = has_axes ? m_.declare(spv::OpTypeVector, {word, 3}) : word;
  Id& input = inputs_[name];
  if (input == 0)
    m_.decorate(input = m_.variable(spv::StorageClassInput, type), {spv::DecorationBuiltIn, name});
  const Id value = m_.emit(spv::OpLoad, type, {input});
  return has_axes ? m_.emit(spv::OpCompositeExtract, word, {value, 0}) : value;
}

Id Threads::number(ir::Thread which) {
  if (which >= ir::Thread::in_subgroup) m_.require("", spv::CapabilityGroupNonUniform, "");
  switch (which) {
    case ir::Thread::in_grid: return built_in(spv::BuiltInGlobalInvocationId, true);
    case ir::Thread::grid_size:
      return m_.emit(spv::OpIMul, m_.type(Scalar::u32),
                     {built_in(spv::BuiltInNumWorkgroups, true), m_.number(block_size_)});
    case ir::Thread::in_block: return built_in(spv::BuiltInLocalInvocationId, true);
    case ir::Thread::in_subgroup: return built_in(spv::BuiltInSubgroupLocalInvocationId, false);
    default: return built_in(spv::BuiltInSubgroupSize, false);
  }
}

void Threads::barrier(ir::Barrier kind) {
  using enum ir::Barrier;
  const bool in_subgroup = kind == subgroup || kind == subgroup_memory;
  if (in_subgroup) m_.require("", spv::CapabilityGroupNonUniform, "");
  const Id scope = m_.number(in_subgroup             ? spv::ScopeSubgroup
                             : kind == device_memory ? spv::ScopeDevice
                                                     : spv::ScopeWorkgroup);
  const Id semantics =
      m_.number(spv::MemorySemanticsAcquireReleaseMask | spv::MemorySemanticsUniformMemoryMask |
                spv::MemorySemanticsWorkgroupMemoryMask);
  if (kind == block || kind == subgroup) {
    m_.effect(spv::OpControlBarrier, {scope, scope, semantics});
  } else {
    m_.effect(spv::OpMemoryBarrier, {scope, semantics});
  }
}

Id Threads::combine(const ir::Op& op, spv::GroupOperation how, Id value) {
  m_.require("subgroup arithmetic", spv::CapabilityGroupNonUniformArithmetic,
             "sums over a subgroup");
  return m_.emit(group_op(op.combiner, op.type), m_.type(op.type.scalar),
                 {m_.number(spv::ScopeSubgroup), how, value});
}

Id Threads::collective(const ir::Op& op, const Words& operands) {
  using enum ir::Collective;
  const Id type = m_.type(op.type.scalar);
  const Id scope = m_.number(spv::ScopeSubgroup);
  const bool is_plain = op.type.is_bool() || op.type.bits() == 32 || op.type == Scalar::f64;
  m_.require(is_plain ? "" : "shaderSubgroupExtendedTypes", spv::CapabilityGroupNonUniform,
             "this type in a subgroup");
  const auto move = [&](spv::Op how, bool is_relative) {
    m_.require(is_relative ? "subgroup relative shuffle" : "subgroup shuffle",
               is_relative ? spv::CapabilityGroupNonUniformShuffleRelative
                           : spv::CapabilityGroupNonUniformShuffle,
               "a shuffle");
    return m_.emit(how, type, {scope, operands[1], operands[2]});
  };
  switch (static_cast<ir::Collective>(op.imm)) {
    case elect:  // On an old lavapipe, the unused lanes beside a lone thread would await their
                 // turn.
      if (block_size_ == 1) return m_.constant(Scalar::u1, 1);
      return m_.emit(spv::OpGroupNonUniformElect, type, {scope});
    case reduce: return combine(op, spv::GroupOperationReduce, operands[1]);
    case inclusive: return combine(op, spv::GroupOperationInclusiveScan, operands[1]);
    case exclusive: return combine(op, spv::GroupOperationExclusiveScan, operands[1]);
    case first:
      m_.require("subgroup ballot", spv::CapabilityGroupNonUniformBallot, "a broadcast");
      return m_.emit(spv::OpGroupNonUniformBroadcastFirst, type, {scope, operands[1]});
    case shuffle: return move(spv::OpGroupNonUniformShuffle, false);
    case shuffle_xor: return move(spv::OpGroupNonUniformShuffleXor, false);
    case shuffle_up: return move(spv::OpGroupNonUniformShuffleUp, true);
    case shuffle_down: return move(spv::OpGroupNonUniformShuffleDown, true);
    default: throw ir::Refusal("it uses a function of `ti.simt` that only CUDA has");
  }
}

}  // namespace taichi::codegen::spirv
