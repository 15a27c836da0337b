#include "taichi/codegen/spirv/compile.h"
#include "taichi/compiler/gpu_backend.h"
#include "taichi/runtime/vulkan/open.h"

namespace taichi::compiler {
namespace {

class VulkanBackend : public GpuBackend {
 public:
  VulkanBackend(const Options& options, const runtime::vulkan::Opened& opened)
      : GpuBackend(options, opened.driver,
                   {.is_gpu = true,
                    .has_subgroup_sums = opened.features.contains("subgroup arithmetic") &&
                                         opened.features.contains("shaderSubgroupExtendedTypes"),
                    .cuts_loops = opened.features.contains("loop limit"),
                    .pushed_words = opened.pushed_words,
                    .max_block_size = opened.max_block_size,
                    .max_block_bytes = opened.max_block_bytes}),
        features_(opened.features) {}

 private:
  std::string generate_task(const codegen::GpuTask& task, const Show& show) override {
    std::string binary = codegen::spirv::compile(task, features_);
    if (options_.print_asm) show("SPIR-V", codegen::spirv::disassemble(binary));
    if (options_.verify_ir) codegen::spirv::validate(binary);
    return binary;
  }

  codegen::spirv::Features features_;
};

}  // namespace

std::unique_ptr<Backend> make_vulkan_backend(const Options& options) {
  return std::make_unique<VulkanBackend>(
      options, runtime::vulkan::open(options.device, options.only_hardware));
}

}  // namespace taichi::compiler
