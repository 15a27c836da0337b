"""What dense fields and ndarrays have in common: elements that Python can read and write."""

import functools
import math
import operator
from typing import Any

import numpy as np

from taichi import _core
from taichi.lang.dtype import DataType
from taichi.lang.exception import (
    TaichiRuntimeError,
    TaichiRuntimeIndexError,
    TaichiRuntimeTypeError,
)
from taichi.lang.recording import lend, recorded
from taichi.lang.runtime import cook_dtype, runtime
from taichi.lang.storage.copying import copy_into
from taichi.lang.storage.device_layout import DeviceElements
from taichi.lang.storage.layout import MAX_AXES, MAX_EXTENT, DenseLayout
from taichi.lang.storage.shareable import Shareable
from taichi.lang.trace import require_python_scope
from taichi.lang.values.tensor import Shape, Tensor, exact_array
from taichi.lang.values.write_through import write_through


def as_shape(shape: Any) -> Shape:
    extents = (
        tuple(shape) if isinstance(shape, list | tuple | Tensor) or np.ndim(shape) else (shape,)
    )
    if not all(isinstance(n, int | np.integer) and 0 < n <= MAX_EXTENT for n in extents):
        raise TaichiRuntimeError(
            f"{shape!r} is not a shape: each length must be an integer from 1 to {MAX_EXTENT}."
        )
    if len(extents) > MAX_AXES:
        raise TaichiRuntimeError(
            f"The shape {shape} has {len(extents)} axes, and the most is {MAX_AXES}."
        )
    return tuple(map(int, extents))


def _without_tensors(given: Any) -> Any:
    if isinstance(given, list | tuple):
        return [_without_tensors(item) for item in given]
    return given.tolist() if hasattr(given, "detach") else given


def as_numbers(given: Any) -> np.ndarray:
    try:
        array = exact_array(given)
    except (RuntimeError, TypeError):  # PyTorch hides some tensors from NumPy.
        array = exact_array(_without_tensors(given))
    if array.dtype.kind not in "biuf":
        raise TaichiRuntimeTypeError(f"Numbers are needed here, not {given!r:.80}.")
    return array


