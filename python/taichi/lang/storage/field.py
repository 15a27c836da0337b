"""What all fields share, and fields of scalars."""

import enum
import functools
import math
import weakref
from typing import Any

import numpy as np

from taichi.lang.exception import (
    TaichiIndexError,
    TaichiRuntimeError,
    TaichiSyntaxError,
    capitalized,
)
from taichi.lang.runtime import cook_dtype
from taichi.lang.storage import sparse_ops
from taichi.lang.storage.container import Container, as_shape
from taichi.lang.storage.copying import copy_into
from taichi.lang.storage.layout import DenseLayout
from taichi.lang.storage.snode import SNode, root
from taichi.lang.storage.tree_layout import SparseLayout
from taichi.lang.trace import current, require_python_scope
from taichi.lang.values.compound_types import MatrixType, StructType, element_type
from taichi.lang.values.place import Indexed, Place, as_index
from taichi.lang.values.quant_types import QuantType
from taichi.lang.values.tensor import Shape
from taichi.lang.values.value import Value, select
from taichi.lang.values.write_through import write_through

Layout = enum.Enum("Layout", "AOS SOA")
Layout.__doc__ = "Whether the parts of an element lie side by side (AOS), or each in a plane (SOA)."

# Up to here, the components of an element lie side by side, so a random access takes one miss.
# Beyond it each gets a plane, which vector instructions read without shuffling.
_MAX_INTERLEAVED = 4
_MIN_PLANE_CELLS = 64
_MAX_FILLED_BY_COPY = 1 << 16

unplaced: "weakref.WeakSet[LeafField]" = weakref.WeakSet()
twins: dict[str, "weakref.WeakSet[LeafField]"] = {
    role: weakref.WeakSet() for role in ("grad", "dual")
}


class Field(Container):
    """A global array, which kernels use by name or take as a template."""

    @functools.cached_property
    def grad(self) -> Any:
        """The field of derivatives that reverse mode fills."""
        return self._twin("grad")

    @functools.cached_property
    def dual(self) -> Any:
        """The field of derivatives that forward mode fills."""
        return self._twin("dual")

    def _twin(self, role: str) -> Any:
        """A new `grad` or `dual`. None if the field holds no floats."""
        raise NotImplementedError

    @property
    def snode(self) -> SNode:
        """The leaf of the tree that holds the field."""
        raise NotImplementedError

    def parent(self, n: int = 1) -> SNode | None:
        """The SNode that is `n` levels above the field's own."""
        return self.snode.parent(n)

    def _element(self, indices: list[Any]) -> Any:
        """The place of an element in the kernel that is being traced."""
        raise NotImplementedError

    def _loop_order(self) -> list[int]:
        """The axes, from the outermost in memory to the innermost."""
        raise NotImplementedError

    def _leaf_fields(self, separately: bool = False) -> list[Any]:
        """The fields that SNodes hold of it, in order. `separately` takes matrices apart."""
        raise NotImplementedError

    def active_cells(self) -> tuple[np.ndarray, Any]:
        """The indices of the active cells, a row for each in rising order, and their elements."""
        require_python_scope("`active_cells`")
        indices = _transfer().active_cells(self)
        return indices, self._gather(indices)

    def _gather(self, indices: np.ndarray) -> Any:
        values = _transfer().gather(self, indices - np.array(self._lowest, np.int32))
        return values.reshape(len(indices), *self._element_shape)


def _transfer() -> Any:
    from taichi.lang.library import transfer  # noqa: PLC0415 (kernels are built on fields)

    return transfer


def _as_offset(offset: Any, shape: Shape) -> tuple[int, ...]:
    first = () if offset is None else tuple(int(n) for n in np.atleast_1d(offset))
    if first and len(first) != len(shape):
        raise TaichiSyntaxError(f"The offset {first} and the shape {shape} differ in length.")
    if not all(
        -(2**31) <= lowest < 2**31 - extent for lowest, extent in zip(first, shape, strict=False)
    ):
        raise TaichiRuntimeError(f"With the offset {first}, indices would not fit 32 bits.")
    return first


