"""A rubber ring squeezes between pegs: small matrices, and a mesh from NumPy.

Each triangle is a finite element of neo-Hookean rubber, and glows as it is strained.
"""

import numpy as np

import taichi as ti
import taichi.math as tm

SPOKES, LAYERS, DT, SUBSTEPS = 60, 5, 1e-4, 60
SHEAR, BULK, GRAVITY, DRAG = 45, 150, 9.8, 0.6
PEGS, PEG_RADIUS = [tm.vec2(0.22, 0.42), tm.vec2(0.8, 0.36)], 0.09

angles, radii = np.meshgrid(np.arange(SPOKES) * 2 * np.pi / SPOKES, np.linspace(0.17, 0.29, LAYERS))
ring = np.stack([0.5 + radii * np.cos(angles), 0.8 + radii * np.sin(angles)], -1).reshape(-1, 2)
here = np.arange(len(ring), dtype=np.int32).reshape(LAYERS, SPOKES)
ahead = np.roll(here, -1, 1)
halves = [here[:-1], here[1:], ahead[1:]], [here[:-1], ahead[1:], ahead[:-1]]
mesh = np.concatenate([np.stack(half, -1).reshape(-1, 3) for half in halves])

ti.init()
position, velocity, rest = (ti.Vector.field(2, float, len(ring)) for _ in range(3))
triangles, color = ti.Vector.field(3, int, len(mesh)), ti.Vector.field(3, float, len(mesh))
rest.from_numpy(ring)
triangles.from_numpy(mesh)
NODE_MASS = np.pi * (0.29**2 - 0.17**2) / len(ring)


@ti.func
def sides(points: ti.Template, a: int, b: int, c: int) -> ti.Matrix:
    return ti.Matrix.cols([points[a] - points[c], points[b] - points[c]])


@ti.kernel
def step() -> None:
    for t in triangles:
        a, b, c = triangles[t]
        unstrained = sides(rest, a, b, c)
        strain = sides(position, a, b, c) @ unstrained.inverse()
        cofactor = tm.mat2(strain[1, 1], -strain[1, 0], -strain[0, 1], strain[0, 0])
        stress = SHEAR * (strain - cofactor) + BULK * (strain.determinant() - 1) * cofactor
        area = unstrained.determinant() / 2
        kicks = -DT * area / NODE_MASS * stress @ unstrained.inverse().transpose()
        velocity[a] += kicks[:, 0]
        velocity[b] += kicks[:, 1]
        velocity[c] -= kicks[:, 0] + kicks[:, 1]
        heat = ti.tanh(2.5 * (strain - cofactor).norm())
        color[t] = tm.mix(tm.vec3(0.3, 0.15, 0.6), tm.vec3(1.3, 0.85, 0.2), heat)
    for p in position:
        velocity[p] -= DT * (tm.vec2(0, GRAVITY) + DRAG * velocity[p])
        for peg in ti.static(PEGS):
            if tm.distance(position[p], peg) < PEG_RADIUS:
                outward = (position[p] - peg).normalized()
                velocity[p] -= min(velocity[p].dot(outward), 0) * outward
        if position[p].y < 0.01:
            velocity[p].y = max(velocity[p].y, 0)
        position[p] += DT * velocity[p]


gui = ti.GUI("fem", 640, background_color=0x14121F)
while gui.running:
    if gui.frame % 300 == 0:
        position.copy_from(rest)
        velocity.fill(0)
    for _ in range(SUBSTEPS):
        step()
    a, b, c = position.to_numpy()[mesh.T]
    gui.triangles(a, b, c, ti.rgb_to_hex(color.to_numpy().T))
    gui.lines(np.concatenate([a, b, c]), np.concatenate([b, c, a]), 0.8, 0x14121F)
    gui.circles(np.array(PEGS), 640 * PEG_RADIUS, 0x5B6078)
    gui.show()
