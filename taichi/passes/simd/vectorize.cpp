// Runs consecutive iterations as the lanes of a vector, in the manner of ISPC.
//
// A uniform value stays a scalar, and a varying one becomes a vector. A linear value gets both
// forms: lane 0 as a scalar addresses memory, and whichever form is not needed dies.
//
// Uniform control flow stays as it is. Elsewhere a mask says which lanes are active: both sides of
// a branch run, each under its mask, and a loop runs until no lane is left. Idle lanes compute
// rubbish, which is harmless since every pure op is defined everywhere, and they never write or
// report.
#include "taichi/passes/simd/vectorize.h"

#include <utility>

#include "taichi/passes/cost.h"
#include "taichi/passes/rewriter.h"
#include "taichi/passes/simd/chunk_loop.h"
#include "taichi/passes/simd/totals.h"
#include "taichi/passes/simd/vector_memory.h"

namespace taichi::passes {
namespace {

using enum OpKind;

// A side of a branch that is dearer than this is skipped when no lane takes it.
constexpr double kMaxUnskippedCost = 24;

class Vectorizer : public Rewriter {
 public:
  Vectorizer(const Task& task, const Op& loop, SlowAccesses slow)
      : Rewriter(task.function),
        lanes_(task.lanes),
        ragged_(task.ragged),
        slow_(slow),
        alignment_(task.aligned ? task.lanes : 1),
        shapes_(task.function, loop, alignment_),
        vectors_(task.function.op_count()),
        is_used_(task.function.op_count()),
        vector_(b_, lanes_),
        memory_(vector_, slow.masked_stores) {
    const auto note = [&](const Values& values) {
      for (const Op* value : values) is_used_[value->id] = true;
    };
    ir::walk(task.function.body(), [&](const Op& op) {
      note(op.operands);
      for (const Block* block : op.blocks) note(block->yields);
    });
  }

 private:
  Buffer adapt(const Buffer& buffer) override {
    Buffer adapted = buffer;
    if (LaneShapes::is_per_lane(buffer)) adapted.axes[0][0].extent.value *= lanes_;
    return adapted;
  }

  void visit(const Op& op) override {
    if (op.kind == parallel) {
      set(op.results, lanes_ == 1 ? scalar_row(op) : vector_row(op));
    } else {
      copy(op);
    }
  }

  // The row.

  Values scalar_row(const Op& row) {
    Values operands = get(row.operands);
    for (const Op* result : row.results)
      operands.push_back(b_.identity(result->combiner, result->type));
    const Values params = b_.open(for_, operands, {.imm = ir::kBounded});
    set(row.body().params[0], params[0]);
    const Values terms = rewrite_block(row.body());
    Values yields{b_.boolean(true)};
    for (size_t k = 0; k < terms.size(); ++k) {
      yields.push_back(b_.apply(row.results[k]->combiner, params[k + 1], terms[k]));
    }
    return b_.close(yields);
  }

  Values vector_row(const Op& row) {
    Op* const begin = get(row.operands[0]);
    Op* const length =
        b_.apply(sub, b_.cast(get(row.operands[1]), Scalar::i64), b_.cast(begin, Scalar::i64));
    Op* const vectors =
        b_.apply_constant(floor_div, b_.apply_constant(add, length, lanes_ - 1), lanes_);
    shapes_ = LaneShapes(source_, row, alignment_);

    Values totals = first_totals(vector_, row);
    totals.insert(totals.begin(), {b_.zero(Scalar::i64), vectors});
    const Values params = b_.open(for_, totals, {.imm = ir::kBounded});
    Op* const done = b_.apply_constant(mul, params[0], lanes_);
    Op* const first = b_.apply(add, begin, b_.cast(done, begin->type.scalar));
    set(row.body().params[0], first);
    vectors_[row.body().params[0]->id] = vector_.ramp(first, 1);
    mask_ = b_.boolean(true, lanes_);
    if (ragged_ && row.imm != kWholeVectors) {
      Op* const left = b_.apply_constant(min, b_.apply(sub, length, done), lanes_);
      mask_ = b_.apply(lt, vector_.ramp(b_.zero(Scalar::i32), 1),
                       vector_.splat(b_.cast(left, Scalar::i32)));
    }
    in_bounds_ = mask_;
    widen_block(row.body());
    totals = next_totals(vector_, row, {params.begin() + 1, params.end()}, wide(row.body().yields),
                         mask_);
    totals.insert(totals.begin(), b_.boolean(true));
    return final_totals(vector_, row, b_.close(totals));
  }

