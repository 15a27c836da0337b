"""Copies between NumPy arrays, on all of Taichi's threads."""

import threading
from typing import Any

import numpy as np

from taichi.lang.runtime import runtime

_MIN_BYTES_PER_THREAD = 4 << 20  # A thread can take half a millisecond to start.
_BYTES_AT_ONCE = 256 << 10  # So that a change of layout happens within the cache.


def _copy_rows(target: np.ndarray, source: np.ndarray, begin: int, end: int) -> None:
    is_plain = target.flags.c_contiguous and source.flags.c_contiguous
    step = end - begin if is_plain else max(1, _BYTES_AT_ONCE * len(target) // target.nbytes)
    with np.errstate(invalid="ignore", over="ignore"):
        for row in range(begin, end, step):
            rows = slice(row, min(row + step, end))
            target[rows] = source[rows]


def copy_into(target: np.ndarray, source: np.ndarray) -> None:
    """`target[...] = source`. Numbers that do not fit wrap around, as they do in a kernel."""
    if np.may_share_memory(target, source):
        source = source.copy()
    if target.nbytes < _BYTES_AT_ONCE:
        with np.errstate(invalid="ignore", over="ignore"):
            target[...] = source
        return
    if source.nbytes < _BYTES_AT_ONCE:  # Or NumPy would convert it anew for each repeat.
        with np.errstate(invalid="ignore", over="ignore"):
            source = source.astype(target.dtype)
    is_element = 0 < source.ndim < target.ndim and target.shape[-source.ndim :] == source.shape
    if is_element and target.flags.c_contiguous:
        # NumPy would take a few numbers at a time, so the element is first repeated along a row.
        cells = target.size // source.size
        repeats = min(cells, _BYTES_AT_ONCE // 16 // source.nbytes + 1)
        flat, row = target.reshape(-1), np.tile(source.ravel(), repeats)
        whole = cells // repeats * row.size
        copy_into(flat[whole:], row[: flat.size - whole])
        target, source = flat[:whole].reshape(-1, row.size), row
    source = np.broadcast_to(source, target.shape)
    count = max(
        1,
        min(
            target.nbytes // _MIN_BYTES_PER_THREAD, runtime.config.cpu_max_num_threads, len(target)
        ),
    )
    shares = [
        (target, source, len(target) * k // count, len(target) * (k + 1) // count)
        for k in range(count)
    ]
    errors: list[Exception] = []

    def copy_share(*share: Any) -> None:
        try:
            _copy_rows(*share)
        except Exception as error:
            errors.append(error)

    helpers = [threading.Thread(target=copy_share, args=share) for share in shares[1:]]
    for helper in helpers:
        helper.start()
    copy_share(*shares[0])
    for helper in helpers:
        helper.join()
    if errors:
        raise errors[0]
