"""Decides when two template arguments may share compiled code."""

import dataclasses
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np

from taichi.lang.values.struct import Struct
from taichi.lang.values.tensor import Tensor


class _Identity:
    """Equal only for the same object, whatever its class says about equality."""

    def __init__(self, thing: Any) -> None:
        self._id = id(thing)
        try:
            self.reference: Any = weakref.ref(thing)
        except TypeError:
            self.reference, self._kept = None, thing  # Or another object could take its id.

    def __hash__(self) -> int:
        return self._id

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and self._id == other._id


def template_key(thing: Any) -> Any:
    """Data counts by its type and contents, as it is baked into the code; objects by identity."""
    kind = type(thing)
    if isinstance(thing, float | np.floating):
        return kind, float(thing).hex()
    if isinstance(thing, tuple | list):
        return kind, *map(template_key, thing)
    if isinstance(thing, Struct | dict):
        members = thing._as_dict() if isinstance(thing, Struct) else thing
        return kind, getattr(thing, "_type", None), *map(template_key, members.items())
    if isinstance(thing, Tensor):
        return Tensor, thing.entries.shape, *map(template_key, thing.flat())
    if isinstance(thing, np.ndarray):
        return kind, thing.dtype, thing.shape, thing.tobytes()
    by_identity = kind.__hash__ in (None, object.__hash__) or hasattr(kind, "_data_oriented")
    if dataclasses.is_dataclass(kind) and not by_identity:
        return kind, *(template_key(getattr(thing, f.name)) for f in dataclasses.fields(thing))
    return _Identity(thing) if by_identity else (kind, thing)


def watched_objects(key: Any) -> Iterator[Any]:
    """The objects that a key refers to weakly. It is useless once any of them has died."""
    if isinstance(key, tuple):
        for part in key:
            yield from watched_objects(part)
    elif isinstance(reference := key.reference if isinstance(key, _Identity) else key, weakref.ref):
        yield reference()
