// What is particular to the CPU: the calling convention, the stack, masked memory and reports.
#include "taichi/codegen/cpu/task_emitter.h"

#include "taichi/codegen/cpu/symbols.h"
#include "taichi/codegen/llvm/emitter.h"
#include "taichi/ir/error.h"

namespace taichi::codegen::cpu {
namespace {

using ir::Op;
using ir::OpKind;
using llvm::Value;

// Together they fit the stack that runtime::with_large_stack provides.
constexpr int64_t kMaxTaskBytes = 2 << 20;  // For its locals.
constexpr int64_t kMaxRoutineBytes = 256 << 10;
constexpr int64_t kMaxRecursionBytes = 5 << 20;

constexpr int64_t kNowhereBytes = 64;

enum Parameter : uint8_t { kContext, kFrame, kBegin, kEnd, kYields };
// A routine has the same signature as a task. It gets its task's stack pointer, and the caller's
// words.
constexpr Parameter kStackBase = kBegin;
constexpr Parameter kPassed = kYields;

class TaskEmitter : public Emitter {
 public:
  TaskEmitter(llvm::Function& function, const ir::Function& task, Simd simd, bool is_routine)
      : Emitter(function, task),
        simd_(simd),
        is_routine_(is_routine),
        bases_(task.buffers().size()) {
    llvm::BasicBlock* const start = add_block("start");
    prologue_end_ = b_.CreateBr(start);
    b_.SetInsertPoint(start);
  }

  void emit(const ir::Block& body) {
    const Values yields = emit_block(body);
    for (size_t k = 0; k < yields.size(); ++k)
      b_.CreateStore(to_memory(yields[k]), slot(kYields, k));
    b_.CreateRetVoid();
    reserve_stack(pieces_.spilled_bytes());
  }

 private:
  Value* parameter(Parameter which) { return pieces_.import(function_.getArg(which)); }

  Value* slot(Parameter array, uint64_t number) {
    return b_.CreateConstGEP1_64(b_.getInt64Ty(), parameter(array), number);
  }

  void reserve_stack(int64_t bytes) {
    stack_bytes_ += bytes;
    const int64_t limit = is_routine_ ? kMaxRoutineBytes : kMaxTaskBytes;
    if (stack_bytes_ > limit) {
      throw ir::Refusal("its variables take more than " + std::to_string(limit >> 10) +
                        " KiB: keep large tables in fields");
    }
  }

  Value* allocate(int64_t bytes) {
    reserve_stack(bytes);
    const llvm::IRBuilderBase::InsertPointGuard guard(b_);
    b_.SetInsertPoint(prologue_end_);
    llvm::AllocaInst* const memory = b_.CreateAlloca(b_.getInt8Ty(), b_.getInt64(bytes));
    memory->setAlignment(llvm::Align(bytes >= 64 ? 64 : 8));
    return memory;
  }

  Value* base_of(const ir::Buffer& buffer) {
    if (buffer.storage == ir::Storage::passed) return parameter(kPassed);
    Value*& base = bases_[buffer.id];
    if (base == nullptr) {
      const llvm::IRBuilderBase::InsertPointGuard guard(b_);
      b_.SetInsertPoint(prologue_end_);
      base = buffer.slot < 0 ? allocate(buffer.bytes())
                             : b_.CreateLoad(b_.getPtrTy(), slot(kFrame, buffer.slot));
    }
    return pieces_.import(base);
  }

  // Where accesses go whose guard is false, which saves a branch: zeros, and then a sink.
  Value* nowhere(bool for_writing) {
    if (nowhere_ == nullptr) {
      nowhere_ = allocate(2 * kNowhereBytes);
      const llvm::IRBuilderBase::InsertPointGuard guard(b_);
      b_.SetInsertPoint(prologue_end_);
      b_.CreateMemSet(nowhere_, b_.getInt8(0), kNowhereBytes, {});
    }
    return b_.CreateConstGEP1_64(b_.getInt8Ty(), pieces_.import(nowhere_),
                                 for_writing ? kNowhereBytes : 0);
  }

  Value* emit_stop_test() override {
    llvm::LoadInst* const flag = b_.CreateLoad(b_.getInt8Ty(), parameter(kContext));
    flag->setAtomic(llvm::AtomicOrdering::Monotonic);
    return b_.CreateIsNotNull(flag);
  }

