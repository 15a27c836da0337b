"""A wave breaks in a tank: `ti.grouped` indices for any number of axes.

This is the material point method for a liquid, drawn from back to front.
"""

import numpy as np

import taichi as ti
import taichi.math as tm

AXES, DROPS, CELLS, DT, SUBSTEPS = 3, 36_000, 40, 6e-4, 10
STIFFNESS, GRAVITY, WALL = 120, 9.8, 2
VIEW = ti.Matrix([[0.52, 0, -0.38], [-0.15, 0.59, -0.2], [0.55, 0.39, 0.74]])

ti.init()
Vector, Matrix = ti.types.vector(AXES, float), ti.types.matrix(AXES, AXES, float)
position, velocity = Vector.field(shape=DROPS), Vector.field(shape=DROPS)
flow, volume = Matrix.field(shape=DROPS), ti.field(float, DROPS)
Parcel = ti.types.vector(AXES + 1, float)  # Momentum and mass.
grid = Parcel.field(shape=(CELLS,) * AXES)
seen, color = (ti.Vector.field(3, float, DROPS) for _ in range(2))


@ti.kernel
def fill() -> None:
    for p in position:
        anywhere = Vector([ti.random() for _ in range(AXES)])
        position[p] = 0.07 + anywhere * tm.vec3(0.35, 0.8, 0.5)
        velocity[p], flow[p], volume[p] = Vector(0), Matrix(0), 1


@ti.func
def weight(offset: ti.Vector) -> float:
    product = 1.0
    for axis in ti.static(range(AXES)):
        far = abs(offset[axis])
        product *= 0.75 - far**2 if far < 0.5 else 0.5 * (1.5 - far) ** 2
    return product


@ti.kernel
def step() -> None:
    for cell in ti.grouped(grid):
        grid[cell] = 0
    for p in position:
        pressure = STIFFNESS * (1 - volume[p])
        push, here = flow[p] / CELLS + 4 * DT * CELLS * pressure * tm.eye(AXES), position[p] * CELLS
        for near in ti.static(ti.grouped(ti.ndrange(*[3] * AXES))):
            cell = int(here - 0.5) + near
            grid[cell] += weight(cell - here) * Parcel(velocity[p] + push @ (cell - here), 1)
    for cell in ti.grouped(grid):
        speed = grid[cell][:AXES] / max(grid[cell][AXES], 1e-9)
        speed.y -= DT * GRAVITY
        leaves = ti.select(speed < 0, cell <= WALL, cell >= CELLS - WALL)
        grid[cell][:AXES] = ti.select(leaves, Vector(0), speed)
    for p in position:
        here, speed, gradient = position[p] * CELLS, Vector(0), Matrix(0)
        for near in ti.static(ti.grouped(ti.ndrange(*[3] * AXES))):
            cell = int(here - 0.5) + near
            share = weight(cell - here) * grid[cell][:AXES]
            speed += share
            gradient += 4 * CELLS * share.outer_product(cell - here)
        position[p] = tm.clamp(position[p] + DT * speed, 1 / CELLS, 1 - 1.6 / CELLS)
        velocity[p], flow[p] = speed, gradient
        volume[p] = min(volume[p] * (1 + DT * gradient.trace()), 1)


@ti.kernel
def look() -> None:
    for p in position:
        seen[p] = VIEW @ (position[p] - 0.5) + 0.5
        brightness = 0.25 + 0.1 * velocity[p].norm() + 0.75 * position[p].y + 0.15 * (p % 7) / 7
        color[p] = min(brightness, 1) ** tm.vec3(3.5, 1.3, 0.6)


corners = np.array(list(np.ndindex(2, 2, 2)))
edges = np.array(
    [(a, b) for a in corners for b in corners if (b - a).min() >= 0 and sum(b - a) == 1]
)
tank = (0.92 * (edges - 0.5) @ VIEW.to_numpy().T + 0.5)[..., :2]
gui = ti.GUI("mpm3d", 640, background_color=0x0B1320)
while gui.running:
    if gui.frame % 400 == 0:
        fill()
    for _ in range(SUBSTEPS):
        step()
    look()
    points = seen.to_numpy()
    order = points[:, 2].argsort()
    gui.lines(tank[:, 0], tank[:, 1], 1.5, 0x3A4A63)
    gui.circles(points[order, :2], 2.4, ti.rgb_to_hex(color.to_numpy()[order].T))
    gui.show()
