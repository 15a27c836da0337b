"""Coloured smoke rises and curls: one template kernel for fields of any type.

This is Stam's stable fluid. Hold the mouse button to add smoke.
"""

from typing import Any

import taichi as ti
import taichi.math as tm

SIZE, SWEEPS, BUOYANCY, SWIRL = 448, 20, 0.04, 0.15

ti.init()
velocity, next_velocity = (ti.Vector.field(2, float, (SIZE, SIZE)) for _ in range(2))
dye, next_dye, pixels = (ti.Vector.field(3, float, (SIZE, SIZE)) for _ in range(3))
pressure, next_pressure, outflow, spin = (ti.field(float, (SIZE, SIZE)) for _ in range(4))


@ti.func
def at(field: ti.Template, i: int, j: int) -> Any:
    return field[tm.clamp(i, 0, SIZE - 1), tm.clamp(j, 0, SIZE - 1)]


@ti.func
def slopes(field: ti.Template, i: int, j: int) -> tuple[Any, Any]:
    across, up = (
        at(field, i + 1, j) - at(field, i - 1, j),
        at(field, i, j + 1) - at(field, i, j - 1),
    )
    return across / 2, up / 2


@ti.kernel
def advect(flow: ti.Template, old: ti.Template, new: ti.Template) -> None:
    for x, y in new:
        source = tm.vec2(x, y) - flow[x, y]
        i, j = ti.floor(source, int)
        share = tm.fract(source)
        below = tm.mix(at(old, i, j), at(old, i + 1, j), share.x)
        above = tm.mix(at(old, i, j + 1), at(old, i + 1, j + 1), share.x)
        new[x, y] = 0.997 * tm.mix(below, above, share.y)


@ti.kernel
def emit(x: float, y: float, color: tm.vec3) -> None:
    for i, j in dye:
        if tm.distance(tm.vec2(i, j) / SIZE, tm.vec2(x, y)) < 0.035:
            dye[i, j] = color * (0.5 + ti.random())


@ti.kernel
def push() -> None:
    for i, j in spin:
        across, up = slopes(next_velocity, i, j)
        spin[i, j] = across.y - up.x
    for i, j in velocity:
        inward = tm.vec2(slopes(spin, i, j)).normalized(1e-6)
        force = SWIRL * abs(spin[i, j]) * tm.vec2(inward.y, -inward.x)  # Keeps small eddies alive.
        force.y += BUOYANCY * next_dye[i, j].sum()
        is_wall = min(i, j) == 0 or max(i, j) == SIZE - 1
        velocity[i, j] = tm.vec2(0) if is_wall else next_velocity[i, j] + force
        dye[i, j] = next_dye[i, j]
        pixels[i, j] = 1 - ti.exp(-1.8 * dye[i, j] - tm.vec3(0.02, 0.02, 0.05))
    for i, j in outflow:
        across, up = slopes(velocity, i, j)
        outflow[i, j] = across.x + up.y


@ti.kernel
def relax(old: ti.Template, new: ti.Template) -> None:
    for i, j in new:
        around = at(old, i - 1, j) + at(old, i + 1, j) + at(old, i, j - 1) + at(old, i, j + 1)
        new[i, j] = (around - outflow[i, j]) / 4.001


@ti.kernel
def project() -> None:
    for i, j in velocity:
        velocity[i, j] -= tm.vec2(slopes(pressure, i, j))


gui = ti.GUI("smoke", SIZE)
while gui.running:
    emit(0.3, 0.08, tm.vec3(1.5, 0.25, 0.1))
    emit(0.5, 0.12, tm.vec3(1.0, 0.7, 0.1))
    emit(0.7, 0.08, tm.vec3(0.1, 0.55, 1.3))
    gui.get_event(gui.PRESS)
    if gui.is_pressed(gui.LMB):
        x, y = gui.get_cursor_pos()
        emit(x, y, tm.vec3(1))
    advect(velocity, velocity, next_velocity)
    advect(velocity, dye, next_dye)
    push()
    for _ in range(SWEEPS):
        relax(pressure, next_pressure)
        relax(next_pressure, pressure)
    project()
    gui.set_image(pixels)
    gui.show()
