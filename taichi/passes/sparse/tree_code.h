// Emits the code that finds, activates and deactivates the cells of a sparse tree.
#pragma once

#include "taichi/passes/sparse/heap_code.h"

namespace taichi::passes {

// A cell's indices from zero, by the numbers of the axes. Null for an axis that the node lacks.
using Index = std::array<ir::Op*, ir::kMaxAxes>;

struct Cell {
  Address address;  // In the block of zeros, if the cell has no memory.
  ir::Op* inside;   // Its index is within the tree.
  ir::Op* safe;     // Its address may be read.
  ir::Op* backed;   // Its address may be written.
  ir::Op* active;
  Address link;    // The handle, chain or byte by which the nearest node above makes it active.
  Address length;  // That of the nearest list, which may be read if `has_length`.
  ir::Op* has_length = nullptr;
};

// Handles in a cell that lead to blocks of `node`: one for each value of the digits.
struct Link {
  int node;
  int64_t bytes;
  std::vector<std::pair<int64_t, int64_t>> digits;  // Each an extent and a stride.
};

// Those in a cell of the node, down to where other blocks begin.
std::vector<Link> links_of(const ir::Tree& tree, int node);

class TreeCode : public HeapCode {
 public:
  // `changing` says of each node whether the task may activate or deactivate its cells.
  TreeCode(ir::Builder& builder, const ir::Tree& tree, std::vector<bool> changing);

  Index index_of(int node, std::span<ir::Op* const> indices) const;
  // The index of the cell of `ancestor` that holds this cell of `node`.
  Index coarsen(int ancestor, int node, Index index);

  Cell root();
  // The cell of `node` that lies in `from`, a cell of `ancestor`.
  Cell find(const Cell& from, int ancestor, int node, const Index& index);
  Cell find(int node, const Index& index) { return find(root(), -1, node, index); }

  // Activates a cell of a gate and all above it, unless an inactive one above is frozen. Reports a
  // full heap.
  Cell activate(int gate, const Index& index, ir::Op* guard, int site);
  void deactivate(int node, const Index& index);

  ir::Op* length(int list, const Cell& cell);
  // Counts one more cell and gives its position, or else reports that and gives the limit.
  ir::Op* lengthen(int list, const Cell& cell, int site);

  // Of a block of a hash node: the next in its chain, and the words of its key.
  Location next_of(ir::Op* block) { return at({block}); }
  Location key_of(ir::Op* block, size_t word) { return at({block, 4 * (1 + int64_t(word))}); }

 private:
  Cell enter(const Cell& parent, int node, const Index& index);
  void create(int gate, const Index& index, int site);
  void create_block(int node, const Cell& cell, const Index& index, int site);
  void create_chunks(int chunk, const Cell& list, const Index& index, int site);
  void clear(int node, const Address& cell);
  void retire_links(const Link& link, size_t digit, const Address& address);

  ir::Values keys(int node, const Index& index);
  ir::Op* bucket(int node, const ir::Values& keys);
  ir::Op* search(ir::Op* first, const ir::Values& keys);
  void insert(int node, const Location& head, ir::Op* block, const ir::Values& keys);

  std::vector<bool> changing_;
};

}  // namespace taichi::passes
