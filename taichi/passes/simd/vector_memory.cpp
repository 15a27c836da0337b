#include "taichi/passes/simd/vector_memory.h"

namespace taichi::passes {
namespace {

using namespace ir;

constexpr int kMaxUnrolledUpdates = 4;  // In a task, as they take time to compile.

// A run covers cells of `stride` elements, and an access takes one component of each.
int64_t component_of(const VectorAccess& access) {
  return component_at(access.attributes.imm, access.stride);
}

int64_t cell_of(const VectorAccess& access) { return access.attributes.imm - component_of(access); }

// The lanes of a run are distinct elements, so only a true atomic must take them one at a time.
bool goes_lane_by_lane(const VectorAccess& access) {
  return access.kind == OpKind::atomic ||
         (access.kind == OpKind::accumulate && access.reach != Reach::run);
}

bool is_run(const VectorAccess& access) {
  return access.reach == Reach::run || access.reach == Reach::likely_run;
}

bool is_sibling(const VectorAccess& a, const VectorAccess& b) {
  return a.attributes.buffer == b.attributes.buffer && a.offsets == b.offsets && is_run(a) &&
         cell_of(a) == cell_of(b) && component_of(a) != component_of(b);
}

bool may_join(const std::vector<VectorAccess>& group, const VectorAccess& access) {
  return std::ranges::all_of(group, [&](const VectorAccess& held) {
    return held.mask == access.mask && held.kind == access.kind && is_sibling(held, access);
  });
}

bool touches(const std::vector<VectorAccess>& group, const Buffer& buffer) {
  return std::ranges::any_of(
      group, [&](const VectorAccess& held) { return held.attributes.buffer->may_alias(buffer); });
}

}  // namespace

Op* VectorMemory::interleave(const Values& components, int piece) {
  return b_.emit(OpKind::interleave, components[0]->type, components, {.imm = piece});
}

// An even number of pieces is halved first, by shuffles that other components share.
Op* VectorMemory::deinterleave(const Values& pieces, int64_t component) {
  if (pieces.size() <= 2 || pieces.size() % 2 != 0)
    return b_.emit(OpKind::deinterleave, pieces[0]->type, pieces, {.imm = component});
  Values halves;
  for (size_t k = 0; k < pieces.size(); k += 2)
    halves.push_back(deinterleave({pieces[k], pieces[k + 1]}, component % 2));
  return deinterleave(halves, component / 2);
}

Values VectorMemory::by_reach(const VectorAccess& access, const std::function<Values(Op*)>& as_run,
                              const std::function<Values()>& as_gather) {
  if (access.reach == Reach::run) return as_run(access.first);
  if (access.reach != Reach::likely_run) return as_gather();
  Op* const first = b_.emit(OpKind::lane, access.offsets->type.scalar, {access.offsets});
  Op* const strays = b_.apply(OpKind::ne, access.offsets, lanes_.ramp(first, access.stride));
  return b_.branch(lanes_.any(b_.both(access.mask, strays)), as_gather,
                   [&] { return as_run(first); });
}

// The vectors that cover the run's cells, as they lie in memory.
Values VectorMemory::load_run(const VectorAccess& access, Op* first, OpKind kind) {
  const Buffer* const buffer = access.attributes.buffer;
  Values pieces;
  for (int piece = 0; piece < access.stride; ++piece) {
    Op* const mask = interleave(Values(access.stride, access.mask), piece);
    pieces.push_back(
        b_.emit(kind, {buffer->type, lanes_.count()}, {mask, first},
                {.imm = cell_of(access) + int64_t{piece} * lanes_.count(), .buffer = buffer}));
  }
  return pieces;
}

Op* VectorMemory::load(const VectorAccess& access) {
  const Buffer& buffer = access.buffer();
  const bool independent = std::ranges::all_of(groups_, [&](const Group& group) {
    const auto is_apart = [&](const VectorAccess& held) { return is_sibling(held, access); };
    return !touches(group, buffer) || std::ranges::all_of(group, is_apart);
  });
  const auto is_in_the_way = [&](const Scatter& scatter) { return scatter.touches(buffer); };
  if (!independent || std::ranges::any_of(scatters_, is_in_the_way)) flush(&buffer);

  const Type type(buffer.type, lanes_.count());
  return by_reach(
      access,
      [&](Op* first) {
        return Values{deinterleave(load_run(access, first, access.kind), component_of(access))};
      },
      [&] {
        if (access.cell > 0) return Values{gatherer_.load(access)};
        return Values{b_.emit(access.kind, type, {access.mask, access.offsets}, access.attributes)};
      })[0];
}

void VectorMemory::write(const VectorAccess& access) {
  const Buffer& buffer = access.buffer();
  if (goes_lane_by_lane(access)) {
    auto found =
        std::ranges::find_if(scatters_, [&](const Scatter& x) { return x.touches(buffer); });
    if (found == scatters_.end() || !found->admits(access)) {
      flush(&buffer);
      found = std::ranges::find_if(scatters_, [&](const Scatter& x) { return x.admits(access); });
    }
    (found != scatters_.end() ? *found : scatters_.emplace_back(lanes_)).add(access);
    return;
  }
  const auto found =
      std::ranges::find_if(groups_, [&](const Group& x) { return may_join(x, access); });
  const bool joins = found != groups_.end();
  if (!joins) flush(&buffer);
  Group& group = joins ? *found : groups_.emplace_back();
  group.push_back(access);
  if (!is_run(access) || std::ssize(group) == access.stride) flush(&buffer);
}

void VectorMemory::flush(const Buffer* buffer) {
  std::erase_if(groups_, [&](const Group& group) {
    const bool due = buffer == nullptr || touches(group, *buffer);
    if (due) emit(group);
    return due;
  });
  std::erase_if(scatters_, [&](Scatter& scatter) {
    const bool due = buffer == nullptr || scatter.touches(*buffer);
    if (due) emit(scatter);
    return due;
  });
}

void VectorMemory::emit(Scatter& scatter) {
  scatter.emit(scatter.is_light() && ++unrolled_ <= kMaxUnrolledUpdates);
}

void VectorMemory::emit(const Group& group) {
  if (avoids_gaps_ && is_run(group[0]) && std::ssize(group) < group[0].stride) {
    Scatter scatter(lanes_);
    for (const VectorAccess& access : group) scatter.add(access);
    emit(scatter);
    return;
  }
  by_reach(
      group[0],
      [&](Op* first) {
        write_run(group, first);
        return Values{};
      },
      [&] {
        for (const VectorAccess& access : group) {
          b_.emit(OpKind::store, {}, {access.mask, access.value, access.offsets},
                  access.attributes);
        }
        return Values{};
      });
}

void VectorMemory::write_run(const Group& group, Op* first) {
  const VectorAccess& leader = group[0];
  Values masks(leader.stride, b_.boolean(false, lanes_.count()));
  Values values(leader.stride, leader.value);
  for (const VectorAccess& access : group) {
    masks[component_of(access)] = access.mask;
    values[component_of(access)] = access.value;
  }
  const bool adds = leader.kind == OpKind::accumulate;
  const Values old = adds ? load_run(leader, first, OpKind::load) : Values{};
  for (int piece = 0; piece < leader.stride; ++piece) {
    Op* value = interleave(values, piece);
    if (adds) value = b_.apply(leader.attributes.combiner, old[piece], value);
    b_.emit(OpKind::store, {}, {interleave(masks, piece), value, first},
            {.imm = cell_of(leader) + int64_t{piece} * lanes_.count(),
             .buffer = leader.attributes.buffer});
  }
}

}  // namespace taichi::passes
