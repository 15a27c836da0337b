// What is particular to CUDA: parameters, address spaces, atomics and the threads' instructions.
#include "taichi/codegen/cuda/task_emitter.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsNVPTX.h>

#include "taichi/codegen/llvm/emitter.h"
#include "taichi/ir/error.h"

namespace taichi::codegen::cuda {
namespace {

using ir::Op;
using ir::OpKind;
using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

constexpr unsigned kGlobal = 1;
constexpr unsigned kShared = 3;
constexpr unsigned kLocal = 5;
constexpr uint64_t kMaxThreads = 1 << 30;  // In a grid, as the runtime sizes it.
constexpr int kAlwaysFittingBlock = 256;   // Each of its threads can have all 255 registers.
constexpr auto kRelaxed = llvm::AtomicOrdering::Monotonic;

// A routine takes the frame's address, its task's stack pointer, and the caller's words.
enum RoutineParameter : uint8_t { kFrame, kStackBase, kPassed };

llvm::Function* routine_function(llvm::Module& module, int64_t number) {
  llvm::LLVMContext& context = module.getContext();
  llvm::Type* const word = llvm::Type::getInt64Ty(context);
  auto* const type = llvm::FunctionType::get(
      llvm::Type::getVoidTy(context), {word, word, llvm::PointerType::getUnqual(context)}, false);
  return llvm::cast<llvm::Function>(
      module.getOrInsertFunction("routine" + std::to_string(number), type).getCallee());
}

std::optional<llvm::AtomicRMWInst::BinOp> native_update(OpKind combiner, ir::Type type) {
  using Rmw = llvm::AtomicRMWInst;
  if (type.bits() < 32) return std::nullopt;
  if (type.is_float()) return combiner == OpKind::add ? std::optional(Rmw::FAdd) : std::nullopt;
  switch (combiner) {
    case OpKind::add: return Rmw::Add;
    case OpKind::min: return type.is_signed() ? Rmw::Min : Rmw::UMin;
    case OpKind::max: return type.is_signed() ? Rmw::Max : Rmw::UMax;
    case OpKind::bit_and: return Rmw::And;
    case OpKind::bit_or: return Rmw::Or;
    case OpKind::bit_xor: return Rmw::Xor;
    default: return std::nullopt;
  }
}

class TaskEmitter : public Emitter {
 public:
  TaskEmitter(llvm::Function& function, const ir::Function& body, const GpuTask& task,
              bool is_routine)
      : Emitter(function, body, false),
        task_(task),
        is_routine_(is_routine),
        bases_(body.buffers().size()),
        contended_(bases_.size()) {
    function.setDoesNotThrow();
    function.setConvergent();
    function.addFnAttr("denormal-fp-math-f32", "preserve-sign,preserve-sign");
    grid_size_ = read_grid_size();
    if (ir::makes_calls(body.body())) {
      Value* const top = allocate(8, kLocal);
      if (!is_routine) b_.CreateStore(b_.getInt32(0), top);
      stack_top_ = b_.CreatePtrToInt(top, b_.getInt64Ty());
    }
    ir::walk(body.body(), [&](const Op& op) {
      if (op.buffer == nullptr) return;
      if (bases_[op.buffer->id] == nullptr) bases_[op.buffer->id] = base_of(*op.buffer);
      if (op.kind == OpKind::atomic || op.kind == OpKind::swap_if) contended_[op.buffer->id] = true;
    });
    emit_block(body.body());
    b_.CreateRetVoid();
  }

  int64_t shared_bytes() const { return shared_bytes_; }
  int64_t local_bytes() const { return local_bytes_; }

 private:
  Value* call(intrinsic::ID id, const Values& arguments = {}) {
    return b_.CreateIntrinsic(id, {}, arguments);
  }
  Value* global(Value* address) { return b_.CreateIntToPtr(address, b_.getPtrTy(kGlobal)); }

  Value* allocate(int64_t bytes, unsigned space = 0) {
    local_bytes_ += bytes;
    require_local_room(local_bytes_);
    llvm::AllocaInst* const memory =
        b_.CreateAlloca(llvm::ArrayType::get(b_.getInt8Ty(), std::max<int64_t>(bytes, 1)));
    memory->setAlignment(llvm::Align(8));
    return b_.CreateAddrSpaceCast(memory, b_.getPtrTy(space));
  }

