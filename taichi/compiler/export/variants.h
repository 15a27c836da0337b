// Compiles a kernel for devices that are not here: once for each level that it may meet.
#pragma once

#include <set>

#include "taichi/compiler/export/platform.h"
#include "taichi/compiler/lower.h"
#include "taichi/runtime/embed/description.h"

namespace taichi::compiler {

struct Variants {
  std::vector<runtime::embed::Variant> list;
  std::vector<std::string> objects;       // On the CPU.
  std::vector<std::string> task_symbols;  // In those, in the order of the list.
  std::set<int> written_slots;            // Of arrays and fields.
};

// A kernel that is `minor` is not worth more than the one variant that runs anywhere.
Variants compile_variants(const Traced& traced, const Options& options, Platform platform,
                          bool minor);

}  // namespace taichi::compiler
