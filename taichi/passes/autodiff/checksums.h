#pragma once

#include "taichi/passes/autodiff/ledger.h"
#include "taichi/passes/autodiff/reverse.h"

namespace taichi::passes::autodiff {

// The needs that share a checksum: those of one kind, on one field or array.
using Account = std::vector<Need>;

// What the words of the ledger hold: a checksum for each account, and then the saved values.
struct LedgerPlan {
  std::vector<Account> accounts;
  std::map<const Op*, int> saved;          // The first word, for each such load.
  std::map<const Op*, const Op*> results;  // For some loads, what is hashed in their place.
  int words = 0;
};
LedgerPlan plan_ledger(const Reversed& reversed, bool saves_values);

struct Accounted {
  Function function;
  StandIns stand_ins;  // Going backward, the saved values.
};

// Makes a prepared kernel fill the ledger, or take out again what it would put there.
Accounted add_checksums(const Function& kernel, const LedgerPlan& plan, const Ledger& ledger,
                        Direction direction);

}  // namespace taichi::passes::autodiff
