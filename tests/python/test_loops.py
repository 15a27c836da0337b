import re
from unittest import mock

import numpy as np
import pytest

import taichi as ti


@pytest.fixture
def widths(capsys, arch):
    """What `print_lanes` has said of each parallel loop since the last look."""
    if arch != "cpu":
        return lambda: mock.ANY  # A GPU has no widths, and only the results are checked.
    ti.init(print_lanes=True, simd="sse4")
    return lambda: re.findall(r": (\d+ lane.*)", capsys.readouterr().out)


def test_a_bounding_box_is_a_vectorised_reduction(widths):
    @ti.dataclass
    class Box:
        lower: ti.math.vec3
        upper: ti.math.vec3

    points = ti.Vector.field(3, float, 100_003)
    cloud = np.random.default_rng(0).standard_normal((100_003, 3), np.float32)
    points.from_numpy(cloud)

    @ti.kernel
    def enclose() -> Box:
        box = Box(points[0], points[0])
        for i in points:
            box.lower = ti.math.min(box.lower, points[i])
            for k in ti.static(range(3)):
                if points[i][k] > box.upper[k]:
                    box.upper[k] = points[i][k]
        return box

    assert enclose().to_dict() == {"lower": cloud.min(0).tolist(), "upper": cloud.max(0).tolist()}
    assert widths() == ["8 lanes"]


def test_an_argmin_runs_in_order(not_on_old_lavapipe, widths):
    @ti.kernel
    def argmin(a: ti.types.ndarray()) -> int:
        best, where = a[0], 0
        for i in a:
            if a[i] < best:
                best, where = a[i], i
        return where

    values = np.random.default_rng(0).integers(0, 1000, 200_000, np.int32)
    assert argmin(values) == values.argmin()
    assert widths() == []


@pytest.mark.only_on("cpu")
def test_a_short_loop_may_depend_on_its_neighbours(widths):
    x = ti.field(int, 512)

    @ti.kernel
    def count():
        for i in range(1, 512):
            for _ in range(200):
                x[i] = x[i - 1] + 1

    count()
    assert x.to_numpy().tolist() == list(range(512))
    assert widths() == ["1 lane, because an iteration may touch an element that a neighbour writes"]


@pytest.mark.only_on("cpu")
def test_overlapping_stamps_are_painted_in_order():
    image, centres = ti.field(int, 40), np.random.default_rng(0).integers(1, 39, 100, np.int32)

    @ti.kernel
    def paint(at: ti.types.ndarray()):
        for k in at:
            for offset in ti.static(range(-1, 2)):
                image[at[k] + offset] = k * k * k // 7

    paint(centres)
    expected = np.zeros(40)
    for k, centre in enumerate(centres):
        expected[centre - 1 : centre + 2] = k**3 // 7
    np.testing.assert_array_equal(image.to_numpy(), expected)


@pytest.mark.only_on("cpu")
@pytest.mark.parametrize("step", [0, 1])
def test_the_stores_of_a_short_last_axis_land_in_order(step):
    x, shifts = ti.field(float, 70), np.arange(64, dtype=np.int32) % 3

    @ti.kernel
    def paint(shift: ti.types.ndarray()):
        for i, j in ti.ndrange(64, 2):
            x[step * i + j * shift[i]] = ti.sqrt(ti.sqrt(ti.sqrt(2 * i + j)))

    paint(shifts)
    expected = np.zeros(70)
    for i, j in np.ndindex(64, 2):
        expected[step * i + j * shifts[i]] = (2 * i + j) ** 0.125
    np.testing.assert_allclose(x.to_numpy(), expected, 1e-6)


@pytest.mark.only_on("cpu")
def test_stores_to_computed_indices_land_in_order():
    x = ti.field(float, 64)

    @ti.kernel
    def paint():
        for i in range(2, 64):
            x[i - 2] = ti.exp(ti.sin(i))
            x[ti.max(i, 5)] = 0

    paint()
    np.testing.assert_allclose(x.to_numpy()[:62], np.exp(np.sin(np.arange(2, 64))), 1e-5)


