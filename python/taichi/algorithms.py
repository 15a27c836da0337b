"""Sorting and scanning of one-dimensional fields. NumPy does the work."""

from typing import Any

import numpy as np

from taichi.lang.recording import refuse_derivatives


def _entries(field: Any) -> np.ndarray:
    if len(field.shape) != 1:
        raise ValueError(f"A field with one axis is needed, but this has the shape {field.shape}.")
    return np.asarray(field.to_numpy())


def _permuted(entries: Any, order: np.ndarray) -> Any:
    return (
        {name: _permuted(part, order) for name, part in entries.items()}
        if isinstance(entries, dict)
        else entries[order]
    )


def parallel_sort(keys: Any, values: Any = None) -> None:
    """Sorts a field in place, in rising order. The elements of `values` move with their keys."""
    refuse_derivatives("`parallel_sort`", keys, values)
    entries = _entries(keys)
    if values is None:
        keys.from_numpy(np.sort(entries))
        return
    if len(values.shape) != 1 or values.shape < keys.shape:
        raise ValueError(f"The keys have the shape {keys.shape}, but the values {values.shape}.")
    order = np.argsort(entries, kind="stable")
    whole_order = np.concatenate([order, np.arange(len(order), values.shape[0])])
    values.from_numpy(_permuted(values.to_numpy(), whole_order))
    keys.from_numpy(entries[order])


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
        input_arr.from_numpy(entries)
