#include "taichi/codegen/cpu/compile.h"
#include "taichi/codegen/cpu/jit.h"
#include "taichi/compiler/backend.h"
#include "taichi/runtime/cpu/device.h"

namespace taichi::compiler {
namespace {

class CpuBackend : public Backend {
 public:
  explicit CpuBackend(const Options& options)
      : options_(options),
        target_(codegen::cpu::host_target(options.simd)),
        device_(options.threads, options.random_seed) {}

  runtime::Device& device() override { return device_; }
  Machine machine() const override {
    return {.register_bits = options_.vectorize ? target_.register_bits() : 0};
  }
  std::string identity() const override {
    return target_.cpu + ' ' + target_.features + (options_.vectorize ? "" : " scalar");
  }

  std::vector<std::string> generate(const Lowered& lowered, const Show& show) override {
    std::vector<const ir::Function*> functions;
    functions.reserve(lowered.tasks.list.size());
    for (const passes::Task& task : lowered.tasks.list) functions.push_back(&task.function);
    return {
        codegen::cpu::compile(functions, lowered.routines, target_, listings_for(options_, show))};
  }

  void load(std::vector<std::string>& objects, CompiledKernel& kernel) override {
    if (!jit_) jit_.emplace(reinterpret_cast<void*>(&runtime::Context::report));
    codegen::cpu::Jit::Code code = jit_->load(objects[0], kernel.tasks.size());
    for (size_t k = 0; k < code.tasks.size(); ++k) {
      kernel.tasks[k].code = reinterpret_cast<runtime::TaskCode*>(code.tasks[k]);
    }
    kernel.lease = std::move(code.lease);
  }

 private:
  const Options& options_;
  codegen::cpu::Target target_;
  runtime::cpu::Device device_;
  std::optional<codegen::cpu::Jit> jit_;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(const Options& options) {
  return std::make_unique<CpuBackend>(options);
}

}  // namespace taichi::compiler
