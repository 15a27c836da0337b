#pragma once

#include "taichi/runtime/context.h"
#include "taichi/runtime/embed/description.h"

namespace taichi::runtime::embed {

// What a print says, or a fault with its Python line. A report without a tag has this one.
std::string message_of(const Description& description, const Report& report, Word tag);

}  // namespace taichi::runtime::embed
