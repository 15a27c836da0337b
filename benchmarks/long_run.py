"""Shows that a long run on a GPU neither grows nor slows, and that `ti.randn` stays sound.

python benchmarks/long_run.py --arch vulkan
"""

import argparse
import math
import os
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import taichi as ti


def resident_mib() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20


def launch_rounds(rounds: int, launches: int) -> Iterator[tuple[float, float]]:
    """After each round, the process's memory and the seconds of a launch. Nothing waits."""
    x = ti.field(ti.i32, 64)

    @ti.kernel
    def step(amount: int):
        for i in x:
            x[i] += amount

    for _ in range(rounds):
        start = time.perf_counter()
        for _ in range(launches):
            step(1)
        yield resident_mib(), (time.perf_counter() - start) / launches
    assert (x.to_numpy() == rounds * launches).all()


def randn_statistics(rounds: int, samples: int) -> None:
    @ti.kernel
    def draw(out: ti.types.ndarray()):
        for i in out:
            out[i] = ti.randn()

    # Each has its mean and variance under the normal distribution.
    measures = {
        "x": (lambda x: x, 0, 1),
        "x^2": (lambda x: x * x, 1, 2),
        "x^3": (lambda x: x * x * x, 0, 15),
        "x^4": (lambda x: (x * x) ** 2, 3, 96),
        "x[i] x[i+1]": (lambda x: x[1:] * x[:-1], 0, 1),
    }
    for limit in range(1, 6):
        share = math.erfc(limit / math.sqrt(2))
        measures[f"|x| > {limit}"] = (lambda x, at=limit: abs(x) > at, share, share * (1 - share))
    out, means, finite = np.zeros(samples, np.float32), np.zeros(len(measures)), 0
    for _ in range(rounds):
        draw(out)
        x = out.astype(float)
        finite += np.isfinite(x).sum()
        means += [measure(x).mean() / rounds for measure, _, _ in measures.values()]
    print(f"\n{finite:,} of {rounds * samples:,} samples of randn are finite")
    print(f"{'mean of':>12} {'found':>12} {'expected':>12} {'standard errors':>16}")
    for (name, (_, mean, variance)), found in zip(measures.items(), means, strict=True):
        errors = (found - mean) / math.sqrt(variance / (rounds * samples))
        print(f"{name:>12} {found:12.6g} {mean:12.6g} {errors:16.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", choices=["cpu", "vulkan", "cuda"], default="vulkan")
    arch = getattr(ti, parser.parse_args().arch)
    ti.init(arch=arch, enable_fallback=False, kernel_profiler=True)
    print(f"{'launches':>9} {'MiB':>8} {'us a launch':>12}")
    for done, (mib, seconds) in enumerate(launch_rounds(10, 20_000), 1):
        print(f"{done * 20_000:9,} {mib:8.1f} {seconds * 1e6:12.1f}")
    randn_statistics(100, 1_000_000)


if __name__ == "__main__":
    main()
