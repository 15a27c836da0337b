// Nothing here waits for another thread, since a GPU promises no progress to one that does.
// During a task, blocks are only taken from the free list and only added to the retired one, so a
// counter is all that either needs.
#include "taichi/passes/sparse/heap_code.h"

#include <algorithm>

namespace taichi::passes {

using namespace ir;
using enum OpKind;

Address Address::plus(Op* digit, int64_t stride) const {
  Address sum = *this;
  Sum parts = as_sum(digit);
  Range whole{parts.constant, parts.constant};
  for (const auto& [value, factor] : parts.terms)
    whole = whole + value->range * Range{factor, factor};
  if (!whole.within(Range::of(digit->type))) parts = {{{digit, 1}}};  // It may wrap around.
  sum.bytes += static_cast<int64_t>(parts.constant) * stride;
  for (const Term& term : parts.terms) sum.digits.push_back({term.value, term.factor * stride});
  return sum;
}

Buffer HeapCode::flat(Scalar type) const {
  const Size count{tree_.most_bytes / Type(type).bytes()};
  return {.storage = Storage::field,
          .type = type,
          .axes = {{{count, {1}}}},
          .slot = tree_.slot,
          .reserved = true};
}

void HeapCode::know_digits(Op* counter, std::vector<Term> digits) {
  counter_ = counter;
  counter_digits_ = std::move(digits);
}

Op* HeapCode::offset(const Address& address, Scalar type) {
  std::vector<Term> digits = address.digits;
  Wide unit = 0;
  Wide covered = 1;
  for (const auto& [digit, extent] : counter_digits_) {
    const auto found = std::ranges::find(digits, digit, &Term::value);
    if (found == digits.end() || (covered > 1 && found->factor != unit * covered)) break;
    unit = found->factor / covered;
    covered *= extent;
    digits.erase(found);
  }
  if (covered > 1) digits.push_back({b_.apply_constant(mod, counter_, covered), unit});

  const int size = Type(type).bytes();
  const Scalar width = tree_.most_bytes / size < kMaxNarrowOffset ? Scalar::i32 : Scalar::i64;
  Op* total = b_.apply_constant(mul, b_.cast(address.handle, width), kBlockUnit / size);
  // What changes least comes first, so that partial sums can leave loops.
  std::ranges::sort(digits, {}, [](const Term& term) {
    return std::pair(term.value->block->depth, term.value->id);
  });
  for (const auto& [digit, stride] : digits) {
    total =
        b_.apply(add, total, b_.apply_constant(mul, b_.cast(digit, width, kNoWrap), stride / size));
  }
  return b_.apply_constant(add, total, address.bytes / size);
}

Location HeapCode::at(const Address& address, Scalar type) {
  const Buffer*& view = views_[type];
  if (view == nullptr) {
    Buffer words = flat(type);
    words.acquires = acquires_ && type == Scalar::i32;
    view = b_.function().add_buffer(words);
  }
  return {view, offset(address, type)};
}

Location HeapCode::header_word(Op* position) {
  if (header_ == nullptr) {
    header_ = b_.function().add_buffer({.storage = Storage::field,
                                        .type = Scalar::i32,
                                        .axes = {{{{int64_t{1} << 35}, {1}}}},
                                        .slot = tree_.slot + 1,
                                        .reserved = true});
  }
  return {header_, position};
}

Location HeapCode::header(int node, header::NodeWord which) {
  return header_word(number(header::word(node, which)));
}

Location HeapCode::listed(int node, header::NodeWord list_at, Op* position) {
  Op* const start = b_.cast(load(header(node, list_at), true), Scalar::i64);
  return header_word(b_.apply(add, b_.apply_constant(mul, start, kBlockUnit / 4),
                              b_.cast(position, Scalar::i64, kNoWrap)));
}

Op* HeapCode::load(const Location& from, bool steady, Op* guard) {
  return b_.emit(steady ? read : OpKind::load, from.buffer->type, {or_true(guard), from.offset},
                 {.buffer = from.buffer});
}

void HeapCode::store(const Location& to, Op* value, Op* guard) {
  b_.emit(OpKind::store, {}, {or_true(guard), value, to.offset}, {.buffer = to.buffer});
}

Op* HeapCode::update(OpKind combiner, const Location& place, Op* value, Op* guard) {
  return b_.emit(atomic, value->type, {or_true(guard), value, place.offset},
                 {.buffer = place.buffer, .combiner = combiner});
}

Op* HeapCode::swap_if(const Location& place, Op* expected, Op* value, Op* guard) {
  return b_.emit(OpKind::swap_if, value->type, {or_true(guard), value, expected, place.offset},
                 {.buffer = place.buffer});
}

// Each counter is looked at before it is moved, so that failures cannot run it around.
Op* HeapCode::allocate(int node) {
  const Location count = header(node, header::free);
  Op* const left = update(add, count, number(-1), b_.apply(lt, number(0), load(count)));
  Op* const reuses = b_.apply(lt, number(0), left);
  Op* const reused =
      load(listed(node, header::free_at, b_.apply_constant(add, left, -1)), false, reuses);

  const int64_t units = tree_[node].block_units();
  const Location top = header_word(number(header::top));
  Op* const last = b_.apply_constant(sub, load(header_word(number(header::capacity))), units);
  Op* const grows = b_.both(b_.negate(reuses), b_.apply(le, load(top), last));
  Op* const fresh = update(add, top, number(units), grows);
  return b_.select(b_.both(grows, b_.apply(le, fresh, last)), fresh, reused);
}

void HeapCode::retire(int node, Op* handle) {
  Op* const position = update(add, header(node, header::retired), number(1), is_set(handle));
  store(listed(node, header::retired_at, position), handle, is_set(handle));
}

void HeapCode::mark_stale(int gate) {
  const Location flag = header(gate, header::stale);
  store(flag, number(1), b_.negate(is_set(load(flag))));  // Else threads would fight for the line.
}

void HeapCode::in_turn(const std::function<void()>& work) {
  b_.open(while_, {}, {.imm = kInTurn});
  work();
  b_.close({b_.boolean(false)});
}

void HeapCode::repeat(Op* begin, Op* end, const std::function<void(Op*)>& work) {
  if (begin->is_integer(0) && end->is_integer(1)) {
    work(begin);
    return;
  }
  work(b_.open(for_, {begin, end}, {.imm = kBounded})[0]);
  b_.close({b_.boolean(true)});
}

}  // namespace taichi::passes