  Value* emit_effect(const Op& op) override {
    if (op.is_access()) return emit_access(op);
    switch (op.kind) {
      case OpKind::arg:
        return from_memory(b_.CreateLoad(memory_type(op.type), slot(kFrame, op.imm)), op.type);
      case OpKind::chunk: return parameter(op.imm == 0 ? kBegin : kEnd);
      case OpKind::set: return b_.CreateStore(to_memory(get(op.operands[0])), slot(kFrame, op.imm));
      case OpKind::declare:
        if (op.imm == ir::kUnfilled) return nullptr;
        return b_.CreateMemSet(base_of(*op.buffer), b_.getInt8(0), op.buffer->bytes(), {});
      case OpKind::prefetch: {
        llvm::Type* const element = memory_type(op.buffer->type);
        Value* const address = b_.CreateGEP(element, base_of(*op.buffer), get(op.operands[0]));
        return b_.CreateIntrinsic(llvm::Intrinsic::prefetch, {b_.getPtrTy()},
                                  {b_.CreateConstGEP1_64(element, address, op.imm), b_.getInt32(0),
                                   b_.getInt32(3), b_.getInt32(1)});
      }
      case OpKind::print: return emit_report(0, op.site, op.operands, nullptr);
      case OpKind::check: return emit_check(op);
      case OpKind::call: return emit_call(op);
      default:
        throw ir::InternalError("`" + std::string(info(op.kind).name) + "` reached the emitter");
    }
  }

  // A launch that has been stopped makes no more calls, so that any recursion unwinds quickly.
  Value* emit_call(const Op& op) {
    Value* const top = b_.CreatePtrToInt(b_.CreateStackSave(), b_.getInt64Ty());
    Value* const base = is_routine_ ? parameter(kStackBase) : top;
    const auto call = [&] {
      const llvm::FunctionCallee routine = function_.getParent()->getOrInsertFunction(
          routine_symbol(op.imm), function_.getFunctionType());
      return b_.CreateCall(
          routine, {parameter(kContext), parameter(kFrame), base, base, base_of(*op.buffer)});
    };
    const auto overflow = [&] {
      return emit_report(static_cast<int>(ir::Fault::recursion), op.site, {}, nullptr);
    };
    return emit_either(
        b_.CreateNot(emit_stop_test()),
        [&] {
          return emit_either(
              b_.CreateICmpULT(b_.CreateSub(base, top), b_.getInt64(kMaxRecursionBytes)), call,
              overflow);
        },
        [] { return nullptr; });
  }

  // Memory.

  Value* emit_access(const Op& op) {
    const ir::Type type = op.is_write() ? op.value()->type : op.type;
    // The components of a cell share one choice between it and nowhere, and are picked after that.
    const int64_t component = type.is_vector() ? 0 : ir::component_at(op.imm, op.buffer->cell);
    llvm::Type* const element = memory_type(type.scalar);
    Value* base = b_.CreateGEP(element, base_of(*op.buffer), b_.getInt64(op.imm - component));
    const Op* index = op.indices()[0];
    // LLVM then keeps a pointer across an inner loop, and the load adds the rest for nothing.
    if (index->kind == OpKind::add && index->type == ir::Scalar::i64 &&
        index->operands[0]->block->depth < index->block->depth) {
      base = b_.CreateGEP(element, base, get(index->operands[0]));
      index = index->operands[1];
    }
    Value* const offset = get(index);
    Value* const value = op.is_write() ? to_memory(get(op.value())) : nullptr;
    if (type.is_vector()) {
      Value* const loaded = emit_vector_access(type, base, offset, *op.guard(), value);
      return op.is_write() ? nullptr : from_memory(loaded, type);
    }

    Value* const guard = get(op.guard());
    Value* address = b_.CreateGEP(memory_type(type), base, offset);
    const auto pick = [&](Value* cell) {
      return b_.CreateConstGEP1_64(memory_type(type), cell, component);
    };
    if (op.kind == OpKind::atomic || op.kind == OpKind::swap_if) {
      const auto update = [&] { return from_memory(emit_atomic(op, pick(address), value), type); };
      if (op.guard()->is_true()) return update();
      return emit_either(guard, update,
                         [&] { return llvm::Constant::getNullValue(type_of(type)); });
    }
    if (!op.guard()->is_true()) address = b_.CreateSelect(guard, address, nowhere(op.is_write()));
    address = pick(address);
    if (op.kind == OpKind::store) return b_.CreateStore(value, address);
    Value* const old = b_.CreateLoad(memory_type(type), address);
    if (op.kind != OpKind::accumulate) return from_memory(old, type);
    return b_.CreateStore(emit_binary(op.combiner, type, old, value), address);
  }

