// Emits the code that reaches into a sparse tree's heap, and hands out its blocks.
#pragma once

#include <functional>

#include "taichi/ir/builder.h"
#include "taichi/ir/simplify.h"

namespace taichi::passes {

// A place in the heap: in a block, so many bytes on, plus a stride for each digit.
struct Address {
  ir::Op* handle = nullptr;
  int64_t bytes = 0;
  std::vector<ir::Term> digits;

  Address plus(int64_t more) const { return {handle, bytes + more, digits}; }
  Address plus(ir::Op* digit, int64_t stride) const;
};

// A word of the heap or of its header, of the given type.
struct Location {
  const ir::Buffer* buffer;
  ir::Op* offset;
};

class HeapCode {
 public:
  // `acquires` says that a link may lead to words which another thread has only just written.
  HeapCode(ir::Builder& builder, const ir::Tree& tree, bool acquires)
      : b_(builder), tree_(tree), acquires_(acquires) {}

  ir::Builder& builder() const { return b_; }
  const ir::Tree& tree() const { return tree_; }

  // The whole heap as an array of this type.
  ir::Buffer flat(ir::Scalar type) const;
  // In elements of the type.
  ir::Op* offset(const Address& address, ir::Scalar type);
  Location at(const Address& address, ir::Scalar type = ir::Scalar::i32);
  Location header(int node, ir::header::NodeWord which);
  // Word `position` of one of a node's lists.
  Location listed(int node, ir::header::NodeWord list_at, ir::Op* position);

  // A `steady` location does not change while the task runs, so its loads can be merged and moved.
  ir::Op* load(const Location& from, bool steady = false, ir::Op* guard = nullptr);
  void store(const Location& to, ir::Op* value, ir::Op* guard = nullptr);
  ir::Op* update(ir::OpKind combiner, const Location& place, ir::Op* value,
                 ir::Op* guard = nullptr);
  ir::Op* swap_if(const Location& place, ir::Op* expected, ir::Op* value, ir::Op* guard = nullptr);

  // A zeroed block for a cell of the node, or 0 if the heap is full.
  ir::Op* allocate(int node);
  // Queues a block that nothing links to any more. A handle of 0 is ignored.
  void retire(int node, ir::Op* handle);
  void mark_stale(int gate);

  ir::Op* number(int64_t value) { return b_.integer(ir::Scalar::i32, value); }
  ir::Op* is_set(ir::Op* word) { return b_.cast(word, ir::Scalar::u1); }
  void in_turn(const std::function<void()>& work);
  void repeat(ir::Op* begin, ir::Op* end, const std::function<void(ir::Op*)>& work);

  // Tells that these digits, least significant first and each with its extent, make up `counter`.
  // An offset that steps through them in order is then linear in it.
  void know_digits(ir::Op* counter, std::vector<ir::Term> digits);

 private:
  Location header_word(ir::Op* position);
  ir::Op* or_true(ir::Op* guard) { return guard != nullptr ? guard : b_.boolean(true); }

  ir::Builder& b_;
  const ir::Tree& tree_;
  bool acquires_;
  std::map<ir::Scalar, const ir::Buffer*> views_;
  const ir::Buffer* header_ = nullptr;
  ir::Op* counter_ = nullptr;
  std::vector<ir::Term> counter_digits_;
};

}  // namespace taichi::passes
