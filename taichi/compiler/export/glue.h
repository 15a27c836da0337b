// The object that makes kernels a C library: its functions, and its runtime::embed::Image.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "taichi/compiler/export/platform.h"
#include "taichi/runtime/element.h"

namespace taichi::compiler {

// A C function. It puts each argument in a word, and passes them to the runtime with its number.
struct Entry {
  std::string symbol;
  int64_t number;
  std::vector<runtime::Element> parameters;  // A pointer is a u64.
};

std::string compile_glue(Platform platform, std::string_view description,
                         std::span<const std::string> task_symbols, std::span<const Entry> entries);

}  // namespace taichi::compiler
