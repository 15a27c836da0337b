#pragma once

#include "taichi/passes/autodiff/reverse.h"

namespace taichi::passes::autodiff {

// An array of u32, of which a launch uses the entries from the i32 in `first_slot` on.
struct Ledger {
  Buffer buffer;
  int first_slot;
};

// The needs that share an entry: those of one kind, on one field or array.
using Account = std::vector<Need>;
std::vector<Account> open_accounts(const std::vector<Need>& needs);

enum class Direction : uint8_t { forward, backward };

// Makes a prepared kernel add a hash of each need to the ledger, or take it away again.
Function add_checksums(const Function& kernel, const std::vector<Account>& accounts,
                       const Ledger& ledger, Direction direction);

}  // namespace taichi::passes::autodiff
