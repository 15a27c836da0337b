"""A buried lens of slow rock is found from its echoes: the gradient of a wave equation."""

import argparse
import itertools
from collections.abc import Iterator

import numpy as np

import taichi as ti

SIZE, STEPS, SHOTS = 48, 160, 4
ROCK, LENS = 0.5, 0.4  # Speeds of sound, in cells a step.


@ti.data_oriented
class Survey:
    def __init__(self) -> None:
        # Each step has cells of its own, as the gradient needs them all again.
        self.pressure = ti.field(float, (STEPS, SHOTS, SIZE, SIZE), needs_grad=True)
        self.speed = ti.field(float, (SIZE, SIZE), needs_grad=True)
        self.heard = ti.field(float, self.pressure.shape)
        self.misfit = ti.field(float, (), needs_grad=True)

    @ti.kernel
    def advance(self, t: int) -> None:
        p = ti.static(self.pressure)
        for shot, i, j in ti.ndrange(SHOTS, (1, SIZE - 1), (1, SIZE - 1)):
            around = p[t, shot, i - 1, j] + p[t, shot, i + 1, j]
            around += p[t, shot, i, j - 1] + p[t, shot, i, j + 1]
            pull = self.speed[i, j] ** 2 * (around - 4 * p[t, shot, i, j])
            if i == (5 if shot % 2 else SIZE - 6) and j == (5 if shot // 2 else SIZE - 6):
                pull += (t - 20) * ti.exp(-(((t - 20) / 7) ** 2))
            p[t + 1, shot, i, j] = 2 * p[t, shot, i, j] - p[t - 1, shot, i, j] + pull

    @ti.kernel
    def compare(self) -> None:
        for t, shot, k in ti.ndrange(STEPS, SHOTS, SIZE):
            for i, j in ti.static([(2, k), (SIZE - 3, k), (k, 2), (k, SIZE - 3)]):
                self.misfit[None] += (self.pressure[t, shot, i, j] - self.heard[t, shot, i, j]) ** 2

    def shoot(self) -> None:
        for t in range(1, STEPS - 1):
            self.advance(t)


def guesses(truth: np.ndarray) -> Iterator[np.ndarray]:
    """Ever better maps of the speed, by gradient descent with momentum."""
    survey = Survey()
    survey.speed.from_numpy(truth)
    survey.shoot()
    survey.heard.copy_from(survey.pressure)

    guess, momentum, rate = np.full_like(truth, ROCK), np.zeros_like(truth), 0.0
    for number in itertools.count():
        survey.speed.from_numpy(guess)
        with ti.ad.Tape(survey.misfit):
            survey.shoot()
            survey.compare()
        if number % 10 == 0:
            error = np.abs(guess - truth).max()
            print(f"round {number:3}: loss {survey.misfit[None]:10.4f}, speed off by {error:.3f}")
        yield guess
        slope = survey.speed.grad.to_numpy()
        slope[:8] = slope[-8:] = slope[:, :8] = slope[:, -8:] = 0  # The rock there is known.
        rate = rate or 0.005 / np.abs(slope).max()
        momentum = 0.8 * momentum - rate * slope
        guess = np.clip(guess + momentum, 0.2, 0.65)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, help="run so many, with no window")
    rounds = parser.parse_args().rounds
    ti.init()

    rows, columns = np.indices((SIZE, SIZE))
    truth = ROCK + (LENS - ROCK) * np.exp(-((rows - 28) ** 2 + (columns - 20) ** 2) / 40)
    gui = None if rounds else ti.GUI("seismic_survey: found, and true", (2 * SIZE * 8, SIZE * 8))
    for guess in itertools.islice(guesses(truth), rounds):
        if gui is not None:
            slowness = (ROCK - np.vstack([guess, truth])) / (ROCK - LENS)
            colors = np.clip([0.1, 0.15, 0.3] + slowness[..., None] * [0.9, 0.6, -0.1], 0, 1)
            gui.set_image(colors.repeat(8, 0).repeat(8, 1))
            gui.show()
            if not gui.running:
                break


if __name__ == "__main__":
    main()
