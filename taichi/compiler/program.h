// All that `ti.init` starts: a device, and the kernels compiled for it.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "taichi/compiler/backend.h"
#include "taichi/compiler/log.h"

namespace taichi::compiler {

// What the options asked to be shown.
struct Listings {
  std::string text;
  std::vector<std::string> scalar_because;  // For each task.
};

class Program {
 public:
  // Throws runtime::DeviceError if there is no such device.
  Program(Options options, Log log);

  // Hold it around every other call, and never wait for it while holding Python's lock.
  std::mutex& mutex() { return mutex_; }

  std::shared_ptr<const CompiledKernel> compile(const Traced& traced, Listings& listings);

  const Options& options() const { return options_; }
  runtime::Device& device() { return backend_->device(); }
  Machine machine() const { return backend_->machine(); }

 private:
  std::string key_of(const Traced& traced) const;
  CacheEntry build(const Traced& traced, Listings& listings);
  std::shared_ptr<const CompiledKernel> load(CacheEntry& entry);

  Options options_;
  Log log_;
  std::mutex mutex_;
  std::unique_ptr<Backend> backend_;
  std::optional<Cache> cache_;
  std::map<std::string, std::shared_ptr<const CompiledKernel>> loaded_;
};

}  // namespace taichi::compiler
