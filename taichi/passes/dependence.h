// Tells when different iterations of a parallel loop cannot reach the same element.
//
// Each index is taken apart as a sum of multiples of values plus a constant. Terms that two
// iterations share cancel, and the ranges of the others bound the difference.
#pragma once

#include <map>

#include "taichi/passes/accesses.h"

namespace taichi::passes {

class Dependence {
 public:
  // A loop whose length is not known might run a scaled index around all 2^32 values.
  enum class Lengths : uint8_t { trusted, doubted };

  Dependence(const ir::Function& task, const ir::Op& loop, Lengths lengths = Lengths::trusted);

  // Whether every element that these accesses write is reached by one iteration alone.
  bool is_private(const Accesses& accesses);
  // Whether `a` in one lane and `b` in another lane of the same vector reach different elements.
  bool lanes_stay_apart(const ir::Op& a, const ir::Op& b);
  // Whether the element differs between lanes in a way that its indices do not show.
  bool is_irregular(const ir::Op& access);
  // Whether an index follows from what the task reads from memory.
  bool comes_from_data(const ir::Op& access) const;

 private:
  struct Affine {
    std::map<const ir::Op*, ir::Wide> terms;
    ir::Wide constant = 0;

    ir::Wide coefficient(const ir::Op* value) const;
    void add(const ir::Op* value, ir::Wide factor, int& budget);
  };

  void mark_data(const ir::Block& block);
  const Affine& affine(const ir::Op* index);
  void mark_separated_axes(const Accesses& accesses, size_t axis, std::vector<bool>& separated);

  const ir::Block& body_;
  Lengths lengths_;
  std::vector<bool> same_in_row_;  // For values of the body: equal along the last axis.
  std::vector<bool> from_data_;
  std::map<const ir::Op*, Affine> forms_;
};

}  // namespace taichi::passes
