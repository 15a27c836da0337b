#include "taichi/compiler/export/variants.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>

#include "taichi/codegen/cpu/symbols.h"
#include "taichi/codegen/cpu/task_emitter.h"
#include "taichi/codegen/cuda/compile.h"
#include "taichi/codegen/llvm/machine.h"
#include "taichi/codegen/spirv/compile.h"
#include "taichi/compiler/cache.h"
#include "taichi/compiler/gpu_backend.h"
#include "taichi/ir/error.h"
#include "taichi/ir/text.h"
#include "taichi/ir/verify.h"
#include "taichi/runtime/cuda/open.h"
#include "taichi/runtime/embed/open.h"

namespace taichi::compiler {
namespace {

namespace embed = runtime::embed;
using codegen::cpu::Simd;
using codegen::spirv::Features;

struct Level {
  const char* name;  // As runtime/embed/open_cpu.cpp has it.
  codegen::cpu::Target target;
};

std::vector<Level> levels_of(Platform platform) {
  // NEON is as wide as SSE4, and it too has no masks.
  if (platform == Platform::arm64) return {{"NEON", {"generic", "+neon", Simd::sse4}}};
  return {{"AVX-512", {"x86-64-v4", "+fast-gather", Simd::avx512}},
          {"AVX2", {"x86-64-v3", "+fast-gather", Simd::avx2}},
          {"SSE4", {"x86-64-v2", "+fast-gather", Simd::sse4}}};
}

// Each tier of Vulkan devices has the features of all after it.
std::vector<Features> vulkan_tiers() {
  std::vector<Features> tiers = {
      {"shaderBufferFloat64AtomicAdd"},
      {"shaderBufferFloat32Atomics", "shaderBufferFloat32AtomicAdd"},
      {"shaderSignedZeroInfNanPreserveFloat16", "shaderSignedZeroInfNanPreserveFloat32",
       "shaderSignedZeroInfNanPreserveFloat64"},
      {"shaderFloat64", "shaderInt64", "shaderInt16", "shaderFloat16", "shaderInt8",
       "storageBuffer16BitAccess", "storageBuffer8BitAccess", "shaderBufferInt64Atomics",
       "shaderSharedInt64Atomics", "shaderSubgroupExtendedTypes", "bufferDeviceAddress",
       "subgroup arithmetic", "subgroup ballot", "subgroup shuffle", "subgroup relative shuffle"}};
  for (size_t k = tiers.size() - 1; k-- > 0;)
    tiers[k].insert(tiers[k + 1].begin(), tiers[k + 1].end());
  return tiers;
}

// x86 keeps stores in order, so that a block is filled before a swap publishes it. ARM must be
// told.
void order_swaps(llvm::Module& module) {
  for (llvm::Function& function : module) {
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      if (auto* const swap = llvm::dyn_cast<llvm::AtomicCmpXchgInst>(&instruction))
        swap->setSuccessOrdering(llvm::AtomicOrdering::AcquireRelease);
    }
  }
}

std::vector<std::string> each_binary(const Lowered& lowered, const auto& compile) {
  std::vector<std::string> binaries;
  binaries.reserve(lowered.tasks.list.size());
  for (size_t k = 0; k < lowered.tasks.list.size(); ++k)
    binaries.push_back(compile(gpu_task(lowered, k)));
  return binaries;
}

std::vector<std::string> spirv_of(const Lowered& lowered, const Features& features) {
  return each_binary(lowered, [&](const codegen::GpuTask& task) {
    return codegen::spirv::compile(task, features);
  });
}

// Code needs those features without which it would differ.
std::vector<std::string> needs_of(const Lowered& lowered, const Features& tier,
                                  const std::vector<std::string>& binaries) {
  std::vector<std::string> needs;
  for (const std::string& feature : tier) {
    Features others = tier;
    others.erase(feature);
    try {
      if (spirv_of(lowered, others) != binaries) needs.push_back(feature);
    } catch (const ir::Refusal&) {
      needs.push_back(feature);
    }
  }
  if (std::ranges::any_of(lowered.kernel.tasks, &runtime::Task::sees_threads))
    needs.emplace_back(embed::kLargeBlocks);
  return needs;
}

class Compiler {
 public:
  Compiler(const Traced& traced, const Options& options) : traced_(traced), options_(options) {
    note_writes(traced.kernel);
    for (const ir::Function& routine : traced.routines) note_writes(routine);
  }

  Variants for_cpu(Platform platform, bool minor) {
    for (const Level& level : levels_of(platform)) {
      if (level.target.simd <= (minor ? Simd::sse4 : options_.simd)) add_level(platform, level);
    }
    return std::move(made_);
  }

