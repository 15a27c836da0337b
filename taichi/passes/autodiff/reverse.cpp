// Each block is first replayed without its effects, and then undone from its last op to its first.
//
//   y[i] = sin(x[i])    becomes    g = y.grad[i];  y.grad[i] = 0;  x.grad[i] += g * cos(x[i])
//
// Undoing a branch or a trip of a loop replays its block again, so nothing is kept from the
// kernel's own run. Whatever a replay computes for nothing is dead code; the reads that are left
// are the needs.
#include "taichi/passes/autodiff/reverse.h"

#include <ranges>
#include <utility>

#include "taichi/passes/autodiff/checkpoints.h"
#include "taichi/passes/autodiff/conflicts.h"
#include "taichi/passes/autodiff/rules.h"

namespace taichi::passes::autodiff {
namespace {

using enum OpKind;

constexpr const char* kNeedsOldValue =
    "the gradient needs the value that this update overwrites. Store the result in another element";

// The variables from outside a region that it reads and writes, by id.
struct Variables {
  std::map<int, const Buffer*> loaded;
  std::set<int> written;

  explicit Variables(const Op& region) {
    std::set<const Buffer*> own;
    for (const Block* block : region.blocks) {
      ir::walk(*block, [&](const Op& op) {
        if (op.kind == declare) own.insert(op.buffer);
        if (!op.is_access() || !is_local(*op.buffer) || own.contains(op.buffer)) return;
        if (op.is_write()) written.insert(op.buffer->id);
        if (!op.is_write()) loaded[op.buffer->id] = op.buffer;
      });
    }
  }
};

class ReverseMode : public TwinRewriter {
 public:
  ReverseMode(const Function& kernel, const Twins& twins, int ledger_slot,
              const StandIns& stand_ins)
      : TwinRewriter(kernel, twins),
        ledger_slot_(ledger_slot),
        stand_ins_(stand_ins),
        adjoints_(kernel.op_count()),
        matters_(kernel.op_count()),
        last_write_(kernel.buffers().size()) {
    ir::walk(kernel.body(), [&](const Op& op) { survey(op); });
  }

  Reversed reverse() {
    undo_block(source_.body(), {}, true);
    Reversed reversed{finish({})};
    std::vector<bool> alive(reversed.function.op_count());
    ir::walk(reversed.function.body(), [&](const Op& op) {
      alive[op.id] = true;
      if (op.kind == arg && op.imm < 0) refuse_unrepeatable(*unrepeatable_[~op.imm]);
    });
    std::map<int, Need> needs;
    for (const auto& [made, need] : candidates_) {
      if (made != nullptr && alive[made->id]) needs.emplace(need.op->id, need);
    }
    for (const auto& entry : needs) reversed.needs.push_back(entry.second);
    reversed.only_users = find_only_users(reversed.function);
    return reversed;
  }

 private:
  struct Adjoint {
    Op* sum = nullptr;                 // Of the uses in the value's own block.
    const Buffer* variable = nullptr;  // Those in deeper blocks add to this.
    bool is_used = false;              // On every path, so a NaN in the value is the user's.
  };

  // What the replay of a block leaves for undoing one of its regions.
  struct Entry {
    std::vector<std::pair<const Buffer*, const Buffer*>> copies;  // Of variables, as they were.
    Op* trips = nullptr;
  };

  // Ops are numbered as they are made, so a write with a higher id than a region is in or after it.
  void survey(const Op& op) {
    if (op.kind == declare && op.block->depth == 0) kernel_variables_.insert(op.buffer);
    if (op.is_write()) last_write_[op.buffer->id] = op.id;
    if (has_twin(op) && op.buffer->tree) freeze(*op.buffer);
    const bool yields = std::ranges::any_of(op.results, [&](Op* value) { return varies(value); });
    if (!yields && !has_twin(op) && !is_ledger(op)) return;
    for (const Op* outer = &op; outer != nullptr && !matters_[outer->id];
         outer = outer->block->owner) {
      matters_[outer->id] = true;
    }
  }

