"""Roots spread over a map of four billion cells: a sparse field.

Only the blocks that have been written exist. They show as tiles, and a loop visits only them.
"""

import taichi as ti
import taichi.math as tm

SIDE, BLOCK, SIZE, MAX_TIPS, LIFETIME = 2**16, 16, 640, 600, 290

ti.init()
ages = ti.field(float)
regions = ti.root.pointer(ti.ij, SIDE // BLOCK // 32)
regions.pointer(ti.ij, 32).dense(ti.ij, BLOCK).place(ages)
tips = ti.Struct.field({"position": tm.vec2, "heading": float, "bend": float}, shape=MAX_TIPS)
count = ti.field(int, ())
pixels = ti.Vector.field(3, float, (SIZE, SIZE))


@ti.kernel
def plant() -> None:
    count[None] = 5
    for k in range(5):
        tips[k].position, tips[k].heading, tips[k].bend = SIDE / 2, 2 * tm.pi * k / 5, 0


@ti.kernel
def grow(age: float) -> None:
    for k in range(min(count[None], MAX_TIPS)):
        tips[k].bend = 0.95 * tips[k].bend + 0.003 * ti.randn()
        tips[k].heading += tips[k].bend
        tips[k].position += tm.vec2(ti.cos(tips[k].heading), ti.sin(tips[k].heading))
        width = int(6.5 - 5 * age)
        for near in ti.grouped(ti.ndrange(width, width)):
            ages[int(tips[k].position) + near] = age  # A write makes its block.
        if ti.random() < 0.011:
            shoot = ti.atomic_add(count[None], 1)
            if shoot < MAX_TIPS:
                tips[shoot] = tips[k]
                tips[shoot].heading += 0.7 if shoot % 2 else -0.7


@ti.kernel
def paint() -> int:
    cells = 0
    for cell in ti.grouped(ages):
        cells += 1
        pixel = cell - (SIDE - SIZE) // 2
        if pixel.min() >= 0 and pixel.max() < SIZE:
            tile = tm.vec3(0.1, 0.2, 0.28) * ((cell % BLOCK).min() > 0)
            root = tm.mix(tm.vec3(1.0, 0.75, 0.35), tm.vec3(0.4, 1.0, 0.75), ages[cell])
            pixels[pixel] = root if ages[cell] > 0 else tile
    return cells


gui = ti.GUI("sparse_map", SIZE)
while gui.running:
    day = gui.frame % (LIFETIME + 90)
    if day == 0:
        regions.deactivate_all()
        pixels.fill(0.04)
        plant()
    if day < LIFETIME:
        grow((day + 1) / LIFETIME)
    stored = paint()
    gui.set_image(pixels)
    gui.text(f"{stored:,} of {SIDE**2:,} cells are stored", (0.02, 0.05), 18, 0x8FA3B0)
    gui.show()
