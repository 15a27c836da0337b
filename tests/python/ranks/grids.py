"""For each rank of a job: grids of many kinds against NumPy. The argument is the back end."""

import gc
import itertools
import math
import sys
import weakref

import numpy as np
import pytest

import taichi as ti

ti.distributed.init(getattr(ti, sys.argv[1]), enable_fallback=False, debug=True)
Grid = ti.distributed.Grid
RANKS = Grid(100).size


def stored_part(grid, padded):
    spans = zip(grid.cells.bounds, grid.ghost, strict=True)
    return padded[tuple(slice(low, high + 2 * g) for (low, high), g in spans)]


def check_exchange(grid, dtype):
    field = grid.field(dtype)
    empty = field.to_numpy()
    axes = len(grid.shape)
    whole = np.random.default_rng(1).integers(0, 100, grid.shape + empty.shape[axes:])
    whole = padded = (whole % 2 if empty.dtype == bool else whole).astype(empty.dtype)
    grid.scatter(field, whole if grid.rank == 0 else None)
    for axis, (g, wraps) in enumerate(zip(grid.ghost, grid.periodic, strict=True)):
        widths = [(g, g) if other == axis else (0, 0) for other in range(whole.ndim)]
        padded = np.pad(padded, widths, "wrap" if wraps else "constant")
    np.testing.assert_array_equal(field.to_numpy(), stored_part(grid, padded), strict=True)
    np.testing.assert_array_equal(grid.gather(field), None if grid.rank else whole)
    for ours, theirs in (grid.sum, np.sum), (grid.min, np.min), (grid.max, np.max):
        np.testing.assert_array_equal(ours(field), theirs(whole.astype(int), tuple(range(axes))))


check_exchange(Grid(13, ghost=2, periodic=True), ti.u8)
check_exchange(Grid((9, 7), periodic=True), ti.types.vector(9, ti.f32))
check_exchange(Grid((5, 11), ghost=(0, 2), periodic=(True, False), split=(1, RANKS)), ti.u1)
check_exchange(Grid((7, 6, 5), periodic=(False, True, True)), ti.types.matrix(2, 2, ti.f64))
check_exchange(Grid((300, 301), ghost=8, periodic=True), ti.types.vector(3, ti.i64))


@ti.kernel
def number(field: ti.template(), cells: ti.template()):
    for i, j in cells:
        field[i, j] = 100 * i + j


@ti.kernel
def add_neighbours(old: ti.template(), new: ti.template(), cells: ti.template()):
    for i, j in cells:
        for di, dj in ti.static(ti.ndrange((-1, 2), (-1, 2))):
            new[i, j] += old[i + di, j + dj]


grid = Grid((11, 10), periodic=True)
old, new = grid.field(int), grid.field(int)
number(old, grid.cells)
for cells in grid.overlap(old):
    add_neighbours(old, new, cells)
numbers = np.add.outer(100 * np.arange(11), np.arange(10))
sums = sum(np.roll(numbers, shift, (0, 1)) for shift in itertools.product((-1, 0, 1), repeat=2))
np.testing.assert_array_equal(grid.gather(new), None if grid.rank else sums)

# A loop that is left early completes its exchange.
old.fill(grid.rank)
for _ in grid.overlap(old, new):
    with pytest.raises(ti.TaichiRuntimeError, match="already under way"):
        grid.exchange(old)
    break
(low, _), (left, _) = grid.cells.bounds
assert old[low - 1, left] == grid.comm.Shift(0, 1)[0]
grid.exchange(new, old)

assert grid.sum(grid.rank + 1) == RANKS * (RANKS + 1) // 2
assert grid.sum(0.5 if grid.rank else 0) == (RANKS - 1) / 2
assert grid.sum(True) == RANKS
assert grid.sum(np.int32(2**31 - 1)) == RANKS * (2**31 - 1)
assert grid.max(ti.Vector([grid.rank, -grid.rank])).tolist() == [RANKS - 1, 0]
for rank in range(RANKS):
    assert math.isnan(grid.min(math.nan if rank == grid.rank else 1.0))

gone = weakref.ref(grid.field(float))
gc.collect()
assert gone() is None

for mistake, words in [
    (lambda: Grid((8, 8), ghost=-1), "ghost=-1 must be"),
    (lambda: Grid((8, 8), periodic=(True,)), "each of the 2 axes"),
    (lambda: Grid((8, 8), split=(RANKS, 2)), f"needs {2 * RANKS} ranks"),
    (lambda: Grid(2 * RANKS, ghost=3), "too small"),
    (lambda: Grid(()), "one axis"),
    (lambda: grid.field(ti.types.struct(a=int)), "no structs"),
    (lambda: grid.exchange(ti.field(int, (11, 10))), "not made by this grid"),
    (lambda: grid.sum("1"), "Numbers are needed"),
    (lambda: grid.scatter(old, np.zeros((10, 11))), r"shape \(11, 10\)"),
    *[
        (lambda: Grid(20 + grid.rank), "same grid, but rank 0 has .*20.* and rank 1 has .*21"),
        (lambda: grid.field(ti.f32 if grid.rank else ti.i32), "same field"),
    ]
    * (RANKS > 1),
]:
    with pytest.raises((ti.TaichiRuntimeError, ValueError), match=words):
        mistake()

# Each half of the job by itself.
half = grid.comm.Split(grid.rank % 2)
ti.distributed.init(comm=half, cpu_max_num_threads=3)
assert ti.cfg.cpu_max_num_threads == 3
with pytest.raises(ti.TaichiRuntimeError, match="cannot be used any more"):
    grid.exchange(old)
assert Grid(9).size == half.size
check_exchange(Grid(9, periodic=True), ti.f16)
print("passed")
