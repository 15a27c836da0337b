"""The record of one kernel while it is being traced."""

import contextlib
import enum
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

from taichi import _core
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


class Site(NamedTuple):
    """A place that running code may report from. The code holds only the site's number."""

    location: Location
    subject: Any  # What is printed, asserted or indexed there.


class Trace:
    def __init__(self, config: Config, source: Source) -> None:
        self.config = config
        self.builder = _core.Builder(config.fast_math)
        self.slots = 1  # The first holds the key of the random numbers.
        self.sites: list[Any] = [None]
        self.buffers: dict[Any, int] = {}  # By field.
        self.addresses: list[tuple[int, _core.Allocation, int]] = []  # Slot, memory, byte offset.
        # Where the tracer is. These change at every node, so a Location is only made on demand.
        self.source = source
        self.node: Any = source.tree
        self.caller: Location | None = None
        self.is_static = False  # Inside `ti.static(...)`.
        self.is_serial = False  # Inside a `ti.real_func`.
        self.max_threads = 0  # Of the next loop. Zero for no limit.

    @property
    def location(self) -> Location:
        return Location(self.source, self.node, self.caller)

    def add_site(self, subject: Any = None) -> int:
        self.sites.append(Site(self.location, subject))
        return len(self.sites) - 1

    def add_slots(self, count: int = 1) -> int:
        self.slots += count
        return self.slots - count

    def inline(self, definition: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Traces a call of a `ti.func`. The tracer, a subclass, provides this."""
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


def require_python_scope(what: str) -> None:
    if active.trace is not None:
        raise TaichiSyntaxError(f"{what} cannot be used inside a kernel or a `ti.func`.")


@contextlib.contextmanager
def tracing(trace: Trace) -> Iterator[None]:
    active.trace = trace
    try:
        yield
    finally:
        active.trace = None
