"""Times five programs on a GPU: under this `taichi`, under another, and in hand-written CUDA.

python benchmarks/cuda/compare.py --baseline FOLDER/WITH/ANOTHER/TAICHI
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import by_hand
import numpy as np
import programs
from driver import Driver

import taichi as ti

ROUNDS = 3


def seconds_of(step: Callable[[], None], sync: Callable[[], None], steps: int) -> float:
    """Of one step among many that are queued together, which hides the cost of waiting."""
    best = np.inf
    for _ in range(ROUNDS):
        sync()
        start = time.perf_counter()
        for _ in range(steps):
            step()
        sync()
        best = min(best, (time.perf_counter() - start) / steps)
    return best


def measure(options: argparse.Namespace, side: str, path: str) -> None:
    """Runs in a process of its own."""
    if side == "cuda by hand":
        driver = Driver()
        sync = driver.sync
    else:
        ti.init(arch=getattr(ti, options.arch), enable_fallback=False, offline_cache=False)
        sync = ti.sync
    results = {}
    for name, (build, shape, _) in programs.table(options.side).items():
        if side == "cuda by hand":
            step, fetch = by_hand.build(driver, name, programs.input_of(shape))
        else:
            step, field = build(programs.input_of(shape))
            fetch = field.to_numpy
        step()
        values = fetch().ravel()
        results[name] = values[:: (len(values) >> 16) | 1]
        results[f"{name} seconds"] = seconds_of(step, sync, options.steps)
    np.savez(path, **results)


def run(side: str, folder: str | None) -> dict[str, np.ndarray]:
    environment = dict(os.environ)
    if folder:
        environment["PYTHONPATH"] = os.pathsep.join([folder, *sys.path])
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "results.npz")
        command = [sys.executable, *sys.argv, "--measure", side, path]
        done = subprocess.run(command, env=environment, stdout=subprocess.DEVNULL)
        return {} if done.returncode else dict(np.load(path))


def copy_bandwidth(options: argparse.Namespace) -> float:
    """In bytes a second, read and written."""
    driver, size = Driver(), 4 * options.side**2
    to, source = driver.allocate(size), driver.allocate(size)
    seconds = seconds_of(lambda: driver.copy(to, source, size), driver.sync, options.steps)
    print(f"{driver.name} copies {2e-9 * size / seconds:.1f} GB/s")
    return 2 * size / seconds


def report(options: argparse.Namespace) -> list[str]:
    """Prints the table, and gives what went wrong."""
    sides = {"ours": run("ours", None)}
    if options.baseline:
        sides["baseline"] = run("baseline", options.baseline)
    if options.arch == "cuda":
        sides["cuda by hand"] = run("cuda by hand", None)
    faults = [f"{side} did not finish" for side, results in sides.items() if not results]
    ours = sides.pop("ours")
    if not ours:
        return faults
    others = {side: results for side, results in sides.items() if results}
    bandwidth = copy_bandwidth(options) if options.arch == "cuda" else None
    print(f"{'ms a step':14}{'ours':>9}{'GB/s':>9}{'of a copy':>10}", *(f"{s:>17}" for s in others))
    ratios: dict[str, list[float]] = {side: [] for side in others}
    for name, (_, shape, passes) in programs.table(options.side).items():
        seconds = ours[f"{name} seconds"]
        rate = 4 * np.prod(shape) * passes / seconds
        row = f"{name:14}{1e3 * seconds:9.3f}{f'{rate / 1e9:.1f}' if passes else '':>9}"
        row += f"{f'{rate / bandwidth:.0%}' if passes and bandwidth else '':>10}"
        for side, results in others.items():
            ratios[side].append(results[f"{name} seconds"] / seconds)
            row += f"{1e3 * results[f'{name} seconds']:11.3f}{ratios[side][-1]:6.2f}x"
            if not abs(ours[name] - results[name]).max() <= 1e-3 * abs(ours[name]).max():
                faults.append(f"{name}: the results of ours and {side} differ")
        print(row)
    means = (f"{statistics.geometric_mean(column):16.2f}x" for column in ratios.values())
    print(f"{'geometric mean':42}", *means)
    return faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", choices=["cuda", "vulkan"], default="cuda")
    parser.add_argument("--baseline", help="a folder that holds the `taichi` to compare with")
    parser.add_argument("--side", type=int, default=8192, choices=[2**k for k in range(5, 15)])
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.baseline and not Path(options.baseline, "taichi").is_dir():
        parser.error(f"{options.baseline} holds no `taichi`")
    if options.measure:
        measure(options, *options.measure)
    elif faults := report(options):
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
