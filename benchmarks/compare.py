"""Times the workloads under this Python's `taichi` and under another's, in turns.

python benchmarks/compare.py --baseline PATH/TO/OTHER/bin/python
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

STEPS = 20


def measure(name: str, result: str) -> None:
    """Runs in a process of its own."""
    from workloads import WORKLOADS, ti  # noqa: PLC0415 (whichever this Python has)

    ti.init(arch=ti.cpu, offline_cache=False)
    step, field = WORKLOADS[name]()
    seconds = []
    for _ in range(STEPS):
        start = time.perf_counter()
        step()
        ti.sync()
        seconds.append(time.perf_counter() - start)
    np.savez(result, first=seconds[0], best=min(seconds), values=field.to_numpy())


def run(python: str, name: str) -> dict[str, np.ndarray]:
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "result.npz")
        subprocess.run(
            [python, __file__, "--measure", name, result], check=True, stdout=subprocess.DEVNULL
        )
        return dict(np.load(result))


def compare(baseline: str, name: str, rounds: int) -> tuple[float, float]:
    """Prints a row, and gives the speed-ups of the best step and of the first."""
    ours, theirs = zip(
        *((run(sys.executable, name), run(baseline, name)) for _ in range(rounds)), strict=True
    )
    mine, other = ours[0]["values"], theirs[0]["values"]
    if abs(mine - other).mean() > 2e-3 * abs(other).mean():
        sys.exit(f"{name}: the results differ")
    best, base_best, first, base_first = (
        1e3 * min(float(figures[key]) for figures in side)
        for key in ("best", "first")
        for side in (ours, theirs)
    )
    print(
        f"{name:14}{best:9.2f}{base_best:10.2f}{base_best / best:8.1f}x"
        f"{first:11.0f}{base_first:10.0f}{base_first / first:8.1f}x"
    )
    return base_best / best, base_first / first


def draw_chart(ratios: dict[str, tuple[float, float]], path: str) -> None:
    from matplotlib.figure import Figure  # noqa: PLC0415 (optional)

    axes = (figure := Figure((7, 3.6), layout="constrained")).subplots()
    rows = np.arange(len(ratios))
    for column, label in enumerate(["step", "first step, which compiles"]):
        values = [pair[column] for pair in ratios.values()]
        axes.bar_label(axes.barh(rows + 0.4 * column, values, 0.4, label=label), fmt=" %.1f")
    axes.set_yticks(rows + 0.2, list(ratios))
    axes.set(xlabel="times as fast as the baseline", ylim=(len(rows) - 0.2, -0.4), xmargin=0.1)
    axes.legend()
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", help="a Python that has the Taichi to compare with")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--chart", help="a picture to draw, with Matplotlib")
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    parser.add_argument("names", nargs="*", help="workloads; by default all")
    options = parser.parse_args()
    if options.measure:
        measure(*options.measure)
        return
    if not options.baseline:
        parser.error("--baseline is needed")
    from workloads import WORKLOADS  # noqa: PLC0415

    print(f"{'ms':14}{'step':>9}{'baseline':>10}{'':9}{'first step':>11}{'baseline':>10}")
    names = options.names or WORKLOADS
    ratios = {name: compare(options.baseline, name, options.rounds) for name in names}
    if options.chart:
        draw_chart(ratios, options.chart)
    best, first = (
        statistics.geometric_mean(column) for column in zip(*ratios.values(), strict=True)
    )
    print(f"{'geometric mean':33}{best:8.1f}x{'':21}{first:8.1f}x")


if __name__ == "__main__":
    main()
