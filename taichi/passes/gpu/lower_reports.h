#pragma once

#include "taichi/ir/function.h"

namespace taichi::passes {

// A GPU cannot call the host, so it leaves faults and prints in a mailbox of 64-bit words. A record
// is the launch's tag, then `fault | site << 8 | count << 32`, then so many values.
struct Mailbox {
  int slot;
  int tag_slot;
  // Word 0 is two u32s: whether there is a fault, and how many words the prints have asked for.
  int64_t fault_word;
  int64_t first_print_word;
  int64_t print_words;
};

// Replaces `check` and `print` by stores to the mailbox. A `call` that finds more than
// `stack_bytes` in use is reported and skipped.
ir::Function lower_reports(const ir::Function& task, const Mailbox& mailbox, int64_t stack_bytes);

}  // namespace taichi::passes
