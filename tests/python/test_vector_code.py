"""Vector code at each width, where it takes short cuts."""

import numpy as np
import pytest

import taichi as ti

pytestmark = pytest.mark.only_on("cpu")


def outcomes(dtype):
    @ti.kernel
    def climb(x: ti.types.ndarray(), y: ti.types.ndarray(), first: int) -> ti.i32:
        total = 0
        for i in range(first, x.shape[0]):
            trips, height = 0, ti.cast(1, dtype)
            while trips < ti.cast(x[i], ti.i32) % 9:
                trips += 1
                if trips == 5 and i % 2 == 0:
                    break
                height += ti.cast(trips, dtype)
                if height > 7:
                    continue
                y[i] = height
            total += trips + ti.cast(height, ti.i32)
        return total

    found = []
    for length in (1, 31, 32, 33, 257):
        x = np.random.default_rng(length).integers(0, 50, length).astype(dtype.numpy)
        y = np.zeros_like(x)
        found += [climb(x, y, length // 9), y]
    return found


@pytest.mark.parametrize("simd", ["auto", "avx2", "sse4"])
@pytest.mark.parametrize("dtype", [ti.u8, ti.i16, ti.f16, ti.f32, ti.u32], ids=str)
def test_ragged_rows_and_early_exits(dtype, simd):
    ti.init(simd="off")
    expected = outcomes(dtype)
    ti.init(simd=simd)
    np.testing.assert_equal(outcomes(dtype), expected)


@pytest.mark.parametrize("simd", ["auto", "avx2", "sse4"])
@pytest.mark.parametrize("start", [np.nan, 5.0])
@pytest.mark.parametrize("some", [np.nan, np.inf, -np.inf, 3.0])
def test_extremes_skip_each_nan_and_no_infinity(some, start, simd):
    ti.init(simd=simd)

    @ti.kernel
    def extremes(x: ti.types.ndarray(), start: float) -> ti.math.vec2:
        low, high = start, start
        for i in x:
            ti.atomic_min(low, x[i])
            ti.atomic_max(high, x[i])
        return ti.math.vec2(low, high)

    x = np.full(77, np.nan, np.float32)
    x[40] = some
    np.testing.assert_equal(list(extremes(x, start)), [np.fmin(start, some), np.fmax(start, some)])


@pytest.mark.parametrize("simd", ["auto", "avx2", "sse4"])
def test_adding_to_a_cell_of_three_keeps_the_bits_beside_it(simd):
    ti.init(simd=simd)
    grid = ti.Vector.field(3, float, 8)

    @ti.kernel
    def deposit(cells: ti.types.ndarray()):
        for p in cells:
            grid[cells[p]] += ti.Vector([1, 2, 3]) * ti.exp(cells[p] * 0.0)

    expected = np.full((8, 3), 1e-42, np.float32)  # Which any sum would flush to zero.
    grid.from_numpy(expected)
    deposit(np.tile(np.int32([1, 7, 4]), 11))
    expected[[1, 4, 7]] = [11, 22, 33]
    np.testing.assert_array_equal(grid.to_numpy(), expected)


@pytest.mark.parametrize("high", [7.5, 8.0])
def test_a_clamped_float_indexes_safely_whatever_it_was(high):
    table = ti.field(int, 8)
    table.from_numpy(np.arange(1, 9))

    @ti.kernel
    def look_up(x: ti.types.ndarray(), found: ti.types.ndarray()):
        for i in x:
            found[i] = table[int(ti.min(ti.max(x[i], 0.0), high))]

    found = np.zeros(5, np.int32)
    look_up(np.float32([np.nan, -np.inf, 2.9, 1e30, np.inf]), found)
    assert list(found) == [1, 1, 3, *[8 if high < 8 else 0] * 2]


@pytest.mark.parametrize("simd", ["auto", "avx2", "sse4"])
@pytest.mark.parametrize("shift", [-(10**9), -40, 0, 10**9])
def test_an_index_that_an_inner_loop_clamps_is_not_read_unclamped(shift, simd):
    ti.init(simd=simd)
    x, y = ti.field(int, 128), ti.field(int, 128)
    x.from_numpy(np.arange(128))

    @ti.kernel
    def total(shift: int):
        for i in x:
            for j in range(100):
                y[i] += x[ti.min(ti.max(i + shift, 0), j)]

    total(shift)
    expected = np.minimum.outer(np.maximum(np.arange(128) + shift, 0), np.arange(100)).sum(1)
    np.testing.assert_array_equal(y.to_numpy(), expected)


def shifted(values, by):
    at = np.arange(len(values)) + by
    return np.where((at >= 0) & (at < len(values)), values[at % len(values)], 0)


@pytest.mark.parametrize("simd", ["auto", "avx2", "sse4"])
def test_the_interior_of_a_row_follows_a_shift_of_any_size(simd):
    ti.init(simd=simd)
    x, y = ti.field(int, (3, 101)), ti.field(int, 101)
    rows = np.arange(303).reshape(3, 101) + 1
    x.from_numpy(rows)

    @ti.kernel
    def slide(row: int, by: int) -> int:
        total = 0
        for i in y:
            y[i] = x[row, i + by] + (x[row, 5] if i > 0 else 0)
            total += y[i]
        return total

    for row in (1, -1, 10**7):
        for by in (0, 1, -9, 60, 200, 2**31 - 50, -(2**31)):
            expected = (shifted(rows[1], by) + rows[1, 5] * (np.arange(101) > 0)) * (row == 1)
            assert slide(row, by) == expected.sum()
            np.testing.assert_array_equal(y.to_numpy(), expected)


@pytest.mark.parametrize("simd", ["auto", "avx2", "sse4"])
@pytest.mark.parametrize("step", [-9, -7, 7, 9])
def test_gathers_that_share_offsets_reach_both_ends_of_a_field(step, simd):
    ti.init(simd=simd)
    cells = ti.Vector.field(3, float)
    ti.root.dense(ti.i, 30).place(cells, ti.field(float))
    values = np.arange(90.0).reshape(30, 3) + 1
    cells.from_numpy(values)

    @ti.kernel
    def collect(at: ti.types.ndarray(), found: ti.types.ndarray()):
        for p in at:
            found[p] = ti.exp(at[p] * 0.0) * (cells[at[p]].sum() + cells[at[p] + step].sum())

    at, found = np.int32([*range(-12, 42), 2**30, -(2**31)]), np.zeros(56, np.float32)
    collect(at, found)
    sums = dict(enumerate(values.sum(1)))
    assert list(found) == [sums.get(k, 0) + sums.get(k + step, 0) for k in at.tolist()]


@pytest.mark.parametrize("simd", ["auto", "avx2", "sse4"])
def test_a_stencil_that_hangs_over_the_edge_adds_to_the_cells_inside(simd):
    ti.init(simd=simd, stray_writes="drop")
    grid = ti.Vector.field(3, float, (6, 5))

    @ti.kernel
    def deposit(corners: ti.types.ndarray(element_dim=1)):
        for p in corners:
            share = ti.Vector([1, 2, 3]) * ti.exp(ti.sin(corners[p].x * 0.0))
            for i, j in ti.static(ti.ndrange(3, 3)):
                grid[corners[p].x + i, corners[p].y + j] += share * (3 * i + j)

    corners = np.random.default_rng(0).integers(-3, 7, (203, 2), np.int32)
    deposit(corners)
    expected = np.zeros((12, 12, 3))
    for i, j in corners + 3:
        expected[i : i + 3, j : j + 3] += np.arange(9).reshape(3, 3, 1) * [1, 2, 3]
    np.testing.assert_array_equal(grid.to_numpy(), expected[3:9, 3:8])


@pytest.mark.parametrize("simd", ["auto", "avx2", "sse4"])
def test_prefetching_past_the_ends_of_many_planes_changes_nothing(simd, capsys):
    ti.init(simd=simd, print_ir=True, offline_cache=False)
    cells = ti.Vector.field(19, int, 20_001)
    values = np.arange(19 * 20_001, dtype=np.int32).reshape(-1, 19)
    cells.from_numpy(values)

    @ti.kernel
    def add_total():
        for i in cells:
            cells[i] += cells[i].sum()

    add_total()
    assert "after prefetch_streams" in capsys.readouterr().out
    np.testing.assert_array_equal(cells.to_numpy(), values + values.sum(1, keepdims=True))


def test_an_index_may_wrap_back_into_bounds_within_a_vector():
    @ti.kernel
    def pick(x: ti.types.ndarray(ti.math.vec2, 2), y: ti.types.ndarray()):
        for i in y:
            y[i] = ti.exp(y[i]) + x[0, (i + 3) << 29].x + x[0, (i + 3) * 2**29].y

    y = np.zeros(32, np.float32)
    pick(np.ones((4, 8, 2), np.float32)[::2], y)
    assert y.tolist() == [3 if i % 8 == 5 else 1 for i in range(32)]
