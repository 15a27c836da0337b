"""Weak scaling of the LBM example from one rank to two, and a model of 1,000 ranks.

    mpiexec -n 2 python benchmarks/distributed.py

Each rank has one thread and a square block. The cases take turns, and each time is a median.
"""

import collections
import math
import statistics
import time
from collections.abc import Callable

from mpi4py import MPI
from taichi.examples.distributed.lbm import Channel

import taichi as ti

WORLD = MPI.COMM_WORLD
SIDES, ROUNDS, BATCHES, CELLS_IN_BATCH = (64, 128, 256, 512, 1024), 3, 7, 1 << 22

# What the model assumes. A network has a latency in seconds, and bytes a second for each host.
RANKS, RANKS_ON_HOST, STEPS_PER_SUM = 1000, 50, 10
NETWORKS = {"2 µs, 100 Gbit/s": (2e-6, 12.5e9), "30 µs, 10 Gbit/s": (30e-6, 1.25e9)}
CELL_BYTES = 9 * 4


def channel(side: int, split: tuple[int, int]) -> Channel:
    shape = (side * split[0], side * split[1])
    return Channel(ti.distributed.Grid(shape, periodic=True, split=split))


def seconds_each(action: Callable[[], object], count: int) -> list[float]:
    times = []
    for _ in range(1 + BATCHES):
        began = time.perf_counter()
        for _ in range(count):
            action()
        times.append((time.perf_counter() - began) / count)
    return times[1:]  # The first has compiled.


def sleep_until_all_are_here() -> None:
    """A barrier would spin, and disturb the rank that works alone."""
    arrived = WORLD.Ibarrier()
    while not arrived.Test():
        time.sleep(0.002)


def measure(side: int) -> dict[str, float]:
    count, times = CELLS_IN_BATCH // side**2, collections.defaultdict(list)
    for _ in range(ROUNDS):
        ti.distributed.init(comm=MPI.COMM_SELF, cpu_max_num_threads=1, fast_math=False)
        own = channel(side, (1, 1))
        if WORLD.rank == 0:
            times["alone"] += seconds_each(own.step, count)
        sleep_until_all_are_here()

        def update_only(own: Channel = own) -> None:
            own.update(own.flow, own.spare, own.grid.cells)
            own.flow, own.spare = own.spare, own.flow

        times["apart"] += seconds_each(own.step, count)
        times["kernel"] += seconds_each(update_only, count)
        ti.distributed.init(cpu_max_num_threads=1, fast_math=False)
        for name, split in ("rows", (2, 1)), ("columns", (1, 2)):
            pair = channel(side, split)
            times[name] += seconds_each(pair.step, count)
        times["sum"] += seconds_each(lambda grid=pair.grid: grid.sum(1.0), 20)
    return {name: statistics.median(samples) for name, samples in times.items()}


def modelled_step(side: int, cost: dict[str, float], latency: float, bandwidth: float) -> float:
    """Of a rank with eight neighbours, all on other hosts, if overlap hides nothing."""
    halos = sum(max(cost[cut] - cost["kernel"], 0) for cut in ("rows", "columns"))
    messages = 8 * latency + (4 * side + 4) * CELL_BYTES * RANKS_ON_HOST / bandwidth
    sums = math.ceil(math.log2(RANKS)) * (cost["sum"] + 2 * latency) / STEPS_PER_SUM
    return cost["kernel"] + halos + messages + sums


def print_table(title: str, heads: list[str], rows: list[list[str]]) -> None:
    print(f"\n{title}\n")
    for row in heads, ["---"] * len(heads), *rows:
        print(f"| {' | '.join(row)} |")


def report(costs: dict[int, dict[str, float]]) -> None:
    measured, modelled = [], []
    for side, cost in costs.items():
        micros = {name: f"{seconds * 1e6:,.0f}" for name, seconds in cost.items()}
        efficiency = f"{cost['alone'] / cost['rows']:.0%}"
        measured.append([f"{side}²", micros["alone"], micros["apart"], micros["rows"], efficiency])
        steps = [modelled_step(side, cost, *network) for network in NETWORKS.values()]
        modelled.append(
            [f"{side}²", *(micros[name] for name in ("kernel", "rows", "columns", "sum"))]
            + [f"{cost['kernel'] / step:.0%}" for step in steps]
        )
    heads = ["Block", "1 rank", "2 separate runs", "2 ranks", "Efficiency"]
    print_table("Measured, in µs a step:", heads, measured)
    heads = ["Block", "Kernel", "Step, cut on x", "Step, cut on y", "Sum"]
    heads += [f"Model: {name}" for name in NETWORKS]
    print_table(
        f"Measured costs in µs, and the modelled efficiency of {RANKS:,} ranks:", heads, modelled
    )


if __name__ == "__main__":
    if WORLD.size != 2:
        raise SystemExit(__doc__)
    all_costs = {side: measure(side) for side in SIDES}
    if WORLD.rank == 0:
        report(all_costs)
