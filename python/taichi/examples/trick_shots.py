"""Aims a ball at each of many cups, through air that drags it and off a floor that it bounces on.

A flight is one `while` loop whose length depends on the throw, and needs no field of its steps.
"""

import argparse

import numpy as np

import taichi as ti

CUPS, BOUNCES, DT = 64, 2, 0.002
GRAVITY, DRAG, RESTITUTION = 9.81, 0.05, 0.7


@ti.func
def landing_place(throw: ti.math.vec2) -> float:
    at, velocity, landings = ti.math.vec2(0, 1), throw, 0
    while landings <= BOUNCES:
        # Cutting the step short at the floor makes the result a smooth function of the throw.
        lands = at.y + DT * velocity.y < 0
        dt = -at.y / velocity.y if lands else DT
        at += dt * velocity
        velocity -= dt * (ti.math.vec2(0, GRAVITY) + DRAG * velocity.norm() * velocity)
        if lands:
            at.y, velocity.y = 0, RESTITUTION * abs(velocity.y)
            landings += 1
    return at.x


@ti.kernel
def score(throws: ti.types.ndarray(), cups: ti.types.ndarray(), loss: ti.template()):
    for i in throws:
        loss[None] += (landing_place(throws[i]) - cups[i]) ** 2


@ti.kernel
def improve(throws: ti.types.ndarray(), rate: float):
    for i in throws:
        throws[i] -= rate * throws.grad[i]
        throws.grad[i] = 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=40)
    rounds = parser.parse_args().rounds
    ti.init()

    cups = np.linspace(3, 12, CUPS, dtype=np.float32)
    throws = ti.ndarray(ti.math.vec2, CUPS, needs_grad=True)
    throws.fill([3, 3])
    loss = ti.field(float, (), needs_grad=True)
    for number in range(rounds + 1):
        with ti.ad.Tape(loss):
            score(throws, cups, loss)
        if number % 10 == 0:
            print(f"round {number:3}: loss {loss[None]:12.6f}")
        improve(throws, 0.06)
    print(f"For the cup at {cups[-1]:g} m, throw at {throws[CUPS - 1]} m/s.")


if __name__ == "__main__":
    main()
