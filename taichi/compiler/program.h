// All that `ti.init` starts: a device, and the kernels compiled for it.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "taichi/codegen/cpu/jit.h"
#include "taichi/compiler/cache.h"
#include "taichi/compiler/log.h"
#include "taichi/compiler/lower.h"
#include "taichi/runtime/cpu/device.h"
#include "taichi/runtime/profiler.h"

namespace taichi::compiler {

struct CompiledKernel : runtime::Kernel {
  std::shared_ptr<void> lease;  // On the code.
};

// What the options asked to be shown.
struct Listings {
  std::string text;
  std::vector<std::string> scalar_because;  // For each task.
};

class Program {
 public:
  Program(Options options, Log log);

  // Hold it around every other call, and never wait for it while holding Python's lock.
  std::mutex& mutex() { return mutex_; }

  std::shared_ptr<const CompiledKernel> compile(const Traced& traced, Listings& listings);

  const Options& options() const { return options_; }
  const codegen::cpu::Target& target() const { return target_; }
  runtime::cpu::Device& device() { return device_; }
  runtime::Profiler& profiler() { return profiler_; }

 private:
  std::string key_of(const Traced& traced) const;
  CacheEntry build(const Traced& traced, Listings& listings) const;
  std::shared_ptr<const CompiledKernel> load(CacheEntry entry);

  Options options_;
  Log log_;
  codegen::cpu::Target target_;
  std::mutex mutex_;
  runtime::cpu::Device device_;
  runtime::Profiler profiler_;
  std::optional<codegen::cpu::Jit> jit_;
  std::optional<Cache> cache_;
  std::map<std::string, std::shared_ptr<const CompiledKernel>> loaded_;
};

}  // namespace taichi::compiler
