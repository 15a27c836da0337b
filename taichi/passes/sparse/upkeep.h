// The tasks that run between the user's, to keep a sparse tree in order.
#pragma once

#include "taichi/passes/task.h"

namespace taichi::passes {

// Bring the list of the gate's active cells up to date. Where `in_order`, one thread writes it, so
// that it comes out the same every time. `slots` counts the slots in use.
std::vector<Task> listing_tasks(const ir::Tree& tree, int gate, bool in_order, int& slots);

// Zero the retired blocks of the `chosen` nodes, with all that they lead to, and make them free.
std::vector<Task> recycling_tasks(const ir::Tree& tree, const std::vector<bool>& chosen);

}  // namespace taichi::passes
