// Finds out whether a gradient kernel saw what its kernel had seen.
//
//   %x = load @x[%i]    is followed by    atomic<add> @ledger[%first], hash(%i, %x)
//
// The gradient kernel subtracts the same hashes, so an entry that does not return to zero shows an
// overwritten value, whoever wrote it. The updates become reductions, so this costs a few integer
// instructions for each need, and no memory for each cell.
#include "taichi/passes/autodiff/checksums.h"

#include <utility>

#include "taichi/passes/autodiff/rules.h"

namespace taichi::passes::autodiff {
namespace {

using enum OpKind;

constexpr uint32_t kOdd = 0x9e3779b1;

class Accountant : public Rewriter {
 public:
  Accountant(const Function& kernel, const std::vector<Account>& accounts, const Ledger& ledger,
             Direction direction)
      : Rewriter(kernel),
        ledger_(b_.function().add_buffer(ledger.buffer)),
        first_slot_(ledger.first_slot),
        direction_(direction) {
    for (size_t number = 0; number < accounts.size(); ++number) {
      for (const Need& need : accounts[number]) {
        needs_[need.op] = {need.kind, number};
        chains_[{need.op->block, number}].last = need.op;
      }
    }
  }

  // An extreme is only final once its loop has ended, so the loop is run again to read it.
  Function account() {
    for (const Op* top : source_.body().ops) {
      visit(*top);
      if (!std::exchange(has_skipped_extremes_, false)) continue;
      const Values results = get(top->results);
      is_second_run_ = true;
      visit(*top);
      is_second_run_ = false;
      set(top->results, results);
    }
    return finish({});
  }

 private:
  // The needs of one account in one block make one update.
  struct Chain {
    const Op* last = nullptr;
    Op* hash = nullptr;
  };

  void visit(const Op& op) override {
    if (op.kind == declare && is_second_run_) own_.insert(op.buffer);
    if (!is_second_run_ || op.effect() != ir::Effect::writes || own_.contains(op.buffer)) {
      copy(op);
    } else if (!op.type.is_none()) {
      set(&op, b_.zero(op.type));
    }
    const auto found = needs_.find(&op);
    if (found == needs_.end()) return;
    const auto [kind, number] = found->second;
    const bool waits =
        kind == Need::extreme && direction_ == Direction::forward && op.block->depth > 0;
    if (waits == is_second_run_) enter(op, kind, number);
    if (waits && !is_second_run_) has_skipped_extremes_ = true;
  }

  Op* mix(Op* hash, Op* word) {
    Op* const product = b_.apply_constant(mul, b_.apply(add, hash, word), kOdd);
    return b_.apply(bit_xor, product, b_.apply_constant(shr, product, 15));
  }

  Op* absorb(Op* hash, Op* value) {
    if (value->type.is_float()) value = b_.bit_cast(value, unsigned_like(value->type));
    if (value->type.bits() == 64) {
      hash = mix(hash, b_.cast(b_.apply_constant(shr, value, 32), Scalar::u32));
    }
    return mix(hash, b_.cast(value, Scalar::u32));
  }

  // So that values which only change places do not cancel.
  Op* position(const Op& op, Need::Kind kind) {
    const Block* body = op.block;
    while (body->depth > 1) body = body->owner->block;
    Op* key = b_.integer(Scalar::u32, 1);
    for (Op* index : kind == Need::visit ? get(body->params) : get(op.indices())) {
      key = b_.apply(add, b_.apply_constant(mul, key, kOdd), b_.cast(index, Scalar::u32));
    }
    return b_.apply_constant(mul, key, kOdd);
  }

  void enter(const Op& op, Need::Kind kind, size_t number) {
    Chain& chain = chains_.at({op.block, number});
    if (chain.hash == nullptr) chain.hash = position(op, kind);
    if (kind == Need::value) chain.hash = absorb(chain.hash, get(&op));
    if (kind == Need::extreme) {
      Values place = get(op.operands);
      place.erase(place.begin() + 1);
      chain.hash = absorb(chain.hash, b_.emit(load, op.type, place, {.buffer = get(op.buffer)}));
    }
    if (&op != chain.last) return;

    Op* const hash = mix(std::exchange(chain.hash, nullptr), b_.zero(Scalar::u32));
    Op* const entry = b_.apply_constant(add, b_.arg(Scalar::i32, first_slot_), number);
    Op* const inside = b_.apply(in_range, entry, b_.size(ledger_->axes[0][0].extent, Scalar::i32));
    Op* const term = direction_ == Direction::forward ? hash : b_.apply(neg, hash);
    b_.emit(atomic, Scalar::u32, {inside, term, entry}, {.buffer = ledger_, .combiner = add});
  }

  const Buffer* ledger_;
  int first_slot_;
  Direction direction_;
  std::map<const Op*, std::pair<Need::Kind, size_t>> needs_;
  std::map<std::pair<const Block*, size_t>, Chain> chains_;
  bool has_skipped_extremes_ = false;
  bool is_second_run_ = false;
  std::set<const Buffer*> own_;  // The variables that a second run may write.
};

}  // namespace

std::vector<Account> open_accounts(const std::vector<Need>& needs) {
  std::map<std::pair<int, Need::Kind>, size_t> numbers;
  std::vector<Account> accounts;
  for (const Need& need : needs) {
    const auto [entry, is_new] = numbers.try_emplace({need.buffer->id, need.kind}, accounts.size());
    if (is_new) accounts.emplace_back();
    accounts[entry->second].push_back(need);
  }
  return accounts;
}

Function add_checksums(const Function& kernel, const std::vector<Account>& accounts,
                       const Ledger& ledger, Direction direction) {
  return Accountant(kernel, accounts, ledger, direction).account();
}

}  // namespace taichi::passes::autodiff