  // A gradient must not activate the cells of its own field: earlier loops did not visit them.
  void freeze(const Buffer& field) {
    if (twins_.at(memory_of(field)).buffer.slot != field.slot) return;
    std::shared_ptr<ir::Tree>& tree = frozen_[field.slot];
    if (!tree) tree = std::make_shared<ir::Tree>(*field.tree);
    for (const int node : tree->path(field.node)) tree->nodes[node].frozen = true;
  }

  Buffer adapt(const Buffer& buffer) override {
    Buffer adapted = buffer;
    if (buffer.tree && frozen_.contains(buffer.slot)) adapted.tree = frozen_[buffer.slot];
    return adapted;
  }

  bool is_ledger(const Op& op) const {
    return op.is_write() && !is_local(*op.buffer) && op.buffer->slot == ledger_slot_;
  }

  // Replaying.

  void visit(const Op& op) override {
    if (op.kind == parallel) {  // Only for the sake of the kernel's variables.
      const bool was_first = std::exchange(is_first_run_, false);
      copy(op);
      is_first_run_ = was_first;
    } else if (const auto stand_in = stand_ins_.find(&op); stand_in != stand_ins_.end()) {
      set(&op, get(stand_in->second));
    } else if (op.effect() == ir::Effect::writes || op.kind == thread) {
      const bool on_local = op.buffer != nullptr && is_local(*op.buffer);
      const bool is_done = loop_ != nullptr && kernel_variables_.contains(op.buffer);
      if ((on_local && !is_done) || (is_first_run_ && is_ledger(op))) copy(op);
      if (!op.type.is_none()) set(&op, unrepeatable(op));
    } else {
      copy(op);
      if (op.effect() == ir::Effect::reads && op.buffer != nullptr && !is_local(*op.buffer)) {
        candidates_.emplace_back(get(&op), Need{Need::value, &op, op.buffer});
      }
      if (op.type.is_float()) originals_.emplace(get(&op)->id, &op);
    }
  }

  std::map<const Op*, const Op*> find_only_users(const Function& gradient) const {
    std::map<const Op*, const Op*> users;
    const auto note = [&](const Values& values, const Op* user) {
      for (const Op* value : values) {
        for (auto [it, end] = originals_.equal_range(value->id); it != end; ++it) {
          const bool is_alike =
              user != nullptr && std::ranges::count(user->operands, it->second) > 0;
          const Op*& known = users.try_emplace(it->second, user).first->second;
          if (known != user || !is_alike) known = nullptr;
        }
      }
    };
    ir::walk(gradient.body(), [&](const Op& op) {
      const auto original = originals_.find(op.id);
      note(op.operands, original == originals_.end() ? nullptr : original->second);
      for (const Block* block : op.blocks) note(block->yields, nullptr);
    });
    std::erase_if(users, [](const auto& entry) { return entry.second == nullptr; });
    return users;
  }

  // Stands for a value that cannot be had again. All is well if it turns out to be dead.
  Op* unrepeatable(const Op& op) {
    unrepeatable_.push_back(&op);
    return b_.arg(op.type, -static_cast<int>(unrepeatable_.size()));
  }

  [[noreturn]] static void refuse_unrepeatable(const Op& op) {
    if (op.kind == random) {
      throw NoDerivative(
          "the gradient needs this random number again, which only a `ti.ad.Tape` can repeat",
          {op.site});
    }
    throw NoDerivative("the gradient needs what this gives, and cannot compute it again",
                       {op.site});
  }

  Entry replay_region(const Op& op) {
    Entry entry;
    for (const auto& [id, variable] : Variables(op).loaded) {
      if (last_write_[id] < op.id) continue;
      entry.copies.emplace_back(b_.declare(*variable), get(variable));
      copy_array(b_, get(variable), entry.copies.back().first);
    }
    if (op.kind == if_ || op.kind == parallel) {
      visit(op);
    } else if (op.kind == for_ && op.body().yields[0]->is_true()) {
      visit(op);
      Op* const begin = get(op.operands[0]);
      entry.trips = b_.apply(sub, b_.apply(max, get(op.operands[1]), begin), begin);
    } else {
      Values operands = get(op.operands);
      operands.push_back(b_.zero(op.kind == for_ ? operands[0]->type : Scalar::i32));
      const Values params = b_.open(op.kind, operands, op);
      set(op.body().params, params);
      Values yields = rewrite_block(op.body());
      yields.push_back(b_.apply_constant(add, params.back(), 1));
      const Values results = b_.close(yields);
      set(op.results, results);
      entry.trips = results.back();
    }
    return entry;
  }

