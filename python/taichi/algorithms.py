"""Sorting and scanning of one-dimensional fields. NumPy does the work."""

from typing import Any

import numpy as np

from taichi.lang.exception import TaichiTypeError
from taichi.lang.library import transfer
from taichi.lang.recording import refuse_derivatives
from taichi.lang.storage.by_member import ByMember


def _entries(field: Any) -> np.ndarray:
    if len(field.shape) != 1:
        raise ValueError(f"A field with one axis is needed, but this has the shape {field.shape}.")
    return np.asarray(field.to_numpy())


def _store(field: Any, entries: np.ndarray) -> None:
    """Unlike `from_numpy`, this activates the cells that change."""
    if not getattr(field, "_is_indirect", False):
        field.from_numpy(entries)
        return
    rows = entries.reshape(len(entries), 1, -1)
    old = field.to_numpy().reshape(rows.shape)
    changed = np.flatnonzero((rows.view(np.uint8) != old.view(np.uint8)).any(axis=(1, 2)))
    transfer.scatter(field, changed[:, None].astype(np.int32), rows[changed])


def _permute(field: Any, order: np.ndarray) -> None:
    if isinstance(field, ByMember):
        for member in field.field_dict.values():
            _permute(member, order)
    else:
        _store(field, field.to_numpy()[order])


def parallel_sort(keys: Any, values: Any = None) -> None:
    """Sorts a field in place, in rising order. The elements of `values` move with their keys."""
    refuse_derivatives("`parallel_sort`", keys, values)
    entries = _entries(keys)
    if entries.ndim != 1:
        raise TaichiTypeError("The keys of `parallel_sort` must be scalars.")
    if values is None:
        _store(keys, np.sort(entries))
        return
    if len(values.shape) != 1 or values.shape < keys.shape:
        raise ValueError(f"The keys have the shape {keys.shape}, but the values {values.shape}.")
    order = np.argsort(entries, kind="stable")
    _permute(values, np.concatenate([order, np.arange(len(order), values.shape[0])]))
    _store(keys, entries[order])


class PrefixSumExecutor:
    """Replaces each of the first `length` elements of a field by the sum up to and including it."""

    def __init__(self, length: int) -> None:
        self.length = length

    def run(self, input_arr: Any) -> None:
        """Replaces each of the first `length` elements by the sum up to and including it."""
        refuse_derivatives("A prefix sum", input_arr)
        entries = _entries(input_arr)
        if len(entries) < self.length:
            raise ValueError(
                f"The sum covers {self.length} elements, but the field has {len(entries)}."
            )
        np.cumsum(entries[: self.length], axis=0, dtype=entries.dtype, out=entries[: self.length])
        _store(input_arr, entries)
