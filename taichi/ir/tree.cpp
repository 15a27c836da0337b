#include "taichi/ir/tree.h"

#include <algorithm>
#include <numeric>
#include <set>

namespace taichi::ir {

int64_t Node::cells() const {
  int64_t count = 1;
  for (const Split& split : splits) count *= split.extent;
  return count;
}

int64_t Node::block_units() const {
  return std::max<int64_t>(1, (header_bytes() + cell_bytes + kBlockUnit - 1) / kBlockUnit);
}

int64_t Node::piece() const { return kind == NodeKind::chunk ? std::gcd(cells(), 128) : 1; }

std::vector<int> Tree::path(int node) const {
  std::vector<int> found;
  for (; node >= 0; node = nodes[node].parent) found.insert(found.begin(), node);
  return found;
}

bool Tree::contains(int ancestor, int node) const {
  while (node > ancestor) node = nodes[node].parent;
  return node == ancestor;
}

int Tree::gate_of(int node) const {
  while (node >= 0 && !nodes[node].is_gate()) node = nodes[node].parent;
  return node;
}

int Tree::list_of(int node) const {
  while (node >= 0 && nodes[node].kind != NodeKind::list) node = nodes[node].parent;
  return node;
}

std::vector<int> Tree::axes(int node) const {
  std::set<int> found;
  for (const int level : path(node)) {
    for (const Split& split : nodes[level].splits) found.insert(split.axis);
  }
  return {found.begin(), found.end()};
}

int64_t Tree::scale(int ancestor, int node, int axis) const {
  int64_t product = 1;
  for (; node != ancestor; node = nodes[node].parent) {
    for (const Split& split : nodes[node].splits) product *= split.axis == axis ? split.extent : 1;
  }
  return product;
}

int Tree::entry_words(int gate) const {
  return static_cast<int>(axes(gate).size()) + (nodes[gate].kind == NodeKind::chunk ? 1 : 0);
}

}  // namespace taichi::ir
