"""An array argument, as the kernel sees it."""

import math
import struct
from typing import Any, NamedTuple

from taichi.lang import ops, value
from taichi.lang.annotations import NdarrayType
from taichi.lang.compound_types import MatrixType, element_type
from taichi.lang.dtype import BY_CODE, i32
from taichi.lang.exception import TaichiArrayTypeError, TaichiIndexError
from taichi.lang.layout import MAX_AXES
from taichi.lang.place import Indexed, Place, as_index
from taichi.lang.runtime import cook_dtype
from taichi.lang.trace import current

_COMPACT, _COMPACT_ROWS, _STRIDED = range(3)


class Signature(NamedTuple):
    """All that compiled code assumes of an array: ArrayArgument::Signature, in C++."""

    element: int
    axes: int
    component_axes: int
    rows: int
    columns: int
    layout: int
    writable: int
    is_ndarray: int
    overlaps: int

    @classmethod
    def unpack(cls, data: bytes) -> list["Signature"]:
        return [cls(*words) for words in struct.iter_unpack(f"{len(cls._fields)}i", data)]


class ArrayParameter:
    """Its slots hold the address, the number of elements, and the extent and stride of each axis."""

    def __init__(self, name: str, signature: Signature, annotation: NdarrayType) -> None:
        if signature.element not in BY_CODE:
            raise TaichiArrayTypeError(
                f"The array given for `{name}` cannot be used. It must hold aligned integers, floats "
                f"or bools in this machine's byte order, on at most {MAX_AXES} axes shorter than 2**31."
            )
        self._name, self._signature = name, signature
        self._clamps = annotation.boundary == "clamp"
        self.dtype = BY_CODE[signature.element]
        self.element_shape = (signature.rows, signature.columns)[: signature.component_axes]
        self._cell_axes = signature.axes - signature.component_axes
        self.check(annotation, name)

        trace = current()
        self.slot = trace.add_slots(2 + 2 * signature.axes)
        self._buffer = trace.builder.add_buffer(
            True,
            self.dtype.code,
            [[self._digit(axis)] for axis in range(signature.axes)],
            self.slot,
            signature.overlaps,
            signature.layout != _COMPACT,
        )

    def _digit(self, axis: int) -> tuple[tuple[int, int], tuple[int, int]]:
        """The extent and the stride, each as a constant and -1, or as 0 and a slot."""
        extent, stride = (0, self.slot + 2 + 2 * axis), (0, self.slot + 3 + 2 * axis)
        component = axis - self._cell_axes
        if component >= 0:
            extent = (self.element_shape[component], -1)
        if component >= -1 and self._signature.layout != _STRIDED:
            stride = (math.prod(self.element_shape[component + 1 :]), -1)
        return extent, stride

    def check(self, annotation: NdarrayType, name: str) -> None:
        wanted, given = annotation.dtype, element_type(self.dtype, self.element_shape)
        if isinstance(wanted, MatrixType):
            fits = len(self.element_shape) == wanted.ndim and wanted.dtype in (None, self.dtype)
            fits = fits and all(
                n in (None, m) for n, m in zip(wanted.shape, self.element_shape, strict=True)
            )
        else:
            fits = wanted is None or cook_dtype(wanted) is given
        if not fits:
            raise TaichiArrayTypeError(
                f"`{name}` takes an array of {wanted}, but is given one of {given}."
            )
        if annotation.ndim not in (None, self._cell_axes):
            raise TaichiArrayTypeError(
                f"`{name}` takes an array with ndim={annotation.ndim}, but is given one with {self._cell_axes}."
            )

    def _describe(self) -> str:
        return f"the array `{self._name}`"

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(
            value.emit("arg", i32, imm=self.slot + 2 + 2 * axis) for axis in range(self._cell_axes)
        )

    def _element(self, indices: list[Any]) -> Place:
        if len(indices) != self._cell_axes:
            raise TaichiIndexError(
                f"`{self._name}` needs {self._cell_axes} indices, not {len(indices)}."
            )
        cell = [as_index(index) for index in indices]
        if self._clamps:
            cell = [
                as_index(ops.max(ops.min(index, n - 1), 0))
                for index, n in zip(cell, self.shape, strict=True)
            ]
        subject = Indexed(self._describe(), (None,) * len(cell) + self.element_shape, (), ())
        locked = (
            None
            if self._signature.writable
            else f"The array given for `{self._name}` is read-only."
        )
        return Place(
            current(), self._buffer, self.dtype, self.element_shape, tuple(cell), subject, locked
        )
