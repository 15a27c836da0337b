"""Five programs in Taichi, and their inputs. kernels.cu has the same five in CUDA."""

from collections.abc import Callable
from typing import Any

import numpy as np

import taichi as ti

Program = tuple[Callable[[], None], Any]  # A step, and the field with its result.

DIRECTIONS = [(k, k // 3 - 1, k % 3 - 1) for k in range(9)]


def field_of(array: np.ndarray, components: int = 0) -> Any:
    if components:
        field = ti.Vector.field(components, ti.f32, array.shape[:-1])
    else:
        field = ti.field(ti.f32, array.shape)
    field.from_numpy(array)
    return field


def saxpy(data: np.ndarray) -> Program:
    x, y = field_of(data), field_of(data)

    @ti.kernel
    def step(a: ti.f32):
        for i in y:
            y[i] = a * x[i] + y[i]

    return lambda: step(0.5), y


def reduction(data: np.ndarray) -> Program:
    x, total = field_of(data), ti.field(ti.f32, ())

    @ti.kernel
    def step():
        for i in x:
            total[None] += x[i]

    return step, total


def stencil(data: np.ndarray) -> Program:
    old, new = field_of(data), field_of(data)
    n = len(data)

    @ti.kernel
    def step():
        for i, j in ti.ndrange((1, n - 1), (1, n - 1)):
            new[i, j] = 0.25 * (old[i - 1, j] + old[i + 1, j] + old[i, j - 1] + old[i, j + 1])

    return step, new


def nbody(data: np.ndarray) -> Program:
    bodies, pulls = field_of(data, 4), field_of(data, 4)
    n = len(data)

    @ti.kernel
    def step():
        for i in bodies:
            here = bodies[i].xyz
            pull = ti.math.vec3(0)
            for j in range(n):
                other = bodies[j]
                apart = other.xyz - here
                inverse = ti.rsqrt(apart.norm_sqr() + 0.01)
                pull += other.w * inverse * inverse * inverse * apart
            pulls[i] = ti.math.vec4(pull, 0)

    return step, pulls


def lbm(data: np.ndarray) -> Program:
    """D2Q9 on a torus, with a plane for each direction."""
    old, new = field_of(data), field_of(data)
    n = data.shape[1]

    @ti.kernel
    def step():
        for i, j in ti.ndrange(n, n):
            f = ti.Vector.zero(ti.f32, 9)
            density, flow = 0.0, ti.math.vec2(0)
            for k, x, y in ti.static(DIRECTIONS):
                f[k] = old[k, (i - x) % n, (j - y) % n]
                density += f[k]
                flow += f[k] * ti.math.vec2(x, y)
            flow *= 1 / density
            for k, x, y in ti.static(DIRECTIONS):
                weight = (1 / 6 if x else 2 / 3) * (1 / 6 if y else 2 / 3)
                along = x * flow.x + y * flow.y
                rest = weight * density * (1 + 3 * along + 4.5 * along**2 - 1.5 * flow.norm_sqr())
                new[k, i, j] = f[k] + 1.2 * (rest - f[k])

    return step, new


# The program, the shape of its input, and how many times a step moves those bytes if memory is
# what bounds it. `side` is a power of two.
def table(side: int) -> dict[str, tuple[Callable[[np.ndarray], Program], tuple[int, ...], int]]:
    return {
        "saxpy": (saxpy, (side * side,), 3),
        "reduction": (reduction, (side * side,), 1),
        "stencil": (stencil, (side, side), 2),
        "nbody": (nbody, (8 * side, 4), 0),
        "lbm": (lbm, (9, side // 2, side // 2), 2),
    }


def input_of(shape: tuple[int, ...]) -> np.ndarray:
    return np.random.default_rng(0).random(shape, np.float32) + np.float32(0.5)
