// CUDA's driver library, opened at run time so that the package imports on a machine without one.
// The declarations are our own, so that building needs no toolkit.
#pragma once

#include <cstddef>

namespace taichi::runtime::cuda {

using Address = unsigned long long;  // NOLINT(google-runtime-int): CUdeviceptr
using Handle = void*;                // A context, stream, event, module, function or graph.

// Columns: our name, the library's symbol, the parameters. All give a CUresult. A bare name without
// `_v2` would be an older interface.
// clang-format off
#define TAICHI_CUDA_FUNCTIONS(X)                                                                   \
  X(init,                cuInit,                       unsigned)                                   \
  X(driver_version,      cuDriverGetVersion,           int*)                                       \
  X(error_text,          cuGetErrorString,             int, const char**)                          \
  X(count_devices,       cuDeviceGetCount,             int*)                                       \
  X(get_device,          cuDeviceGet,                  int*, int)                                  \
  X(device_name,         cuDeviceGetName,              char*, int, int)                            \
  X(device_attribute,    cuDeviceGetAttribute,         int*, int, int)                             \
  X(device_memory,       cuDeviceTotalMem_v2,          size_t*, int)                               \
  X(retain_context,      cuDevicePrimaryCtxRetain,     Handle*, int)                               \
  X(release_context,     cuDevicePrimaryCtxRelease_v2, int)                                        \
  X(push_context,        cuCtxPushCurrent_v2,          Handle)                                     \
  X(pop_context,         cuCtxPopCurrent_v2,           Handle*)                                    \
  X(set_limit,           cuCtxSetLimit,                int, size_t)                                \
  X(create_stream,       cuStreamCreate,               Handle*, unsigned)                          \
  X(destroy_stream,      cuStreamDestroy_v2,           Handle)                                     \
  X(create_event,        cuEventCreate,                Handle*, unsigned)                          \
  X(destroy_event,       cuEventDestroy_v2,            Handle)                                     \
  X(record_event,        cuEventRecord,                Handle, Handle)                             \
  X(wait_for_event,      cuEventSynchronize,           Handle)                                     \
  X(time_between,        cuEventElapsedTime,           float*, Handle, Handle)                     \
  X(allocate,            cuMemAlloc_v2,                Address*, size_t)                           \
  X(free,                cuMemFree_v2,                 Address)                                    \
  X(allocate_pinned,     cuMemHostAlloc,               void**, size_t, unsigned)                   \
  X(free_pinned,         cuMemFreeHost,                void*)                                      \
  X(address_of_pinned,   cuMemHostGetDevicePointer_v2, Address*, void*, unsigned)                  \
  X(upload,              cuMemcpyHtoDAsync_v2,         Address, const void*, size_t, Handle)       \
  X(download,            cuMemcpyDtoHAsync_v2,         void*, Address, size_t, Handle)             \
  X(copy,                cuMemcpyDtoDAsync_v2,         Address, Address, size_t, Handle)           \
  X(fill,                cuMemsetD32Async,             Address, unsigned, size_t, Handle)          \
  X(load_module,         cuModuleLoadDataEx,           Handle*, const void*, unsigned, int*, void**) \
  X(unload_module,       cuModuleUnload,               Handle)                                     \
  X(get_function,        cuModuleGetFunction,          Handle*, Handle, const char*)               \
  X(set_attribute,       cuFuncSetAttribute,           Handle, int, int)                           \
  X(resident_blocks,     cuOccupancyMaxActiveBlocksPerMultiprocessor, int*, Handle, int, size_t)   \
  X(launch,              cuLaunchKernel,               Handle, unsigned, unsigned, unsigned,       \
                         unsigned, unsigned, unsigned, unsigned, Handle, void**, void**)           \
  X(begin_capture,       cuStreamBeginCapture_v2,      Handle, int)                                \
  X(end_capture,         cuStreamEndCapture,           Handle, Handle*)                            \
  X(instantiate_graph,   cuGraphInstantiateWithFlags,  Handle*, Handle, Address)                   \
  X(launch_graph,        cuGraphLaunch,                Handle, Handle)                             \
  X(destroy_graph,       cuGraphDestroy,               Handle)                                     \
  X(destroy_graph_exec,  cuGraphExecDestroy,           Handle)
// clang-format on

// The numbers that cuda.h gives these.
inline constexpr int kOutOfMemory = 2;
inline constexpr int kMaxThreadsPerBlock = 1;
inline constexpr int kMaxGridX = 5;
inline constexpr int kMultiprocessors = 16;
inline constexpr int kCapabilityMajor = 75;
inline constexpr int kCapabilityMinor = 76;
inline constexpr int kMaxSharedBytesOptIn = 97;
inline constexpr int kFunctionMaxDynamicSharedBytes = 8;
inline constexpr int kLimitStackSize = 0;
inline constexpr int kJitErrorLog = 5;
inline constexpr int kJitErrorLogBytes = 6;
inline constexpr int kCaptureThreadLocal = 1;
inline constexpr unsigned kStreamNonBlocking = 1;
inline constexpr unsigned kEventWithoutTiming = 2;
inline constexpr unsigned kPinnedDeviceMap = 2;

struct Api {
  Api();  // Throws DeviceError.

  // Throws a DeviceError that says what failed and why, unless the result is success.
  void check(int result, const char* doing) const;

#define TAICHI_DECLARE(name, symbol, ...) int (*name)(__VA_ARGS__) = nullptr;
  TAICHI_CUDA_FUNCTIONS(TAICHI_DECLARE)
#undef TAICHI_DECLARE
};

}  // namespace taichi::runtime::cuda
