"""A least or a greatest value is kept, whatever else a parallel loop does."""

import numpy as np
import pytest

import taichi as ti

PROGRAM = """
import taichi as ti

x, wide, at = ti.field(ti.f32, {n}), ti.field(ti.f64, {n}), ti.field(int, ())
best, sparse = ti.field(ti.f32, 2), ti.field(ti.f32)
ti.root.pointer(ti.i, 2).place(sparse)

@ti.kernel
def run(column: ti.types.ndarray(), beside: ti.types.ndarray()) -> float:
    for i in x:
        {body}
    return max(best[0], -best[1], sparse[0], beside[0])
"""
BODIES = [
    "x[i] = abs(x[i])\nif x[i] > best[0]: best[0] = x[i]",
    "if i >= 0 and x[i] != 3 and x[i] > best[0]: best[0] = x[i]",
    "if -x[i] < best[1] and x[i] != 3: best[1] = -x[i]; at[None] = i",
    "best[0] = max(best[0], wide[i])",
    "if wide[i] > best[0]: best[0] = wide[i]",
    "best[at[None]] = max(0, best[at[None]], x[i])",
    "sparse[0] = max(sparse[0], x[i])",
    "beside[0] = max(beside[0], column[i])",
]


@pytest.mark.parametrize("body", BODIES)
def test_no_thread_overwrites_the_extreme(body, import_source, arch):
    n, runs = (400_000, 15) if arch == "cpu" else (2_000, 1)
    program = import_source(PROGRAM.format(n=n, body=body.replace("\n", "\n        ")))
    for spike in np.random.default_rng(0).integers(n, size=runs):  # A race shows in some runs only.
        table = np.zeros((n, 2), np.float32)
        table[:, 0] = np.arange(n) % (n // 2)
        table[spike, 0] = 2**30
        program.x.from_numpy(table[:, 0])
        program.wide.from_numpy(table[:, 0])
        program.best.fill(0)
        program.sparse[0] = 0
        assert program.run(table[:, 0], table[:, 1]) == 2**30


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("if x[i] + 1 > best[0]: x[i] = 1; best[0] = x[i] + 1", 2),
        ("old = best[0]; best[0] = 9; best[0] = max(old, x[i])", 7),
        ("if x[i] > best[0]: best[0] = x[i] - 3", 4),
        ("if x[i] > best[0] + 9 or i == 0: best[0] = x[i] - 9", 0),
        ("best[0] = min(max(best[0], x[i]), 3)", 3),
        ("if x[i] > best[0]:\n    for _ in range(at[None]): best[0] = x[i]; x[i] -= 2", 3),
    ],
)
def test_a_store_that_may_lower_the_place_stays_a_store(body, expected, import_source):
    program = import_source(PROGRAM.format(n=1, body=body.replace("\n", "\n        ")))
    program.x[0], program.best[0], program.at[None] = 7, 5, 3
    assert program.run(np.zeros(1, np.float32), np.zeros(1, np.float32)) == expected


def test_a_load_before_the_loop_is_not_one_inside_it():
    limit, best = ti.field(int, ()), ti.field(int, ())

    @ti.kernel
    def run(n: int):
        earlier = limit[None]
        limit[None] = 1
        for _ in range(n):
            if earlier > best[None]:
                best[None] = limit[None]

    limit[None], best[None] = 10, 5
    run(4)
    assert best[None] == 1


def test_a_loop_that_passes_a_vector_along_is_serial(arch):
    @ti.kernel
    def run(n: int) -> ti.types.vector(6, ti.u32):
        v = ti.Vector([1, 0, 0, 0, 0, 0], ti.u32)
        for i in range(n):
            v[i % 5 + 1] = v[i % 5] * 3 + ti.u32(i)
        return v

    n, v = 1_000_000 if arch == "cpu" else 1_000, [1, 0, 0, 0, 0, 0]
    for i in range(n - 5, n):
        v[i % 5 + 1] = v[i % 5] * 3 + i
    for _ in range(10):
        assert run(n).to_list() == v
