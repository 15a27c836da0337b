#include "taichi/runtime/cpu/device.h"
#include "taichi/runtime/embed/open.h"

namespace taichi::runtime::embed {
namespace {

// From the narrowest to the widest.
std::vector<std::string> instruction_sets() {
#ifdef __aarch64__
  return {"NEON"};
#else
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("sse4.2") || !__builtin_cpu_supports("popcnt"))
    throw DeviceError("This processor lacks SSE4.2.");
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
      !__builtin_cpu_supports("bmi2"))
    return {"SSE4"};
  if (!__builtin_cpu_supports("avx512vl") || !__builtin_cpu_supports("avx512bw") ||
      !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512cd"))
    return {"SSE4", "AVX2"};
  return {"SSE4", "AVX2", "AVX-512"};
#endif
}

}  // namespace

// Generated code calls this, as codegen::cpu::kReportSymbol.
extern "C" void taichi_report(Context* context, int fault, int site, const Word* values,
                              int count) {
  Context::report(context, fault, site, values, count);
}

void taichi_open_cpu(const Options& options, const Description& /*description*/, Opened& opened) {
  std::vector<std::string> sets = instruction_sets();
  if (options.simd > 0 && options.simd < std::ssize(sets)) sets.resize(options.simd);
  const int threads = options.threads > 0 ? options.threads : cpu::available_threads();
  opened.device = std::make_unique<cpu::Device>(threads, options.seed);
  opened.name = sets.back();
  opened.features = {sets.begin(), sets.end()};
}

}  // namespace taichi::runtime::embed
