// Gives each iteration of a parallel loop a random stream of its own, so that no result depends on
// threads or lanes.
//
// A stream is two words, hashed from the launch's key, the loop's number and its indices. One is a
// counter that each draw advances, and the other sets apart streams whose counters meet. Everything
// is 32 bits wide, as SIMD units multiply those quickly.
//
// Runs before promote_locals, which takes the counter through branches and loops.
#include "taichi/passes/expand_random.h"

#include <utility>

#include "taichi/passes/rewriter.h"

namespace taichi::passes {
namespace {

using enum OpKind;

// 2^32 divided by the golden ratio: odd, so the counter visits every value.
constexpr uint32_t kStep = 0x9e3779b9;

class RandomExpander : public Rewriter {
 public:
  RandomExpander(const Function& kernel, int key_slot) : Rewriter(kernel), key_slot_(key_slot) {
    stream_ = start_stream({});
  }

 private:
  struct Stream {
    const Buffer* counter = nullptr;
    Op* salt = nullptr;
  };

  // A bijection in which every bit affects every other: "lowbias32" of Wellons' hash prospector.
  Op* mix(Op* x) {
    const auto fold_down = [&](int bits) {
      x = b_.apply(bit_xor, x, b_.apply_constant(shr, x, bits));
    };
    fold_down(16);
    x = b_.apply_constant(mul, x, 0x7feb352d);
    fold_down(15);
    x = b_.apply_constant(mul, x, 0x846ca68b);
    fold_down(16);
    return x;
  }

  Stream start_stream(const Values& indices) {
    const auto passed = std::ranges::find(source_.buffers(), ir::Storage::passed, &Buffer::storage);
    Op* const key = passed == source_.buffers().end()
                        ? b_.arg(Scalar::u64, key_slot_)
                        : b_.load(get(&*passed), {b_.zero(Scalar::i32)});
    Op* counter = b_.cast(key, Scalar::u32);
    Op* salt = b_.cast(b_.apply_constant(shr, key, 32), Scalar::u32);
    // One round of a Feistel network, so that different indices never share both words.
    const auto absorb = [&](Op* word) {
      counter = std::exchange(salt, b_.apply(add, counter, mix(b_.apply(bit_xor, salt, word))));
    };
    absorb(b_.integer(Scalar::u32, streams_++));
    for (Op* index : indices) {
      if (index->type.bits() > 32) absorb(b_.cast(b_.apply_constant(shr, index, 32), Scalar::u32));
      absorb(b_.cast(index, Scalar::u32));
    }
    absorb(b_.zero(Scalar::u32));
    const Stream stream{b_.declare(Buffer::local(Scalar::u32)), salt};
    b_.store(stream.counter, counter);
    return stream;
  }

  void visit(const Op& op) override {
    if (op.kind == random) {
      Op* const counter = b_.apply_constant(add, b_.load(stream_.counter), kStep);
      b_.store(stream_.counter, counter);
      set(&op, mix(b_.apply(bit_xor, mix(counter), stream_.salt)));
    } else if (op.kind == parallel) {
      const Values indices = b_.open(parallel, get(op.operands), attributes_of(op));
      set(op.body().params, indices);
      const Stream outer = std::exchange(stream_, start_stream(indices));
      b_.close(rewrite_block(op.body()));
      stream_ = outer;
    } else {
      copy(op);
    }
  }

  int key_slot_;
  int streams_ = 0;
  Stream stream_;
};

}  // namespace

Function expand_random(const Function& kernel, int key_slot) {
  return RandomExpander(kernel, key_slot).run();
}

}  // namespace taichi::passes
