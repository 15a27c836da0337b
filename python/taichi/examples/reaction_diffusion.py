"""Coral grows from two chemicals: a stencil, and a pair of fields that take turns.

This is the Gray-Scott model. Its rates change towards the edge, from stripes to spots.
"""

import taichi as ti
import taichi.math as tm

SIZE, SUBSTEPS = 512, 12
DIFFUSION = tm.vec2(0.21, 0.105)

ti.init()
even, odd = (ti.Vector.field(2, float, (SIZE, SIZE)) for _ in range(2))  # Food, and its eater.
pixels = ti.Vector.field(3, float, (SIZE, SIZE))


@ti.func
def at(field: ti.Template, i: int, j: int) -> ti.Vector:
    return field[i % SIZE, j % SIZE]


@ti.kernel
def sow() -> None:
    for i, j in even:
        even[i, j] = 1, 0
    for _ in range(60):
        x, y = int(SIZE * ti.random()), int(SIZE * ti.random())
        for i, j in ti.ndrange(10, 10):
            even[(x + i) % SIZE, (y + j) % SIZE] = 0.5, 0.3


@ti.kernel
def react(old: ti.Template, new: ti.Template) -> None:
    for i, j in old:
        around = at(old, i - 1, j) + at(old, i + 1, j) + at(old, i, j - 1) + at(old, i, j + 1)
        feed, kill = 0.037, 0.0595 + 0.014 * (tm.vec2(i, j) / SIZE - 0.5).norm_sqr()
        food, eater = old[i, j]
        meal = food * eater**2
        change = tm.vec2(feed * (1 - food) - meal, meal - (feed + kill) * eater)
        new[i, j] = old[i, j] + DIFFUSION * (around - 4 * old[i, j]) + change


@ti.kernel
def paint() -> None:
    for i, j in pixels:
        body = tm.smoothstep(0.1, 0.26, even[i, j].y)
        slope = at(even, i + 1, j - 1).y - at(even, i - 1, j + 1).y
        pixels[i, j] = tm.mix(tm.vec3(0.02, 0.16, 0.24), tm.vec3(1.0, 0.5, 0.4), body) + 1.6 * slope


sow()
gui = ti.GUI("reaction_diffusion", SIZE)
while gui.running:
    for _ in range(SUBSTEPS):
        react(even, odd)
        react(odd, even)
    paint()
    gui.set_image(pixels)
    gui.show()
