// The settings of `ti.init` that the compiler and the runtime act on.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "taichi/codegen/cpu/target.h"

namespace taichi::compiler {

enum class Arch : uint8_t { cpu, vulkan, cuda };

struct Options {
  Arch arch = Arch::cpu;
  std::optional<int> device;   // Of the GPUs.
  bool only_hardware = false;  // No GPU that a processor emulates.
  int64_t spare_heap_bytes = 0;
  int64_t stack_bytes = 0;  // For each CUDA thread that recurses.

  bool debug = false;  // A launch stops at its first fault.
  bool report_stray_reads = false;
  bool report_stray_writes = true;
  bool vectorize = true;
  codegen::cpu::Simd simd = codegen::cpu::Simd::avx512;  // The most that may be used.
  int threads = 1;
  uint64_t random_seed = 0;
  bool profile = false;

  std::string cache_folder;  // Empty for no cache on disk.
  uint64_t cache_bytes = 0;
  std::string build;  // Tells this build of the compiler from any other.

  bool verify_ir = false;  // After each pass.
  bool print_ir = false;
  bool print_llvm_ir = false;
  bool print_optimized_llvm_ir = false;
  bool print_asm = false;
  bool print_lanes = false;

  bool prints() const {
    return print_ir || print_llvm_ir || print_optimized_llvm_ir || print_asm || print_lanes;
  }
  int compile_threads() const { return prints() ? 1 : threads; }  // Listings come in order.
};

}  // namespace taichi::compiler
