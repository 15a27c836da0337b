"""Decides when two template arguments may share compiled code."""

import dataclasses
import weakref
from collections.abc import Container, Iterator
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


def _attribute_keys(thing: Any, ignored: Container[str] = ()) -> Iterator[Any]:
    attributes = getattr(thing, "__dict__", {})
    for name, attribute in {} if attributes is thing else attributes.items():
        if name not in ignored:
            yield name, template_key(attribute)


def template_key(thing: Any) -> Any:
    """Data counts by its type and contents, as it is baked into the code; objects by identity."""
    kind = type(thing)
    if isinstance(thing, float | np.floating):
        return kind, float(thing).hex()
    if hasattr(kind, "_data_oriented"):
        return _Identity(thing)
    if isinstance(thing, Struct):
        return kind, thing._type, *map(template_key, thing._as_dict().items())
    if isinstance(thing, tuple | list | set | dict):
        items = thing.items() if isinstance(thing, dict) else thing
        return kind, *_attribute_keys(thing), *map(template_key, items)
    if isinstance(thing, Tensor):
        return Tensor, thing.entries.shape, *map(template_key, thing.flat())
    if isinstance(thing, np.ndarray):
        return (
            kind,
            thing.dtype,
            thing.shape,
            template_key(thing.tolist()) if thing.dtype.hasobject else thing.tobytes(),
        )
    by_identity = kind.__hash__ in (None, object.__hash__)
    if dataclasses.is_dataclass(kind) and not by_identity:
        ignored = {field.name for field in dataclasses.fields(thing) if not field.compare}
        return kind, thing, *_attribute_keys(thing, ignored)
    return _Identity(thing) if by_identity else (kind, thing)


def watched_objects(key: Any) -> Iterator[Any]:
    """The objects that a key refers to weakly. It is useless once any of them has died."""
    if isinstance(key, tuple):
        for part in key:
            yield from watched_objects(part)
    elif isinstance(reference := key.reference if isinstance(key, _Identity) else key, weakref.ref):
        yield reference()
