#pragma once

#include "taichi/ir/function.h"

namespace taichi::passes {

// Replaces `random` by a hash of the key in the frame, the iteration and the draws so far.
ir::Function expand_random(const ir::Function& kernel, int key_slot);

}  // namespace taichi::passes
