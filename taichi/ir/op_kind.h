// Every op of the IR, one to a row.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace taichi::ir {

// How operands and result are typed. The verifier has a rule of its own for each `special` op.
enum class Typing : uint8_t { any, integer, real, compare, special };

enum class Effect : uint8_t {
  pure,    // A function of its operands, defined for all of them: free to merge, move and drop.
  reads,   // Depends on memory, so it stays in place. Dropped if unused.
  writes,  // Never moved, never dropped.
  region,  // Owns blocks, and has the effects of their ops.
};

// Columns: name, text, operands (-1: any number), typing, effect, commutative, rough cost in
// cycles.
//
// Integers wrap around. A shift by the width or more moves every bit out. Integer division by zero
// gives zero. `min` and `max` ignore a NaN. A float outside the range of the integer type that it
// is cast to gives an unspecified value.
// `ctz` and `clz` count trailing and leading zero bits, and give the width for zero.
//
// Code tests for runs of rows, so keep these together and in order: `exp` to `pow`, `load` to
// `swap_if` (which write from `store` on), and `is_active` to `append`.
// clang-format off
#define TAICHI_OPS(X)                                                                              \
  X(constant,     "constant",     0, special, pure,   false,  0) /* `imm`, in every lane */         \
  X(param,        "param",        0, special, pure,   false,  0) /* a block's parameter */          \
  X(result,       "result",       0, special, pure,   false,  0) /* a region op's result */         \
  X(arg,          "arg",          0, special, pure,   false,  0) /* slot `imm` of the frame */      \
  X(chunk,        "chunk",        0, special, pure,   false,  0) /* bound `imm` of this call's work*/\
  X(neg,          "neg",          1, any,     pure,   false,  1)                                   \
  X(abs,          "abs",          1, any,     pure,   false,  1)                                   \
  X(bit_not,      "not",          1, integer, pure,   false,  1)                                   \
  X(popcount,     "popcount",     1, integer, pure,   false,  1)                                   \
  X(ctz,          "ctz",          1, integer, pure,   false,  1)                                   \
  X(clz,          "clz",          1, integer, pure,   false,  1)                                   \
  X(floor,        "floor",        1, real,    pure,   false,  1)                                   \
  X(ceil,         "ceil",         1, real,    pure,   false,  1)                                   \
  X(round,        "round",        1, real,    pure,   false,  3) /* halves away from zero */        \
  X(sqrt,         "sqrt",         1, real,    pure,   false,  8)                                   \
  X(exp,          "exp",          1, real,    pure,   false, 50)                                   \
  X(log,          "log",          1, real,    pure,   false, 50)                                   \
  X(sin,          "sin",          1, real,    pure,   false, 50)                                   \
  X(cos,          "cos",          1, real,    pure,   false, 50)                                   \
  X(tan,          "tan",          1, real,    pure,   false, 50)                                   \
  X(tanh,         "tanh",         1, real,    pure,   false, 50)                                   \
  X(asin,         "asin",         1, real,    pure,   false, 50)                                   \
  X(acos,         "acos",         1, real,    pure,   false, 50)                                   \
  X(atan2,        "atan2",        2, real,    pure,   false, 50)                                   \
  X(pow,          "pow",          2, any,     pure,   false, 90)                                   \
  X(add,          "add",          2, any,     pure,   true,   1)                                   \
  X(sub,          "sub",          2, any,     pure,   false,  1)                                   \
  X(mul,          "mul",          2, any,     pure,   true,   1)                                   \
  X(div,          "div",          2, any,     pure,   false,  6) /* integers: towards zero */       \
  X(rem,          "rem",          2, integer, pure,   false,  6) /* the remainder of `div` */       \
  X(floor_div,    "floor_div",    2, integer, pure,   false,  9) /* Python's // */                  \
  X(mod,          "mod",          2, integer, pure,   false,  9) /* Python's % */                   \
  X(min,          "min",          2, any,     pure,   true,   1)                                   \
  X(max,          "max",          2, any,     pure,   true,   1)                                   \
  X(bit_and,      "and",          2, integer, pure,   true,   1)                                   \
  X(bit_or,       "or",           2, integer, pure,   true,   1)                                   \
  X(bit_xor,      "xor",          2, integer, pure,   true,   1)                                   \
  X(shl,          "shl",          2, integer, pure,   false,  1)                                   \
  X(shr,          "shr",          2, integer, pure,   false,  1) /* arithmetic if signed */         \
  X(fma,          "fma",          3, real,    pure,   false,  1) /* a * b + c, fused if cheap */    \
  X(eq,           "eq",           2, compare, pure,   true,   1)                                   \
  X(ne,           "ne",           2, compare, pure,   true,   1)                                   \
  X(lt,           "lt",           2, compare, pure,   false,  1)                                   \
  X(le,           "le",           2, compare, pure,   false,  1)                                   \
  X(in_range,     "in_range",     2, compare, pure,   false,  1) /* 0 <= a < b, given b >= 0 */     \
  X(select,       "select",       3, special, pure,   false,  1) /* a ? b : c */                    \
  X(cast,         "cast",         1, special, pure,   false,  1) /* see kNoWrap */                  \
  X(bit_cast,     "bit_cast",     1, special, pure,   false,  0) /* `imm`: a site, for autodiff */ \
  X(random,       "random",       0, special, writes, false, 12) /* 32 fresh bits */                \
  /* Memory. Operands: a guard, the value if there is one, then an index for each axis. Where */    \
  /* the guard is false nothing is touched, and the result is zero. `imm` is added to the offset.*/ \
  X(declare,      "declare",      0, special, writes, false,  0) /* a local starts, all zeros */    \
  X(load,         "load",        -1, special, reads,  false,  1)                                   \
  X(read,         "read",        -1, special, pure,   false,  1) /* a load of unchanging memory */  \
  X(store,        "store",       -1, special, writes, false,  1)                                   \
  X(atomic,       "atomic",      -1, special, writes, false, 20) /* gives the old value */          \
  X(accumulate,   "accumulate",  -1, special, writes, false,  3) /* atomic among lanes only */      \
  /* Takes the expected value after the new one. Stores if it finds that; gives what it found. */   \
  X(swap_if,      "swap_if",     -1, special, writes, false, 20)                                   \
  /* Cells of sparse nodes. Operands: a guard, then an index for each axis. */                      \
  X(is_active,    "is_active",   -1, special, reads,  false,  3)                                   \
  X(length,       "length",      -1, special, reads,  false,  3) /* of a list */                    \
  X(address,      "address",     -1, special, reads,  false,  3) /* of an element, as a u64 */      \
  X(activate,     "activate",    -1, special, writes, false,  5)                                   \
  X(deactivate,   "deactivate",  -1, special, writes, false, 30) /* a cell, or a whole list */      \
  X(append,       "append",      -1, special, writes, false, 30) /* gives the old length */         \
  X(prefetch,     "prefetch",     1, special, writes, false,  1) /* a hint: offset, plus `imm` */   \
  X(set,          "set",          1, special, writes, false,  1) /* writes slot `imm` */            \
  X(check,        "check",       -1, special, writes, false,  1) /* reports Fault `imm` if a */     \
  X(print,        "print",       -1, special, writes, false, 99) /* operands, for its site */      \
  /* Runs routine `imm`, which takes its arguments from the buffer and leaves its results there. */ \
  X(call,         "call",         0, special, writes, false, 99)                                   \
  /* Control flow: function.h gives the operands, parameters and yields. */                         \
  X(if_,          "if",           1, special, region, false,  1)                                   \
  X(for_,         "for",         -1, special, region, false,  2)                                   \
  X(while_,       "while",       -1, special, region, false,  2)                                   \
  X(parallel,     "parallel",    -1, special, region, false,  2)                                   \
  /* GPUs. A collective takes a mask of lanes (0: those that are here), a value and a number. */    \
  X(thread,       "thread",       0, special, reads,  false,  0) /* the i32 that Thread `imm` is */ \
  X(barrier,      "barrier",      1, special, writes, false, 20) /* Barrier `imm`; takes a mask */  \
  X(collective,   "collective",   3, special, writes, false, 10) /* Collective `imm` */             \
  /* SIMD. */                                                                                       \
  X(splat,        "splat",        1, special, pure,   false,  1)                                   \
  X(iota,         "iota",         0, special, pure,   false,  0) /* 0, 1, 2, ... */                 \
  X(reduce,       "reduce",       1, special, pure,   false,  2) /* combines the lanes */           \
  X(lane,         "lane",         1, special, pure,   false,  1) /* lane `imm` of a vector */       \
  X(concat,       "concat",      -1, special, pure,   false,  2) /* short vectors, end to end */    \
  X(lane_bits,    "lane_bits",    1, special, pure,   false,  1) /* a mask as a u32 */              \
  X(interleave,   "interleave",  -1, any,     pure,   false,  2) /* piece `imm` of a0 b0 a1 b1.. */ \
  X(deinterleave, "deinterleave",-1, any,     pure,   false,  2) /* its inverse */                 \
  X(unzip,        "unzip",        2, any,     pure,   false,  1) /* of each four: a0 a2 b0 b2, or odd */