  // Adjoints.

  void add_to(const Op* value, Op* term, bool is_used) {
    if (!varies(value) || term == nullptr) return;
    Adjoint& adjoint = adjoints_[value->id];
    if (value->block->depth + 1 == std::ssize(depths_)) {
      adjoint.sum = adjoint.sum == nullptr ? term : b_.apply(add, adjoint.sum, term);
      adjoint.is_used = adjoint.is_used || is_used;
      return;
    }
    if (adjoint.variable == nullptr) {
      adjoint.variable =
          b_.declare(Buffer::local(value->type.scalar), depths_[value->block->depth]);
    }
    b_.emit(atomic, term->type, {b_.boolean(true), term},
            {.buffer = adjoint.variable, .combiner = add});
  }

  // Once all uses of the value are undone. Null if there were none.
  Op* total(const Op* value) {
    const Adjoint& adjoint = adjoints_[value->id];
    if (adjoint.variable == nullptr) return adjoint.sum;
    Op* const deeper = b_.load(adjoint.variable);
    return adjoint.sum == nullptr ? deeper : b_.apply(add, adjoint.sum, deeper);
  }

  Op* total_or_zero(const Op* value) {
    Op* const sum = total(value);
    return sum != nullptr ? sum : nothing(value->type);
  }

  // Undoing.

  // `seeds` are the adjoints of the last yields.
  void undo_block(const Block& block, const Values& seeds, bool is_first_run = false) {
    std::map<const Op*, Entry> entries;
    is_first_run_ = is_first_run;
    for (const Op* op : block.ops) {
      if (op->kind == declare && has_twin(*op)) declare_twin(*op);
      if (op->effect() == ir::Effect::region && matters_[op->id]) {
        entries[op] = replay_region(*op);
      } else {
        visit(*op);
      }
    }
    is_first_run_ = false;

    depths_.push_back(b_.depth());
    for (size_t k = 0; k < seeds.size(); ++k) {
      const Op& owner = *block.owner;
      const bool is_used = owner.kind == if_ && adjoints_[owner.results[k]->id].is_used;
      add_to(owner.carried(block.yields)[k], seeds[k], is_used);
    }
    for (const Op* next : std::views::reverse(block.ops)) {
      const Op& op = *next;
      if (const auto entry = entries.find(&op); entry != entries.end()) {
        undo_region(op, entry->second);
      } else if (op.is_access() && has_twin(op)) {
        undo_access(op);
      } else if (op.is_pure() && varies(&op)) {
        undo_arithmetic(op);
      }
    }
    depths_.pop_back();
  }

  void undo_arithmetic(const Op& op) {
    Op* const seed = total(&op);
    if (seed == nullptr) return;
    const Applied applied{op.kind, get(op.operands), get(&op), op.imm};
    const bool is_used = adjoints_[op.id].is_used;
    const bool chooses = op.kind == select || op.kind == min || op.kind == max;
    for (size_t k = 0; k < op.operands.size(); ++k) {
      const Op* const operand = op.operands[k];
      if (!varies(operand) && op.kind != bit_cast) continue;
      Op* const term = b_.cast(chain(b_, applied, k, seed, !is_used), operand->type.scalar);
      add_to(operand, term, is_used && !chooses);
    }
  }

  // The adjoint of an overwritten element goes to one writer, and leaves zero behind.
  Op* take_twin(const Op& write) {
    Op* const zero = b_.zero(write.buffer->type);
    if (conflicts_ && conflicts_->is_shared(write)) return on_twin(write, atomic, zero, mul);
    Op* const adjoint = on_twin(write, load);
    on_twin(write, store, zero);
    return adjoint;
  }