  // Values.

  Op* wide(const Op* value) {
    return shapes_.is_uniform(value) ? vector_.splat(get(value)) : vectors_[value->id];
  }

  Values wide(std::span<Op* const> values) {
    Values vectors;
    for (const Op* value : values) vectors.push_back(wide(value));
    return vectors;
  }

  // Each value in the one form that the matching receiver, a parameter or a result, has.
  Values forms_for(std::span<Op* const> receivers, std::span<Op* const> values) {
    Values forms;
    for (size_t k = 0; k < values.size(); ++k) {
      forms.push_back(shapes_.is_uniform(receivers[k]) ? get(values[k]) : wide(values[k]));
    }
    return forms;
  }

  void receive(std::span<Op* const> receivers, std::span<Op* const> forms) {
    for (size_t k = 0; k < receivers.size(); ++k) {
      if (shapes_.is_uniform(receivers[k])) {
        set(receivers[k], forms[k]);
      } else {
        vectors_[receivers[k]->id] = forms[k];
      }
    }
  }

  void widen_block(const Block& block) {
    for (const Op* op : block.ops) {
      if (op->effect() == ir::Effect::region) {
        memory_.flush();
        widen_region(*op);
      } else {
        widen(*op);
      }
    }
    memory_.flush();
  }

  void widen(const Op& op) {
    if (op.is_access()) {
      widen_access(op);
    } else if (op.kind == prefetch) {
      const Shape& shape = shapes_[op.operands[0]];
      const int per_line = 64 / Type(op.buffer->type).bytes();
      for (int64_t step = 0; shape.kind == Shape::linear && step < shape.stride * lanes_;
           step += per_line) {
        b_.emit(prefetch, {}, get(op.operands), {.imm = op.imm + step, .buffer = get(op.buffer)});
      }
    } else if (op.kind == check) {
      Values operands = forms_for(op.operands, op.operands);
      operands[0] = b_.both(mask_, wide(op.operands[0]));
      emit_like(op, {}, operands);
    } else {
      const Shape::Kind kind = shapes_[&op].kind;
      if (kind <= Shape::linear) copy(op);
      if (kind == Shape::linear && op.kind == mul) {  // Multiplying vectors of integers is slow.
        vectors_[op.id] = vector_.ramp(get(&op), shapes_[&op].stride);
      } else if (kind >= Shape::linear) {
        vectors_[op.id] = emit_like(op, op.type.with_lanes(lanes_), wide(op.operands));
      }
    }
  }

  // Unmasked loads are cheaper. A run's idle lanes are as safe to read as its active ones, and
  // those past the end of a loop reach no further than a field's padding.
  Op* readable_lanes(const Op& load) {
    const int64_t bytes = shapes_[load.indices()[0]].stride * lanes_ * load.type.bytes();
    const bool is_padded = load.buffer->storage == ir::Storage::field && bytes <= ir::kFieldPadding;
    return is_padded && shapes_.is_uniform(load.guard()) ? b_.boolean(true, lanes_) : in_bounds_;
  }

  // A load for each lane is more code, so a likely run's rare gather stays an instruction.
  int cell_to_gather(const Op& op, Reach reach) const {
    if (gathers_cells(op)) return op.buffer->cell;
    return slow_.gathers && reach == Reach::gather && op.buffer->storage == ir::Storage::field;
  }

