"""Two galaxies collide: a serial loop inside a parallel one.

Every star pulls on every other.
"""

import taichi as ti
import taichi.math as tm

STARS, SIZE, DT, SUBSTEPS = 6000, 640, 0.004, 2
CORE_MASS, DISC_MASS, RADIUS, SOFTENING = 0.016, 0.003, 0.16, 0.02

ti.init()
position, velocity = (ti.Vector.field(2, float, STARS) for _ in range(2))
mass = ti.field(float, STARS)
light, pixels = (ti.Vector.field(3, float, (SIZE, SIZE)) for _ in range(2))


@ti.kernel
def form() -> None:
    for star in position:
        side, is_core = 1 - 2 * (star % 2), star < 2
        share, angle = 0.0 if is_core else 0.08 + 0.92 * ti.random(), 2 * tm.pi * ti.random()
        arm = RADIUS * share * tm.vec2(ti.cos(angle), ti.sin(angle))
        turning = ti.sqrt((CORE_MASS + DISC_MASS * share) / (arm.norm_sqr() + SOFTENING**2) ** 1.5)
        position[star] = side * tm.vec2(0.24, 0.16) + arm
        velocity[star] = side * tm.vec2(-0.11, 0.035) + turning * tm.vec2(-arm.y, arm.x)
        mass[star] = CORE_MASS if is_core else 2 * DISC_MASS / STARS


@ti.kernel
def step() -> None:
    for star in position:
        pull = tm.vec2(0)
        for other in range(STARS):
            span = position[other] - position[star]
            pull += mass[other] * span * ti.rsqrt(span.norm_sqr() + SOFTENING**2) ** 3
        velocity[star] += DT * pull
    for star in position:
        position[star] += DT * velocity[star]


@ti.kernel
def shine() -> None:
    for star in position:
        spot = (0.5 + 1.3 * position[star]) * SIZE
        if spot.min() > 3 and spot.max() < SIZE - 3:
            tint = tm.vec3(1.0, 0.5, 0.2) if star % 2 else tm.vec3(0.25, 0.55, 1.0)
            for near in ti.grouped(ti.ndrange((-2, 4), (-2, 4))):
                pixel = int(spot) + near
                light[pixel] += 0.6 * tint / (1 + (pixel - spot).norm_sqr()) ** 1.5
    for pixel in ti.grouped(light):
        pixels[pixel] = 1 - ti.exp(-light[pixel] - tm.vec3(0.01, 0.01, 0.04))
        light[pixel] *= 0.85


gui = ti.GUI("nbody", SIZE)
while gui.running:
    if gui.frame % 1000 == 0:
        form()
    for _ in range(SUBSTEPS):
        step()
    shine()
    gui.set_image(pixels)
    gui.show()
