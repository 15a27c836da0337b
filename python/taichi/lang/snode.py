"""SNode trees: layouts that the user spells out.

Each child of a root is laid out when one of its fields is first used, in memory of its own.
"""

import dataclasses
import math
import weakref
from collections.abc import Iterator
from typing import Any, NoReturn

from taichi.lang.container import Container, as_shape
from taichi.lang.exception import TaichiRuntimeError, missing_feature
from taichi.lang.layout import MAX_AXES, Layout, allocate, merge_digits, row_major
from taichi.lang.runtime import runtime
from taichi.lang.tensor import Shape


@dataclasses.dataclass(frozen=True)
class Axis:
    number: int


def axes(*numbers: int) -> list[Axis]:
    """Axes by number: `ti.axes(0, 2)` is `ti.ik`."""
    for number in numbers:
        if not 0 <= number < MAX_AXES:
            raise TaichiRuntimeError(
                f"There is no axis {number}: they run from 0 to {MAX_AXES - 1}."
            )
    return [Axis(number) for number in numbers]


def _round_up(size: int, alignment: int) -> int:
    return -(-size // alignment) * alignment


class SNode:
    """A grid of cells, each of which holds the node's children side by side."""

    def __init__(
        self, parent: "SNode | None", extents: dict[int, int], field: Container | None = None
    ) -> None:
        self._parent = parent
        self._extents = extents  # By axis, in the order of the axes.
        self._children: list[SNode] = []
        self._field = field  # Only a leaf has one.
        self._layout: Layout | None = None
        self._is_laid_out = False

    def _add(self, child: "SNode") -> None:
        if self._is_laid_out:
            raise TaichiRuntimeError(
                "This SNode is in use, so nothing more can be added to it. Start again at "
                "`ti.root`."
            )
        self._children.append(child)

    def dense(self, axes: list[Axis], dimensions: Any) -> "SNode":
        """Adds a child with so many cells along these axes."""
        lengths = as_shape(dimensions)
        lengths = lengths * len(axes) if len(lengths) == 1 or not axes else lengths
        numbers = [axis.number for axis in axes]
        if len(lengths) != len(numbers) or len(set(numbers)) != len(numbers):
            raise TaichiRuntimeError(
                f"The axes {numbers} must differ, and have one length each, not {lengths}."
            )
        child = SNode(self, dict(sorted(zip(numbers, lengths, strict=True))))
        as_shape(child.shape)
        self._add(child)
        return child

    def place(self, *args: Any, offset: Any = None) -> "SNode":
        """Puts an element of each field into every cell. `offset` gives their lowest indices."""
        for field in args:
            if isinstance(field, list | tuple):
                self.place(*field, offset=offset)
            elif hasattr(field, "_place_in"):
                field._place_in(self, offset)
            else:
                raise ValueError(
                    f"Only fields can be placed, and this is a {type(field).__name__}."
                )
        return self

    def _sparse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise missing_feature("sparse and quantised SNodes")

    pointer = bitmasked = dynamic = quant_array = _sparse

    def deactivate_all(self) -> None:
        """Frees the cells of all sparse nodes below. Dense cells are always active."""

    def lazy_grad(self) -> None:
        """Gives each float field below a `grad` field, unless that has been placed."""
        self._add_twins("grad")

    def lazy_dual(self) -> None:
        self._add_twins("dual")

    def _add_twins(self, role: str) -> None:
        for node in list(self._descendants()):
            if node._field is not None:
                node._field._place_twin(role)  # type: ignore[attr-defined]

    def parent(self, n: int = 1) -> "SNode | None":
        node: SNode | None = self
        while node is not None and n > 0:
            node, n = node._parent, n - 1
        return node

    def _path(self) -> list["SNode"]:
        """From the child of the root down to here."""
        return [] if self._parent is None else [*self._parent._path(), self]

    def _descendants(self) -> Iterator["SNode"]:
        yield self
        for child in self._children:
            yield from child._descendants()

    @property
    def _axes(self) -> list[int]:
        return sorted({axis for node in self._path() for axis in node._extents})

    @property
    def shape(self) -> Shape:
        return tuple(
            math.prod(node._extents.get(axis, 1) for node in self._path()) for axis in self._axes
        )

    def _measure(self) -> tuple[int, int, list[int]]:
        """The bytes and the alignment of one cell, and where each child starts in it."""
        if self._field is not None:
            size = self._field.dtype.numpy.itemsize
            return size * math.prod(self._field._element_shape), size, []
        end, alignment, starts = 0, 1, []
        for child in self._children:
            size, child_alignment, _ = child._measure()
            starts.append(_round_up(end, child_alignment))
            end = starts[-1] + size * math.prod(child._extents.values())
            alignment = max(alignment, child_alignment)
        return _round_up(end, alignment), alignment, starts

    def _leaf_layout(self) -> Layout:
        top = self._path()[0]
        if not top._is_laid_out:
            top._lay_out(allocate(top._measure()[0] * math.prod(top._extents.values())), 0, [])
        assert self._layout is not None
        return self._layout

    def _lay_out(self, memory: Any, start: int, digits: list[tuple[int, int, int]]) -> None:
        """`digits` has the axis, the extent and the stride in bytes of each level above."""
        self._is_laid_out = True
        size, _, starts = self._measure()
        grid = row_major(tuple(self._extents.values()), size)
        digits = digits + [
            (axis, *level[0]) for axis, level in zip(self._extents, grid, strict=True)
        ]
        for child, offset in zip(self._children, starts, strict=True):
            child._lay_out(memory, start + offset, digits)
        if (field := self._field) is not None:
            item = field.dtype.numpy.itemsize
            cells = [
                merge_digits([(n, stride // item) for axis, n, stride in digits if axis == own])
                for own in self._axes
            ]
            self._layout = Layout(
                memory, start, field.dtype, (*cells, *row_major(field._element_shape))
            )


class Root(SNode):
    """`ti.root`. It holds its children weakly, so that fields are freed with their last user."""

    def __init__(self) -> None:
        super().__init__(None, {})
        self._trees: weakref.WeakSet[SNode] = weakref.WeakSet()
        self._shaped: weakref.WeakSet[Any] = weakref.WeakSet()  # Fields that were given a `shape`.

    def _add(self, child: SNode) -> None:
        _ = runtime.program  # Raises unless Taichi is running.
        self._trees.add(child)

    def _add_twins(self, role: str) -> None:
        for tree in list(self._trees):
            tree._add_twins(role)
        for field in list(self._shaped):
            field._place_twin(role)

    def __repr__(self) -> str:
        return "ti.root"


root = Root()


class SNodeTree:
    """The fields of one `FieldsBuilder`."""

    def __init__(self, builder: "FieldsBuilder") -> None:
        self._fields = [node._field for node in builder._descendants() if node._field is not None]
        self.destroyed = False

    def destroy(self) -> None:
        """Frees the fields now. Using one afterwards is an error."""
        if self.destroyed:
            raise TaichiRuntimeError("This tree has been destroyed already.")
        self.destroyed = True
        with runtime.lock:
            while self._fields:
                self._fields.pop()._discard("its tree was destroyed")


class FieldsBuilder(SNode):
    """A root of its own, whose fields can be destroyed together."""

    def __init__(self) -> None:
        super().__init__(None, {})
        self.finalized = False

    def _add(self, child: SNode) -> None:
        if self.finalized:
            raise TaichiRuntimeError(
                "This FieldsBuilder has been finalized, so nothing more can be added to it."
            )
        super()._add(child)

    def finalize(self, raise_warning: bool = True) -> SNodeTree:
        if self.finalized:
            raise TaichiRuntimeError("This FieldsBuilder has been finalized already.")
        self.finalized = True
        return SNodeTree(self)
