"""A drone maps hills from depth scans: a sparse map that exports to C.

Each voxel near the ground holds its signed distance from it, averaged over the scans (a TSDF).
`ti export tsdf_map.py` makes a C library of the marked kernels, the fields and the tree.
"""

from typing import Literal

import taichi as ti
import taichi.math as tm

VOXEL, BAND = 0.05, 0.2  # Metres. Distances are kept within the band.
WIDTH, HEIGHT, FOCUS = 160, 120, 140.0  # Of a scan, in pixels.
SIZE = 640

ti.init()
distance, weight = ti.field(float), ti.field(float)
world = ti.root.pointer(ti.ijk, (32, 32, 4))
blocks = world.pointer(ti.ijk, 8)
blocks.dense(ti.ijk, 8).place(distance, weight, offset=(-1024, -1024, 0))  # 2048 x 2048 x 256


Distances = ti.types.NDArray[ti.f32, Literal[2]]
Picture = ti.types.NDArray[tm.vec3, Literal[2]]


@ti.dataclass
class Pose:
    position: tm.vec3
    rotation: tm.mat3  # From the camera to the world.


@ti.func
def ray(pose: Pose, u: int, v: int) -> tm.vec3:
    return pose.rotation @ tm.vec3((u - WIDTH / 2) / FOCUS, (v - HEIGHT / 2) / FOCUS, 1)


@ti.aot.export
@ti.kernel
def fly(frame: int) -> Pose:
    """Where the drone is, on a spiral."""
    turn = 0.9 * ti.sqrt(frame + 1.0)
    c, s = ti.cos(turn), ti.sin(turn)
    return Pose(tm.vec3(0.8 * turn * c, 0.8 * turn * s, 9), tm.mat3(c, s, 0, s, -c, 0, 0, 0, -1))


@ti.aot.export
@ti.kernel
def sense(pose: Pose, depth: Distances) -> None:
    """Stands in for a depth camera of 160 x 120 pixels."""
    for u, v in depth:
        reach = 0.0
        for _ in range(16):
            x, y, z = pose.position + reach * ray(pose, u, v)
            ground = 3 + ti.sin(0.5 * x) * ti.cos(0.4 * y) + 0.3 * ti.sin(1.3 * y + 2 * ti.sin(x))
            reach += 0.6 * (z - ground)
        depth[u, v] = reach


@ti.aot.export
@ti.kernel
def integrate(pose: Pose, depth: Distances) -> None:
    """Adds a scan to the map."""
    for u, v, side in ti.ndrange(WIDTH, HEIGHT, (-1, 2)):
        point = pose.position + (depth[u, v] + side * BAND) * ray(pose, u, v)
        ti.activate(blocks, (int(ti.floor(point / VOXEL)) + tm.ivec3(1024, 1024, 0)) // 8)
    for cell in ti.grouped(distance):
        seen = pose.rotation.transpose() @ ((cell + 0.5) * VOXEL - pose.position)
        u, v = ti.round(seen.xy / seen.z * FOCUS + tm.vec2(WIDTH, HEIGHT) / 2)
        if seen.z > 0 and 0 <= u < WIDTH and 0 <= v < HEIGHT:
            gap = depth[int(u), int(v)] - seen.z
            if gap > -BAND:
                weight[cell] += 1
                distance[cell] += (min(gap, BAND) - distance[cell]) / weight[cell]


@ti.kernel
def paint(heights: Distances, pixels: Picture) -> None:
    for i, j, k in distance:
        if weight[i, j, k] > 0 and abs(distance[i, j, k]) < VOXEL and max(abs(i), abs(j)) < 319:
            heights[i + SIZE // 2, j + SIZE // 2] = (k + 0.5) * VOXEL - distance[i, j, k]
    for i, j in ti.ndrange((3, SIZE), SIZE):
        pixels[i, j] = tm.vec3(0.04, 0.05, 0.07)
        if min(heights[i, j], heights[i - 3, j]) > 0:
            land = tm.mix(
                tm.vec3(0.1, 0.45, 0.5), tm.vec3(1, 0.85, 0.5), heights[i, j] / 2.6 - 0.65
            )
            pixels[i, j] = land * (0.8 + 3 * (heights[i, j] - heights[i - 3, j]))


if __name__ == "__main__":
    scan, heights = ti.ndarray(float, (WIDTH, HEIGHT)), ti.ndarray(float, (SIZE, SIZE))
    pixels = ti.ndarray(tm.vec3, (SIZE, SIZE))
    gui = ti.GUI("tsdf_map", SIZE)
    while gui.running:
        if gui.frame % 300 == 0:
            world.deactivate_all()
            heights.fill(0)
        pose = fly(gui.frame % 300)
        sense(pose, scan)
        integrate(pose, scan)
        paint(heights, pixels)
        gui.set_image(pixels.to_numpy())
        gui.show()