  Value* base_of(const ir::Buffer& buffer) {
    if (buffer.storage == ir::Storage::passed) return function_.getArg(kPassed);
    if (buffer.slot >= 0) return global(read_slot(buffer.slot, ir::Scalar::u64));
    if (buffer.storage != ir::Storage::block) return allocate(buffer.bytes());
    if (is_routine_) throw ir::Refusal("a function that recurses cannot make a shared array");
    // Only dynamic shared memory may exceed 48 KiB, so all of it is.
    llvm::Module& module = *function_.getParent();
    llvm::GlobalVariable* arena = module.getNamedGlobal("arena");
    if (arena == nullptr) {
      arena = new llvm::GlobalVariable(module, llvm::ArrayType::get(b_.getInt8Ty(), 0), false,
                                       llvm::GlobalValue::ExternalLinkage, nullptr, "arena",
                                       nullptr, llvm::GlobalValue::NotThreadLocal, kShared);
      arena->setAlignment(llvm::Align(16));
    }
    const int64_t start =
        std::exchange(shared_bytes_, shared_bytes_ + (buffer.bytes() + 15) / 16 * 16);
    return b_.CreateConstGEP1_64(b_.getInt8Ty(), arena, start);
  }

  // Slots.

  Value* pushed(int slot) {
    if (is_routine_) return slot == task_.frame_slot ? function_.getArg(kFrame) : nullptr;
    const auto found = std::ranges::find(task_.pushed, slot);
    return found == task_.pushed.end() ? nullptr : function_.getArg(found - task_.pushed.begin());
  }

  Value* slot_address(int64_t slot) {
    return b_.CreateConstGEP1_64(b_.getInt64Ty(), global(pushed(task_.frame_slot)), slot);
  }

  Value* read_slot(int slot, ir::Type type) {
    Value* const word = pushed(slot);
    if (word == nullptr)
      return from_memory(b_.CreateLoad(memory_type(type), slot_address(slot)), type);
    return from_memory(
        b_.CreateBitCast(b_.CreateTrunc(word, b_.getIntNTy(8 * type.bytes())), memory_type(type)),
        type);
  }

  Value* emit_stop_test() override { return b_.getFalse(); }

  Value* emit_effect(const Op& op) override {
    if (op.is_access()) return emit_access(op);
    switch (op.kind) {
      case OpKind::arg: return read_slot(static_cast<int>(op.imm), op.type);
      case OpKind::set: return b_.CreateStore(to_memory(get(op.operands[0])), slot_address(op.imm));
      case OpKind::declare:
        if (op.buffer->storage != ir::Storage::local) return nullptr;
        return b_.CreateMemSet(bases_[op.buffer->id], b_.getInt8(0), op.buffer->bytes(),
                               llvm::Align(8));
      case OpKind::call:
        return b_.CreateCall(routine_function(*function_.getParent(), op.imm),
                             {pushed(task_.frame_slot), stack_base(), bases_[op.buffer->id]});
      case OpKind::thread: return emit_thread(static_cast<ir::Thread>(op.imm));
      case OpKind::barrier: return emit_barrier(op);
      case OpKind::collective: return emit_collective(op);
      default:
        throw ir::InternalError("`" + std::string(info(op.kind).name) +
                                "` reached the CUDA emitter");
    }
  }

  // Memory.

