"""Programs that any Taichi 1.7.4 runs. Each gives a step to time, and the field it computes."""

import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import taichi as ti

Workload = tuple[Callable[[], None], Any]


def random_field(dtype: Any, shape: tuple[int, ...]) -> Any:
    field = ti.field(dtype, shape)
    field.from_numpy(np.random.default_rng(0).random(field.to_numpy().shape, np.float32))
    return field


def vortex_street() -> Workload:
    """The demo: nine components a cell, and neighbours that are clamped or wrapped."""
    demo = runpy.run_path(
        str(Path(__file__).parents[1] / "python/taichi/examples/vortex_street.py")
    )
    old, new = (ti.Vector.field(9, float, (demo["WIDTH"], demo["HEIGHT"])) for _ in range(2))
    demo["start"](old)

    def step() -> None:
        demo["step"](old, new)
        demo["step"](new, old)

    return step, old


def heat() -> Workload:
    """A seven-point stencil."""
    n = 128
    old, new = random_field(float, (n, n, n)), ti.field(float, (n, n, n))

    @ti.kernel
    def diffuse():
        for cell in ti.grouped(ti.ndrange((1, n - 1), (1, n - 1), (1, n - 1))):
            around = 0.0
            for axis in ti.static(range(3)):
                around += old[cell + ti.Vector.unit(3, axis)] + old[cell - ti.Vector.unit(3, axis)]
            new[cell] = 0.4 * old[cell] + 0.1 * around

    return diffuse, new


def newton() -> Workload:
    """Newton's method for the cube roots of one: a loop whose length differs between pixels."""
    n = 768
    shade = ti.field(float, (n, n))

    @ti.kernel
    def iterate():
        for i, j in shade:
            z, change, steps = (ti.math.vec2(i, j) + 0.5) / n * 4 - 2, 1.0, 0
            while change > 1e-6 and steps < 50:
                square = ti.math.cmul(z, z)
                move = ti.math.cdiv(ti.math.cmul(square, z) - ti.math.vec2(1, 0), 3 * square)
                z, change, steps = z - move, move.norm_sqr(), steps + 1
            shade[i, j] = steps

    return iterate, shade


def waves() -> Workload:
    """Damped ripples from eight sources: sin, exp and sqrt."""
    n = 512
    sources, height = random_field(ti.math.vec2, (8,)), ti.field(float, (n, n))

    @ti.kernel
    def superpose():
        for i, j in height:
            total = 0.0
            for k in range(8):
                distance = (ti.math.vec2(i, j) / n - sources[k]).norm()
                total += ti.sin(60 * distance) * ti.exp(-3 * distance)
            height[i, j] = total

    return superpose, height


def deposit() -> Workload:
    """Particles spread their mass over a grid: atomic adds that collide."""
    n = 256
    particles, mass = random_field(ti.math.vec2, (500_000,)), ti.field(float, (n + 1, n + 1))

    @ti.kernel
    def spread():
        for p in particles:
            at = particles[p] * (n - 0.001)
            for corner in ti.static(ti.grouped(ti.ndrange(2, 2))):
                share = 1 - abs(at - int(at) - corner)
                mass[int(at) + corner] += share.x * share.y

    return spread, mass


def inertia() -> Workload:
    """A sum of outer products: nine reductions."""
    points, tensor = random_field(ti.math.vec3, (500_000,)), ti.field(ti.math.mat3, ())

    @ti.kernel
    def add_up():
        tensor[None] = 0
        for p in points:
            tensor[None] += points[p].outer_product(points[p])

    return add_up, tensor


def shuffle() -> Workload:
    """Nothing but a gather, which SIMD cannot help."""
    n = 1 << 20
    values, order, out = random_field(float, (n,)), ti.field(int, n), ti.field(float, n)
    order.from_numpy(np.random.default_rng(0).permutation(n).astype(np.int32))

    @ti.kernel
    def permute():
        for i in out:
            out[i] = values[order[i]]

    return permute, out


WORKLOADS = {w.__name__: w for w in (vortex_street, heat, newton, waves, deposit, inertia, shuffle)}
