"""Water sloshes in a rocking tank: finding neighbours through a grid.

The forces are the two pressures of Clavet's smoothed particles. The unit of length is their reach.
"""

import taichi as ti
import taichi.math as tm

DROPS, TANK, ROOM, DT, SUBSTEPS = 6000, 48, 32, 0.012, 12
REST_DENSITY, STIFFNESS, NEAR_STIFFNESS, VISCOSITY, GRAVITY = 3.4, 60, 150, 1.0, 2.5

ti.init()
position, velocity, kick, pressures, seen = (ti.Vector.field(2, float, DROPS) for _ in range(5))
color = ti.Vector.field(3, float, DROPS)
counts, members = ti.field(int, (TANK, TANK)), ti.field(int, (TANK, TANK, ROOM))


@ti.kernel
def fill() -> None:
    for p in position:
        position[p] = 1 + 0.36 * tm.vec2(p % 60 + 0.3 * ti.random(), p // 60)


@ti.func
def gather(p: int, effect: ti.Template) -> tm.vec2:
    """Sums `effect` over the drops within reach."""
    total = tm.vec2(0)
    for near in ti.grouped(ti.ndrange((-1, 2), (-1, 2))):
        i, j = ti.cast(position[p], int) + near
        for slot in range(min(counts[i, j], ROOM)):
            q = members[i, j, slot]
            away = position[p] - position[q]
            if q != p and away.norm_sqr() < 1:
                total += effect(p, q, away.normalized(1e-9), 1 - away.norm())
    return total


@ti.func
def crowding(p: int, q: int, away: tm.vec2, closeness: float) -> tm.vec2:
    return tm.vec2(closeness**2, closeness**3)


@ti.func
def force(p: int, q: int, away: tm.vec2, closeness: float) -> tm.vec2:
    repulsion = (pressures[p] + pressures[q]).dot(tm.vec2(closeness, closeness**2)) / 2
    return repulsion * away + VISCOSITY * closeness * (velocity[q] - velocity[p])


@ti.kernel
def step(tilt: float) -> None:
    for cell in ti.grouped(counts):
        counts[cell] = 0
    for p in position:
        i, j = ti.cast(position[p], int)
        slot = ti.atomic_add(counts[i, j], 1)  # Each drop gets a slot of its own.
        if slot < ROOM:
            members[i, j, slot] = p
    for p in position:
        far, near = gather(p, crowding)
        pressures[p] = STIFFNESS * (far - REST_DENSITY), NEAR_STIFFNESS * near
    for p in position:
        kick[p] = gather(p, force) + GRAVITY * tm.vec2(ti.sin(tilt), -ti.cos(tilt))
    for p in position:
        free = position[p] + DT * (velocity[p] + DT * kick[p])
        moved = tm.clamp(free, 1 + 0.01 * ti.random(), TANK - 1.02 + 0.01 * ti.random())
        velocity[p], position[p] = (moved - position[p]) / DT, moved
        seen[p] = (moved - 1) / (TANK - 2)
        color[p] = min(0.4 + 0.045 * velocity[p].norm(), 1) ** tm.vec3(3.5, 1.2, 0.6)


fill()
gui = ti.GUI("sph", 640, background_color=0xFBE8D3)
while gui.running:
    for _ in range(SUBSTEPS):
        step(0.3 * ti.sin(gui.frame / 18))
    gui.circles(seen.to_numpy(), 4.5, ti.rgb_to_hex(color.to_numpy().T))
    gui.show()
