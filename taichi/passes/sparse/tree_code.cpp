// Two invariants keep look-ups short. An active cell lies in active cells only, so one test at the
// nearest gate decides. And what is inactive holds zeros, so a read needs no test at all.
#include "taichi/passes/sparse/tree_code.h"

#include <algorithm>
#include <numeric>

namespace taichi::passes {

using namespace ir;
using enum OpKind;

namespace {

// Other new blocks hold only the zeros that an earlier task left. Those of a hash hold keys.
bool changes_a_hash(const Tree& tree, const std::vector<bool>& changing) {
  for (int node = 0; node < tree.size(); ++node) {
    if (changing[node] && tree[node].kind == NodeKind::hash) return true;
  }
  return false;
}

}  // namespace

std::vector<Link> links_of(const Tree& tree, int node) {
  std::vector<Link> links;
  for (int child = node + 1; child < tree.size(); ++child) {
    if (tree[child].parent != node) continue;
    const Node& grid = tree[child];
    for (Link link : grid.is_indirect() ? std::vector<Link>{{child}} : links_of(tree, child)) {
      link.bytes += grid.offset;
      link.digits.emplace(link.digits.begin(), grid.cells(),
                          grid.is_indirect() ? 4 : grid.cell_bytes);
      links.push_back(std::move(link));
    }
  }
  return links;
}

TreeCode::TreeCode(Builder& builder, const Tree& tree, std::vector<bool> changing)
    : HeapCode(builder, tree, changes_a_hash(tree, changing)), changing_(std::move(changing)) {}

Index TreeCode::index_of(int node, std::span<Op* const> indices) const {
  Index index{};
  for (auto given = indices.begin(); const int axis : tree().axes(node)) index[axis] = *given++;
  return index;
}

Index TreeCode::coarsen(int ancestor, int node, Index index) {
  Index coarse{};
  for (const int axis : tree().axes(ancestor)) {
    coarse[axis] =
        builder().apply_constant(floor_div, index[axis], tree().scale(ancestor, node, axis));
  }
  return coarse;
}

// Finding.

Cell TreeCode::root() {
  Op* const yes = builder().boolean(true);
  return {{number(0)}, yes, yes, yes, yes};
}

Cell TreeCode::find(const Cell& from, int ancestor, int node, const Index& index) {
  if (node == ancestor) return from;
  const int parent = tree()[node].parent;
  return enter(find(from, ancestor, parent, coarsen(parent, node, index)), node, index);
}

Cell TreeCode::enter(const Cell& parent, int node, const Index& index) {
  Builder& b = builder();
  const Node& grid = tree()[node];
  const Address container = parent.address.plus(grid.offset);
  Cell cell = parent;
  Values digits;
  for (const auto& [axis, extent] : grid.splits) {
    // An axis is checked where it first appears. Below that its digits cannot be too large.
    const bool is_new = std::ranges::count(tree().axes(grid.parent), axis) == 0;
    if (is_new) {
      Op* const fits = b.apply_constant(in_range, index[axis], extent);
      for (Op** test : {&cell.inside, &cell.safe, &cell.backed, &cell.active})
        *test = b.both(*test, fits);
    }
    digits.push_back(is_new ? index[axis] : b.apply_constant(mod, index[axis], extent));
  }
  const auto element = [&](Address address, int64_t stride) {
    for (size_t k = digits.size(); k-- > 0; stride *= grid.splits[k].extent) {
      address = address.plus(digits[k], stride);
    }
    return address;
  };

  const bool steady = !changing_[node];
  if (grid.is_indirect()) {
    const bool hashed = grid.kind == NodeKind::hash;
    const Values key = hashed ? keys(node, index) : Values{};
    const Address link = hashed ? container.plus(bucket(node, key), 4) : element(container, 4);
    Op* handle = load(at(link), steady, cell.safe);
    if (hashed) handle = search(handle, key);
    cell.address = {handle, grid.header_bytes()};
    cell.safe = b.boolean(true);
    cell.backed = cell.active = is_set(handle);
    cell.link = link;
    return cell;
  }

  cell.address = element(container, grid.cell_bytes);
  if (grid.kind == NodeKind::bitmasked) {
    cell.link = element(container.plus(grid.cells() * grid.cell_bytes), 1);
    cell.active = is_set(load(at(cell.link, Scalar::u8), steady, cell.safe));
  } else if (grid.kind == NodeKind::list) {
    cell.length = cell.address;
    cell.has_length = cell.safe;
  } else if (grid.kind == NodeKind::chunk) {
    Op* const position = index[grid.splits[0].axis];
    const int list = tree().list_of(node);
    cell.inside = b.both(cell.inside, b.apply_constant(in_range, position, tree()[list].size));
    Op* const count = b.cast(length(list, cell), position->type.scalar);
    cell.active = b.both(cell.backed, b.apply(in_range, position, count));
  }
  return cell;
}

// Activating.

Cell TreeCode::activate(int gate, const Index& index, Op* guard, int site) {
  Builder& b = builder();
  Cell cell = find(gate, index);
  const Values found = b.branch(
      b.both(b.both(guard, cell.inside), b.negate(cell.active)),
      [&] {
        in_turn([&] { create(gate, index, site); });
        const Cell made = find(gate, index);
        return Values{made.address.handle, made.active};
      },
      [&] { return Values{cell.address.handle, cell.active}; });
  cell.address.handle = found[0];
  cell.backed = cell.active = found[1];
  return cell;
}

void TreeCode::create(int gate, const Index& index, int site) {
  Builder& b = builder();
  const Node& grid = tree()[gate];
  const int holder = grid.kind == NodeKind::chunk ? tree().list_of(gate) : grid.parent;
  const int above = tree().gate_of(holder);
  if (above >= 0 && !tree()[above].frozen) create(above, coarsen(above, gate, index), site);

  const Cell parent = find(holder, coarsen(holder, gate, index));
  const Cell cell = find(parent, holder, gate, index);
  b.when(b.both(parent.active, b.negate(cell.active)), [&] {
    mark_stale(gate);
    if (grid.kind == NodeKind::chunk) {
      create_chunks(gate, parent, index, site);
    } else if (grid.kind == NodeKind::bitmasked) {
      store(at(cell.link, Scalar::u8), b.integer(Scalar::u8, 1));
    } else {
      create_block(gate, cell, index, site);
    }
  });
}

// Of threads that race, one links its block and the others give theirs back.
void TreeCode::create_block(int node, const Cell& cell, const Index& index, int site) {
  Builder& b = builder();
  Op* const block = allocate(node);
  b.emit(check, {}, {b.negate(is_set(block))}, {.imm = int(Fault::heap_full), .site = site});
  builder().when(is_set(block), [&] {
    if (tree()[node].kind == NodeKind::hash) {
      insert(node, at(cell.link), block, keys(node, index));
    } else {
      retire(node, b.select(is_set(swap_if(at(cell.link), number(0), block)), block, number(0)));
    }
  });
}

// All cells of a list up to this one become active, so all of them need memory.
void TreeCode::create_chunks(int chunk, const Cell& list, const Index& index, int site) {
  Builder& b = builder();
  const auto [axis, extent] = tree()[chunk].splits[0];
  const int last_table = tree()[chunk].parent;
  Op* const position = b.cast(index[axis], Scalar::i32);
  Op* const own = b.apply_constant(floor_div, position, extent);
  Op* const known = b.apply_constant(floor_div, load(at(list.length)), extent);
  Op* const end = b.apply_constant(add, own, 1);
  Index other = coarsen(last_table, chunk, index);
  other[axis] = b.open(for_, {b.apply(min, known, own), end}, {.imm = kBounded})[0];
  Cell cell = list;
  for (int table = tree().list_of(chunk) + 1; table <= last_table; ++table) {
    const Index coarse = coarsen(table, last_table, other);
    const Cell sought = enter(cell, table, coarse);
    b.when(b.both(cell.backed, b.negate(sought.backed)),
           [&] { create_block(table, sought, coarse, site); });
    cell = enter(cell, table, coarse);
  }
  b.close({cell.backed});
  Op* const has_memory = find(list, tree().list_of(chunk), chunk, index).backed;
  update(max, at(list.length), b.apply_constant(add, position, 1), has_memory);
}

Op* TreeCode::length(int list, const Cell& cell) {
  Op* const stored = load(at(cell.length), !changing_[list], cell.has_length);
  // It passes the limit for a moment when an append fails.
  return builder().cast(
      builder().apply_constant(min, builder().cast(stored, Scalar::u32), tree()[list].size),
      Scalar::i32);
}

Op* TreeCode::lengthen(int list, const Cell& cell, int site) {
  Builder& b = builder();
  const Location count = at(cell.length, Scalar::u32);
  Op* const limit = b.integer(Scalar::u32, tree()[list].size);
  Op* const old = update(add, count, b.integer(Scalar::u32, 1), cell.active);
  Op* const full = b.apply(le, limit, old);
  update(min, count, limit, full);
  b.emit(check, {}, {full}, {.imm = int(Fault::list_full), .site = site});
  int chunk = list;
  while (tree()[chunk].kind != NodeKind::chunk) ++chunk;
  mark_stale(chunk);
  return b.cast(b.select(b.both(cell.active, b.negate(full)), old, limit), Scalar::i32);
}

// Deactivating. Blocks are only unlinked here: they are zeroed after the task.

void TreeCode::deactivate(int node, const Index& index) {
  Builder& b = builder();
  const Node& grid = tree()[node];
  const Cell cell = find(node, index);
  Op* const has_cells = grid.kind == NodeKind::list ? is_set(length(node, cell)) : cell.active;
  b.when(b.both(cell.active, has_cells), [&] {
    for (int below = node; below < tree().size(); ++below) {
      if (tree()[below].is_gate() && tree().contains(node, below)) mark_stale(below);
    }
    Op* const block = cell.address.handle;
    if (grid.kind == NodeKind::hash) {
      Op* const key = keys(node, index)[0];
      retire(node, b.select(is_set(swap_if(key_of(block, 0), key, number(0))), block, number(0)));
    } else if (grid.kind == NodeKind::pointer) {
      Op* const won = b.apply(eq, swap_if(at(cell.link), block, number(0)), block);
      retire(node, b.select(won, block, number(0)));
    } else {
      if (grid.kind == NodeKind::bitmasked) store(at(cell.link, Scalar::u8), b.zero(Scalar::u8));
      clear(node, cell.address);
    }
  });
}

void TreeCode::retire_links(const Link& link, size_t digit, const Address& address) {
  Builder& b = builder();
  if (digit < link.digits.size()) {
    const auto [extent, stride] = link.digits[digit];
    repeat(number(0), number(extent),
           [&](Op* k) { retire_links(link, digit + 1, address.plus(k, stride)); });
    return;
  }
  Op* const block = load(at(address));
  builder().when(is_set(block), [&] {
    Op* const won = b.apply(eq, swap_if(at(address), block, number(0)), block);
    retire(link.node, b.select(won, block, number(0)));
  });
}

void TreeCode::clear(int node, const Address& cell) {
  for (const Link& link : links_of(tree(), node)) retire_links(link, 0, cell.plus(link.bytes));
  Wide unit = std::gcd(std::gcd(tree()[node].cell_bytes, cell.bytes), 4);
  for (const Term& digit : cell.digits) unit = std::gcd(int64_t(unit), int64_t(digit.factor));
  const Scalar type = unit == 4 ? Scalar::i32 : unit == 2 ? Scalar::u16 : Scalar::u8;
  repeat(number(0), number(tree()[node].cell_bytes / int64_t(unit)),
         [&](Op* k) { store(at(cell.plus(k, int64_t(unit)), type), builder().zero(type)); });
}

// Hashing. A chain only grows at its head while a task runs. Deactivating zeroes a block's key,
// which no live one has, and the block is unlinked afterwards.

Values TreeCode::keys(int node, const Index& index) {
  Values words;
  for (const Split& split : tree()[node].splits) {
    words.push_back(
        builder().apply_constant(add, builder().cast(index[split.axis], Scalar::i32), 1));
  }
  return words;
}

Op* TreeCode::bucket(int node, const Values& keys) {
  Builder& b = builder();
  Op* hash = b.zero(Scalar::u32);
  for (Op* key : keys) {
    hash = b.apply_constant(mul, b.apply(bit_xor, hash, b.cast(key, Scalar::u32)), 0x9e3779b1);
    hash = b.apply(bit_xor, hash, b.apply_constant(shr, hash, 15));
  }
  hash = b.apply_constant(shr, b.apply_constant(mul, hash, 0x85ebca6b), 8);
  return b.cast(b.apply_constant(rem, hash, tree()[node].size), Scalar::i32);
}

Op* TreeCode::search(Op* first, const Values& keys) {
  Builder& b = builder();
  Op* const block = b.open(while_, {first}, {.imm = kBounded})[0];
  Op* matches = b.boolean(true);
  for (size_t k = 0; k < keys.size(); ++k) {
    matches = b.both(matches, b.apply(eq, load(key_of(block, k)), keys[k]));
  }
  Op* const next = b.select(matches, block, load(next_of(block)));
  return b.close({b.both(b.negate(matches), is_set(next)), next})[0];
}

void TreeCode::insert(int node, const Location& head, Op* block, const Values& keys) {
  Builder& b = builder();
  for (size_t k = 0; k < keys.size(); ++k) store(key_of(block, k), keys[k]);
  Op* const first = b.open(while_, {load(head)}, {.imm = kBounded})[0];
  Op* const is_new = b.negate(is_set(search(first, keys)));
  retire(node, b.select(is_new, number(0), block));
  store(next_of(block), first);
  Op* const seen = swap_if(head, first, block, is_new);
  b.close({b.both(is_new, b.apply(ne, seen, first)), seen});
}

}  // namespace taichi::passes
