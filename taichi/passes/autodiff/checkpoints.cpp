#include "taichi/passes/autodiff/checkpoints.h"

#include <utility>

namespace taichi::passes::autodiff {
namespace {

using namespace ir;
using enum OpKind;

constexpr int kMaxDigitBits = 7;
constexpr int64_t kMaxSlots = 128;
// A loop whose local arrays are much larger than this is not vectorised.
constexpr int64_t kSavedElements = 2048;

int64_t count_slots(uint64_t trips, int digit_bits) {
  const int64_t levels = (static_cast<int>(std::bit_width(trips)) + digit_bits - 1) / digit_bits;
  return static_cast<int64_t>(std::min<uint64_t>(trips, levels * ((1 << digit_bits) - 1) + 1));
}

}  // namespace

void copy_array(Builder& b, const Buffer* from, const Buffer* to, Op* from_slot, Op* to_slot) {
  Values indices;
  for (const Axis& axis : (from_slot == nullptr ? from : to)->axes) {
    Op* const extent = b.size(axis[0].extent, Scalar::i32);
    indices.push_back(b.open(for_, {b.zero(Scalar::i32), extent})[0]);
  }
  const auto within = [&](Op* slot) {
    Values all = indices;
    if (slot != nullptr) all.insert(all.begin(), slot);
    return all;
  };
  b.store(to, b.load(from, within(from_slot)), within(to_slot));
  for (size_t k = 0; k < indices.size(); ++k) b.close({b.boolean(true)});
}

Checkpoints::Checkpoints(Builder& b, const Values& initial, std::vector<const Buffer*> arrays,
                         Wide most_trips)
    : b_(b), arrays_(std::move(arrays)), digit_bits_(kMaxDigitBits) {
  int64_t elements = std::ssize(initial);
  for (const Buffer* array : arrays_) elements += array->span().value_or(0);
  const auto trips = static_cast<uint64_t>(std::clamp<Wide>(most_trips, 1, INT64_MAX));
  const int64_t room = std::min(kMaxSlots, kSavedElements / std::max<int64_t>(elements, 1));
  while (digit_bits_ > 1 && count_slots(trips, digit_bits_) > room) --digit_bits_;
  slots_ = count_slots(trips, digit_bits_);

  for (const Op* value : initial) saved_values_.push_back(declare(value->type.scalar, {}));
  for (const Buffer* array : arrays_) saved_arrays_.push_back(declare(array->type, array->axes));
  save(b_.zero(Scalar::i32), initial);
}

const Buffer* Checkpoints::declare(Scalar type, const std::vector<Axis>& axes) {
  std::vector<int64_t> shape{slots_};
  for (const Axis& axis : axes) shape.push_back(axis[0].extent.value);
  const Buffer* const buffer = b_.function().add_buffer(Buffer::local(type, shape));
  b_.emit(OpKind::declare, {}, {}, {.imm = kUnfilled, .buffer = buffer});
  return buffer;
}

// The number of zero digits at the end.
Op* Checkpoints::level_of(Op* trip) {
  return b_.apply_constant(div, b_.apply(ctz, trip), digit_bits_);
}

Op* Checkpoints::slot_of(Op* trip) {
  const int64_t highest_digit = (1 << digit_bits_) - 1;
  Op* slot = trip;
  if (slots_ > highest_digit) {
    Op* const level = level_of(trip);
    Op* const rest = b_.apply(shr, trip, b_.apply_constant(mul, level, digit_bits_));
    slot = b_.apply(add, b_.apply_constant(mul, level, highest_digit),
                    b_.apply_constant(bit_and, rest, highest_digit));
    slot = b_.select(b_.apply_constant(eq, trip, 0), trip, slot);
  }
  // The limits change nothing, but spare the bounds check.
  return b_.cast(b_.apply_constant(min, b_.apply_constant(max, slot, 0), slots_ - 1), Scalar::i32);
}

void Checkpoints::save(Op* trip, const Values& values) {
  Op* const slot = slot_of(trip);
  for (size_t k = 0; k < values.size(); ++k) b_.store(saved_values_[k], values[k], {slot});
  for (size_t k = 0; k < arrays_.size(); ++k) {
    copy_array(b_, arrays_[k], saved_arrays_[k], nullptr, slot);
  }
}

Values Checkpoints::restore(Op* trip) {
  Op* const slot = slot_of(trip);
  for (size_t k = 0; k < arrays_.size(); ++k) copy_array(b_, saved_arrays_[k], arrays_[k], slot);
  Values values;
  values.reserve(saved_values_.size());
  for (const Buffer* saved : saved_values_) values.push_back(b_.load(saved, {slot}));
  return values;
}

Op* Checkpoints::latest_saved(Op* trip) {
  if (slots_ < 1 << digit_bits_) return trip;
  Op* const next = b_.apply_constant(add, trip, 1);
  Op* const zero_bits = b_.apply_constant(mul, level_of(next), digit_bits_);
  return b_.apply(sub, next, b_.apply(shl, b_.integer(trip->type, 1), zero_bits));
}

}  // namespace taichi::passes::autodiff
