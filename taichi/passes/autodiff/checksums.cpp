// Finds out whether a gradient kernel saw what its kernel had seen.
//
//   %x = load @x[%i]    is followed by    atomic<add> @ledger[%first], hash(%i, %x)
//
// The gradient kernel subtracts the same hashes, so a word that does not return to zero shows an
// overwritten value, whoever wrote it. The updates become reductions, so this costs a few integer
// instructions for each need, and no memory for each cell.
//
// If the gradient only needs a sum of loads, as it does of a stencil, only that sum is hashed.
// A load that reaches only one element costs as little to save, and then may be overwritten.
#include "taichi/passes/autodiff/checksums.h"

#include <utility>

#include "taichi/ir/simplify.h"

namespace taichi::passes::autodiff {
namespace {

using enum OpKind;

constexpr uint32_t kOdd = 0x9e3779b1;
constexpr uint32_t kOddStride = 0x2545f491;  // Small enough for lanes to be known as evenly spaced.
constexpr double kInPlaceOfNan = -54321.987654321;  // No likely sum.
constexpr int kMaxWordsWithSaves = 256;

bool is_in_loop(const Op& op) {
  const Op* outer = op.block->owner;
  while (outer != nullptr && !outer->is_loop()) outer = outer->block->owner;
  return outer != nullptr;
}

const Op* outermost(const Op* op) {
  while (op->block->owner != nullptr) op = op->block->owner;
  return op;
}

class Accountant : public Rewriter {
 public:
  Accountant(const Function& kernel, const LedgerPlan& plan, const Ledger& ledger,
             Direction direction)
      : Rewriter(kernel),
        plan_(plan),
        ledger_(b_, ledger),
        is_forward_(direction == Direction::forward) {
    for (int word = 0; const Account& account : plan.accounts) {
      for (const Need& need : account) {
        const auto result = plan.results.find(need.op);
        const Op* const hashed = result == plan.results.end() ? need.op : result->second;
        needs_.try_emplace(hashed, Account(), word).first->second.first.push_back(need);
        const Op*& last = chains_[{hashed->block, word}].last;
        if (last == nullptr || last->id < hashed->id) last = hashed;
        if (plan.saved.contains(need.op)) saved_within_[outermost(need.op)].push_back(need.op);
      }
      ++word;
    }
  }

  Accounted account() {
    for (const Op* top : source_.body().ops) {
      for (const Op* load : saved_within_[top]) {
        if (!is_forward_) take_out(*load);
        if (is_forward_ && is_in_loop(*load)) {
          save(*load, emit_like(*load, load->type, get(load->operands)));
        }
      }
      visit(*top);
      if (std::exchange(has_skipped_extremes_, false)) run_again(*top);
    }
    return {finish({}), std::move(stand_ins_)};
  }

 private:
  // The needs of one account in one block make one update.
  struct Chain {
    const Op* last = nullptr;
    Op* hash = nullptr;
    std::set<Values> places;  // The moving parts of the indices whose position it has.
  };

  void save(const Op& load, Op* value) {
    for (int word = plan_.saved.at(&load); Op* bits : ledger_.to_words(value)) {
      ledger_.write(word++, bits);
    }
  }

  void take_out(const Op& load) {
    Values words;
    for (int k = 0; k < LedgerCode::count_words(load.type); ++k) {
      words.push_back(ledger_.read(plan_.saved.at(&load) + k));
      ledger_.write(plan_.saved.at(&load) + k, b_.zero(Scalar::u32));
    }
    taken_[&load] = ledger_.from_words(words, load.type);
  }

  // An extreme is only final once its loop has ended, so the loop is run again to read it.
  void run_again(const Op& region) {
    const Values results = get(region.results);
    is_second_run_ = true;
    visit(region);
    is_second_run_ = false;
    set(region.results, results);
  }

  void visit(const Op& op) override {
    if (op.kind == declare && is_second_run_) own_.insert(op.buffer);
    if (!is_second_run_ || op.effect() != ir::Effect::writes || own_.contains(op.buffer)) {
      copy(op);
    } else if (!op.type.is_none()) {
      set(&op, b_.zero(op.type));
    }
    const auto found = needs_.find(&op);
    if (found == needs_.end()) return;
    const auto& [needs, word] = found->second;
    const bool waits = needs[0].kind == Need::extreme && is_forward_ && op.block->depth > 0;
    if (waits == is_second_run_) enter(op, needs, word);
    if (waits && !is_second_run_) has_skipped_extremes_ = true;
  }

  Op* mix(Op* hash, Op* word) {
    Op* const product = b_.apply_constant(mul, b_.apply(add, hash, word), kOdd);
    return b_.apply(bit_xor, product, b_.apply_constant(shr, product, 15));
  }

  // So that values which only change places do not cancel. The points of a stencil move together,
  // and one position does for them all.
  void add_position(Chain& chain, const Need& need) {
    const std::span<Op* const> indices =
        need.kind == Need::visit ? outermost(need.op)->body().params : need.op->indices();
    Values moving;
    for (Op* index : indices)
      moving.push_back(index->block->depth > 0 ? ir::split_constant(index).base : nullptr);
    if (!chain.places.insert(moving).second) return;
    Op* key = b_.integer(Scalar::u32, 1);
    for (Op* index : get(indices))
      key = b_.apply(add, b_.apply_constant(mul, key, kOdd), b_.cast(index, Scalar::u32));
    key = b_.apply_constant(mul, key, kOddStride);
    chain.hash =
        chain.hash == nullptr ? key : b_.apply(add, mix(chain.hash, b_.zero(Scalar::u32)), key);
  }

