"""The record of one kernel while it is being traced."""

import contextlib
import enum
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

from taichi import _core
from taichi.lang.captures import Captures
from taichi.lang.config import Config
from taichi.lang.exception import TaichiSyntaxError
from taichi.lang.source import Location, Source

KINDS = _core.op_kinds


class Fault(enum.IntEnum):
    """The same numbers as ir::Fault. A print is reported as no fault."""

    none = 0
    assertion = 1
    stray_read = 2
    stray_write = 3
    division = 4
    negative_power = 5
    recursion = 6
    heap_full = 7
    list_full = 8
    loops_cut = 9
    lost_prints = 255


class Site(NamedTuple):
    """A place that running code may report from. The code holds only the site's number."""

    location: Location
    subject: Any  # What is printed, asserted or indexed there.


class Unit:
    """What the traces of a kernel and of its routines share."""

    def __init__(self, config: Config, source: Source) -> None:
        self.config = config
        self.slots = 1  # The first holds the key of the random numbers.
        self.sites = [Site(Location(source, source.tree, None), None)]  # The kernel as a whole.
        # By field, with slots.
        self.addresses: dict[Any, tuple[int, tuple[_core.Allocation, int]]] = {}
        self.written: set[int] = set()  # The ids of fields and arrays.
        self.routines: list[Any] = []
        self.routine_numbers: dict[Any, int] = {}
        self.captures = Captures()
        self.failed_at: Location | None = None
        self.differentiates = False

    def add_slots(self, count: int = 1) -> int:
        self.slots += count
        return self.slots - count


class Trace:
    """One function of the IR."""

    def __init__(self, unit: Unit, source: Source, caller: Location | None = None) -> None:
        self.unit, self.config = unit, unit.config
        self.builder = _core.Builder(unit.config.fast_math)
        self.buffers: dict[Any, int] = {}  # By field, array or SNode.
        self.recent_stores: dict[Any, tuple[int, list[Any]]] = {}  # See quant_fields.py.
        self.stopped_gradients: set[tuple[int, int]] = set()  # Buffers, each with a block.
        # Where the tracer is. These change at every node, so a Location is only made on demand.
        self.source, self.caller = source, caller
        self.node: Any = source.tree
        self.is_static = False  # Inside `ti.static(...)`.
        self.is_serial = False  # Inside a `ti.real_func`.
        self.max_threads = 0  # Of the next loop. Zero for no limit.
        self.block_size = 0  # Likewise, on a GPU.

    @property
    def location(self) -> Location:
        return Location(self.source, self.node, self.caller)

    def add_site(self, subject: Any = None) -> int:
        self.unit.sites.append(Site(self.location, subject))
        return len(self.unit.sites) - 1

    @contextlib.contextmanager
    def when(self, test: Any) -> Iterator[None]:
        """What is traced within runs only if `test`, a u1, holds."""
        self.builder.open(KINDS["if"], [test.id], 0, 0)
        yield
        self.builder.open_else()
        self.builder.close([])

    def inline(self, definition: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Traces a call of a `ti.func`. The tracer, a subclass, provides this and the next."""
        raise NotImplementedError

    def fill_field(self, field: Any, filler: Any) -> None:
        raise NotImplementedError


class _Active(threading.local):
    trace: Trace | None = None


active = _Active()


def current(what: str = "A run-time value") -> Trace:
    trace = active.trace
    if trace is None:
        raise TaichiSyntaxError(f"{what} can only be used inside a kernel or a `ti.func`.")
    return trace


def is_tracing() -> bool:
    """Whether values that are made now belong to a kernel, rather than to Python."""
    trace = active.trace
    return trace is not None and not trace.is_static


def is_differentiating() -> bool:
    return active.trace is not None and active.trace.unit.differentiates


def require_python_scope(what: str) -> None:
    if active.trace is not None:
        raise TaichiSyntaxError(f"{what} cannot be used inside a kernel or a `ti.func`.")


@contextlib.contextmanager
def tracing(trace: Trace | None) -> Iterator[None]:
    outer, active.trace = active.trace, trace
    _core.count_traces(1)
    try:
        yield
    finally:
        _core.count_traces(-1)
        active.trace = outer
