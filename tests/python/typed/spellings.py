"""A program that mypy and pyright check, and test_editors.py runs.

Each `type: ignore` is a mistake that both must find: they fail on one that hides nothing.
"""

# pyright: reportUnnecessaryTypeIgnoreComment=true

import dataclasses
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
import taichi.math as tm

import taichi as ti

Quintet = Annotated[ti.Vector, ti.types.vector(5, ti.i32)]


@ti.dataclass
class Grain:
    at: tm.vec2
    tags: Quintet

    @ti.func
    def reach(self) -> ti.f32:
        return self.at.norm() + self.tags.sum()


@dataclasses.dataclass
class Line:
    cells: Annotated[ti.types.NDArray, ti.types.ndarray(ti.f32, 1, boundary="clamp")]
    gain: ti.f32


@ti.kernel
def scale(grid: ti.types.NDArray[ti.f32, Literal[2]], gain: ti.f32) -> ti.i64:
    for i, j in grid:
        grid[i, j] *= gain
    return ti.i64(grid.shape[0])


@ti.kernel
def shift(points: ti.types.NDArray[tm.vec2], by: tm.vec2) -> None:
    for i in points:
        points[i] += 2 * by.yx


@ti.kernel
def count(cells: ti.types.NDArray[Any, Literal[1]], more: ti.types.NDArray) -> int:
    return cells.shape[0] + more.shape[0]


@ti.kernel
def measure(grain: Grain, extra: Quintet) -> tuple[ti.f32, Quintet]:
    doubled: Quintet = 2.5 * extra
    return grain.reach(), doubled


@ti.kernel
def beyond(line: Line, at: Annotated[int, "a note of another library"]) -> float:
    return line.gain * line.cells[at]


@ti.data_oriented
class Square:
    def __init__(self) -> None:
        self.x = ti.field(ti.f32, (), needs_grad=True)

    @ti.kernel
    def into(self, y: ti.Template, gain: float) -> None:
        y[None] = gain * self.x[None] ** 2


def run() -> None:
    grid = np.ones((3, 2), np.float32)
    assert scale(grid, 2.5) == 3 and grid.sum() == 15

    points = tm.vec2.ndarray(2)
    shift(points, ti.Vector([1, 2]))
    assert points[1].to_list() == [4, 2]
    assert count(np.zeros(2, np.int8), grid) == 5

    ones = ti.Vector([1] * 5)
    reach, doubled = measure(Grain(tm.vec2(3, 4), tags=ones), ones)
    assert (reach, doubled.to_list()) == (10, [2] * 5)
    assert beyond(Line(np.arange(4, dtype=np.float32), 2), 100) == 6
    assert ti.field(Grain, 2).shape == tm.mat2.field(shape=2).shape

    square, y = Square(), ti.field(ti.f32, (), needs_grad=True)
    square.x[None], y.grad[None] = 3, 1
    square.into(y, 2)
    square.into.grad(y, 2)
    assert (y[None], square.x.grad[None]) == (18, 12)

    if TYPE_CHECKING:
        scale(grid, "much")  # type: ignore[arg-type]
        scale(grid, 1).upper()  # type: ignore[attr-defined]
        scale.grad(grid)  # type: ignore[call-arg]
        square.into.grad(y, "much")  # type: ignore[arg-type]
        Grain(tm.vec2(0), ones).reach(1)  # type: ignore[call-arg]
        Grain(tm.vec2(0), tag=ones)  # type: ignore[call-arg]
        ti.ui.Window("a", (8, 8)).get_canvass()  # type: ignore[attr-defined]
        ti.feild(ti.f32)  # type: ignore[attr-defined]