  Value* emit_access(const Op& op) {
    const ir::Type type = op.buffer->type;
    const int64_t component = ir::component_at(op.imm, op.buffer->cell);
    Value* const guard = get(op.guard());
    const auto address = [&] {
      Value* const start =
          b_.CreateGEP(memory_type(type), bases_[op.buffer->id], get(op.indices()[0]));
      return b_.CreateConstGEP1_64(memory_type(type), start, op.imm - component);
    };
    // A known alignment lets LLVM join the components of a cell in one instruction.
    const llvm::Align align = llvm::commonAlignment(
        llvm::Align(type.bytes() * (op.buffer->aligned ? op.buffer->cell : 1)),
        component * type.bytes());
    const auto pick = [&](Value* cell) {
      return b_.CreateConstGEP1_64(memory_type(type), cell, component);
    };
    Value* const zero = llvm::Constant::getNullValue(type_of(type));

    if (!op.is_write()) {  // Where the guard is false it reads the first cell, which always exists.
      llvm::LoadInst* const load = b_.CreateAlignedLoad(
          memory_type(type), pick(b_.CreateSelect(guard, address(), bases_[op.buffer->id])), align);
      // The read-only cache needs more than a routine knows: that its callers write nothing here.
      if (op.kind == OpKind::read && op.buffer->slot >= 0 && !is_routine_) {
        load->setMetadata(llvm::LLVMContext::MD_invariant_load,
                          llvm::MDNode::get(b_.getContext(), {}));
      } else if (op.buffer->acquires) {  // LLVM crashes on an atomic load that is invariant too.
        load->setAtomic(llvm::AtomicOrdering::Acquire, scope_of(op));
      } else if (is_contended(op)) {
        load->setAtomic(kRelaxed, scope_of(op));
      }
      return b_.CreateSelect(guard, from_memory(load, type), zero);
    }
    const auto write = [&]() -> Value* {
      Value* const value = to_memory(get(op.value()));
      if (op.kind != OpKind::store)
        return from_memory(emit_update(op, pick(address()), value), type);
      llvm::StoreInst* const store = b_.CreateAlignedStore(value, pick(address()), align);
      if (is_contended(op)) store->setAtomic(kRelaxed, scope_of(op));
      return nullptr;
    };
    return op.guard()->is_true() ? write() : emit_either(guard, write, [&] { return zero; });
  }

  // Beside atomics, a plain access could be served by a cache that other threads do not see.
  bool is_contended(const Op& op) const {
    return contended_[op.buffer->id] && op.buffer->slot >= 0 &&
           ir::Type(op.buffer->type).bits() >= 32;
  }

  llvm::SyncScope::ID scope_of(const Op& op) {
    return b_.getContext().getOrInsertSyncScopeID(
        op.buffer->storage == ir::Storage::block ? "block" : "device");
  }

  Value* emit_update(const Op& op, Value* address, Value* value) {
    if (op.buffer->slot < 0 && op.buffer->storage != ir::Storage::block) {
      Value* const old = b_.CreateLoad(value->getType(), address);
      b_.CreateStore(emit_binary(op.combiner, op.type, old, value), address);
      return old;
    }
    const auto native =
        op.kind == OpKind::atomic ? native_update(op.combiner, op.type) : std::nullopt;
    if (native) return b_.CreateAtomicRMW(*native, address, value, {}, kRelaxed, scope_of(op));
    return emit_swaps(op, address, value, scope_of(op));
  }

  // Threads.

  Value* stack_base() { return is_routine_ ? function_.getArg(kStackBase) : stack_top_; }

  // LLVM counts the trips of a loop only if its step is made before it, and is not zero.
  Value* read_grid_size() {
    auto* const blocks = llvm::cast<llvm::CallInst>(call(intrinsic::nvvm_read_ptx_sreg_nctaid_x));
    blocks->addRangeRetAttr({{32, 1}, {32, kMaxThreads / task_.block_size + 1}});
    return b_.CreateMul(blocks, b_.getInt32(task_.block_size));
  }

  Value* emit_thread(ir::Thread which) {
    Value* const size = b_.getInt32(task_.block_size);
    switch (which) {
      case ir::Thread::in_grid:
        return b_.CreateAdd(b_.CreateMul(call(intrinsic::nvvm_read_ptx_sreg_ctaid_x), size),
                            call(intrinsic::nvvm_read_ptx_sreg_tid_x));
      case ir::Thread::grid_size: return grid_size_;
      case ir::Thread::in_block: return call(intrinsic::nvvm_read_ptx_sreg_tid_x);
      case ir::Thread::in_subgroup: return call(intrinsic::nvvm_read_ptx_sreg_laneid);
      case ir::Thread::subgroup_size: return b_.getInt32(32);
      default: return emit_stack_used();
    }
  }

  // The most that the thread has used so far, which it keeps at the base. So after an overflow it
  // makes no more calls, and an endless recursion unwinds at once.
  Value* emit_stack_used() {
    Value* const now = b_.CreateBinaryIntrinsic(
        intrinsic::abs, b_.CreateTrunc(b_.CreateSub(stack_base(), stack_top_), b_.getInt32Ty()),
        b_.getFalse());
    Value* const kept = b_.CreateIntToPtr(stack_base(), b_.getPtrTy(kLocal));
    Value* const most =
        b_.CreateBinaryIntrinsic(intrinsic::umax, now, b_.CreateLoad(now->getType(), kept));
    b_.CreateStore(most, kept);
    return most;
  }

