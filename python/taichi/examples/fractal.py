"""Newton's fractal: a loop that ends at a different time in each pixel.

Each pixel seeks a root of z^5 = 1, and takes the colour of the one that it finds.
"""

import taichi as ti
import taichi.math as tm

SIZE, DEGREE, MAX_STEPS, TOLERANCE = 640, 5, 48, 1e-3

ti.init()
pixels = ti.Vector.field(3, float, (SIZE, SIZE))


@ti.kernel
def paint(twist: float) -> None:
    for i, j in pixels:
        z = 2.6 * (tm.vec2(i, j) + 0.5) / SIZE - 1.3
        steps, error = 0.0, 1.0
        while steps < MAX_STEPS and error > TOLERANCE:
            power = z
            for _ in ti.static(range(DEGREE - 2)):
                power = tm.cmul(power, z)
            step = tm.cdiv(tm.cmul(power, z) - tm.vec2(1, 0), DEGREE * power)
            z -= tm.cmul(step, tm.vec2(1, twist))  # A complex step turns the picture into spirals.
            steps, error = steps + 1, step.norm()
        hue = 0.55 + 0.45 * ti.cos(ti.atan2(z.y, z.x) + tm.vec3(0.0, 1.0, 2.0))
        pixels[i, j] = hue * 1.5 * ti.exp(-0.055 * steps)


gui = ti.GUI("fractal", SIZE)
while gui.running:
    paint(0.45 * ti.sin(gui.frame / 100))
    gui.set_image(pixels)
    gui.show()