@pytest.mark.only_on("cpu")
@pytest.mark.parametrize("from_table", [False, True])
def test_streaming_to_an_own_element_or_one_from_data_is_vectorised(widths, from_table):
    x, flip, targets = ti.field(float, 64), ti.field(int, ()), np.arange(64, dtype=np.int32) ^ 2
    flip[None] = 2

    @ti.kernel
    def stream(target: ti.types.ndarray()):
        for i in x:
            moved = ti.exp(ti.sin(i))
            if target[i] % 2:
                x[target[i] if ti.static(from_table) else i ^ flip[None]] = moved
            else:
                x[i] = -moved

    stream(targets)
    moved = np.exp(np.sin(np.arange(64)))
    np.testing.assert_allclose(x.to_numpy(), np.where(targets % 2, moved[targets], -moved), 1e-5)
    assert "lanes" in widths()[0]


@pytest.mark.only_on("cpu")
def test_a_sum_is_accurate_and_the_same_on_any_number_of_threads():
    values = np.random.default_rng(0).random(1 << 22, np.float32)

    @ti.kernel
    def total(a: ti.types.ndarray()) -> float:
        s = 0.0
        for i in a:
            s += a[i]
        return s

    sums = set()
    for threads in (1, 2, 5):
        ti.init(cpu_max_num_threads=threads)
        sums |= {total(values), total(values)}
    assert list(sums) == [pytest.approx(values.sum(dtype=np.float64), rel=2e-7)]


@pytest.mark.parametrize("storage", ["field", "interleaved", "array", "strided"])
def test_scatters_lose_no_update_between_threads(storage):
    ti.init(cpu_max_num_threads=4)
    keys = np.random.default_rng(0).integers(0, 50, 1_000_000, np.int32)
    counts, peaks = ti.field(float), ti.field(int)
    grid = ti.root.dense(ti.i, 50).place(peaks)
    (grid if storage == "interleaved" else ti.root.dense(ti.i, 50)).place(counts)
    is_array = storage in ("array", "strided")
    target = np.zeros(100, np.float32)[:: 1 + (storage == "strided")][:50] if is_array else counts

    @ti.kernel
    def tally(k: ti.types.ndarray(), out: ti.types.ndarray() if is_array else ti.template()):
        for i in k:
            out[k[i]] += 1
            ti.atomic_max(peaks[k[i]], i)

    for _ in range(3):
        tally(keys, target)
    np.testing.assert_array_equal(target if is_array else counts.to_numpy(), 3 * np.bincount(keys))
    assert peaks.to_numpy().tolist() == [np.flatnonzero(keys == k)[-1] for k in range(50)]


def test_a_kernel_variable_hands_out_each_number_once():
    ti.init(cpu_max_num_threads=4)

    @ti.kernel
    def number(a: ti.types.ndarray()) -> int:
        count = 0
        for i in a:
            a[i] = ti.atomic_add(count, 1)
        return count

    numbers = np.zeros(300_000, np.int32)
    assert number(numbers) == len(numbers)
    np.testing.assert_array_equal(np.sort(numbers), np.arange(len(numbers)))


def test_a_loop_after_a_return_is_skipped_and_still_parallel(widths):
    x = ti.field(int, 100)

    @ti.func
    def add_to_all(amount):
        for i in x:
            x[i] += amount
        return amount

    @ti.kernel
    def add(amount: int) -> int:
        if amount < 0:
            return -1
        return x[0] + add_to_all(amount)

    assert [add(-5), add(2), add(3)] == [-1, 2, 5]
    assert (x.to_numpy() == 5).all()
    assert widths() == ["8 lanes"]


