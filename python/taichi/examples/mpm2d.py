"""Layered sand pours over a stone: `ti.svd` as a material's law.

In the material point method, particles carry the matter and a grid resolves its collisions.
"""

import numpy as np

import taichi as ti
import taichi.math as tm

GRAINS, CELLS, DT, SUBSTEPS = 24_000, 96, 2.5e-4, 20
SHEAR, BULK, FRICTION, GRAVITY = 120, 240, 0.7, 9.8
STONE, STONE_RADIUS = tm.vec2(0.5, 0.36), 0.08

ti.init()
grains = ti.Struct.field(
    {"position": tm.vec2, "velocity": tm.vec2, "flow": tm.mat2, "strain": tm.mat2}, shape=GRAINS
)
grid = ti.Vector.field(3, float, (CELLS, CELLS))  # Momentum and mass.


@ti.kernel
def pile_up() -> None:
    for p in grains:
        position = tm.vec2(0.28 + 0.44 * ti.random(), 0.5 + 0.44 * p / GRAINS)
        grains[p].position, grains[p].velocity = position, tm.vec2(0)
        grains[p].flow, grains[p].strain = tm.mat2(0), tm.eye(2)


@ti.func
def weight(offset: tm.vec2) -> float:
    """A quadratic B-spline."""
    far = abs(offset)
    x, y = ti.select(far < 0.5, 0.75 - far**2, 0.5 * (1.5 - far) ** 2)
    return x * y


@ti.func
def slip(strain: tm.mat2) -> tuple[tm.mat2, tm.mat2]:
    """Sand bears no pull, and only as much shear as its pressure allows. Also gives the stress."""
    turn, stretch, back = ti.svd(strain)
    logs = ti.log(max(tm.vec2(stretch[0, 0], stretch[1, 1]), 1e-3))
    swell = min(logs.sum() / 2, 0)
    limit = -swell * FRICTION * BULK / SHEAR
    shear = tm.clamp((logs.x - logs.y) / 2, -limit, limit)
    kept = tm.mat2(ti.exp(swell + shear), 0, 0, ti.exp(swell - shear))
    stress = 2 * (BULK * swell * tm.eye(2) + SHEAR * tm.mat2(shear, 0, 0, -shear))
    return turn @ kept @ back.transpose(), turn @ stress @ turn.transpose()


@ti.kernel
def step() -> None:
    for cell in ti.grouped(grid):
        grid[cell] = 0
    for p in grains:
        grain = grains[p]
        grains[p].strain, stress = slip(grain.strain + DT * grain.flow @ grain.strain)
        push = grain.flow / CELLS - 4 * DT * CELLS * stress
        here = grain.position * CELLS
        for near in ti.static(ti.grouped(ti.ndrange(3, 3))):
            cell = int(here - 0.5) + near
            grid[cell] += weight(cell - here) * tm.vec3(grain.velocity + push @ (cell - here), 1)
    for cell in ti.grouped(grid):
        velocity = grid[cell].xy / max(grid[cell].z, 1e-9) - tm.vec2(0, DT * GRAVITY)
        outward = cell / CELLS - STONE
        if outward.norm() < STONE_RADIUS:
            velocity -= min(velocity.dot(outward), 0) * outward / (outward.norm_sqr() + 1e-9)
        grid[cell].xy = tm.vec2(0) if cell.min() < 3 or cell.max() > CELLS - 4 else velocity
    for p in grains:
        here, velocity, flow = grains[p].position * CELLS, tm.vec2(0), tm.mat2(0)
        for near in ti.static(ti.grouped(ti.ndrange(3, 3))):
            cell = int(here - 0.5) + near
            share = weight(cell - here) * grid[cell].xy
            velocity += share
            flow += 4 * CELLS * share.outer_product(cell - here)
        grains[p].position += DT * velocity
        grains[p].velocity, grains[p].flow = velocity, flow


LAYERS = np.array([0x2A9D8F, 0xF1E3C8, 0xE9C46A, 0xF4A261, 0xE76F51] * 2)
colors = LAYERS[np.arange(GRAINS) * len(LAYERS) // GRAINS]
gui = ti.GUI("mpm2d", 640, background_color=0x16222B)
while gui.running:
    if gui.frame % 300 == 0:
        pile_up()
    for _ in range(SUBSTEPS):
        step()
    gui.circle(STONE, 0x52616B, 640 * STONE_RADIUS)
    gui.circles(grains.position.to_numpy(), 2.2, colors)
    gui.show()