// clang-format on

enum class OpKind : uint8_t {
#define TAICHI_ENUMERATOR(name, ...) name,
  TAICHI_OPS(TAICHI_ENUMERATOR)
#undef TAICHI_ENUMERATOR
};

struct OpInfo {
  std::string_view name;
  int operands;
  Typing typing;
  Effect effect;
  bool commutative;
  int cost;
};

inline constexpr std::array kOps = {
#define TAICHI_ROW(name, text, operands, typing, effect, commutative, cost) \
  OpInfo{text, operands, Typing::typing, Effect::effect, commutative, cost},
    TAICHI_OPS(TAICHI_ROW)
#undef TAICHI_ROW
};

constexpr const OpInfo& info(OpKind kind) { return kOps[static_cast<int>(kind)]; }

// The `imm` of a widening cast whose operand is an index: it counts only where it is in bounds.
inline constexpr int64_t kNoWrap = 1;

// The `imm` of a `min` or `max` of floats whose operands the builder has swapped. The derivative at
// a tie depends on their order.
inline constexpr int64_t kSwapped = 1;

// The `imm` of a `declare` whose variable is written whole before it is read.
inline constexpr int64_t kUnfilled = 1;

// The `imm` of a loop that is known to end soon, so that it need not look out for an interrupt.
inline constexpr int64_t kBounded = 1;