  Value* emit_barrier(const Op& op) {
    switch (static_cast<ir::Barrier>(op.imm)) {
      case ir::Barrier::block:
        return call(intrinsic::nvvm_barrier_cta_sync_aligned_all, {b_.getInt32(0)});
      case ir::Barrier::subgroup: return call(intrinsic::nvvm_bar_warp_sync, {get(op.operands[0])});
      case ir::Barrier::device_memory: return call(intrinsic::nvvm_membar_gl);
      default: return call(intrinsic::nvvm_membar_cta);
    }
  }

  Value* emit_collective(const Op& op) {
    Value* const mask = get(op.operands[0]);
    Value* const value = get(op.operands[1]);
    // The last operand is the lane beyond which a shuffle gives the thread's own value.
    const auto shuffle = [&](intrinsic::ID id, int last) {
      return call(id, {mask, value, get(op.operands[2]), b_.getInt32(last)});
    };
    switch (static_cast<ir::Collective>(op.imm)) {
      case ir::Collective::shuffle: return shuffle(intrinsic::nvvm_shfl_sync_idx_i32, 31);
      case ir::Collective::shuffle_xor: return shuffle(intrinsic::nvvm_shfl_sync_bfly_i32, 31);
      case ir::Collective::shuffle_up: return shuffle(intrinsic::nvvm_shfl_sync_up_i32, 0);
      case ir::Collective::shuffle_down: return shuffle(intrinsic::nvvm_shfl_sync_down_i32, 31);
      case ir::Collective::ballot:
        return op.operands[0]->is_integer(0)
                   ? call(intrinsic::nvvm_activemask)
                   : call(intrinsic::nvvm_vote_ballot_sync, {mask, value});
      case ir::Collective::match:
        return call(op.operands[1]->type.bits() == 64 ? intrinsic::nvvm_match_any_sync_i64
                                                      : intrinsic::nvvm_match_any_sync_i32,
                    {mask, value});
      default:
        return call(intrinsic::nvvm_barrier_cta_red_popc_aligned_all, {b_.getInt32(0), value});
    }
  }

  const GpuTask& task_;
  bool is_routine_;
  std::vector<Value*> bases_;
  std::vector<bool> contended_;
  Value* grid_size_ = nullptr;
  Value* stack_top_ = nullptr;
  int64_t shared_bytes_ = 0;
  int64_t local_bytes_ = 0;
};

// The driver decides this. A call may save every register, and each value that outlives a block.
int64_t spilled_bytes(const llvm::Function& routine) {
  constexpr int64_t kRegisterBytes = 1024;
  return kRegisterBytes + 8 * llvm::count_if(llvm::instructions(routine), [](const auto& value) {
                            return value.isUsedOutsideOfBlock(value.getParent());
                          });
}

}  // namespace

Footprint emit_task(llvm::Module& module, const GpuTask& task) {
  llvm::LLVMContext& context = module.getContext();
  const llvm::SmallVector<llvm::Type*> words(task.pushed.size(), llvm::Type::getInt64Ty(context));
  llvm::Function* const entry =
      llvm::Function::Create(llvm::FunctionType::get(llvm::Type::getVoidTy(context), words, false),
                             llvm::Function::ExternalLinkage, "task", module);
  entry->setCallingConv(llvm::CallingConv::PTX_Kernel);
  // Given a bound that it does not need, ptxas spills for the sake of occupancy.
  if (task.block_size > kAlwaysFittingBlock)
    entry->addFnAttr("nvvm.maxntid", std::to_string(task.block_size));
  const int64_t shared_bytes = TaskEmitter(*entry, task.function, task, false).shared_bytes();
  const bool recurses = ir::makes_calls(task.function.body());
  int64_t call_bytes = 0;
  for (size_t k = 0; recurses && k < task.routines.size(); ++k) {
    llvm::Function* const routine = routine_function(module, static_cast<int64_t>(k));
    routine->setLinkage(llvm::Function::InternalLinkage);
    const TaskEmitter emitted(*routine, task.routines[k], task, true);
    call_bytes = std::max(call_bytes, emitted.local_bytes() + spilled_bytes(*routine));
  }
  return {shared_bytes, call_bytes};
}

}  // namespace taichi::codegen::cuda