def test_early_exits_mean_what_they_mean_in_python():
    def search(n):
        found = 0
        for a in ti.static(range(4)):
            if a == n:
                continue
            if a + n == 9:
                break
            k = 0
            while True:
                k += 1
                if k * a > n:
                    return found * 10 + k
                if k > 2:
                    break
                found += 1
        return -found

    inlined, out = ti.func(search), ti.field(int, 30)

    @ti.kernel
    def run():
        for n in out:
            out[n] = inlined(n)

    run()
    assert out.to_numpy().tolist() == [search(n) for n in range(30)]


def test_a_return_in_an_outermost_loop_finds_the_first():
    @ti.kernel
    def first_zero(a: ti.types.ndarray()) -> int:
        for i in a:
            if a[i] == 0:
                return i
        return -1

    assert [first_zero(np.arange(n, 50_000, dtype=np.int32) % 7000) for n in (1, 49_001)] == [
        6999,
        -1,
    ]


@pytest.mark.parametrize(
    "span", [(0, 10, 3), (10, -5, -4), (3, 3, 1), (5, 0, 2), (-(2**31), 2**31 - 1, 2**30)]
)
def test_range_with_a_step(span):
    @ti.kernel
    def summary(begin: int, end: int, step: int) -> tuple[int, ti.i64]:
        count, total = 0, ti.i64(0)
        for i in range(begin, end, step):
            count += 1
            total += i
        return count, total

    assert summary(*span) == (len(range(*span)), sum(range(*span)))


@pytest.mark.only_on("cpu", "cuda")
def test_more_than_2_to_the_31_iterations():
    @ti.kernel
    def count(n: ti.i64) -> ti.i64:
        total = ti.i64(0)
        for i in range(n):
            total += i & 1
        return total

    assert count(2**31 + 11) == 2**30 + 5


@pytest.mark.only_on("cpu")
def test_streaming_code_has_no_gathers_or_locks(capsys):
    ti.init(print_kernel_asm=True, simd="avx2")
    v, total = ti.Vector.field(3, float, (64, 64)), ti.field(float, ())

    @ti.kernel
    def step():
        for i, j in v:
            v[i, j] += ti.exp(v[i, j])
            total[None] += v[i, j].x

    step()
    assembly = capsys.readouterr().out
    assert re.search(r"\bv?mulps|vfmadd\w+ps", assembly)
    assert not re.search(r"gather|lock|call", assembly)


@pytest.mark.only_on("cpu")
@pytest.mark.parametrize("dtype", [ti.u32, ti.u64])
def test_an_index_that_wraps_around_hides_no_dependence(dtype):
    x = ti.field(int, 20)

    @ti.kernel
    def count():
        for i in range(1, 20):
            x[i] = x[dtype(i) - 1] + 1

    count()
    assert x.to_numpy().tolist() == list(range(20))


def test_a_reduction_into_an_element_that_needs_a_bounds_check():
    ti.init(cpu_max_num_threads=4)

    @ti.kernel
    def count(n: int, out: ti.types.ndarray(), k: int):
        for i in range(n):
            out[k] = out[k] + 1
            if i > out[k + 1]:
                out[k + 1] = i

    for _ in range(20):  # A race would show in some runs only.
        out = np.zeros(3, np.int32)
        count(20_000_000, out, 1)
        assert out.tolist() == [0, 20_000_000, 19_999_999]
    count(1, out, 2)  # The write out of bounds is not reached.
    with pytest.raises(ti.TaichiAssertionError):
        count(2, out, 2)


@pytest.mark.parametrize("n", [0, 40])
def test_reductions_treat_nan_as_their_serial_forms_do(n):
    @ti.kernel
    def least(start: float, n: int) -> ti.math.vec2:
        by_min, by_test = start, start
        for i in range(n):
            by_min = min(by_min, i + 1.0)
            if i + 1.0 < by_test:
                by_test = i + 1.0
        return ti.math.vec2(by_min, by_test)

    np.testing.assert_array_equal(least(np.nan, n), [1 if n else np.nan, np.nan])
    np.testing.assert_array_equal(least(5, n), [1, 1] if n else [5, 5])


