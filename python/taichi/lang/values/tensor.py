"""The entries of a vector or matrix, and arithmetic on each of them.

Entries are a NumPy array: of numbers in Python, and of `Value`s of one type in a kernel.
"""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from taichi.lang.dtype import DataType, promote
from taichi.lang.exception import TaichiTypeError
from taichi.lang.runtime import cook_dtype
from taichi.lang.trace import active, is_tracing
from taichi.lang.values import value
from taichi.lang.values.value import BINARY, NUMBER, PYTHON_OPERATORS, SCALAR, Value

Shape = tuple[int, ...]


def _raw_div(a: Any, b: Any) -> Any:
    whole = np.result_type(a, b).kind != "f"
    return (a - np.fmod(a, b)) // b if whole else np.true_divide(a, b)


_ON_NUMBERS: dict[str, Callable[[Any, Any], Any]] = {
    **PYTHON_OPERATORS,
    "min": np.fmin,
    "max": np.fmax,
    "atan2": np.arctan2,
    "raw_div": _raw_div,
    "raw_mod": np.fmod,
}


class Tensor:
    """What `Matrix` is built on."""

    __slots__ = ("entries",)
    entries: np.ndarray
    _stored: np.ndarray  # The same slot. For its shape and type, no field need be read again.
    concrete: "dict[int, type[Tensor]]"  # The class of a result, by its number of axes.
    is_view = False  # Of an element of a field or an ndarray.

    @staticmethod
    def wrap(entries: np.ndarray) -> Any:
        """The vector or matrix that has this array for its entries, with no copy."""
        made = object.__new__(Tensor.concrete[entries.ndim])
        made.entries = entries
        return made

    @staticmethod
    def view(entries: np.ndarray) -> Any:
        """Like `wrap`, and its rows are views too."""
        made = Tensor.wrap(entries)
        made.is_view = True
        return made

    @staticmethod
    def of(items: Iterable[Any], shape: Shape) -> Any:
        """From entries that already have one type, in row-major order."""
        return Tensor.wrap(np.fromiter(items, object).reshape(shape))

    @property
    def is_traced(self) -> bool:
        """Whether the entries are a kernel's values, and not Python's numbers."""
        return self._stored.dtype.hasobject

    @property
    def _keeps_type(self) -> bool:
        """Whether it computes as a NumPy array. Otherwise its entries act as Python's numbers."""
        return active.trace is None and not self.is_view and self._stored.dtype.kind != "b"

    def __iter__(self) -> Iterator[Any]:
        is_numpy = self._keeps_type and self._stored.ndim == 1
        return iter(self.entries if is_numpy else self.entries.tolist())

    def flat(self) -> list[Any]:
        """The entries, row after row."""
        return self.entries.ravel().tolist()

    def scalars(self) -> list[Any]:
        """Like `flat`, but numbers that must keep their type stay NumPy's."""
        return list(self.entries.flat) if self._keeps_type else self.flat()

    def numbers(self) -> np.ndarray:
        """The entries to compute with. Most narrow numbers widen to 64 bits, as in Python."""
        kind = self._stored.dtype.kind
        if self._stored.dtype.itemsize == 8 or kind == "b" or self._keeps_type:
            return self.entries
        return self.entries.astype(np.float64 if kind == "f" else np.int64)

    def _describe(self) -> str:
        shape = self._stored.shape
        return f"a vector of {shape[0]}" if len(shape) == 1 else f"a {shape[0]}x{shape[1]} matrix"


Tensor._stored = vars(Tensor)["entries"]


def _as_number(x: Any, dtype: DataType) -> Any:
    return float(x) if dtype.is_real else bool(x) if dtype.bits == 1 else int(x)


def exact_array(given: Any) -> np.ndarray:
    """Like `np.asarray`, which would make floats of a list of small and huge integers."""
    array, first = np.asarray(given), given
    while type(first) in (list, tuple) and first:
        first = first[0]
    if array.dtype.kind == "f" and type(first) is int and array.max() >= 2**63:
        items = np.asarray(given, object)
        if all(isinstance(item, int) for item in items.flat):
            return np.asarray(items % 2**64, np.uint64)
    return array


def from_scalars(items: list[Any], shape: Shape, dtype: DataType | None = None) -> Any:
    """A vector or matrix whose entries all get `dtype`, or else the type that they promote to."""
    if not is_tracing() and all(isinstance(item, NUMBER) for item in items):
        if dtype is None:
            return Tensor.wrap(exact_array(items).reshape(shape))
        numbers = [_as_number(item, dtype) for item in items]
        wide = np.array(numbers) if dtype.is_real else np.array([n % 2**64 for n in numbers], "u8")
        return Tensor.wrap(wide.astype(dtype.numpy).reshape(shape))
    if dtype is None:
        items = [value.as_value(item) for item in items]
        dtype = functools.reduce(promote, {item.dtype for item in items} or {cook_dtype(int)})
    return Tensor.of([value.cast(item, dtype) for item in items], shape)


