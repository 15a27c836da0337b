"""Throws learn to bounce into their cups: the gradient of a `while` loop.

The length of a flight depends on the throw, and it needs no field of its steps.
"""

import argparse
import itertools

import numpy as np

import taichi as ti
import taichi.math as tm

CUPS, BOUNCES, DT = 8, 2, 0.002
GRAVITY, DRAG, RESTITUTION = 9.81, 0.05, 0.7


@ti.dataclass
class Ball:
    at: tm.vec2
    velocity: tm.vec2
    landings: int

    @ti.func
    def fly(self) -> None:
        # Cutting the step short at the floor makes the flight a smooth function of the throw.
        lands = self.at.y + DT * self.velocity.y < 0
        dt = -self.at.y / self.velocity.y if lands else DT
        self.at += dt * self.velocity
        self.velocity -= dt * (tm.vec2(0, GRAVITY) + DRAG * self.velocity.norm() * self.velocity)
        if lands:
            self.at.y, self.velocity.y = 0, RESTITUTION * abs(self.velocity.y)
            self.landings += 1


@ti.kernel
def score(throws: ti.types.NDArray, cups: ti.types.NDArray, loss: ti.Template) -> None:
    for i in throws:
        ball = Ball(tm.vec2(0, 1), throws[i], 0)
        while ball.landings <= BOUNCES:
            ball.fly()
        loss[None] += (ball.at.x - cups[i]) ** 2


@ti.kernel
def improve(throws: ti.types.NDArray, rate: float) -> None:
    for i in throws:
        throws[i] -= rate * throws.grad[i]
        throws.grad[i] = 0


@ti.kernel
def follow(throws: ti.types.NDArray, paths: ti.types.NDArray[tm.vec2]) -> None:
    for i in throws:
        ball = Ball(tm.vec2(0, 1), throws[i], 0)
        for k, _ in ti.ndrange(paths.shape[1], 5):
            if ball.landings <= BOUNCES:
                ball.fly()
            paths[i, k] = ball.at


def draw(gui: ti.GUI, throws: ti.Ndarray, cups: np.ndarray) -> None:
    paths = np.empty((CUPS, 300, 2), np.float32)
    follow(throws, paths)
    corner, scale = np.array([0.04, 0.2]), np.array([1 / 13, 1 / 3])
    for path, cup in zip(paths, cups, strict=True):
        color = ti.rgb_to_hex((cup / 12, 0.7, 1.2 - cup / 12))
        gui.circles(corner + scale * path, radius=1.5, color=color)
        gui.circle(corner + scale * (cup, 0), radius=8, color=color)
    gui.show()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, help="run so many, with no window")
    rounds = parser.parse_args().rounds
    ti.init()

    cups = np.linspace(3, 12, CUPS, dtype=np.float32)
    throws = ti.ndarray(tm.vec2, CUPS, needs_grad=True)
    throws.fill([3, 3])
    loss = ti.field(float, (), needs_grad=True)
    gui = None if rounds else ti.GUI("trick_shots", 512, background_color=0x101828)
    for number in itertools.islice(itertools.count(), rounds):
        with ti.ad.Tape(loss):
            score(throws, cups, loss)
        if number % 10 == 0:
            print(f"round {number:3}: loss {loss[None]:12.6f}")
        improve(throws, 0.02)
        if gui is not None:
            draw(gui, throws, cups)
            if not gui.running:
                break


if __name__ == "__main__":
    main()
