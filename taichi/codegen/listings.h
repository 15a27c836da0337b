#pragma once

#include <functional>
#include <string_view>

namespace taichi::codegen {

// Those that are set receive the text of their stage.
struct Listings {
  using Show = std::function<void(std::string_view)>;

  Show llvm_ir;
  Show optimized_llvm_ir;
  Show assembly;
};

}  // namespace taichi::codegen