@pytest.mark.parametrize(
    "span",
    [
        (2**63 - 1, -(2**63), 1),
        (0, 10**10, 10**9),
        (2**63 - 1, -(2**63), -(2**62)),
        (-(2**63), 2**63 - 1, -1),
    ],
)
def test_ranges_at_the_ends_of_64_bits(span):
    @ti.kernel
    def summary(begin: ti.i64, end: ti.i64, step: ti.i64) -> tuple[int, ti.i64]:
        count, highest = 0, ti.i64(0)
        for i in range(begin, end, step):
            count, highest = count + 1, max(highest, i)
        for _ in range(max(begin, end), min(begin, end)):
            count += 1
        return count, highest

    assert summary(*span) == (len(range(*span)), max([0, *range(*span)]))


def test_an_array_in_a_branch_of_an_unrolled_loop():
    out = ti.field(int, 4)

    @ti.kernel
    def fill(n: int):
        for i in out:
            for k in range(3):
                if i < n:
                    row = ti.Vector([1, 2, 3, 4, 5, 6])
                    row[k] = i
                    out[i] += row.sum()

    fill(3)
    assert out.to_numpy().tolist() == [57, 60, 63, 0]


def test_a_loop_of_few_values_and_long_rows_takes_two_registers(widths):
    steps, counts = ti.field(ti.i32, 1003), ti.field(ti.i32, 7)

    @ti.kernel
    def collatz():
        for i in steps:
            n, count = i + 1, 0
            while n != 1:
                n = n // 2 if n % 2 == 0 else 3 * n + 1
                count += 1
            steps[i] = count
        for i in steps:
            if steps[i] != 20:
                counts[steps[i] % 7] += 1

    def in_python(n):
        return 0 if n == 1 else 1 + in_python(3 * n + 1 if n % 2 else n // 2)

    collatz()
    assert widths() == ["8 lanes", mock.ANY]
    expected = np.array([in_python(n) for n in range(1, 1004)])
    assert np.array_equal(steps.to_numpy(), expected)
    assert np.array_equal(counts.to_numpy(), np.bincount(expected[expected != 20] % 7))


@pytest.mark.parametrize("dtype", [ti.i32, ti.f32, ti.f64])
def test_a_value_that_is_used_after_its_element_is_overwritten(dtype, init_each_width):
    x, sums = ti.field(dtype, 21), ti.field(dtype, 4)

    @ti.kernel
    def drain(rounds: int):
        for i in x:
            for k in range(rounds):
                old = x[i]
                x[i] = 0
                sums[k % 4] += old

    x.fill(2)
    drain(2)
    assert sums.to_numpy().tolist() == [42, 0, 0, 0]


@pytest.mark.only_on("cpu")
def test_an_update_stays_atomic_if_its_index_may_wrap_around():
    y = ti.field(int, 1)

    @ti.kernel
    def count(n: int):
        for i in range(n):
            if i * 2**24 == 0:
                y[i * 2**24] += 1

    count(2**26)
    assert y[0] == 2**18


def test_a_loop_cannot_hide_a_variable():
    @ti.kernel
    def last(n: int) -> int:
        i = 0
        for i in range(n):  # noqa: B007
            pass
        return i

    with pytest.raises(ti.TaichiSyntaxError, match="a variable already"):
        last(3)


def test_a_loop_in_the_bounds_does_not_take_the_configuration():
    @ti.func
    def triangle(n):
        total = 0
        for k in range(n):
            total += k
        return total

    @ti.kernel
    def first_above(n: int) -> int:
        found = 0
        ti.loop_config(serialize=True)
        for i in range(triangle(n)):
            found = i
            if i > 3:
                break
        return found

    assert first_above(5) == 4
