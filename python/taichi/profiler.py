"""Times of the tasks of kernels. It needs `ti.init(kernel_profiler=True)`."""

import re
from typing import NamedTuple

from taichi import _core
from taichi.lang.runtime import WARN, log, runtime

_UNITS = (("s", 1.0), ("ms", 1e-3), ("us", 1e-6), ("ns", 1e-9))


class KernelTimes(NamedTuple):
    """Of whole launches, in milliseconds."""

    counter: int
    min: float
    max: float
    avg: float


def _program() -> _core.Program:
    if not runtime.config.kernel_profiler:
        log(WARN, "The profiler has no records: start with `ti.init(kernel_profiler=True)`.")
    return runtime.program


def _unit_for(seconds: float) -> tuple[str, float]:
    """The largest unit in which three decimals still show two digits of this time."""
    return next((unit for unit in _UNITS if seconds >= unit[1] / 100), _UNITS[-1])


def _count_table() -> list[str]:
    rows = sorted(_program().profile(), key=lambda row: -row[2])
    everything = sum(row[2] for row in rows)
    lines = ["[      %      total   count |       min       avg       max   ] Kernel name"]
    for name, count, total, least, most in rows:
        (total_name, total_unit), (each_name, each_unit) = (
            _unit_for(total),
            _unit_for(min(least, 1e-3)),
        )
        times = " ".join(f"{seconds / each_unit:9.3f}" for seconds in (least, total / count, most))
        share = 100 * total / everything if everything else 0
        lines.append(
            f"[{share:6.2f}% {total / total_unit:7.3f} {total_name:2} {count:6}x | {times} "
            f"{each_name:2}] {name}"
        )
    name, unit = _unit_for(everything)
    return [
        *lines,
        f"[100.00%] Total execution time: {everything / unit:.3f} {name}   number of results: "
        f"{len(rows)}",
    ]


def _trace_table() -> list[str]:
    events = _program().latest_events()
    lines = ["[    start.time |   kernel.time ] Kernel name"]
    for name, start, seconds in events:
        unit_name, unit = _unit_for(min(seconds, 1e-3))
        lines.append(
            f"[{(start - events[0][1]) * 1e3:11.3f} ms | {seconds / unit:10.3f} {unit_name:2} ] "
            f"{name}"
        )
    return [*lines, f"Number of records: {len(events)}"]


def print_kernel_profiler_info(mode: str = "count") -> None:
    """Prints a row for each task ('count'), or for each of the latest runs of tasks ('trace')."""
    if mode not in ("count", "trace"):
        raise ValueError(f"The mode is 'count' or 'trace', not {mode!r}.")
    header, *rows, footer = _count_table() if mode == "count" else _trace_table()
    thick, thin = "=" * len(header), "-" * len(header)
    title = f"Kernel Profiler({mode}) @ {runtime.config.arch.name.upper()}"
    print(thick, title, thick, header, thin, *rows, thin, footer, thick, sep="\n")


def query_kernel_profiler_info(name: str) -> KernelTimes:
    """The times of the kernel with this name: the sums of those of its tasks."""
    pattern = re.compile(rf"{re.escape(name)}_kernel_\d+_[a-z_]+")
    rows = [row for row in _program().profile() if pattern.fullmatch(row[0])]
    count = max((row[1] for row in rows), default=0)
    total, least, most = (1e3 * sum(row[2:][k] for row in rows) for k in range(3))
    return KernelTimes(count, least, most, total / max(count, 1))


def get_kernel_profiler_total_time() -> float:
    """The seconds spent in all tasks."""
    return sum(row[2] for row in _program().profile())


def clear_kernel_profiler_info() -> None:
    _program().clear_profile()
