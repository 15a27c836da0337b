"""A stream sheds vortices behind a cylinder: a vector of nine numbers in each cell.

This is the lattice Boltzmann method. With `--picture` it opens no window, and reports its speed.
"""

import argparse
import sys
import time
from typing import TYPE_CHECKING

import taichi as ti

# The benchmarks run this file on Taichi 1.7.4 too, which has only the second spellings,
# and refuses `-> None` on a kernel.
if TYPE_CHECKING:
    Template = ti.Template
    Shares = ti.Vector
else:
    Template = ti.template()
    Shares = ti.types.vector(9, float)

WIDTH, HEIGHT, RADIUS = 640, 192, 14
SPEED, REYNOLDS = 0.1, 180
RELAXATION = 1 / (3 * SPEED * 2 * RADIUS / REYNOLDS + 0.5)

# In this order, direction 8 - q is the opposite of direction q.
DIRECTIONS = [ti.Vector([x, y]) for x in (-1, 0, 1) for y in (-1, 0, 1)]
WEIGHTS = [(4 / 9, 1 / 9, 1 / 36)[direction.norm_sqr()] for direction in DIRECTIONS]


@ti.func
def is_solid(cell: ti.math.ivec2) -> bool:
    # Off centre, so that the wake need not wait for rounding errors to upset it.
    return (cell - ti.Vector([WIDTH // 6, HEIGHT // 2 + 3])).norm_sqr() < RADIUS**2


@ti.func
def equilibrium(density: float, velocity: ti.math.vec2) -> Shares:
    along = ti.Vector([velocity.dot(direction) for direction in DIRECTIONS])
    return (
        density * ti.Vector(WEIGHTS) * (1 + 3 * along + 4.5 * along**2 - 1.5 * velocity.norm_sqr())
    )


@ti.func
def velocity_of(shares: Shares) -> ti.math.vec2:
    return ti.Matrix.cols(DIRECTIONS) @ shares / shares.sum()


@ti.kernel
def start(flow: Template):  # type: ignore[no-untyped-def]
    for x, y in flow:
        flow[x, y] = equilibrium(1, ti.math.vec2(SPEED, 0.03 * ti.sin(x / 40)))


@ti.kernel
def step(old: Template, new: Template):  # type: ignore[no-untyped-def]
    for x, y in new:
        cell = ti.Vector([x, y])
        shares = old[cell]
        for q in ti.static(range(9)):
            source = cell - DIRECTIONS[q]
            arriving = old[ti.math.clamp(source.x, 0, WIDTH - 1), source.y % HEIGHT][q]
            shares[q] = old[cell][8 - q] if is_solid(source) else arriving
        shares += RELAXATION * (equilibrium(shares.sum(), velocity_of(shares)) - shares)
        if x == 0 or is_solid(cell):
            shares = equilibrium(1, ti.math.vec2(SPEED if x == 0 else 0, 0))
        elif x == WIDTH - 1:
            shares = equilibrium(1, velocity_of(old[x - 1, y]))
        new[cell] = shares


@ti.kernel
def paint(flow: Template, picture: Template):  # type: ignore[no-untyped-def]
    for x, y in ti.ndrange((1, WIDTH - 1), (1, HEIGHT - 1)):
        across = velocity_of(flow[x + 1, y]) - velocity_of(flow[x - 1, y])
        upward = velocity_of(flow[x, y + 1]) - velocity_of(flow[x, y - 1])
        spin = ti.tanh(70 * (across.y - upward.x))
        ink = ti.math.vec3(0.1, 0.65, 0.85) if spin > 0 else ti.math.vec3(0.9, 0.55, 0.15)
        picture[x, y] = ti.math.vec3(0.2) if is_solid(ti.Vector([x, y])) else 1 - abs(spin) * ink


def watch(old: ti.Field, new: ti.Field, picture: ti.Field) -> None:
    gui = ti.GUI("vortex_street", (WIDTH, HEIGHT))
    while gui.running:
        for _ in range(15):
            step(old, new)
            step(new, old)
        paint(old, picture)
        gui.set_image(picture)
        gui.show()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picture", help="a file for the last frame")
    parser.add_argument("--steps", type=int, default=12_000, help="before that frame")
    options = parser.parse_args()

    ti.init()
    old, new = (ti.Vector.field(9, float, (WIDTH, HEIGHT)) for _ in range(2))
    picture = ti.Vector.field(3, float, (WIDTH, HEIGHT))
    start(old)
    if not options.picture:
        watch(old, new, picture)
        return
    began = time.perf_counter()
    for done in range(1, options.steps + 1):
        step(old, new)
        old, new = new, old
        if done % 200 == 0 or done == options.steps:
            bar = "#" * (40 * done // options.steps)
            print(f"\r[{bar:40}] step {done} of {options.steps}", end="", file=sys.stderr)
    rate = options.steps * WIDTH * HEIGHT / (time.perf_counter() - began)
    print(file=sys.stderr)

    paint(old, picture)
    ti.tools.imwrite(picture, options.picture)
    print(f"{rate / 1e6:.0f} million cell updates a second. The picture is in {options.picture}.")


if __name__ == "__main__":
    main()