def _as_order(order: str | None, shape: Shape) -> list[int]:
    natural = list(range(len(shape)))
    numbers = natural if order is None else [ord(letter) - ord("i") for letter in order]
    if sorted(numbers) != natural:
        raise TaichiSyntaxError(
            f"order={order!r} must name each of the {len(shape)} axes once, as 'i', 'j', 'k' and "
            "so on."
        )
    return numbers


def _split_type(dtype: Any, element_shape: Shape) -> tuple[Any, Any]:
    """The type that kernels compute with, and how it is quantised. `dtype` may list components."""
    if not isinstance(dtype, list | tuple):
        return (dtype.compute, dtype) if isinstance(dtype, QuantType) else (dtype, None)
    types = np.array(dtype, object)
    if types.shape != element_shape:
        raise TaichiRuntimeError(
            f"An element of shape {element_shape} cannot have the types {dtype}."
        )
    parts = {key: _split_type(types[key], ()) for key in np.ndindex(element_shape)}
    computes = {cook_dtype(compute) for compute, _ in parts.values()}
    if len(computes) > 1:
        raise TaichiRuntimeError(
            f"All components must compute in one type, but these use {computes}."
        )
    quants = {key: quant for key, (_, quant) in parts.items()}
    return computes.pop(), quants if any(quants.values()) else None