  // Code for an old lavapipe, which has faults, comes first, as no other is safe there.
  Variants for_vulkan() {
    made_.list = vulkan_variants(true);
    for (embed::Variant& variant : made_.list) variant.needs.emplace_back("loop limit");
    std::ranges::move(vulkan_variants(false), std::back_inserter(made_.list));
    return std::move(made_);
  }

  // The driver translates PTX for any later device.
  Variants for_cuda() {
    const Lowered lowered =
        lower_for(cuda_machine(embed::kLargeBlockSize, 48 << 10, options_.stack_bytes));
    const auto compile = [](const codegen::GpuTask& task) {
      return codegen::cuda::compile(task, runtime::cuda::kOldestCapability, {});
    };
    made_.list.push_back({{embed::kOldestCuda}, lowered.kernel, each_binary(lowered, compile)});
    return std::move(made_);
  }

 private:
  void note_writes(const ir::Function& function) {
    text_ += ir::to_text(function);
    ir::walk(function.body(), [&](const ir::Op& op) {
      if (op.buffer != nullptr && op.is_write()) made_.written_slots.insert(op.buffer->slot);
    });
  }

  Lowered lower_for(const Machine& machine) const {
    return lower(traced_, options_, machine, [&](std::string_view, const ir::Function& function) {
      if (options_.verify_ir) ir::verify(function);
    });
  }

  void add_level(Platform platform, const Level& level) {
    const codegen::cpu::Target& target = level.target;
    const int bits = options_.vectorize ? target.register_bits() : 0;
    const Lowered lowered = lower_for(
        {.register_bits = bits, .has_slow_masked_stores = target.has_slow_masked_stores()});
    made_.list.push_back({{level.name}, lowered.kernel, {}});

    const auto machine = codegen::make_machine(triple_of(platform), target.cpu, target.features);
    llvm::LLVMContext context;
    const auto module = codegen::make_module("kernel", context, *machine);
    // Symbols are named after what they do, so any number of libraries can be linked together.
    std::string settings = level.name;
    for (const int number :
         {bits, traced_.slots, int(options_.report_stray_reads), int(options_.report_stray_writes)})
      settings += ' ' + std::to_string(number);
    const std::string prefix = "taichi_" + digest(settings + text_) + "_";
    for (size_t k = 0; k < lowered.tasks.list.size(); ++k) {
      const std::string& symbol =
          made_.task_symbols.emplace_back(prefix + codegen::cpu::task_symbol(k));
      codegen::cpu::emit_task(*module, symbol, lowered.tasks.list[k].function, target, false);
      module->getFunction(symbol)->setLinkage(llvm::Function::WeakODRLinkage);
      module->getFunction(symbol)->setVisibility(llvm::Function::HiddenVisibility);
    }
    for (size_t k = 0; k < lowered.routines.size(); ++k) {
      codegen::cpu::emit_task(*module, codegen::cpu::routine_symbol(k), lowered.routines[k], target,
                              true);
    }
    if (platform == Platform::arm64) order_swaps(*module);
    made_.objects.push_back(
        codegen::generate(*module, *machine, llvm::CodeGenFileType::ObjectFile, {}));
  }

  std::vector<embed::Variant> vulkan_variants(bool is_old_lavapipe) const {
    const Lowered lowered = lower_for({.is_gpu = true,
                                       .has_subgroup_sums = true,
                                       .cuts_loops = is_old_lavapipe,
                                       .pushed_words = 16,  // The least that Vulkan allows.
                                       .max_block_size = embed::kLargeBlockSize,
                                       .max_block_bytes = embed::kLargeBlockBytes});
    std::vector<embed::Variant> variants;
    for (Features& tier : vulkan_tiers()) {
      if (is_old_lavapipe) tier.insert("fences wait");
      std::vector<std::string> binaries = spirv_of(lowered, tier);
      if (!variants.empty() && variants.back().binaries == binaries) continue;
      if (options_.verify_ir) std::ranges::for_each(binaries, codegen::spirv::validate);
      variants.push_back({needs_of(lowered, tier, binaries), lowered.kernel, std::move(binaries)});
    }
    return variants;
  }

  const Traced& traced_;
  const Options& options_;
  std::string text_;
  Variants made_;
};

}  // namespace

Variants compile_variants(const Traced& traced, const Options& options, Platform platform,
                          bool minor) {
  Compiler compiler(traced, options);
  if (platform == Platform::vulkan) return compiler.for_vulkan();
  return platform == Platform::cuda ? compiler.for_cuda() : compiler.for_cpu(platform, minor);
}

}  // namespace taichi::compiler
