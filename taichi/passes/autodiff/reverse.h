#pragma once

#include "taichi/passes/autodiff/twins.h"

namespace taichi::passes::autodiff {

// Something that a gradient kernel takes from memory, trusting that it is as the kernel saw it.
struct Need {
  enum Kind : uint8_t {
    value,    // What `op` read.
    extreme,  // What the element of `op`, an atomic `min` or `max`, ended up as.
    visit,    // That the sparse loop around `op` came to this cell.
  };
  Kind kind;
  const Op* op;
  const Buffer* buffer;
};

struct Reversed {
  Function function;
  std::vector<Need> needs;  // In the order of the kernel's ops.
  // For some values of the kernel, the one op through which they reach the gradient.
  std::map<const Op*, const Op*> only_users;
};

// For some loads of a kernel, other values of it that a replay is to take in their place.
using StandIns = std::map<const Op*, const Op*>;

// Makes the gradient kernel of a prepared kernel. It writes only twins, and repeats once each
// update of the array in `ledger_slot`.
Reversed reverse_mode(const Function& kernel, const Twins& twins, int ledger_slot = -1,
                      const StandIns& stand_ins = {});

}  // namespace taichi::passes::autodiff
