"""Spirals rise out of noise: cells of four bits, eight to a word.

In this cyclic automaton a cell takes the next state once enough of its neighbours have.
"""

import taichi as ti
import taichi.math as tm

SIZE, STATES, REACH, QUORUM = 512, 9, 2, 3

ti.init()
even, odd = (ti.field(ti.types.quant.int(4, signed=False)) for _ in range(2))
for cells in (even, odd):
    ti.root.dense(ti.ij, (SIZE, SIZE // 8)).quant_array(ti.j, 8, max_num_bits=32).place(cells)
pixels = ti.Vector.field(3, float, (SIZE, SIZE))


@ti.kernel
def shuffle() -> None:
    for i, j in even:
        even[i, j] = int(STATES * ti.random())


@ti.kernel
def advance(old: ti.Template, new: ti.Template) -> None:
    for i, j in old:
        following, votes = (old[i, j] + 1) % STATES, 0
        for x, y in ti.static(ti.ndrange((-REACH, REACH + 1), (-REACH, REACH + 1))):
            if ti.static(x * x + y * y <= REACH * (REACH + 1)):
                votes += old[(i + x) % SIZE, (j + y) % SIZE] == following
        new[i, j] = following if votes >= QUORUM else old[i, j]
        pixels[i, j] = 0.55 + 0.42 * ti.cos(2 * tm.pi * new[i, j] / STATES + tm.vec3(0, 0.7, 1.5))


shuffle()
gui = ti.GUI("quantised_automaton", SIZE)
gui.fps_limit = 30
while gui.running:
    advance(even, odd)
    even, odd = odd, even
    gui.set_image(pixels)
    gui.show()