  void add_slide(const Op& load, VectorAccess& access) {
    const std::optional<Slide> slide = find_slide(load, shapes_);
    if (!slide) return;
    access.offsets = b_.integer(access.offsets->type, slide->rest.constant);
    for (const auto& [value, factor] : slide->rest.terms)
      access.offsets = b_.apply(add, access.offsets, b_.apply_constant(mul, wide(value), factor));
    access.slide = b_.apply_constant(mul, get(slide->term.value), slide->term.factor);
    access.slide_range = slide->range;
  }

  void widen_access(const Op& op) {
    const Op* const offset = op.indices()[0];
    const Reach reach = shapes_.reach(op);
    if (reach == Reach::one_element && widen_meeting(op)) return;

    Op* const lanes = reach == Reach::run && !op.is_write() ? readable_lanes(op) : mask_;
    VectorAccess access{
        .kind = op.kind,
        .attributes = {.imm = op.imm, .buffer = get(op.buffer), .combiner = op.combiner},
        .reach = reach,
        .stride = 1,
        .first = reach == Reach::run ? get(offset) : nullptr,
        .offsets = wide(offset),
        .guard = wide(op.guard()),
        .active = lanes,
        .mask = b_.both(lanes, wide(op.guard())),
        .value = op.is_write() ? wide(op.value()) : nullptr,
        .cell = cell_to_gather(op, reach)};
    if (LaneShapes::is_per_lane(*op.buffer)) {
      access.attributes.imm *= lanes_;
      if (reach == Reach::run) access.first = b_.apply_constant(mul, access.first, lanes_);
      access.offsets = b_.apply(add, b_.apply_constant(mul, access.offsets, lanes_),
                                vector_.ramp(b_.zero(offset->type), 1));
    } else if (reach == Reach::run || reach == Reach::likely_run) {
      access.stride = static_cast<int>(shapes_[offset].stride);
    }
    if (op.is_write()) {
      memory_.write(access);
    } else {
      if (access.cell > 0 && reach >= Reach::gather) add_slide(op, access);
      vectors_[op.id] = memory_.load(access);
    }
  }

  // All lanes meet at one element. False if that does not save them from going one by one.
  bool widen_meeting(const Op& op) {
    if (op.kind == store && !shapes_.is_uniform(op.value())) return false;
    memory_.flush(get(op.buffer));
    Op* const offset = get(op.indices()[0]);
    Op* const active = b_.both(mask_, wide(op.guard()));
    if (shapes_.is_uniform(&op) && !op.is_write()) {
      copy(op);
    } else if (!op.is_write()) {
      Op* const value = emit_like(op, op.type, {vector_.any(active), offset});
      vectors_[op.id] =
          b_.select(active, vector_.splat(value), b_.zero(op.type.with_lanes(lanes_)));
    } else if (op.kind == store) {
      emit_like(op, {}, {vector_.any(active), get(op.value()), offset});
    } else {
      Op* const terms = wide(op.value());
      Op* const padded = b_.select(active, terms, b_.identity(op.combiner, terms->type));
      Op* const total = b_.emit(reduce, op.value()->type, {padded}, {.combiner = op.combiner});
      emit_like(op, op.type, {vector_.any(active), total, offset});
    }
    return true;
  }

  // Control flow.

  void take_turns(const Op& loop) {
    Values inputs;
    const auto note = [&](const Values& values) {
      for (Op* value : values) {
        const bool is_input = !value->is_inside(loop.body()) && !shapes_.is_uniform(value);
        if (is_input && std::ranges::count(inputs, value) == 0) inputs.push_back(value);
      }
    };
    ir::walk(loop.body(), [&](const Op& op) {
      note(op.operands);
      for (const Block* block : op.blocks) note(block->yields);
    });
    Values firsts;  // A linear value's scalar form is borrowed for a moment.
    for (const Op* input : inputs)
      firsts.push_back(shapes_[input].kind == Shape::linear ? get(input) : nullptr);
    vector_.for_each(vector_.bits(mask_), wide(inputs), [&](const Values& scalars, Op*) {
      set(inputs, scalars);
      rewrite_block(loop.body());
    });
    set(inputs, firsts);
  }

