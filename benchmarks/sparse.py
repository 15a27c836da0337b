"""What sparsity costs: stencils on full blocks beside the same on dense fields, and a huge map."""

import functools
import resource
import time
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np

import taichi as ti

ROUNDS = 30
GRIDS = [((128,) * 3, 8), ((256,) * 3, 8), ((256,) * 3, 16), ((256,) * 3, 4), ((2048,) * 2, 16)]


@ti.kernel
def fill(field: ti.template()):
    for cell in ti.grouped(ti.ndrange(*field.shape)):
        field[cell] = ti.sin(cell.sum())


@ti.kernel
def laplace(old: ti.template(), new: ti.template()):
    rank = ti.static(len(old.shape))
    for cell in ti.grouped(new):
        total = -2 * rank * old[cell]
        for axis in ti.static(range(rank)):
            total += old[cell + ti.Vector.unit(rank, axis)] + old[cell - ti.Vector.unit(rank, axis)]
        new[cell] = total


def blocked_field(shape: tuple[int, ...], side: int) -> Any:
    field, axes = ti.field(float), ti.axes(*range(len(shape)))
    ti.root.pointer(axes, [n // side for n in shape]).dense(axes, side).place(field)
    return field


def stencil(make: Callable[[], Any]) -> tuple[Callable[[], None], Any]:
    old, new = make(), make()
    fill(old)
    fill(new)
    laplace(old, new)
    return functools.partial(laplace, old, new), new


def compare_stencils(shape: tuple[int, ...], side: int) -> None:
    ti.init(offline_cache=False)
    dense, expected = stencil(lambda: ti.field(float, shape))
    sparse, found = stencil(lambda: blocked_field(shape, side))
    np.testing.assert_allclose(found.to_numpy(), expected.to_numpy(), atol=1e-5)
    times = [[timeit.timeit(step, number=3) / 3 for step in (dense, sparse)] for _ in range(ROUNDS)]
    plain, blocked = 1e3 * np.min(times, axis=0)
    name = f"{'x'.join(map(str, shape))} in blocks of {side}"
    print(f"{name:30}{plain:9.3f}{blocked:9.3f}{plain / blocked:8.2f}")


def create_map() -> None:
    ti.init(offline_cache=False)
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    distance, weight = ti.field(float), ti.field(float)
    ti.root.pointer(ti.ijk, (128, 128, 16)).dense(ti.ijk, 16).place(distance, weight)
    distance[1000, 1000, 100] = 1
    seconds = time.perf_counter() - start
    grown = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024
    print(f"A 2048x2048x256 map, with its first write compiled: {seconds:.3f} s, {grown:.1f} MiB")


if __name__ == "__main__":
    create_map()
    print(f"{'stencil, ms':30}{'dense':>9}{'sparse':>9}{'speed':>8}")
    for grid in GRIDS:
        compare_stencils(*grid)
