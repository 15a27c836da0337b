"""A cloth falls over a ball: springs that `ti.static` unrolls."""

import numpy as np

import taichi as ti
import taichi.math as tm

KNOTS, SPACING, DT, SUBSTEPS = 72, 1 / 71, 2.5e-4, 40
STIFFNESS, DAMPING, DRAG, GRAVITY, BALL = 6e5, 120, 1.2, 4, 0.22
SPRINGS = [tm.ivec2(i, j) for i in (-1, 0, 1) for j in (-1, 0, 1) if i or j]
VIEW = ti.Matrix([[0.88, 0, -0.47], [-0.2, 0.9, -0.38], [0.43, 0.43, 0.79]])

ti.init()
position, velocity, kick = (ti.Vector.field(3, float, (KNOTS, KNOTS)) for _ in range(3))
corners = ti.Matrix.field(4, 3, float, (KNOTS - 1, KNOTS - 1))
color = ti.Vector.field(3, float, (KNOTS - 1, KNOTS - 1))


@ti.kernel
def spread() -> None:
    for i, j in position:
        position[i, j] = SPACING * i - 0.5, 0.3 + 0.002 * ti.random(), SPACING * j - 0.5
        velocity[i, j] = 0


@ti.kernel
def step() -> None:
    for knot in ti.grouped(position):
        force = tm.vec3(0, -GRAVITY, 0) - DRAG * velocity[knot]
        for spring in ti.static(SPRINGS):
            other = knot + spring
            if other.min() >= 0 and other.max() < KNOTS:
                span = position[other] - position[knot]
                along, stretch = span.normalized(), span.norm() - SPACING * spring.norm()
                parting = (velocity[other] - velocity[knot]).dot(along)
                stiffness = STIFFNESS / 30 if spring.all() else STIFFNESS
                force += (stiffness * stretch + DAMPING * parting) * along
        kick[knot] = force
    for knot in ti.grouped(position):
        velocity[knot] += DT * kick[knot]
        if position[knot].norm() < BALL:
            outward = position[knot].normalized()
            velocity[knot] = 0.98 * velocity[knot] - min(velocity[knot].dot(outward), 0) * outward
        position[knot] += DT * velocity[knot]


@ti.kernel
def look() -> None:
    for i, j in corners:
        a, b, c, d = position[i, j], position[i + 1, j], position[i + 1, j + 1], position[i, j + 1]
        corners[i, j] = ti.Matrix.rows([1.15 * VIEW @ p + (0.5, 0.6, 0) for p in (a, b, c, d)])
        light = abs((c - a).cross(d - b).normalized().dot(tm.vec3(-0.2, 0.7, 0.68)))
        stripes = ((i + 4) // 8 % 2 + (j + 4) // 8 % 2) / 2
        color[i, j] = tm.mix(tm.vec3(1, 0.96, 0.9), tm.vec3(0.85, 0.15, 0.2), stripes)
        color[i, j] *= 0.3 + 0.7 * light


gui = ti.GUI("cloth", 640, background_color=0x1B2A35)
while gui.running:
    if gui.frame % 300 == 0:
        spread()
    for _ in range(SUBSTEPS):
        step()
    look()
    quads = corners.to_numpy().reshape(-1, 4, 3)
    order = quads[:, :, 2].sum(1).argsort()  # From back to front.
    triangles = quads[order][:, [(0, 1, 2), (0, 2, 3)], :2].reshape(-1, 3, 2)
    colors = ti.rgb_to_hex(color.to_numpy().reshape(-1, 3)[order].T)
    gui.triangles(triangles[:, 0], triangles[:, 1], triangles[:, 2], np.repeat(colors, 2))
    gui.show()
