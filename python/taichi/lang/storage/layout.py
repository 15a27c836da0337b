"""Where the elements of a dense field or an ndarray lie in memory."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from taichi import _core
from taichi.lang.dtype import DataType
from taichi.lang.exception import TaichiRuntimeError
from taichi.lang.runtime import runtime
from taichi.lang.values.tensor import Shape

MAX_AXES = 12
MAX_EXTENT = 2**31 - 1
_LINE = 64

# The extent and the stride of each digit of an index, most significant first.
Digits = tuple[tuple[int, int], ...]


def allocate(size: int) -> _core.Allocation:
    try:
        return _core.allocate(runtime.program, size)
    except (MemoryError, TypeError):  # The latter, if the size does not even fit 64 bits.
        amount = f"{size / 2**30:,.1f} GiB" if size >= 2**30 else f"{size / 2**20:.1f} MiB"
        raise TaichiRuntimeError(
            f"There is not enough memory for {amount} of elements on "
            f"{runtime.program.device_name()}, or it allows no allocation so large."
        ) from None


def merge_digits(digits: Sequence[tuple[int, int]]) -> Digits:
    """Joins digits that follow on from each other in memory, so that most axes have only one."""
    merged: list[tuple[int, int]] = []
    for extent, stride in digits:
        if merged and (merged[-1][0] == 1 or merged[-1][1] == extent * stride):
            merged[-1] = (merged[-1][0] * extent, stride)
        elif extent != 1 or not merged:
            merged.append((extent, stride))
    return tuple(merged)


def row_major(shape: Shape, innermost: int = 1) -> list[Digits]:
    return [
        ((extent, innermost * math.prod(shape[axis + 1 :])),) for axis, extent in enumerate(shape)
    ]


@dataclasses.dataclass(frozen=True, eq=False)
class DenseLayout:
    allocation: _core.Allocation
    byte_offset: int
    dtype: DataType
    axes: tuple[Digits, ...]  # Those of the cells, then those of an element's components.

    @staticmethod
    def fresh(
        dtype: DataType,
        shape: Shape,
        components: Shape,
        order: Sequence[int],
        planes: bool,
        padded: bool = False,
    ) -> "DenseLayout":
        """In memory of its own. `order` lists the axes from the outermost to the innermost."""
        cells, count, size = math.prod(shape), math.prod(components), dtype.numpy.itemsize
        if padded:  # An odd number of cache lines, so that the planes do not share cache sets.
            cells = (-(-cells * size // _LINE) | 1) * _LINE // size
        ordered = row_major(tuple(shape[axis] for axis in order), 1 if planes else count)
        axes = [ordered[list(order).index(axis)] for axis in range(len(shape))]
        axes += row_major(components, cells if planes else 1)
        return DenseLayout(allocate(cells * count * size), 0, dtype, tuple(axes))

    @functools.cached_property
    def shape(self) -> Shape:
        return tuple(math.prod(extent for extent, _ in digits) for digits in self.axes)

    @functools.cached_property
    def is_strided(self) -> bool:
        return all(len(digits) == 1 for digits in self.axes)

    @functools.cached_property
    def view(self) -> np.ndarray:
        """The memory itself, which must be the host's."""
        return self.view_in(self.allocation, self.byte_offset)

    @functools.cached_property
    def digit_shape(self) -> Shape:
        return tuple(extent for axis in self.axes for extent, _ in axis)

    def view_in(self, memory: Any, byte_offset: int) -> np.ndarray:
        """With an axis for each digit."""
        digits = [digit for axis in self.axes for digit in axis]
        strides = [stride * self.dtype.numpy.itemsize for _, stride in digits]
        return np.ndarray(self.digit_shape, self.dtype.numpy, memory, byte_offset, strides)

    def element(self, cell: Sequence[int]) -> np.ndarray:
        """A view of the element at these indices, which count from zero."""
        if not self.is_strided:
            extents = ([extent for extent, _ in digits] for digits in self.axes)
            cell = [
                int(digit)
                for index, radix in zip(cell, extents, strict=False)
                for digit in np.unravel_index(index, radix)
            ]
        key: Any = (*cell, ...)
        return self.view[key]

    def element_at(self, byte_offset: int, shape: Shape) -> np.ndarray:
        strides = self.view.strides[-len(shape) :]
        memory: Any = self.allocation
        return np.ndarray(shape, self.dtype.numpy, memory, byte_offset, strides)

    def component(self, key: Shape) -> "DenseLayout":
        cell_axes = len(self.axes) - len(key)
        offset = sum(
            index * digits[0][1] for index, digits in zip(key, self.axes[cell_axes:], strict=True)
        )
        return DenseLayout(
            self.allocation,
            self.byte_offset + offset * self.dtype.numpy.itemsize,
            self.dtype,
            self.axes[:cell_axes],
        )
