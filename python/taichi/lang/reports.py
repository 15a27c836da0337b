"""Turns what went wrong, while tracing or while running, into errors on the user's line."""

import sys

import numpy as np

from taichi import _core
from taichi.lang import exception
from taichi.lang.dtype import DataType
from taichi.lang.exception import TaichiAssertionError, TaichiCompilationError
from taichi.lang.place import Indexed
from taichi.lang.source import Location
from taichi.lang.text import render
from taichi.lang.trace import Fault, Site

_COUNTERPARTS: dict[type[Exception], type[Exception]] = {
    TypeError: exception.TaichiTypeError,
    NameError: exception.TaichiNameError,
    IndexError: exception.TaichiIndexError,
}


def at(location: Location, error: Exception) -> Exception:
    """The error that users see for one that was raised while tracing."""
    kind, cause = type(error), str(error)
    if isinstance(error, _core.Refusal):
        kind, cause = TaichiCompilationError, f"This kernel cannot be compiled: {cause}."
    elif isinstance(error, RecursionError):
        kind, cause = (
            TaichiCompilationError,
            "Expressions, blocks and calls are nested too deeply here.",
        )
    elif isinstance(error, exception.TaichiRuntimeError):
        kind = exception.TaichiTypeError if isinstance(error, TypeError) else TaichiCompilationError
    elif not isinstance(error, TaichiCompilationError):
        fitting = (ours for python, ours in _COUNTERPARTS.items() if isinstance(error, python))
        kind, cause = next(fitting, TaichiCompilationError), f"{kind.__name__}: {cause}"
    return kind(f"\n{location}\n{cause}")


def _stray(fault: Fault, subject: Indexed, index_types: tuple[DataType, ...], words: bytes) -> str:
    index = [
        int(np.frombuffer(words, dtype.numpy, 1, 8 * k)[0]) for k, dtype in enumerate(index_types)
    ]
    for axis, lowest in enumerate(subject.first):
        index[axis] += lowest
    shape = "" if None in subject.shape else f", whose shape is {subject.shape}"
    offset = f" and offset {subject.first}" if subject.first else ""
    outside = f"The index {index} is outside {subject.name}{shape}{offset}."
    if fault == Fault.stray_read:
        return outside
    advice = 'To drop such writes without an error, use `ti.init(stray_writes="drop")`.'
    return f"{outside} Nothing was written there. {advice}"


def _explain(fault: Fault, site: Site, words: bytes) -> str:
    match fault:
        case Fault.assertion:
            return render(site.subject, words)
        case Fault.division:
            return "An integer was divided by zero."
        case Fault.negative_power:
            return "An integer was raised to a negative power. Make the base a float."
        case Fault.recursion:
            return "The recursion is so deep that the stack would overflow."
        case Fault.heap_full:
            return (
                "There is no memory left for more active cells, so the write was dropped. That of "
                "deactivated cells is only reused after the outermost loop."
            )
        case Fault.list_full:
            return "The list is full, so nothing was appended. Give its `dynamic` node more cells."
        case _:
            indexed, index_types = site.subject
            return _stray(fault, indexed, index_types, words)


def deliver(sites: list[Site], reports: list[tuple[int, int, bytes]]) -> Exception | None:
    """Writes out the prints of a launch, and gives the error for its fault, if it had one."""
    printed = "".join(
        render(sites[site].subject, words) for fault, site, words in reports if not fault
    )
    if printed and sys.stdout is not None:
        sys.stdout.write(printed)
        sys.stdout.flush()
    fault, site, words = reports[-1]
    if not fault:
        return None
    return TaichiAssertionError(
        f"\n{sites[site].location}\n{_explain(Fault(fault), sites[site], words)}"
    )