  void widen_region(const Op& op) {
    if (op.runs_in_turn()) {
      take_turns(op);
      return;
    }
    if (shapes_.diverges(op)) {
      receive(op.results, op.kind == if_ ? divergent_if(op) : divergent_loop(op));
      return;
    }
    const auto run_block = [&](const Block& block) {
      widen_block(block);
      return forms_for(op.results, op.carried(block.yields));
    };
    if (op.kind == if_) {
      receive(op.results, b_.branch(
                              get(op.operands[0]), [&] { return run_block(*op.blocks[0]); },
                              [&] { return run_block(*op.blocks[1]); }));
      return;
    }
    Values operands = forms_for(op.results, op.carried(op.operands));
    if (op.kind == for_)
      operands.insert(operands.begin(), {get(op.operands[0]), get(op.operands[1])});
    receive(op.body().params, b_.open(op.kind, operands, op));
    Values yields = run_block(op.body());
    yields.insert(yields.begin(), get(op.body().yields[0]));
    receive(op.results, b_.close(yields));
  }

  // One side of a branch. What it yields only means something in the lanes of `mask`.
  Values masked_side(const Block& block, Op* mask) {
    const auto run_side = [&] {
      Op* const outer = std::exchange(mask_, mask);
      widen_block(block);
      mask_ = outer;
      return wide(block.yields);
    };
    // A uniform loop must not run for nobody: the branch may be all that keeps it from being
    // endless.
    bool has_loop = false;
    ir::walk(block, [&](const Op& op) { has_loop = has_loop || op.is_loop(); });
    const auto price = [&](const Op& op) -> double {
      const bool by_lanes = op.is_access() && shapes_.reach(op) >= Reach::gather;
      return info(op.kind).cost * (by_lanes ? 2 * lanes_ : 1);
    };
    if (!has_loop && estimate_cost(block, price) <= kMaxUnskippedCost) return run_side();

    Values values = b_.branch(vector_.any(mask), run_side, [&] {
      Values zeros;
      for (const Op* value : block.yields) zeros.push_back(b_.zero(value->type.with_lanes(lanes_)));
      return zeros;
    });
    for (size_t k = 0; k < values.size(); ++k) {
      if (!block.yields[k]->is_inside(block)) values[k] = wide(block.yields[k]);
    }
    return values;
  }

  Values divergent_if(const Op& op) {
    Op* const test = wide(op.operands[0]);
    Values results = masked_side(*op.blocks[0], b_.both(mask_, test));
    const Values others = masked_side(*op.blocks[1], b_.both(mask_, b_.negate(test)));
    for (size_t k = 0; k < results.size(); ++k) results[k] = b_.select(test, results[k], others[k]);
    return results;
  }

  // The value in those lanes where `test` holds.
  static Op* given(const Op* test, Op* value) {
    while (value->kind == select && value->operands[0] == test) value = value->operands[1];
    return value;
  }

  // Whether a carried value goes on changing in lanes that have left, so that the next trip need
  // not wait for the mask. A result then takes a second register, which pays for a counter.
  bool runs_on(const Op& loop, size_t k) const {
    const Op* const param = loop.carried(loop.body().params)[k];
    return shapes_.is_uniform(param) || param->type.is_integer() || !is_used_[loop.results[k]->id];
  }