  // A saved value is hashed too, as the loop itself may have changed the element.
  Op* seen_by(const Op& op, Need::Kind kind) {
    if (kind == Need::extreme) {
      Values place = get(op.operands);
      place.erase(place.begin() + 1);
      return b_.emit(load, op.type, place, {.buffer = get(op.buffer)});
    }
    if (op.is_pure()) {  // Which NaN comes of two may differ from one compilation to the next.
      return b_.select(b_.apply(eq, get(&op), get(&op)), get(&op), b_.real(op.type, kInPlaceOfNan));
    }
    if (const auto taken = taken_.find(&op); taken != taken_.end()) {
      stand_ins_[get(&op)] = taken->second;
      return taken->second;
    }
    if (plan_.saved.contains(&op) && !is_in_loop(op)) save(op, get(&op));
    return get(&op);
  }

  void enter(const Op& op, const Account& needs, int word) {
    const Need::Kind kind = needs[0].kind;
    Chain& chain = chains_.at({op.block, word});
    for (const Need& need : needs) add_position(chain, need);
    if (kind != Need::visit) {
      for (Op* bits : ledger_.to_words(seen_by(op, kind))) chain.hash = mix(chain.hash, bits);
    }
    if (&op != chain.last) return;
    chain.places.clear();
    Op* const hash = mix(std::exchange(chain.hash, nullptr), b_.zero(Scalar::u32));
    ledger_.add(word, is_forward_ ? hash : b_.apply(neg, hash));
  }

  const LedgerPlan& plan_;
  LedgerCode ledger_;
  bool is_forward_;
  std::map<const Op*, std::pair<Account, int>> needs_;  // By the op that is hashed.
  std::map<std::pair<const Block*, int>, Chain> chains_;
  std::map<const Op*, std::vector<const Op*>> saved_within_;  // Each op of the top level.
  std::map<const Op*, Op*> taken_;
  StandIns stand_ins_;
  bool has_skipped_extremes_ = false;
  bool is_second_run_ = false;
  std::set<const Buffer*> own_;  // The variables that a second run may write.
};

// A result may take the place of loads only if nothing else goes into it: it takes their blame.
void hash_results(const Account& account, const Reversed& reversed, LedgerPlan& plan) {
  std::set<const Op*> own;
  for (const Need& need : account) {
    if (need.op->kind == load && !plan.saved.contains(need.op)) own.insert(need.op);
  }
  const auto user_of = [&](const Op* value) -> const Op* {
    const auto found = reversed.only_users.find(value);
    return found != reversed.only_users.end() && found->second->block == value->block
               ? found->second
               : nullptr;
  };
  const auto takes_only_own = [&](const Op& op) {
    return (op.kind == add || op.kind == sub || op.kind == mul) &&
           std::ranges::all_of(op.operands,
                               [&](const Op* x) { return x->is_constant() || own.contains(x); });
  };
  for (const Need& need : account) {
    for (const Op* op = user_of(need.op); op != nullptr && takes_only_own(*op); op = user_of(op))
      own.insert(op);
  }
  std::map<const Op*, std::vector<const Op*>> loads;
  for (const Need& need : account) {
    const Op* result = need.op;
    while (own.contains(user_of(result))) result = user_of(result);
    loads[result].push_back(need.op);
  }
  for (const auto& [result, covered] : loads) {
    for (const Op* op : covered) {
      if (covered.size() > 1) plan.results[op] = result;
    }
  }
}

}  // namespace

LedgerPlan plan_ledger(const Reversed& reversed, bool saves_values) {
  const std::vector<Need>& needs = reversed.needs;
  LedgerPlan plan;
  std::map<std::pair<int, Need::Kind>, int> words;
  for (const Need& need : needs) {
    const auto [entry, is_new] = words.try_emplace({need.buffer->id, need.kind}, plan.words);
    if (is_new) plan.accounts.resize(++plan.words);
    plan.accounts[entry->second].push_back(need);
  }
  for (const Need& need : needs) {
    const Op& op = *need.op;
    if (!saves_values || op.kind != load || plan.words >= kMaxWordsWithSaves) continue;
    const auto is_fixed = [](const Op* operand) { return operand->block->depth == 0; };
    if (is_in_loop(op) && !std::ranges::all_of(op.operands, is_fixed)) continue;
    plan.saved[&op] = plan.words;
    plan.words += LedgerCode::count_words(op.type);
  }
  for (const Account& account : plan.accounts) {
    if (saves_values) hash_results(account, reversed, plan);
  }
  return plan;
}

Accounted add_checksums(const Function& kernel, const LedgerPlan& plan, const Ledger& ledger,
                        Direction direction) {
  return Accountant(kernel, plan, ledger, direction).account();
}

}  // namespace taichi::passes::autodiff