  void undo_access(const Op& op) {
    Op* const seed = total(&op);
    if (op.kind == load) {
      if (seed != nullptr) on_twin(op, atomic, seed, add);
      return;
    }
    if (seed != nullptr) refuse_unrepeatable(op);
    if (op.kind == atomic && (op.combiner == min || op.combiner == max)) {
      undo_extreme(op);
      return;
    }
    Op* made = nullptr;
    if (op.kind == store) {
      add_to(op.value(), made = take_twin(op), !is_local(*op.buffer));
    } else if (op.combiner == add) {
      if (varies(op.value())) add_to(op.value(), made = on_twin(op, load), true);
    } else if (!varies(op.value())) {
      made = on_twin(op, atomic, get(op.value()), mul);
    } else if (is_local(*op.buffer)) {
      throw NoDerivative(
          "this loop forms a product in parallel. Put `ti.loop_config(serialize=True)` before it",
          {op.site});
    } else {
      throw NoDerivative(kNeedsOldValue, {op.site});
    }
    if (loop_ != nullptr && loop_->buffer != nullptr) {
      candidates_.emplace_back(made, Need{Need::visit, &op, loop_->buffer});
    }
  }

  // Whether the element is changed in another way after this extreme, or is read before it is
  // final. The ledger sees only what happens after the whole statement of the top level.
  bool is_disturbed(const Op& extreme) const {
    if (ledger_slot_ >= 0) return false;  // It was asked before the ledger's own loads were added.
    if (conflicts_ && conflicts_->depends_on_order(extreme)) return true;
    if (is_local(*extreme.buffer))
      return !extreme.buffer->axes.empty() || last_write_[extreme.buffer->id] > extreme.id;
    Accesses later;
    ir::walk(source_.body(), [&](const Op& op) {
      if (op.is_access() && may_follow(extreme, op)) later.push_back(&op);
    });
    return std::ranges::any_of(later, [&](const Op* op) {
      if (op->is_write()) return op->kind != atomic || op->combiner != extreme.combiner;
      return varies(op) && std::ranges::any_of(later, [&](const Op* write) {
               return write->is_write() && may_follow(*op, *write);
             });
    });
  }

  // Of all that were offered, one that equals the outcome has won.
  void undo_extreme(const Op& op) {
    if (is_disturbed(op)) throw NoDerivative(kNeedsOldValue, {op.site});
    Values place = get(op.operands);
    place.erase(place.begin() + 1);
    Op* const outcome = b_.emit(load, op.type, place, {.buffer = get(op.buffer)});
    if (!is_local(*op.buffer))
      candidates_.emplace_back(outcome, Need{Need::extreme, &op, op.buffer});
    const Values share = b_.branch(
        b_.apply(eq, outcome, get(op.value())), [&] { return Values{take_twin(op)}; },
        [&] { return Values{nothing(op.type)}; });
    add_to(op.value(), share[0], false);
  }

  void undo_region(const Op& op, const Entry& entry) {
    for (const auto& [saved, variable] : entry.copies) copy_array(b_, saved, variable);
    if (op.kind == parallel) {
      undo_parallel(op);
    } else if (op.is_loop()) {
      undo_loop(op, entry.trips);
    } else {
      Values seeds;
      for (const Op* result : op.results) seeds.push_back(total(result));
      const auto side = [&](const Block& block) {
        undo_block(block, seeds);
        return Values{};
      };
      b_.branch(
          get(op.operands[0]), [&] { return side(*op.blocks[0]); },
          [&] { return side(*op.blocks[1]); });
    }
  }

  // Iterations that may see each other's writes rely on running in order, so they are mirrored.
  void undo_parallel(const Op& loop) {
    const Conflicts conflicts(source_, loop);
    bool mirrored = false;
    ir::walk(loop.body(), [&](const Op& op) {
      if (!conflicts.depends_on_order(op)) return;
      mirrored = mirrored || has_twin(op);
      if (ir::max_threads_of(loop.imm) == 1 && (has_twin(op) || is_local(*op.buffer))) {
        throw NoDerivative("this loop carries a value from one sparse cell to the next",
                           {loop.site});
      }
    });
    const Values bounds = get(loop.operands);
    Values indices = b_.open(parallel, bounds, attributes_of(loop));
    for (size_t k = 0; mirrored && loop.buffer == nullptr && k < indices.size(); ++k) {
      Op* const last = b_.apply_constant(sub, bounds[2 * k + 1], 1);
      indices[k] = b_.apply(sub, last, b_.apply(sub, indices[k], bounds[2 * k]));
    }
    set(loop.body().params, indices);
    loop_ = &loop;
    conflicts_ = &conflicts;
    undo_block(loop.body(), {}, true);
    loop_ = nullptr;
    conflicts_ = nullptr;
    b_.close({});
  }

