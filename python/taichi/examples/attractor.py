"""Clifford's strange attractor: a histogram that all threads add to.

`+=` on a field is atomic, so the orbits need no lock.
"""

import taichi as ti
import taichi.math as tm

SIZE, ORBITS, STEPS, SETTLING = 640, 20_000, 120, 20

ti.init()
visits = ti.field(float, (SIZE, SIZE))
pixels = ti.Vector.field(3, float, (SIZE, SIZE))


@ti.kernel
def wander(a: float, b: float, c: float, d: float) -> None:
    for _ in range(ORBITS):
        x, y = ti.random(), ti.random()
        for step in range(STEPS):
            x, y = ti.sin(a * y) + c * ti.cos(a * x), ti.sin(b * x) + d * ti.cos(b * y)
            if step >= SETTLING:
                visits[int(SIZE * (0.5 + 0.47 * tm.vec2(x / (1 + c), y / (1 + d))))] += 1


@ti.kernel
def develop() -> None:
    for i, j in visits:
        exposure = visits[i, j] * tm.vec3(0.030, 0.012, 0.005) + tm.vec3(0.02, 0.02, 0.06)
        pixels[i, j] = 1 - ti.exp(-exposure)
        visits[i, j] *= 0.7


gui = ti.GUI("attractor", SIZE)
while gui.running:
    wander(-1.4 + 0.1 * ti.sin(gui.frame / 400), 1.6, 1.0, 0.7)
    develop()
    gui.set_image(pixels)
    gui.show()
