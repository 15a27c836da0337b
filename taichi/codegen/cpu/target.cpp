#include "taichi/codegen/cpu/target.h"

#include <llvm/ADT/StringMap.h>
#include <llvm/TargetParser/Host.h>

#include <algorithm>
#include <set>

namespace taichi::codegen::cpu {

Target host_target(Simd most) {
  const llvm::StringMap<bool> host = llvm::sys::getHostCPUFeatures();
  Simd best = Simd::sse4;
  if (host.lookup("avx2") && host.lookup("fma")) best = Simd::avx2;
  if (host.lookup("avx512vl") && host.lookup("avx512bw") && host.lookup("avx512dq")) {
    best = Simd::avx512;
  }

  Target target{.simd = std::min(best, most)};
  if (most < best) {
    target.cpu = most == Simd::avx2 ? "x86-64-v3" : "x86-64-v2";
  } else {
    target.cpu = llvm::sys::getHostCPUName();
    std::set<std::string> sorted;  // They are part of the cache's key.
    for (const auto& feature : host)
      sorted.insert((feature.second ? "+" : "-") + feature.first().str());
    for (const std::string& feature : sorted) target.features += feature + ",";
  }
  // Without this, LLVM expands each gather into a branch for every lane, and takes long over it.
  target.features += "+fast-gather";
  return target;
}

}  // namespace taichi::codegen::cpu
