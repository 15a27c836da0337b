// A device, and the way from lowered tasks to code that it runs.
#pragma once

#include "taichi/codegen/listings.h"
#include "taichi/compiler/cache.h"
#include "taichi/compiler/lower.h"
#include "taichi/runtime/device.h"

namespace taichi::runtime::vulkan {
class Connection;
}

namespace taichi::compiler {

struct CompiledKernel : runtime::Kernel {
  std::shared_ptr<void> lease;  // On the code.
};

// Receives a stage of the code that the options ask to be shown.
using Show = std::function<void(std::string_view title, std::string_view text)>;

inline codegen::Listings listings_for(const Options& options, const Show& show) {
  const auto listing = [&](bool wanted, std::string_view title) -> codegen::Listings::Show {
    if (!wanted) return {};
    return [&show, title](std::string_view text) { show(title, text); };
  };
  return {listing(options.print_llvm_ir, "LLVM IR"),
          listing(options.print_optimized_llvm_ir, "optimised LLVM IR"),
          listing(options.print_asm, "assembly")};
}

class Backend {
 public:
  virtual ~Backend() = default;

  virtual runtime::Device& device() = 0;
  // For windows to draw on. Null on the other back ends.
  virtual std::shared_ptr<runtime::vulkan::Connection> vulkan_connection() const { return {}; }
  virtual Machine machine() const = 0;
  // Differs wherever the code would.
  virtual std::string identity() const = 0;

  virtual std::vector<std::string> generate(const Lowered& lowered, const Show& show) = 0;
  // Gives the kernel's tasks their code. It may add to `objects` what makes the next time quicker.
  virtual void load(std::vector<std::string>& objects, CompiledKernel& kernel) = 0;
};

// Those for GPUs throw runtime::DeviceError if there is no device.
std::unique_ptr<Backend> make_cpu_backend(const Options& options);
std::unique_ptr<Backend> make_cuda_backend(const Options& options);
std::unique_ptr<Backend> make_vulkan_backend(const Options& options);

}  // namespace taichi::compiler
