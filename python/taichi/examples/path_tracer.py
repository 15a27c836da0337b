"""Glass, gold and clay at sunset: structs, their methods and random numbers.

Each frame adds a path of light to every pixel, so the noise fades.
"""

import taichi as ti
import taichi.math as tm

SIZE, BOUNCES, FAR = 512, 8, 1e4
CLAY, METAL, GLASS = range(3)

ti.init()


@ti.dataclass
class Ball:
    centre: tm.vec3
    radius: float
    color: tm.vec3
    material: int

    @ti.func
    def distance(self, origin: tm.vec3, direction: tm.vec3) -> float:
        along = (self.centre - origin).dot(direction)
        inside = self.radius**2 - (origin + along * direction - self.centre).norm_sqr()
        half = ti.sqrt(max(inside, 0))
        hit = along - half if along - half > 2e-3 else along + half
        return hit if inside > 0 and hit > 2e-3 else FAR

    @ti.func
    def scatter(self, direction: tm.vec3, normal: tm.vec3) -> tm.vec3:
        anywhere = tm.vec3(ti.randn(), ti.randn(), ti.randn()).normalized(1e-9)
        result = tm.reflect(direction, normal) + 0.04 * anywhere
        if self.material == CLAY:
            result = normal + anywhere
        elif self.material == GLASS:
            cosine = direction.dot(normal)
            facing = normal if cosine < 0 else -normal
            bent = tm.refract(direction, facing, 1 / 1.5 if cosine < 0 else 1.5)
            reflects = bent.norm() == 0 or ti.random() < 0.04 + 0.96 * (1 - abs(cosine)) ** 5
            result = tm.reflect(direction, facing) if reflects else bent
        return result.normalized(1e-9)


SCENE = [
    Ball(tm.vec3(0, -200, 0), 200, tm.vec3(0.7, 0.7, 0.7), CLAY),
    Ball(tm.vec3(-0.75, 1, -1.2), 1.0, tm.vec3(0.95, 0.72, 0.35), METAL),
    Ball(tm.vec3(0.65, 0.7, 0.5), 0.7, tm.vec3(0.95, 1.0, 1.0), GLASS),
    Ball(tm.vec3(-0.75, 0.38, 1.0), 0.38, tm.vec3(0.85, 0.15, 0.12), CLAY),
    Ball(tm.vec3(1.4, 0.55, -1.9), 0.55, tm.vec3(0.05, 0.45, 0.55), CLAY),
    Ball(tm.vec3(-0.05, 0.2, 1.8), 0.2, tm.vec3(0.9, 0.9, 0.9), METAL),
]
balls = ti.field(Ball, shape=len(SCENE))
for number, ball in enumerate(SCENE):
    balls[number] = ball
light = ti.Vector.field(3, float, (SIZE, SIZE))
pixels = ti.Vector.field(3, float, (SIZE, SIZE))


@ti.func
def sky(direction: tm.vec3) -> tm.vec3:
    haze = tm.mix(tm.vec3(0.1, 0.2, 0.45), tm.vec3(1.0, 0.5, 0.3), ti.exp(-7 * abs(direction.y)))
    return haze + tm.vec3(9, 7, 5) * (direction.dot(tm.vec3(-0.8, 0.56, 0.2)) > 0.95)


@ti.func
def follow(origin: tm.vec3, direction: tm.vec3) -> tm.vec3:
    tint, seen = tm.vec3(1), tm.vec3(0)
    for _ in range(BOUNCES):
        nearest, distance = 0, FAR
        for k in range(len(SCENE)):
            candidate = balls[k].distance(origin, direction)
            if candidate < distance:
                nearest, distance = k, candidate
        if distance == FAR:
            seen = tint * sky(direction)
            break
        hit = balls[nearest]
        origin += distance * direction
        direction = hit.scatter(direction, (origin - hit.centre).normalized())
        is_dark_tile = nearest == 0 and ti.floor(origin.xz).sum() % 2 == 0
        tint *= hit.color * (0.45 if is_dark_tile else 1)
    return seen


@ti.kernel
def expose(paths: int) -> None:
    for i, j in light:
        film = (tm.vec2(i, j) + tm.vec2(ti.random(), ti.random())) / SIZE
        light[i, j] += follow(tm.vec3(0, 1.7, 6), tm.vec3(film - (0.5, 0.79), -1.7).normalized())
        pixels[i, j] = (1 - ti.exp(-1.3 * light[i, j] / paths)) ** 0.6


gui = ti.GUI("path_tracer", SIZE)
while gui.running:
    expose(gui.frame + 1)
    gui.set_image(pixels)
    gui.show()
