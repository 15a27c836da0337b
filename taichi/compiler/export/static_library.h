#pragma once

#include <span>
#include <string>

namespace taichi::compiler {

// An archive of the first object, and of all that it needs from the others and from the archive
// `runtime`.
std::string make_static_library(std::span<const std::string> objects, std::string_view runtime);

}  // namespace taichi::compiler
