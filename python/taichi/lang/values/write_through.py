"""A vector or matrix element that NumPy cannot view. Each read and write goes to its field."""

from typing import Any, NamedTuple

import numpy as np

from taichi.lang.trace import tracing
from taichi.lang.values.matrix import Matrix, Vector
from taichi.lang.values.tensor import Tensor


class _Home(NamedTuple):
    field: Any
    key: Any
    entries: np.ndarray  # All of the element's, as last read.


class WriteThroughMatrix(Matrix):
    is_view = True
    _home: _Home
    _path: tuple[Any, ...] = ()  # The indices that lead from those entries to these.

    @property
    def entries(self) -> np.ndarray:  # type: ignore[override]
        field, key, entries = self._home
        if not field._gone:
            with tracing(None):  # A kernel may name it as a constant.
                element = field._read(key)
            entries[...] = element._stored
        return self._stored

    def __getitem__(self, key: Any) -> Any:
        now = Tensor.view(self.entries)
        found = now[key]
        if not isinstance(found, Matrix) or not np.may_share_memory(found.entries, self._stored):
            return found
        row = _wrap(found.entries, self._home)
        row._path = (*self._path, now._key(key))
        return row

    def __setitem__(self, key: Any, item: Any) -> None:
        item = item.entries.copy() if isinstance(item, Tensor) else item
        now = Tensor.wrap(self.entries)
        now[key] = item
        field, cell, entries = self._home
        changed = part = np.zeros(entries.shape, bool)
        for step in self._path:
            part = part[step]
        part[now._key(key)] = True
        field._write_part(cell, entries, changed)

    def __reduce__(self) -> tuple[Any, ...]:
        return Tensor.view, (self.entries.copy(),)


class WriteThroughVector(WriteThroughMatrix, Vector):
    pass


def _wrap(entries: np.ndarray, home: _Home) -> Any:
    made = object.__new__(WriteThroughVector if entries.ndim == 1 else WriteThroughMatrix)
    made._stored, made._home = entries, home
    return made


def write_through(entries: Any, field: Any, key: Any) -> Any:
    """`entries` is a copy of `field[key]`."""
    entries = np.reshape(entries, field._element_shape)
    key = tuple(key) if isinstance(key, list | Tensor) else key  # Either may change.
    return _wrap(entries, _Home(field, key, entries))