class LeafField(Field):
    """It gets its cells from a `shape`, or later, by being placed in an SNode."""

    _clamps = _is_read_only = _is_twin = _is_lazy = False

    def __init__(
        self,
        element_shape: Shape,
        dtype: Any,
        shape: Any = None,
        order: str | None = None,
        name: str = "",
        offset: Any = None,
        needs_grad: bool = False,
        needs_dual: bool = False,
        layout: Layout | None = None,
    ) -> None:
        compute, quant = _split_type(dtype, element_shape)
        super().__init__(compute, element_shape, name)
        self._quant = quant  # A QuantType, or one for each component by its key.
        self._member: Any = None  # Its bits, if it is quantised.
        self._shape: Shape | None = None
        self._leaf: SNode | None = None
        self._order: list[int] = []
        self._named_layout = layout
        if shape is not None:
            self._give_shape(as_shape(shape), order, offset)
        elif offset is not None or order is not None:
            raise TaichiSyntaxError("`offset` and `order` need a `shape`.")
        if (needs_grad or needs_dual) and (quant or not self.dtype.is_real):
            raise TaichiRuntimeError(
                f"Only floats have gradients, and this field holds {quant or self.dtype}."
            )
        if shape is None:
            unplaced.add(self)
        for role in ["grad"] * bool(needs_grad) + ["dual"] * bool(needs_dual):
            unplaced.add(getattr(self, role))
            self._place_twin(role)

    def _give_shape(self, shape: Shape, order: str | None, offset: Any) -> None:
        self._refuse_loose_bits()
        self._order, self._first = _as_order(order, shape), _as_offset(offset, shape)
        self._shape = shape
        root._shaped.add(self)

    def _twin(self, role: str) -> Any:
        if not self.dtype.is_real or self._quant:
            return None
        twin = field(
            element_type(self.dtype, self._element_shape),
            name=self._name and f"{self._name}.{role}",
        )
        twin._is_twin = True
        unplaced.discard(twin)
        twins[role].add(twin)
        return twin

    def _has_twin(self, role: str) -> bool:
        """Whether it has one with cells. Asking does not make one."""
        twin = vars(self).get(role)
        return twin is not None and twin._shape is not None

    def _place_twin(self, role: str) -> None:
        if self._shape is None or self._is_twin or self._gone:
            return
        twin = getattr(self, role)
        if twin is None or twin._shape is not None:
            return
        leaf: Any = self._leaf
        # In a sparse node it shares the field's cells.
        if leaf and leaf._gate and not leaf._is_laid_out:
            leaf._parent.place(twin, offset=self._first or None)
            for part in twin._leaf_fields():
                part._is_lazy = True
            return
        twin._shape, twin._first, twin._named_layout = self._shape, self._first, self._named_layout
        twin._order = self._order or list(range(len(self._shape)))
        unplaced.discard(twin)

    def _refuse_loose_bits(self) -> None:
        if self._quant:
            raise TaichiRuntimeError(
                "A quantised field must be placed in `ti.BitpackedFields` or in a `quant_array`."
            )

    def _place_in(self, node: SNode, offset: Any) -> None:
        self._refuse_loose_bits()
        self._attach(node, offset)

    def _attach(self, node: SNode, offset: Any) -> None:
        if self._shape is not None:
            raise TaichiRuntimeError(
                "This field has been placed already, or was made with a `shape`."
            )
        first, leaf = _as_offset(offset, node.shape), SNode(node, {}, self)
        node._add(leaf)
        self._shape, self._first, self._leaf = node.shape, first, leaf
        unplaced.discard(self)

    def _discard(self, why: str) -> None:
        super()._discard(why)
        unplaced.discard(self)
        if self._leaf is not None:
            self._leaf._layout = None

    @property
    def shape(self) -> Shape:
        if self._shape is None:
            raise TaichiRuntimeError(
                f"{capitalized(self._describe())} has no cells yet. Give it a `shape`, or place "
                "it in an SNode."
            )
        return self._shape

    @property
    def snode(self) -> SNode:
        if self._leaf is not None:
            return self._leaf
        # The tree that its shape stands for. It is not kept, as the cycle would delay freeing.
        grid = SNode(root, dict(enumerate(self.shape)))
        grid._children.append(leaf := SNode(grid, {}, self))
        grid._is_laid_out = True
        return leaf

    def _lay_out(self) -> Any:
        if self._leaf is not None:
            return self._leaf._placed_layout()
        is_wide = (
            math.prod(self._element_shape) > _MAX_INTERLEAVED
            and math.prod(self.shape) >= _MIN_PLANE_CELLS
        )
        chosen = self._named_layout is None and is_wide
        planes = chosen or self._named_layout is Layout.SOA
        return DenseLayout.fresh(
            self.dtype, self.shape, self._element_shape, self._order, planes, padded=chosen
        )

    def _loop_order(self) -> list[int]:
        if self._is_indirect:
            return list(range(len(self.shape)))
        strides = [digits[-1][1] for digits in self._layout.axes[: len(self.shape)]]
        return sorted(range(len(strides)), key=lambda axis: (self.shape[axis] > 1, -strides[axis]))

    def _leaf_fields(self, separately: bool = False) -> list[Any]:
        return [self]

    @property
    def _components(self) -> int:
        return math.prod(self._element_shape)

    @property
    def _is_indirect(self) -> bool:
        """Whether only a kernel can find its elements."""
        return self._leaf is not None and (self._member is not None or self._leaf._tree_is_sparse)

    @property
    def _is_plain(self) -> bool:
        return (
            not self._is_indirect
            and len(self._leaf_fields()) == 1
            and self._leaf_fields()[0] is self
        )

    def _read(self, key: Any) -> Any:
        if not self._is_indirect:
            return super()._read(key)
        values = _transfer().gather(self, np.array([self._cell(key)], np.int32))
        return write_through(values, self, key) if self._element_shape else values.item()

    def _write(self, key: Any, element: Any) -> None:
        if not self._is_indirect:
            return super()._write(key, element)
        values = np.empty(self._element_shape, self.dtype.numpy)
        copy_into(values, self._as_element(element))
        cells = np.array([self._cell(key)], np.int32)
        return _transfer().scatter(self, cells, values.reshape(1, 1, -1))

    def _read_all(self) -> np.ndarray:
        return _transfer().read_all(self) if self._is_indirect else super()._read_all()

    def _write_all(self, array: np.ndarray) -> None:
        if self._is_indirect or self._is_filled_by_kernel(array):
            _transfer().write_active(self, array)
        else:
            super()._write_all(array)

    def _is_filled_by_kernel(self, array: np.ndarray) -> bool:
        """On a GPU, where otherwise Python would send all of a large field."""
        is_large = math.prod(self.shape) > _MAX_FILLED_BY_COPY
        if self._layout.allocation.is_host or array.ndim > len(self._element_shape) or not is_large:
            return False
        return not self._on_device.can_fill(array)

    def copy_from(self, other: Any) -> None:
        """As in Taichi, this activates every cell."""
        if self._is_indirect and isinstance(other, Container) and other.shape == self.shape:
            _transfer().activate_all(self)
        super().copy_from(other)

    def _address_slot(self) -> int:
        unit = current().unit
        if self not in unit.addresses:
            unit.addresses[self] = (
                unit.add_slots(),
                (self._layout.allocation, self._layout.byte_offset),
            )
        return unit.addresses[self][0]

    def _buffer(self) -> int:
        trace = current()
        if self not in trace.buffers and isinstance(self._layout, SparseLayout):
            trace.buffers[self] = sparse_ops.sparse_buffer(
                self._layout, self.dtype, self.shape, self._element_shape
            )
        if self not in trace.buffers:
            sizes = [
                [((extent, -1), (stride, -1)) for extent, stride in digits]
                for digits in self._layout.axes
            ]
            trace.buffers[self] = trace.builder.add_buffer(
                False,
                self.dtype.code,
                sizes,
                self._address_slot(),
                -1,
                False,
                self._layout.byte_offset % 32 == 0,
            )
        return trace.buffers[self]

    def _as_indexed(self) -> Indexed:
        return Indexed(self._describe(), self.shape + self._element_shape, self._first)

    def _element(self, indices: list[Any]) -> Any:
        if len(indices) != len(self.shape):
            raise TaichiIndexError(
                f"A field of shape {self.shape} needs {len(self.shape)} indices, not "
                f"{len(indices)}."
            )
        cell: list[Any] = [as_index(index) for index in indices]
        for axis, lowest in enumerate(self._first):
            shifted = cell[axis] - lowest
            # A huge unsigned index looks negative by now, and must not land inside.
            is_unsigned = isinstance(indices[axis], Value) and not indices[axis].dtype.is_signed
            cell[axis] = as_index(select(cell[axis] < 0, -1, shifted) if is_unsigned else shifted)
        return self._place_at(tuple(cell))

    def _place_at(self, cell: tuple[Value, ...]) -> Any:
        """The indices count from zero."""
        if self._member is not None:
            return self._member.place_at(self, cell)
        return Place(current(), self._buffer(), self.dtype, self._element_shape, cell, self)

    def __str__(self) -> str:
        return repr(self) if self._shape is None else super().__str__()

    def __repr__(self) -> str:
        kind = "ti.field of derivatives" if self._is_twin else "ti.field"
        return f"<{kind} of {element_type(self.dtype, self._element_shape)}, shape {self._shape}>"


class ScalarField(LeafField):
    """A field of numbers, as `ti.field` makes for a scalar type."""

    def __init__(self, dtype: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__((), dtype, *args, **kwargs)


def field(dtype: Any, *args: Any, **kwargs: Any) -> Any:
    """A field of zeros: `ti.field(dtype, shape, order, name, offset, needs_grad, needs_dual)`.

    Without a `shape`, it must be placed in an SNode. `order` names the axes from the outermost in
    memory to the innermost, and `offset` gives the lowest index of each.
    """
    return (
        dtype.field(*args, **kwargs)
        if isinstance(dtype, MatrixType | StructType)
        else ScalarField(dtype, *args, **kwargs)
    )
