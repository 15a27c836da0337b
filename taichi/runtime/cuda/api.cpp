#include "taichi/runtime/cuda/api.h"

#include <dlfcn.h>

#include "taichi/runtime/device.h"

namespace taichi::runtime::cuda {
namespace {

constexpr int kOldestDriver = 11080;  // The first that reads PTX 7.8.

// After a kernel of any library has faulted, the driver serves nothing more in this process.
bool is_sticky(int result) {
  return result == kContained || result == kIllegalAddress || result == kLaunchTimeout ||
         result == kAssert || (result >= kStackError && result <= kLaunchFailed) ||
         result == kTensorMemoryLeak || result == kClientTerminated;
}

}  // namespace

Api::Api() {
  // It is never closed, as it leaves threads and exit handlers behind.
  void* const library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    throw DeviceError(std::string("NVIDIA's driver is missing: libcuda.so.1 cannot be loaded (") +
                      dlerror() + ").");
  }
  const char* missing = nullptr;
#define TAICHI_LOAD(name, symbol, ...)                              \
  name = reinterpret_cast<decltype(name)>(dlsym(library, #symbol)); \
  missing = (name) == nullptr ? #symbol : missing;
  TAICHI_CUDA_FUNCTIONS(TAICHI_LOAD)
#undef TAICHI_LOAD

  int version = 0;
  if (driver_version != nullptr && driver_version(&version) == 0 && version < kOldestDriver) {
    throw DeviceError("NVIDIA's driver is too old: it has CUDA " + std::to_string(version / 1000) +
                      "." + std::to_string(version % 1000 / 10) + ", and 11.8 is needed.");
  }
  if (missing != nullptr)
    throw DeviceError(std::string("NVIDIA's driver is too old: it lacks ") + missing + ".");
  check(init(0), "start");
}

void Api::check(int result, const char* doing) const {
  if (result == 0) return;
  if (is_forked()) throw DeviceError(kForked);
  const char* text = nullptr;
  error_text(result, &text);
  throw DeviceError(std::string("CUDA failed to ") + doing + ": " +
                    (text != nullptr ? text : "unknown error") + " (error " +
                    std::to_string(result) + ")." +
                    (is_sticky(result) ? " This process can use the GPU no more." : ""));
}

}  // namespace taichi::runtime::cuda