  Value* emit_vector_access(ir::Type type, Value* base, Value* offset, const Op& guard,
                            Value* value) {
    Value* const mask = get(&guard);
    llvm::Type* const vector = memory_type(type);
    const llvm::Align align(type.bytes());
    const bool is_run = !offset->getType()->isVectorTy();
    const bool writes = value != nullptr;
    Values arguments{base, offset, mask};
    if (writes) arguments.push_back(value);

    const auto address = [&](const Values& x) {
      return b_.CreateGEP(vector->getScalarType(), x[0], x[1]);
    };
    const auto plain_at = [&](Value* start) -> Value* {
      if (writes) return b_.CreateAlignedStore(value, start, align);
      return b_.CreateAlignedLoad(vector, start, align);
    };
    const auto plain = [&] { return plain_at(address(arguments)); };
    const auto masked = [&](const Values& x) -> Value* {
      Value* const zero = llvm::Constant::getNullValue(vector);
      if (is_run && writes) return b_.CreateMaskedStore(x[3], address(x), align, x[2]);
      if (is_run) return b_.CreateMaskedLoad(vector, address(x), align, x[2], zero);
      if (writes) return b_.CreateMaskedScatter(x[3], address(x), align, x[2]);
      return b_.CreateMaskedGather(vector, address(x), align, x[2], zero);
    };

    const bool wide_elements = type.bits() >= 32;
    const bool native = simd_ == Simd::avx512
                            ? is_run || wide_elements
                            : simd_ == Simd::avx2 && wide_elements && (is_run || !writes);
    const auto general = [&] {
      return native ? masked(arguments)
                    : call_outlined("masked", writes ? b_.getVoidTy() : vector, arguments, masked);
    };
    if (!is_run) return general();
    if (guard.is_true()) return plain();
    if (simd_ == Simd::avx512) return general();
    if (guard.kind == OpKind::splat && type.lanes * type.bytes() <= kNowhereBytes) {
      return plain_at(b_.CreateSelect(get(guard.operands[0]), address(arguments), nowhere(writes)));
    }
    if (native && !writes) return general();
    // Before AVX-512 a masked store is slow, above all on AMD, and most masks are full or empty.
    return emit_either(b_.CreateAndReduce(mask), plain, [&] {
      return writes ? emit_either(b_.CreateOrReduce(mask), general, [] { return nullptr; })
                    : general();
    });
  }

  Value* emit_atomic(const Op& op, Value* address, Value* value) {
    if (op.kind == OpKind::swap_if || op.type.is_float() || op.combiner != OpKind::add)
      return emit_swaps(op, address, value);
    return b_.CreateAtomicRMW(llvm::AtomicRMWInst::Add, address, value, {},
                              llvm::AtomicOrdering::Monotonic);
  }

  // Reports.

  Value* emit_check(const Op& op) {
    Value* failed = get(op.operands[0]);
    if (op.operands[0]->type.is_vector()) failed = lane_bits(failed);
    return emit_either(
        b_.CreateIsNull(failed), [] { return nullptr; },
        [&] {
          Value* const lane = b_.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, failed, b_.getTrue());
          return emit_report(op.imm, op.site, std::span(op.operands).subspan(1), lane);
        });
  }

  // Passes each value in the low bytes of a word. Of a vector, it passes the given lane.
  Value* emit_report(int64_t fault, int site, std::span<Op* const> operands, Value* lane) {
    if (operands.size() >= report_capacity_) {
      report_capacity_ = 2 * operands.size() + 8;
      report_words_ = allocate(8 * static_cast<int64_t>(report_capacity_));
    }
    Value* const words = pieces_.import(report_words_);
    for (size_t k = 0; k < operands.size(); ++k) {
      Value* value = get(operands[k]);
      if (operands[k]->type.is_vector()) value = b_.CreateExtractElement(value, lane);
      b_.CreateStore(to_memory(value), b_.CreateConstGEP1_64(b_.getInt64Ty(), words, k));
    }
    llvm::Type* const i32 = b_.getInt32Ty();
    const llvm::FunctionCallee report = function_.getParent()->getOrInsertFunction(
        kReportSymbol, b_.getVoidTy(), b_.getPtrTy(), i32, i32, b_.getPtrTy(), i32);
    return b_.CreateCall(report, {parameter(kContext), b_.getInt32(fault), b_.getInt32(site), words,
                                  b_.getInt32(operands.size())});
  }

  Simd simd_;
  bool is_routine_;
  std::vector<Value*> bases_;
  llvm::Instruction* prologue_end_ = nullptr;
  Value* nowhere_ = nullptr;
  Value* report_words_ = nullptr;
  size_t report_capacity_ = 0;
  int64_t stack_bytes_ = 0;
};

}  // namespace

void emit_task(llvm::Module& module, const std::string& name, const ir::Function& task,
               const Target& target, bool is_routine) {
  llvm::LLVMContext& context = module.getContext();
  llvm::Type* const pointer = llvm::PointerType::getUnqual(context);
  llvm::Type* const i64 = llvm::Type::getInt64Ty(context);
  auto* const type = llvm::FunctionType::get(llvm::Type::getVoidTy(context),
                                             {pointer, pointer, i64, i64, pointer}, false);
  auto* const function =
      llvm::cast<llvm::Function>(module.getOrInsertFunction(name, type).getCallee());
  if (is_routine) function->setLinkage(llvm::Function::InternalLinkage);
  function->setDoesNotThrow();
  function->addFnAttr("min-legal-vector-width", std::to_string(target.register_bits()));
  function->addFnAttr("prefer-vector-width", std::to_string(target.register_bits()));
  function->addFnAttr("probe-stack", "inline-asm");
  TaskEmitter(*function, task, target.simd, is_routine).emit(task.body());
}

}  // namespace taichi::codegen::cpu