def flatten(rows: Any) -> tuple[list[Any], Shape]:
    """The scalars and the shape of a tensor, a NumPy array or nested lists."""
    if isinstance(rows, Tensor):
        return rows.flat(), rows._stored.shape
    if isinstance(rows, np.ndarray):
        return rows.ravel().tolist(), rows.shape
    if isinstance(rows, SCALAR):
        return [rows], ()
    if not isinstance(rows, list | tuple | range):
        raise TaichiTypeError(
            f"A number, vector or matrix is needed here, but this is {value.describe(rows)}."
            + (" Its element is `x[None]`." if getattr(rows, "_shape", None) == () else "")
        )
    if all(isinstance(item, SCALAR) for item in rows):
        return list(rows), (len(rows),)
    parts = [flatten(row) for row in rows]
    if len({shape for _, shape in parts}) > 1:
        raise TaichiTypeError("The rows of a matrix must all have the same length.")
    return [item for items, _ in parts for item in items], (len(parts), *parts[0][1])


def as_tensor(rows: Any, dtype: DataType | None = None) -> Any:
    items, shape = flatten(rows)
    if len(shape) not in (1, 2):
        raise TaichiTypeError(f"A vector has one axis and a matrix two, but this has {len(shape)}.")
    return from_scalars(items, shape, dtype)


def as_operand(thing: Any) -> Any:
    """A scalar or a tensor. Lists and NumPy arrays count as tensors."""
    if isinstance(thing, (Tensor, *SCALAR)):
        return thing
    return thing.item() if isinstance(thing, np.ndarray) and thing.ndim == 0 else as_tensor(thing)


def elementwise(
    on_values: Callable[..., Value], on_numbers: Callable[..., Any], *things: Any
) -> Any:
    """Applies a scalar operation to scalars, or to each entry of tensors of one shape.

    If no operand is computed by a kernel, it is done in Python, at once.
    """
    if active.trace is None and all(isinstance(x, (np.ndarray, *NUMBER)) for x in things):
        with np.errstate(all="ignore"):
            result = np.asarray(on_numbers(*things))
        is_numpy = any(isinstance(x, np.generic | np.ndarray) for x in things)
        return result[()] if is_numpy else result.item()
    operands = [as_operand(thing) for thing in things]
    tensors = [operand for operand in operands if isinstance(operand, Tensor)]
    for other in tensors[1:]:
        shapes = tensors[0]._stored.shape, other._stored.shape
        # In Python, a vector is repeated for each row of a matrix, as in NumPy.
        repeats = active.trace is None and min(shapes, key=len) == max(shapes, key=len)[1:]
        if shapes[0] != shapes[1] and not repeats:
            raise TaichiTypeError(
                f"Entry-by-entry arithmetic needs one shape, but is given {tensors[0]._describe()} "
                f"and {other._describe()}."
            )
    if not any(type(x) is Value or (isinstance(x, Tensor) and x.is_traced) for x in operands):
        with np.errstate(all="ignore"):
            result = on_numbers(*(x.numbers() if isinstance(x, Tensor) else x for x in operands))
        if tensors:
            return Tensor.wrap(np.asarray(result))
        return result.item() if isinstance(result, np.generic | np.ndarray) else result
    if not tensors:
        return on_values(*operands)
    count = tensors[0]._stored.size
    columns = [x.flat() if isinstance(x, Tensor) else [x] * count for x in operands]
    return Tensor.of(map(on_values, *columns), tensors[0]._stored.shape)


def binary(name: str, a: Any, b: Any) -> Any:
    if (type(a) is Value and isinstance(b, SCALAR)) or (type(b) is Value and isinstance(a, NUMBER)):
        return BINARY[name](a, b)
    return elementwise(BINARY[name], _ON_NUMBERS[name], a, b)


def unary(name: str, on_numbers: Callable[[Any], Any], x: Any) -> Any:
    return elementwise(functools.partial(value.unary, name), on_numbers, x)


def cast(x: Any, dtype: DataType) -> Any:
    x = as_operand(x)
    if isinstance(x, Tensor):
        return from_scalars(x.flat(), x._stored.shape, dtype)
    return value.cast(x, dtype) if is_tracing() or type(x) is Value else _as_number(x, dtype)