  // A `while` that carries the mask, a count of trips, and each carried value twice: as it runs on,
  // and as every lane last saw it. The form that is not needed dies.
  Values divergent_loop(const Op& op) {
    const Block& body = op.body();
    const auto params = op.carried(body.params);
    const bool counted = op.kind == for_;
    const Values initial = wide(op.carried(op.operands));
    Op* const outer = mask_;
    Op* const outer_in_bounds = in_bounds_;
    Op* const entering =
        counted ? b_.both(outer, b_.apply(lt, wide(op.operands[0]), wide(op.operands[1]))) : outer;

    const auto run_loop = [&] {
      Values state = forms_for(params, op.carried(op.operands));
      state.insert(state.end(), initial.begin(), initial.end());
      state.insert(state.end(), {entering, b_.zero(counted ? op.operands[0]->type : Scalar::i32)});
      state = b_.open(while_, state, op);
      Op* const trips = state.back();
      mask_ = in_bounds_ = state.end()[-2];
      const auto kept = std::span(state).subspan(params.size(), params.size());
      for (size_t k = 0; k < params.size(); ++k) {
        receive(params.subspan(k, 1),
                runs_on(op, k) ? std::span(state).subspan(k) : kept.subspan(k));
      }
      if (counted) {
        const Op* const index = body.params[0];
        if (shapes_[index].kind <= Shape::linear)
          set(index, b_.apply(add, get(op.operands[0]), trips));
        vectors_[index->id] = b_.apply(add, wide(op.operands[0]), vector_.splat(trips));
      }
      widen_block(body);

      Op* const goes_on = wide(body.yields[0]);
      Op* staying = b_.both(mask_, goes_on);
      Values yields(2 * params.size());
      for (size_t k = 0; k < params.size(); ++k) {
        const Op* const yield = op.carried(body.yields)[k];
        Op* const next = wide(yield);
        Op* const going_on = given(goes_on, next);
        // One blend does for two, if the last trip leaves the value as it was.
        const bool stays = going_on != next && next->operands[1] == going_on &&
                           next->operands[2] == wide(params[k]);
        const std::optional<int64_t> step = counter_step(op, k);
        Op*& seen = yields[params.size() + k];
        if (stays && step) {
          seen = b_.apply(add, kept[k],
                          b_.select(staying, b_.integer(next->type, *step), b_.zero(next->type)));
        } else {
          seen = stays ? b_.select(staying, going_on, kept[k]) : b_.select(mask_, next, kept[k]);
        }
        yields[k] = !shapes_.is_uniform(params[k]) ? going_on
                    : step                         ? b_.apply_constant(add, get(params[k]), *step)
                                                   : get(yield);
      }
      if (counted) {
        Op* const next = b_.apply_constant(add, vectors_[body.params[0]->id], 1);
        staying = b_.both(staying, b_.apply(lt, next, wide(op.operands[1])));
      }
      yields.insert(yields.end(), {staying, b_.apply_constant(add, trips, 1)});
      yields.insert(yields.begin(), vector_.any(staying));
      const Values last = b_.close(yields);
      return Values(last.begin() + std::ssize(params), last.end() - 2);
    };
    Values results =
        counted ? b_.branch(vector_.any(entering), run_loop, [&] { return Values(initial); })
                : run_loop();
    mask_ = outer;
    in_bounds_ = outer_in_bounds;
    return results;
  }

  int lanes_;
  bool ragged_;
  SlowAccesses slow_;
  int alignment_;
  LaneShapes shapes_;  // Of the current row.
  Values vectors_;     // Of values that are not uniform. `get` gives the scalar forms.
  std::vector<bool> is_used_;
  Lanes vector_;
  VectorMemory memory_;
  Op* mask_ = nullptr;
  // Lanes that are within the bounds of every loop: no branch narrows it.
  Op* in_bounds_ = nullptr;
};

}  // namespace

void vectorize(Task& task, SlowAccesses slow) {
  if (const Op* loop = task.loop()) task.function = Vectorizer(task, *loop, slow).run();
}

}  // namespace taichi::passes