class Container(_core.Cells, Shareable):
    """`x[i]` with plain integers is served by the base class, which calls us for all else."""

    _kind = "field"
    dtype: Any = None
    _loans: Any = ()  # The living views that can write to it: see `lend`.

    def __init__(self, dtype: Any, element_shape: Shape, name: str = "") -> None:
        require_python_scope(f"Making a {self._kind}")
        super().__init__()
        _ = runtime.program  # Raises unless Taichi is running.
        self.dtype = cook_dtype(dtype)
        self._element_shape = element_shape
        self._name = name
        self._first: tuple[int, ...] = ()  # The lowest index of each axis, unless all are zero.
        self._laid_out: DenseLayout | None = None
        self._gone = ""  # Why it cannot be used any more.
        runtime.dependents.add(self)

    @property
    def shape(self) -> Shape:
        """The number of elements along each axis."""
        raise NotImplementedError

    @property
    def _lowest(self) -> tuple[int, ...]:
        return self._first or (0,) * len(self.shape)

    def _lay_out(self) -> DenseLayout:
        raise NotImplementedError

    def _describe(self) -> str:
        return (
            f"the {self._kind} `{self._name}`"
            if self._name
            else f"{'a' if self._kind == 'field' else 'an'} {self._kind}"
        )

    @property
    def _layout(self) -> DenseLayout:
        if self._laid_out is None:
            with runtime.lock:
                if self._gone:
                    raise TaichiRuntimeError(
                        f"This {self._kind} cannot be used any more: {self._gone}."
                    )
                self._adopt(self._laid_out or self._lay_out())
        assert self._laid_out is not None
        return self._laid_out

    @functools.cached_property
    def _on_device(self) -> DeviceElements:
        return DeviceElements(self._layout, len(self._element_shape))

    @property
    def _is_plain(self) -> bool:
        """Whether one dense layout holds all of it."""
        return True

    def _adopt(self, layout: DenseLayout) -> None:
        self._laid_out = layout
        if layout.is_strided:
            first = self._first + (0,) * (len(layout.axes) - len(self._first))
            axes = [(lowest, *digits[0]) for lowest, digits in zip(first, layout.axes, strict=True)]
            is_ndarray = self._kind == "ndarray"
            self._bind(
                layout.allocation,
                layout.byte_offset,
                self.dtype.code,
                axes,
                len(self._element_shape),
                is_ndarray,
            )

    def _discard(self, why: str) -> None:
        if self._laid_out is not None:
            self._laid_out.allocation.retire()
        self._laid_out, self._gone = None, why
        self._unbind()
        vars(self).pop("_on_device", None)

    def _reset(self) -> None:
        self._discard("it was made before the latest `ti.init` or `ti.reset`")

    def _cell(self, key: Any) -> list[int]:
        """The indices of a key, counted from zero."""
        require_python_scope(f"Python's indexing of {self._describe()}")
        key = (
            () if key is None else tuple(key) if isinstance(key, tuple | list | Tensor) else (key,)
        )
        shape = self.shape
        if any(isinstance(index, slice) for index in key):
            raise TaichiRuntimeTypeError(
                f"A {self._kind} cannot be sliced. Slice its `to_numpy()` instead."
            )
        if len(key) != len(shape):
            raise TaichiRuntimeIndexError(
                f"A {self._kind} of shape {shape} needs {len(shape)} indices, not {len(key)}."
            )
        first = self._lowest
        cell = [operator.index(index) - lowest for index, lowest in zip(key, first, strict=True)]
        if not all(0 <= index < extent for index, extent in zip(cell, shape, strict=True)):
            offset = f" and offset {first}" if any(first) else ""
            raise TaichiRuntimeIndexError(
                f"The index {list(key)} is outside a {self._kind} of shape {shape}{offset}."
            )
        return cell

    def _read_at(self, byte_offset: int) -> Any:
        """The base class has found a vector or matrix, so far into the allocation."""
        return Tensor.view(self._layout.element_at(byte_offset, self._element_shape))

    def _write_at(self, byte_offset: int, element: Any) -> None:
        self._layout.element_at(byte_offset, self._element_shape)[...] = self._as_element(element)

    def _read(self, key: Any) -> Any:
        if not self._layout.allocation.is_host:
            copy = self._on_device.read(self._cell(key))
            return write_through(copy, self, key) if self._element_shape else copy.item()
        element = self._layout.element(self._cell(key))
        return Tensor.view(element) if self._element_shape else element.item()

    def _as_element(self, given: Any) -> np.ndarray:
        array = as_numbers(given)
        if array.ndim and array.shape != self._element_shape:
            if array.squeeze().shape != np.empty(
                self._element_shape
            ).squeeze().shape and array.shape != (math.prod(self._element_shape),):
                raise TaichiRuntimeTypeError(
                    f"An element of shape {self._element_shape} cannot take a value of shape "
                    f"{array.shape}."
                )
            return array.reshape(self._element_shape)
        return array

    def _write(self, key: Any, element: Any) -> None:
        if self._layout.allocation.is_host:
            self._layout.element(self._cell(key))[...] = self._as_element(element)
        else:
            self._on_device.write(self._cell(key), self._as_element(element))

    @recorded
    def _write_part(self, key: Any, element: Any, _part: Any) -> None:
        """`_part` marks the components that have changed. Only a recorder needs to know."""
        self[key] = element

    def _read_all(self) -> np.ndarray:
        """The elements, as a view if the layout allows."""
        if not self._layout.allocation.is_host:
            return self._on_device.read_all()
        return self._layout.view.reshape(self._layout.shape)

    def _write_all(self, array: np.ndarray) -> None:
        """`array` holds all elements, or one for all."""
        layout = self._layout
        array = (
            array.reshape(layout.digit_shape) if array.ndim > len(self._element_shape) else array
        )
        if layout.allocation.is_host:
            copy_into(layout.view, array)
        else:
            self._on_device.write_all(array)

    @recorded
    def fill(self, val: Any) -> None:
        """Sets every element to a number, or to a vector or matrix of the elements' shape."""
        require_python_scope("Python's `fill`")
        self._write_all(self._as_element(val))

    def to_numpy(self, dtype: Any = None) -> np.ndarray:
        """A copy. The axes of a vector or matrix element come last."""
        require_python_scope("`to_numpy`")
        elements = self._read_all()
        copy = np.empty(
            elements.shape,
            (dtype.numpy if isinstance(dtype, DataType) else dtype) or elements.dtype,
        )
        copy_into(copy, elements)
        return copy

    @recorded
    def from_numpy(self, arr: Any) -> None:
        """Copies in an array, whose shape is ours followed by that of an element."""
        require_python_scope("`from_numpy`")
        array, cells = as_numbers(arr), len(self.shape)
        wanted = self.shape + self._element_shape

        def without_ones(shape: Shape) -> Shape:
            return tuple(extent for extent in shape if extent != 1)

        fits = without_ones(array.shape[cells:]) == without_ones(self._element_shape)
        if array.shape != wanted and not (
            self._element_shape and fits and array.shape[:cells] == self.shape
        ):
            raise ValueError(
                f"This {self._kind} takes an array of shape {wanted}, not {array.shape}."
            )
        self._write_all(array.reshape(wanted))

    @recorded
    def copy_from(self, other: Any) -> None:
        """Copies the elements of a field or ndarray of the same shape."""
        if not isinstance(other, Container):
            raise TypeError(f"`copy_from` takes a {self._kind}, not a {type(other).__name__}.")
        if self._is_plain and other._is_plain and not self._layout.allocation.is_host:
            require_python_scope("`copy_from`")
            if self.shape == other.shape and self._on_device.copy_from(other._layout):
                return
        entries = other._read_all()
        if self._element_shape and not other._element_shape and self.shape == other.shape:
            entries = np.multiply.outer(entries, np.ones(self._element_shape, entries.dtype))
        self.from_numpy(entries)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if dtype is not None and np.dtype(dtype) == np.object_:  # An array of fields is wanted.
            box = np.empty((), object)
            box[()] = self
            return box
        array = super().__array__(dtype, copy)
        if array.flags.writeable and not copy:
            lend(self, array)
        return array

    def _device_view(self) -> Any:
        lend(self, self)  # A user of `__cuda_array_interface__` holds only us, and never says when.
        return super()._device_view()

    def to_torch(self, device: Any = None) -> Any:
        """A copy as a PyTorch tensor."""
        import torch  # noqa: PLC0415 (optional, and slow to import)

        return torch.from_numpy(self.to_numpy()).to(device)

    def from_torch(self, arr: Any) -> None:
        """Like `from_numpy`, for a PyTorch tensor on any device."""
        self.from_numpy(arr.detach().cpu().numpy())

    def to_paddle(self, place: Any = None) -> Any:
        """A copy as a Paddle tensor."""
        import paddle  # noqa: PLC0415

        return paddle.to_tensor(self.to_numpy(), place=place)

    def from_paddle(self, arr: Any) -> None:
        """Like `from_numpy`, for a Paddle tensor."""
        self.from_numpy(arr.numpy())

    def __iter__(self) -> Any:
        raise NotImplementedError(
            f"Only a kernel can loop over a {self._kind}. In Python, use `to_numpy()`."
        )

    def __copy__(self) -> Any:
        """A shallow copy shares the cells."""
        return self

    def __str__(self) -> str:
        return str(self.to_numpy())
