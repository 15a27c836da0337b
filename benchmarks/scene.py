"""Milliseconds for a frame of `ti.ui`, off the screen: `python benchmarks/scene.py [ARCH]`.

It uses only Taichi's public names, so it runs on Taichi too.
"""

import sys
import timeit
from collections.abc import Callable

import numpy as np

import taichi as ti

RES = (1024, 1024)
SIDE = 200


def filled(field: ti.Field, numbers: np.ndarray) -> ti.Field:
    field.from_numpy(numbers.astype(np.int32 if field.dtype == ti.i32 else np.float32))
    return field


def main() -> None:
    ti.init(getattr(ti, sys.argv[1]) if sys.argv[1:] else ti.vulkan)
    random = np.random.default_rng(0).random
    image = filled(ti.Vector.field(3, ti.f32, RES), random((*RES, 3)))
    points = filled(ti.Vector.field(3, ti.f32, 100_000), random((100_000, 3)))
    grid = np.indices((SIDE, SIDE, 1)).reshape(3, -1).T / SIDE
    cells = np.arange(SIDE * SIDE).reshape(SIDE, SIDE)[:-1, :-1].reshape(-1, 1)
    order = (cells + np.array([0, SIDE, 1, 1, SIDE, SIDE + 1])).ravel()
    vertices = filled(ti.Vector.field(3, ti.f32, len(grid)), grid)
    indices = filled(ti.field(ti.i32, len(order)), order)

    window = ti.ui.Window("benchmark", RES, show_window=False)
    canvas, scene, camera = window.get_canvas(), window.get_scene(), ti.ui.Camera()
    camera.position(0.5, 0.5, 2.5)
    camera.lookat(0.5, 0.5, 0)
    scene.set_camera(camera)
    for name, draw in {
        "nothing": lambda: None,
        "an image": lambda: canvas.set_image(image),
        "100,000 circles": lambda: canvas.circles(points, 0.002),
        "100,000 particles": lambda: scene.particles(points, 0.004),
        "79,202 triangles": lambda: scene.mesh(vertices, indices),
    }.items():

        def frame(draw: Callable[[], None] = draw) -> None:
            draw()
            scene.point_light((1, 2, 3), (1, 1, 1))
            canvas.scene(scene)
            window.get_image_buffer_as_numpy()

        print(f"{name:18} {1e3 * min(timeit.repeat(frame, number=1, repeat=5)):7.1f} ms")


if __name__ == "__main__":
    main()
