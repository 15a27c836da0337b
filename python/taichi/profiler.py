"""The times of kernels, which need `ti.init(kernel_profiler=True)`, and the memory of fields."""

import math
import re
from typing import Any, NamedTuple

from taichi import _core
from taichi.lang.runtime import WARN, log, runtime, sync
from taichi.lang.snode import SNode, root, trees_in_use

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
    sync()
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


def _megabytes(size: int) -> str:
    return f"{size / 2**20:,.3f} MiB"


def _tree_report(top: SNode) -> list[str]:
    from taichi.lang import transfer  # noqa: PLC0415 (its kernels would slow the import)

    memory: Any = top._memory
    if not isinstance(memory, _core.Heap):
        return [f"{top}: {_megabytes(memory.size)}"]
    used, spare = memory.count_bytes()
    lines = [f"{top}: {_megabytes(used - spare)} in use, and {_megabytes(spare)} kept for reuse"]
    for node in top._descendants():
        if node._is_gate:
            counts = f"{transfer.count_active(node):,} of {math.prod(node.shape):,}"
            lines.append(
                f"{'  ' * len(node._path())}{node._kind} {list(node.shape)}: {counts} cells active"
            )
    return lines


def print_memory_profiler_info() -> None:
    """Prints the memory of each SNode tree that is in use, and the active cells of sparse nodes."""
    lines = [line for top in list(trees_in_use) for line in _tree_report(top)]
    layouts: list[Any] = [field._laid_out for field in list(root._shaped) if field._laid_out]
    size = sum(layout.allocation.size for layout in layouts)
    print(
        "Memory Profiler",
        *lines,
        f"{len(layouts)} fields with a `shape`: {_megabytes(size)}",
        sep="\n",
    )
