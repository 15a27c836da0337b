"""Flow past a cylinder in a channel, by the lattice Boltzmann method, on any number of ranks.

    mpiexec -n 4 python -m taichi.examples.distributed.lbm --picture flow.png

The digest that it prints does not depend on the number of ranks, or on restarts.
"""

import argparse
import hashlib
import os
from typing import Annotated

import numpy as np

import taichi as ti

SPEED, RELAXATION, FORCE = 0.08, 1.85, 1e-6

# In this order, direction 8 - q is the opposite of direction q.
DIRECTIONS = [ti.Vector([x, y]) for x in (-1, 0, 1) for y in (-1, 0, 1)]
WEIGHTS = [(4 / 9, 1 / 9, 1 / 36)[direction.norm_sqr()] for direction in DIRECTIONS]
Shares = ti.types.vector(9, ti.f32)


@ti.func
def equilibrium(density: float, velocity: ti.math.vec2) -> Annotated[ti.Vector, Shares]:
    along = ti.Vector([velocity.dot(direction) for direction in DIRECTIONS])
    return (
        density * ti.Vector(WEIGHTS) * (1 + 3 * along + 4.5 * along**2 - 1.5 * velocity.norm_sqr())
    )


@ti.data_oriented
class Channel:
    """The ghost cells beyond its sides are the walls."""

    def __init__(self, grid: ti.distributed.Grid) -> None:
        self.grid = grid
        self.flow, self.spare = self.grid.field(Shares), self.grid.field(Shares)
        self.start(self.flow)

    @ti.func
    def is_solid(self, cell: ti.math.ivec2) -> bool:
        length, width = ti.static(self.grid.shape)
        from_centre = cell - ti.Vector([length // 4, width // 2 + 2])
        return (cell.y < 0) | (cell.y >= width) | (from_centre.norm_sqr() < (width // 12) ** 2)

    @ti.kernel
    def start(self, flow: ti.Template) -> None:
        for x, y in self.grid.cells:
            flow[x, y] = equilibrium(1, ti.math.vec2(SPEED, 0.02 * ti.sin(x / 30)))

    @ti.kernel
    def update(self, old: ti.Template, new: ti.Template, cells: ti.Template) -> None:
        for cell in ti.grouped(cells):
            shares = Shares(0)
            for q in ti.static(range(9)):
                source = cell - DIRECTIONS[q]
                shares[q] = ti.select(self.is_solid(source), old[cell][8 - q], old[source][q])
            density = shares.sum()
            velocity = ti.Matrix.cols(DIRECTIONS) @ shares / density + ti.math.vec2(FORCE, 0)
            shares += RELAXATION * (equilibrium(density, velocity) - shares)
            new[cell] = ti.select(self.is_solid(cell), ti.Vector(WEIGHTS), shares)

    def step(self) -> None:
        for cells in self.grid.overlap(self.flow):
            self.update(self.flow, self.spare, cells)
        self.flow, self.spare = self.spare, self.flow


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", type=int, nargs=2, default=(768, 256))
    parser.add_argument("--steps", type=int, default=5000, help="counted from the very start")
    parser.add_argument("--checkpoint", help="a file to go on from, if it exists, and to save to")
    parser.add_argument("--picture", help="a file for the speed in each cell")
    options = parser.parse_args()

    ti.distributed.init(fast_math=False)
    grid = ti.distributed.Grid(options.shape, periodic=(True, False))
    channel, done = Channel(grid), 0
    if options.checkpoint and os.path.exists(options.checkpoint):
        done = grid.load(options.checkpoint, flow=channel.flow)["steps"]
    while done < options.steps:
        channel.step()
        done += 1
    if options.checkpoint:
        grid.save(options.checkpoint, flow=channel.flow, steps=done)

    mass, flow = grid.sum(channel.flow).sum(), grid.gather(channel.flow)
    if flow is not None:  # Only rank 0 gathers it.
        print(f"{done} steps on {grid.split} ranks. Mass: {mass:.2f}.")
        print(f"Digest: {hashlib.sha256(flow.data).hexdigest()}")
        if options.picture:
            momentum = flow @ np.array([direction.to_list() for direction in DIRECTIONS])
            speed = np.linalg.norm(momentum, axis=-1)
            ti.tools.imwrite(speed / speed.max(), options.picture)


if __name__ == "__main__":
    main()