  void undo_loop(const Op& loop, Op* trips) {
    const Variables variables(loop);
    std::vector<const Buffer*> arrays;
    for (const auto& [id, variable] : variables.loaded) {
      if (variables.written.contains(id)) arrays.push_back(get(variable));
    }
    const ir::Wide most = loop.kind == for_
                              ? loop.operands[1]->range.high - loop.operands[0]->range.low
                              : trips->range.high;
    Checkpoints checkpoints(b_, get(loop.carried(loop.operands)), arrays, most);

    Op* const zero = b_.zero(trips->type);
    Values operands{zero, trips};
    for (const Op* result : loop.results) {
      if (varies(result)) operands.push_back(total_or_zero(result));
    }
    const Values params = b_.open(for_, operands);
    Op* const trip = b_.apply(sub, b_.apply_constant(sub, trips, 1), params[0]);
    Op* const is_last = b_.apply(eq, params[0], zero);
    run_up(loop, checkpoints, b_.select(is_last, zero, checkpoints.latest_saved(trip)), trip);

    Values seeds;
    auto carried = params.begin() + 1;
    for (const Op* result : loop.results) seeds.push_back(varies(result) ? *carried++ : nullptr);
    undo_block(loop.body(), seeds);
    Values yields{b_.boolean(true)};
    for (const Op* param : loop.carried(loop.body().params)) {
      if (varies(param)) yields.push_back(total_or_zero(param));
    }
    const Values results = b_.close(yields);
    auto result = results.begin();
    for (size_t k = 0; k < loop.results.size(); ++k) {
      if (varies(loop.results[k])) add_to(loop.carried(loop.operands)[k], *result++, false);
    }
  }

  // Replays trips from a checkpoint, and gives the loop's parameters their values at `end`.
  void run_up(const Op& loop, Checkpoints& checkpoints, Op* begin, Op* end) {
    const Block& body = loop.body();
    const auto enter = [&](Op* trip, std::span<Op* const> state) {
      if (loop.kind == for_) set(body.params[0], b_.apply(add, get(loop.operands[0]), trip));
      set(loop.carried(body.params), state);
    };
    Values operands = checkpoints.restore(begin);
    operands.insert(operands.begin(), {begin, end});
    const Values params = b_.open(for_, operands);
    enter(params[0], loop.carried(params));
    Values yields = rewrite_block(body);
    checkpoints.save(b_.apply_constant(add, params[0], 1), {yields.begin() + 1, yields.end()});
    yields[0] = b_.boolean(true);
    enter(end, b_.close(yields));
  }

  int ledger_slot_;
  const StandIns& stand_ins_;
  std::vector<Adjoint> adjoints_;
  std::vector<bool> matters_;  // Whether a region has anything to undo.
  std::vector<int> last_write_;
  std::set<const Buffer*> kernel_variables_;  // The kernel's own replay has written these.
  std::map<int, std::shared_ptr<ir::Tree>> frozen_;

  std::vector<int> depths_;    // For each source block that is being undone, that of the new one.
  bool is_first_run_ = false;  // No other replay of these ops has this set.
  const Op* loop_ = nullptr;   // The parallel loop that is being undone.
  const Conflicts* conflicts_ = nullptr;

  std::vector<const Op*> unrepeatable_;
  std::multimap<int, const Op*> originals_;  // For the id of a new op, the floats that it replays.
  std::vector<std::pair<const Op*, Need>> candidates_;  // Each holds if its new op stays alive.
};

}  // namespace

Reversed reverse_mode(const Function& kernel, const Twins& twins, int ledger_slot,
                      const StandIns& stand_ins) {
  return ReverseMode(kernel, twins, ledger_slot, stand_ins).reverse();
}

}  // namespace taichi::passes::autodiff
