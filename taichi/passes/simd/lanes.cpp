#include "taichi/passes/simd/lanes.h"

#include <map>
#include <utility>

namespace taichi::passes {

using namespace ir;

Op* Lanes::any(Op* mask) {
  return b_.emit(OpKind::reduce, Scalar::u1, {mask}, {.combiner = OpKind::bit_or});
}

Op* Lanes::bits(Op* mask) {
  if (mask->is_constant()) return b_.integer(Scalar::u32, ((Wide{1} << count_) - 1) * mask->imm);
  return b_.emit(OpKind::lane_bits, Scalar::u32, {mask});
}

Op* Lanes::splat(Op* scalar) {
  return b_.emit(OpKind::splat, scalar->type.with_lanes(count_), {scalar});
}

Op* Lanes::ramp(Op* first, int64_t stride) {
  Op* const lane = b_.emit(OpKind::iota, first->type.with_lanes(count_), {});
  return b_.apply(OpKind::add, splat(first), b_.apply_constant(OpKind::mul, lane, stride));
}

Op* Lanes::transposed(Values pieces, int64_t row) {
  for (; pieces.size() > 1; row /= 2) {
    Values halves;
    for (size_t k = 0; k < pieces.size(); k += 2)
      halves.push_back(
          b_.emit(OpKind::unzip, pieces[k]->type, {pieces[k], pieces[k + 1]}, {row % 2}));
    pieces = std::move(halves);
  }
  return pieces[0];
}

const Buffer* Lanes::copy_to_stack(const Values& vectors) {
  const Buffer* const copy = b_.function().add_buffer(
      Buffer::local(vectors[0]->type.scalar, {std::ssize(vectors) * count_}));
  b_.emit(OpKind::declare, {}, {}, {.imm = kUnfilled, .buffer = copy});
  for (int64_t start = 0; Op* vector : vectors) {
    b_.emit(OpKind::store, {}, {b_.boolean(true, count_), vector, b_.zero(Scalar::i32)},
            {.imm = std::exchange(start, start + count_), .buffer = copy});
  }
  return copy;
}

void Lanes::for_each(Op* bits, const Values& vectors,
                     const std::function<void(const Values&, Op*)>& body, bool unrolls) {
  std::map<Op*, const Buffer*> copies;
  const auto run_lane = [&](Op* lane) {
    std::map<Op*, Op*> picked;
    Values scalars;
    for (Op* vector : vectors) {
      Op*& scalar = picked[vector];
      if (vector->is_constant()) scalar = b_.function().constant(vector->type.scalar, vector->imm);
      if (scalar == nullptr) scalar = b_.load(copies[vector], {lane});
      scalars.push_back(scalar);
    }
    body(scalars, lane);
  };
  const auto run_all = [&] {
    for (int lane = 0; lane < count_; ++lane) run_lane(b_.integer(Scalar::i32, lane));
    return Values{};
  };
  const auto run_some = [&] {
    Op* const left = b_.open(OpKind::while_, {bits}, {.imm = kBounded})[0];
    run_lane(b_.cast(b_.apply(OpKind::ctz, left), Scalar::i32));
    Op* const rest = b_.both(left, b_.apply_constant(OpKind::add, left, -1));
    b_.close({b_.cast(rest, Scalar::u1), rest});
    return Values{};
  };
  b_.when(b_.cast(bits, Scalar::u1), [&] {
    for (Op* vector : vectors) {
      if (!vector->is_constant() && !copies.contains(vector))
        copies[vector] = copy_to_stack({vector});
    }
    Op* const is_full = b_.apply(OpKind::eq, bits, this->bits(b_.boolean(true, count_)));
    b_.branch(unrolls ? is_full : b_.boolean(false), run_all, run_some);
  });
}

}  // namespace taichi::passes
