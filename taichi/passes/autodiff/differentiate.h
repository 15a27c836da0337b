// Automatic differentiation. It takes a traced kernel to others, which are compiled like any.
#pragma once

#include "taichi/passes/autodiff/checksums.h"
#include "taichi/passes/autodiff/prepare.h"

namespace taichi::passes::autodiff {

// The gradient kernel of a prepared kernel, for a caller who vouches that nothing else has
// overwritten its needs.
Function make_gradient(const Function& kernel, const Twins& twins);

// The two halves of a call that a tape records. Together they leave the ledger at zero.
struct Taped {
  Function forward;
  Function backward;
  LedgerPlan plan;  // It refers to the prepared kernel.
};
Taped make_taped(const Function& kernel, const Twins& twins, const Ledger& ledger,
                 bool saves_values);

}  // namespace taichi::passes::autodiff
