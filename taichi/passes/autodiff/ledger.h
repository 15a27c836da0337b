// The words through which a kernel on a tape talks to its gradient kernel.
#pragma once

#include "taichi/ir/builder.h"

namespace taichi::passes::autodiff {

// An array of u32, of which a launch uses the words from the i32 in `first_slot` on.
struct Ledger {
  ir::Buffer buffer;
  int first_slot;
};

enum class Direction : uint8_t { forward, backward };

// The ledger, in a function that is being built.
class LedgerCode {
 public:
  LedgerCode(ir::Builder& b, const Ledger& ledger)
      : b_(b), buffer_(b.function().add_buffer(ledger.buffer)), first_slot_(ledger.first_slot) {}

  ir::Op* read(int word) { return access(ir::OpKind::load, word, nullptr); }
  void write(int word, ir::Op* value) { access(ir::OpKind::store, word, value); }
  void add(int word, ir::Op* term) { access(ir::OpKind::atomic, word, term); }

  static int count_words(ir::Type type) { return type.bits() == 64 ? 2 : 1; }
  ir::Values to_words(ir::Op* value);
  ir::Op* from_words(const ir::Values& words, ir::Type type);

 private:
  ir::Op* access(ir::OpKind kind, int word, ir::Op* value);

  ir::Builder& b_;
  const ir::Buffer* buffer_;
  int first_slot_;
};

}  // namespace taichi::passes::autodiff
