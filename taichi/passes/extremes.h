// Recognises the stores of a parallel loop that keep a least or a greatest value in one place.
#pragma once

#include <optional>
#include <set>
#include <unordered_map>

#include "taichi/ir/function.h"

namespace taichi::passes {

class Extremes {
 public:
  explicit Extremes(const ir::Op& loop);

  // In `if x[i] < p: p = x[i]`, the two loads are different ops.
  bool same_value(const ir::Op& a, const ir::Op& b) const;
  // `min` or `max`, if an atomic of that kind does just what this store does in a serial loop.
  std::optional<ir::OpKind> kept_by(const ir::Op& store) const;

 private:
  void count_writes(const ir::Block& block, int& writes);
  bool same_value(const ir::Op& a, const ir::Op& b, int& budget) const;
  bool same_values(std::span<ir::Op* const> a, std::span<ir::Op* const> b, int& budget) const;
  bool is_fixed(const ir::Op& value, int& budget) const;
  bool reaches(const ir::Op& value, const ir::Op& store, ir::OpKind kind, int& budget) const;
  bool is_old_value(const ir::Op& value, const ir::Op& store) const;
  bool shows_gain(const ir::Op& test, const ir::Op& store, ir::OpKind kind, int& budget) const;

  const ir::Block& body_;
  std::set<const ir::Buffer*> written_;  // Perhaps.
  // Two accesses with the same count have no write between them.
  std::unordered_map<const ir::Op*, int> writes_before_;
};

}  // namespace taichi::passes
