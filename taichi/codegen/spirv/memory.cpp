#include "taichi/codegen/spirv/memory.h"

#include <algorithm>

#include "taichi/codegen/spirv/flow.h"
#include "taichi/ir/error.h"

namespace taichi::codegen::spirv {
namespace {

using ir::OpKind;
using ir::Scalar;

constexpr auto kGlobal = spv::StorageClassPhysicalStorageBuffer;

// A block's memory cannot be seen as another type, and atomics take whole words.
Scalar word_for(ir::Type type) { return type.bits() == 64 ? Scalar::u64 : Scalar::u32; }

Scalar stored_type(ir::Type type, spv::StorageClass storage) {
  if (storage == spv::StorageClassWorkgroup) return word_for(type);
  return storage == kGlobal && type.is_bool() ? Scalar::u8 : type.scalar;
}

spv::StorageClass storage_of(const ir::Buffer& buffer) {
  if (buffer.storage == ir::Storage::block) return spv::StorageClassWorkgroup;
  return buffer.slot < 0 ? spv::StorageClassFunction : kGlobal;
}

spv::Op integer_atomic(OpKind combiner, bool is_signed) {
  switch (combiner) {
    case OpKind::add: return spv::OpAtomicIAdd;
    case OpKind::min: return is_signed ? spv::OpAtomicSMin : spv::OpAtomicUMin;
    case OpKind::max: return is_signed ? spv::OpAtomicSMax : spv::OpAtomicUMax;
    case OpKind::bit_and: return spv::OpAtomicAnd;
    case OpKind::bit_or: return spv::OpAtomicOr;
    case OpKind::bit_xor: return spv::OpAtomicXor;
    default: return spv::OpNop;
  }
}

}  // namespace

Memory::Memory(Module& module, const GpuTask& task)
    : m_(module), task_(task), bases_(task.function.buffers().size()), contended_(bases_.size()) {
  if (!task.pushed.empty()) {
    const Id word = m_.type(Scalar::u64);
    const Id block = m_.structure(Scalar::u64, task.pushed.size());
    const Id variable = m_.variable(spv::StorageClassPushConstant, block);
    for (uint32_t k = 0; k < task.pushed.size(); ++k) {
      const Id member = m_.emit(spv::OpAccessChain, m_.pointer(spv::StorageClassPushConstant, word),
                                {variable, m_.number(k)});
      pushed_.push_back(m_.emit(spv::OpLoad, word, {member}));
    }
  }
  int64_t local_bytes = 0;
  ir::walk(task.function.body(), [&](const ir::Op& op) {
    has_barriers_ |= op.kind == OpKind::barrier;
    if (op.buffer == nullptr) return;
    if (op.kind == OpKind::declare && storage_of(*op.buffer) == spv::StorageClassFunction)
      local_bytes += op.buffer->bytes();
    require_local_room(local_bytes);
    if (bases_[op.buffer->id] == 0) add_buffer(*op.buffer);
    if (op.kind == OpKind::atomic || op.kind == OpKind::swap_if) contended_[op.buffer->id] = true;
  });
}

void Memory::add_buffer(const ir::Buffer& buffer) {
  const spv::StorageClass storage = storage_of(buffer);
  if (storage == kGlobal) {
    bases_[buffer.id] = read_slot(buffer.slot, Scalar::u64);
    return;
  }
  const Id length = m_.number(std::max<int64_t>(buffer.span().value_or(1), 1));
  bases_[buffer.id] = m_.variable(
      storage, m_.declare(spv::OpTypeArray, {m_.type(stored_type(buffer.type, storage)), length}));
}

// A kernel's variables that tasks share get zeroed memory with each launch.
void Memory::clear(const ir::Buffer& local) {
  if (storage_of(local) != spv::StorageClassFunction) return;
  const Id length = m_.number(std::max<int64_t>(local.span().value_or(1), 1));
  m_.effect(spv::OpStore, {bases_[local.id],
                           m_.null(m_.declare(spv::OpTypeArray, {m_.type(local.type), length}))});
}

Id Memory::to_bits(Id value, ir::Type type, Scalar word) {
  if (type.is_bool()) return math_.cast(value, type, word);
  const Scalar plain = unsigned_of(type.bits());
  return math_.cast(math_.bit_cast(value, type, plain), plain, word);
}

Id Memory::from_bits(Id bits, Scalar word, ir::Type type) {
  if (type.is_bool())
    return math_.cast(math_.binary(OpKind::bit_and, word, bits, m_.constant(word, 0xff)), word,
                      type);
  const Scalar plain = unsigned_of(type.bits());
  return math_.bit_cast(math_.cast(bits, word, plain), plain, type);
}

// Slots.

Id Memory::slot_address(int slot) {
  return math_.binary(OpKind::add, Scalar::u64, read_slot(task_.frame_slot, Scalar::u64),
                      m_.constant(Scalar::u64, 8ULL * slot));
}

Id Memory::read_slot(int slot, ir::Type type) {
  const auto found = std::ranges::find(task_.pushed, slot);
  if (found != task_.pushed.end())
    return from_bits(pushed_[found - task_.pushed.begin()], Scalar::u64, type);
  return from_bits(load({nullptr, word_for(type), slot_address(slot), kGlobal}), word_for(type),
                   type);
}

void Memory::write_slot(int slot, ir::Type type, Id value) {
  store({nullptr, word_for(type), slot_address(slot), kGlobal},
        to_bits(value, type, word_for(type)));
}

// Elements.

// Where the guard is false it gives the first element, which always exists.
Memory::Element Memory::locate(const ir::Op& op, Id offset, Id guard) {
  const ir::Type type = op.buffer->type;
  const ir::Type index = op.indices()[0]->type;
  const spv::StorageClass storage = storage_of(*op.buffer);
  if (op.imm != 0)
    offset = math_.binary(OpKind::add, index, offset, m_.constant(index.scalar, op.imm));
  if (guard != 0) offset = math_.select(index, guard, offset, m_.constant(index.scalar, 0));
  if (storage != kGlobal) return {op.buffer, type, offset, storage};
  const Id bytes = math_.binary(OpKind::mul, Scalar::u64, math_.cast(offset, index, Scalar::i64),
                                m_.constant(Scalar::u64, type.bytes()));
  const bool is_plain = op.kind == OpKind::load || op.kind == OpKind::store;
  return {op.buffer, type, math_.binary(OpKind::add, Scalar::u64, bases_[op.buffer->id], bytes),
          storage, is_plain && (has_barriers_ || contended_[op.buffer->id])};
}

Id Memory::point(const Element& element, Scalar as) {
  const Id pointer = m_.pointer(element.storage, m_.type(as));
  if (element.storage != kGlobal)
    return m_.emit(spv::OpAccessChain, pointer, {bases_[element.buffer->id], element.where});
  const int bits = ir::Type(as).bits();
  if (bits == 8)
    m_.require("storageBuffer8BitAccess", spv::CapabilityStorageBuffer8BitAccess,
               "bytes in memory");
  if (bits == 16)
    m_.require("storageBuffer16BitAccess", spv::CapabilityStorageBuffer16BitAccess,
               "16-bit numbers in memory");
  if (!element.is_coherent) return m_.emit(spv::OpConvertUToPtr, pointer, {element.where});

  // A barrier orders only coherent accesses, and an address can be called so only through a member.
  Id& block = coherent_blocks_[as];
  if (block == 0) {
    block = m_.structure(as, 1);
    m_.decorate(block, {0, spv::DecorationCoherent}, spv::OpMemberDecorate);
  }
  const Id whole = m_.emit(spv::OpConvertUToPtr, m_.pointer(kGlobal, block), {element.where});
  return m_.emit(spv::OpAccessChain, pointer, {whole, m_.number(0)});
}

Id Memory::atomic(spv::Op op, const Element& element, Scalar as, const Words& operands,
                  uint32_t order) {
  const bool is_global = element.storage == kGlobal;
  if (ir::Type(as).is_integer() && ir::Type(as).bits() == 64) {
    m_.require(is_global ? "shaderBufferInt64Atomics" : "shaderSharedInt64Atomics",
               spv::CapabilityInt64Atomics, "64-bit atomics");
  }
  // An old lavapipe takes a fence for a barrier of the block, and ends all threads when some have
  // passed their last. Its atomics are in order without one.
  const bool fences = order != 0 && !m_.has("fences wait");
  const auto ordered = [&](uint32_t how) {
    return m_.number(fences ? how | spv::MemorySemanticsUniformMemoryMask : 0);
  };
  Words all{point(element, as), m_.number(is_global ? spv::ScopeDevice : spv::ScopeWorkgroup),
            ordered(order)};
  if (op == spv::OpAtomicCompareExchange) all.push_back(ordered(spv::MemorySemanticsAcquireMask));
  all.insert(all.end(), operands.begin(), operands.end());
  if (op != spv::OpAtomicStore) return m_.emit(op, m_.type(as), all);
  m_.effect(op, all);
  return 0;
}

// Beside atomics, a plain access could be served by a cache that other threads do not see.
Id Memory::load(const Element& element) {
  const Scalar stored = stored_type(element.type, element.storage);
  if (element.buffer != nullptr && element.buffer->acquires)
    return atomic(spv::OpAtomicLoad, element, stored, {}, spv::MemorySemanticsAcquireMask);
  const bool is_shared_word =
      element.buffer != nullptr && contended_[element.buffer->id] && element.type.bits() == 32;
  if (is_shared_word)
    return from_bits(atomic(spv::OpAtomicLoad, element, Scalar::u32, {}), Scalar::u32,
                     element.type);
  Words operands{point(element, stored)};
  if (element.storage == kGlobal)
    operands.insert(operands.end(), {spv::MemoryAccessAlignedMask, uint32_t(element.type.bytes())});
  const Id value = m_.emit(spv::OpLoad, m_.type(stored), operands);
  return stored == element.type ? value : from_bits(value, stored, element.type);
}

void Memory::store(const Element& element, Id value) {
  const Scalar stored = stored_type(element.type, element.storage);
  if (element.buffer != nullptr && contended_[element.buffer->id] && element.type.bits() == 32) {
    atomic(spv::OpAtomicStore, element, Scalar::u32, {to_bits(value, element.type, Scalar::u32)});
    return;
  }
  Words operands{point(element, stored),
                 stored == element.type ? value : to_bits(value, element.type, stored)};
  if (element.storage == kGlobal)
    operands.insert(operands.end(), {spv::MemoryAccessAlignedMask, uint32_t(element.type.bytes())});
  m_.effect(spv::OpStore, operands);
}

Id Memory::update(const ir::Op& op, const Element& element, const Words& operands) {
  const ir::Type type = element.type;
  if (element.storage == spv::StorageClassFunction) {
    const Id old = load(element);
    store(element, math_.binary(op.combiner, type, old, operands[1]));
    return old;
  }
  if (type.is_integer() && type.bits() >= 32) {
    if (op.kind == OpKind::swap_if) {
      return atomic(spv::OpAtomicCompareExchange, element, type.scalar, {operands[1], operands[2]},
                    spv::MemorySemanticsAcquireReleaseMask);
    }
    const spv::Op native = integer_atomic(op.combiner, type.is_signed());
    if (native != spv::OpNop) return atomic(native, element, type.scalar, {operands[1]});
  }
  const std::string feature = "shaderBufferFloat" + std::to_string(type.bits()) + "AtomicAdd";
  if (type.is_float() && op.combiner == OpKind::add && element.storage == kGlobal &&
      m_.has(feature)) {
    m_.require(
        feature,
        type.bits() == 32 ? spv::CapabilityAtomicFloat32AddEXT : spv::CapabilityAtomicFloat64AddEXT,
        "");
    m_.require_extension("SPV_EXT_shader_atomic_float_add");
    return atomic(spv::OpAtomicFAddEXT, element, type.scalar, {operands[1]});
  }
  return update_by_swaps(op, element, operands);
}

// A short element is changed as part of the word that it lies in. No thread waits for another: a
// swap fails only because some other has succeeded.
Id Memory::update_by_swaps(const ir::Op& op, const Element& element, const Words& operands) {
  const ir::Type type = element.type;
  const Scalar word = word_for(type);
  const auto combine = [&](OpKind kind, Id a, Id b) { return math_.binary(kind, word, a, b); };
  Element whole = element;
  Id shift = m_.constant(word, 0);
  if (type.bits() < 32 && element.storage == kGlobal) {
    whole.where = math_.binary(OpKind::bit_and, Scalar::u64, element.where,
                               m_.constant(Scalar::u64, ~uint64_t{3}));
    shift = combine(
        OpKind::mul,
        combine(OpKind::bit_and, math_.cast(element.where, Scalar::u64, word), m_.number(3)),
        m_.number(8));
  }
  const Id mask =
      combine(OpKind::shl, m_.constant(word, UINT64_MAX >> (64 - 8 * type.bytes())), shift);
  const auto value_in = [&](Id bits) {
    return from_bits(combine(OpKind::shr, bits, shift), word, type);
  };

  const auto try_swap = [&](const Words& state) {
    const Id old = value_in(state[1]);
    const Id changed =
        op.kind == OpKind::swap_if
            ? math_.select(type, math_.binary(OpKind::eq, type, old, operands[2]), operands[1], old)
            : math_.binary(op.combiner, type, old, operands[1]);
    const Id kept = combine(OpKind::bit_and, state[1], math_.unary(OpKind::bit_not, word, mask));
    const Id wanted =
        combine(OpKind::bit_or, kept, combine(OpKind::shl, to_bits(changed, type, word), shift));
    const Id seen = branch(
        m_, combine(OpKind::ne, wanted, state[1]), {m_.type(word)},
        [&] {
          return Words{atomic(spv::OpAtomicCompareExchange, whole, word, {wanted, state[1]})};
        },
        [&] { return Words{state[1]}; })[0];
    return Words{combine(OpKind::ne, seen, state[1]), seen};
  };
  const Words first{m_.constant(Scalar::u1, 1), atomic(spv::OpAtomicLoad, whole, word, {})};
  return value_in(loop(
      m_, {m_.type(Scalar::u1), m_.type(word)}, first, [](const Words& state) { return state[0]; },
      try_swap)[1]);
}

Id Memory::access(const ir::Op& op, const Words& operands) {
  const bool is_guarded = !op.guard()->is_true();
  if (!op.is_write()) {
    const Id value = load(locate(op, operands.back(), is_guarded ? operands[0] : 0));
    return is_guarded ? math_.select(op.type, operands[0], value, m_.null(m_.type(op.type.scalar)))
                      : value;
  }
  const auto write = [&] {
    const Element element = locate(op, operands.back(), 0);
    if (op.kind != OpKind::store) return Words{update(op, element, operands)};
    store(element, operands[1]);
    return Words{};
  };
  const Words types = op.type.is_none() ? Words{} : Words{m_.type(op.type.scalar)};
  const auto skip = [&] { return types.empty() ? Words{} : Words{m_.null(types[0])}; };
  const Words results = is_guarded ? branch(m_, operands[0], types, write, skip) : write();
  return results.empty() ? 0 : results[0];
}

}  // namespace taichi::codegen::spirv
