"""An array argument, as the kernel sees it."""

import math
import struct
from typing import Any, NamedTuple

from taichi.lang.dtype import BY_CODE, DataType, i32
from taichi.lang.exception import TaichiArrayTypeError, TaichiIndexError
from taichi.lang.parameters.annotations import NdarrayType
from taichi.lang.storage.layout import MAX_AXES
from taichi.lang.trace import current
from taichi.lang.values import value
from taichi.lang.values.compound_types import MatrixType, element_type
from taichi.lang.values.place import Indexed, Place, as_index, clamped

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
    def of(
        cls,
        dtype: DataType,
        axes: int,
        components: tuple[int, ...] | None,
        is_ndarray: bool = False,
    ) -> "Signature":
        """Of a writable array that overlaps no other. Without `components` it may have any size."""
        rows, columns = (*(components or ()), 0, 0)[:2]
        layout = _COMPACT_ROWS if components is None else _COMPACT
        return cls(
            dtype.code, axes, len(components or ()), rows, columns, layout, 1, is_ndarray, -1
        )

    @classmethod
    def unpack(cls, data: bytes) -> list["Signature"]:
        return [cls(*words) for words in struct.iter_unpack(f"{len(cls._fields)}i", data)]


class NamesTwin(BaseException):
    """The kernel uses the `grad` of an array, so it must be given that too: see Kernel."""


class ArrayParameter:
    """Its slots hold the address, the number of elements, and each extent and stride."""

    twin: "ArrayParameter | None" = None  # Its gradient.
    has_its_twin = is_twin_named = False  # The former, also if there is none to have.

    def __init__(self, name: str, signature: Signature, annotation: NdarrayType) -> None:
        if signature.element not in BY_CODE:
            raise TaichiArrayTypeError(
                f"The array given for `{name}` cannot be used. It must hold aligned integers, "
                f"floats or bools in this machine's byte order, on at most {MAX_AXES} axes shorter "
                "than 2**31."
            )
        self._name, self._signature = name, signature
        self._clamps = annotation.boundary == "clamp"
        self.dtype = BY_CODE[signature.element]
        self.element_shape = (signature.rows, signature.columns)[: signature.component_axes]
        self._cell_axes = signature.axes - signature.component_axes
        self._is_read_only = not signature.writable
        self.check(annotation, name)
        self.slot = current().unit.add_slots(2 + 2 * signature.axes)

    def _buffer(self) -> int:
        trace, signature = current(), self._signature
        if self not in trace.buffers:
            axes = [[self._digit(axis)] for axis in range(signature.axes)]
            is_strided = signature.layout != _COMPACT
            trace.buffers[self] = trace.builder.add_buffer(
                True,
                self.dtype.code,
                axes,
                self.slot,
                signature.overlaps,
                is_strided,
                bool(signature.is_ndarray),
            )
        return trace.buffers[self]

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
        # Of a NumPy array, a vector or matrix type only says which axes make up an element.
        takes_any = not self._signature.is_ndarray and isinstance(annotation.dtype, MatrixType)
        dtype = annotation.dtype.dtype if takes_any else self.dtype
        annotation.check(name, element_type(dtype, self.element_shape), self._cell_axes)

    def _describe(self) -> str:
        return f"the array `{self._name}`"

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(
            value.emit("arg", i32, imm=self.slot + 2 + 2 * axis) for axis in range(self._cell_axes)
        )

    @property
    def grad(self) -> "ArrayParameter":
        if not self.has_its_twin:
            raise NamesTwin
        if self.twin is None:
            raise TaichiArrayTypeError(f"`{self._name}` is given an array that has no gradient.")
        self.is_twin_named = True
        return self.twin

    def _element(self, indices: list[Any]) -> Place:
        if len(indices) != self._cell_axes:
            raise TaichiIndexError(
                f"`{self._name}` needs {self._cell_axes} indices, not {len(indices)}."
            )
        cell = clamped(indices, self.shape) if self._clamps else tuple(map(as_index, indices))
        return Place(current(), self._buffer(), self.dtype, self.element_shape, cell, self)

    def _as_indexed(self) -> Indexed:
        return Indexed(self._describe(), (None,) * self._cell_axes + self.element_shape, ())