// The `imm` of a `while` that is bounded, rarely reached, and has no results. The lanes of a vector
// run the whole of it one after another, so it may use what an atomic gives.
inline constexpr int64_t kInTurn = 2;

enum class Thread : uint8_t {
  in_grid,
  grid_size,
  in_block,
  in_subgroup,
  subgroup_size,
  stack_used
};

// The first two wait for the other threads. All order the accesses before and after them.
enum class Barrier : uint8_t { block, subgroup, block_memory, subgroup_memory, device_memory };

enum class Collective : uint8_t {
  elect,  // True in one lane.
  reduce,
  inclusive,
  exclusive,
  first,    // The value of the lowest lane.
  shuffle,  // The value of the lane that the number names.
  shuffle_xor,
  shuffle_up,
  shuffle_down,
  ballot,       // A bit for each lane whose value is true.
  match,        // A bit for each lane whose value is equal to this one's.
  block_count,  // Waits for the whole block, and counts its true values.
};

// The `imm` of a `parallel` caps its threads, and asks for a GPU's blocks to have a size.
constexpr int max_threads_of(int64_t imm) { return static_cast<int>(imm & 0xffff); }
constexpr int block_size_of(int64_t imm) { return static_cast<int>(imm >> 16); }
inline constexpr int64_t kOneThread = 1;

// The `imm` of a `check`. Its first operand says that the fault happened; the rest describe it.
enum class Fault : uint8_t {
  assertion = 1,
  stray_read,
  stray_write,
  division,
  negative_power,
  recursion,
  heap_full,
  list_full,
  loops_cut
};

}  // namespace taichi::ir
