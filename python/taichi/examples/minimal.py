"""Two sets of ripples cross: a field, a kernel and a window."""

import taichi as ti
import taichi.math as tm

SIZE = 512

ti.init()
pixels = ti.Vector.field(3, float, (SIZE, SIZE))


@ti.kernel
def paint(time: float) -> None:
    for i, j in pixels:  # The outermost loop of a kernel runs in parallel.
        here = tm.vec2(i, j) / SIZE
        height = ti.sin(50 * tm.distance(here, tm.vec2(0.3, 0.35)) - time)
        height += ti.sin(50 * tm.distance(here, tm.vec2(0.7, 0.65)) - time)
        pixels[i, j] = 0.5 + 0.5 * ti.cos(0.55 * height + tm.vec3(2.3, 1.5, 1.0))


gui = ti.GUI("minimal", SIZE)
while gui.running:
    paint(gui.frame / 15)
    gui.set_image(pixels)
    gui.show()
