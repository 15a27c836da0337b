"""SNode trees: layouts that the user spells out.

Each child of a root is laid out when one of its fields is first used, in memory of its own.
"""

import dataclasses
import functools
import math
import weakref
from collections.abc import Iterator
from typing import Any

from taichi import _core
from taichi.lang.exception import TaichiRuntimeError
from taichi.lang.recording import recorded
from taichi.lang.runtime import runtime
from taichi.lang.storage import tree_layout
from taichi.lang.storage.container import as_shape
from taichi.lang.storage.layout import MAX_AXES
from taichi.lang.trace import require_python_scope
from taichi.lang.values.tensor import Shape

# The children of roots that have memory, in the order in which they got it.
trees_in_use: "weakref.WeakKeyDictionary[SNode, None]" = weakref.WeakKeyDictionary()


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


def _extents(axes: list[Axis], dimensions: Any) -> dict[int, int]:
    lengths = as_shape(dimensions)
    lengths = lengths * len(axes) if len(lengths) == 1 or not axes else lengths
    numbers = [axis.number for axis in axes]
    if len(lengths) != len(numbers) or len(set(numbers)) != len(numbers):
        raise TaichiRuntimeError(
            f"The axes {numbers} must differ, and have one length each, not {lengths}."
        )
    return dict(sorted(zip(numbers, lengths, strict=True)))


class SNode:
    """A grid of cells, each of which holds the node's children side by side."""

    def __init__(
        self,
        parent: "SNode | None",
        extents: dict[int, int],
        field: Any = None,
        kind: str = "dense",
    ) -> None:
        self._parent, self._kind = parent, kind
        self._extents = extents  # By axis, in the order of the axes.
        self._children: list[SNode] = []
        self._field = field  # Only a leaf has one.
        self._chunk_size = 0
        self._list_number = -1  # Of a dynamic node's lists, among the nodes of its heap.
        self._layout: Any = None
        self._is_laid_out = False
        # Of a child of a root:
        self._memory: _core.Allocation | None = None
        self._has_gates = False

    def _add(self, child: "SNode") -> None:
        if self._is_laid_out:
            raise TaichiRuntimeError(
                "This SNode is in use, so nothing more can be added to it. Start again at "
                "`ti.root`."
            )
        self._children.append(child)

    def _grid(self, kind: str, extents: dict[int, int]) -> "SNode":
        child = SNode(self, extents, kind=kind)
        as_shape(child.shape)
        if child._is_gate and not extents:
            raise TaichiRuntimeError(f"A `{kind}` node needs an axis.")
        self._add(child)
        child._top._has_gates |= child._is_gate
        return child

    def dense(self, axes: list[Axis], dimensions: Any) -> "SNode":
        """Adds a child with so many cells along these axes."""
        return self._grid("dense", _extents(axes, dimensions))

    def pointer(self, axes: list[Axis], dimensions: Any) -> "SNode":
        """Adds a child whose cells take memory only while they are active."""
        return self._grid("pointer", _extents(axes, dimensions))

    def bitmasked(self, axes: list[Axis], dimensions: Any) -> "SNode":
        """Adds a child whose cells all have memory, but which loops visit only if active."""
        return self._grid("bitmasked", _extents(axes, dimensions))

    def hash(self, axes: list[Axis], dimensions: Any) -> "SNode":
        """Like `pointer`, but an inactive cell costs nothing, so the grid may be of any size."""
        if self._parent is not None:
            raise TaichiRuntimeError(
                "A `hash` node must be a child of `ti.root` or of a `FieldsBuilder`."
            )
        return self._grid("hash", _extents(axes, dimensions))

    def dynamic(self, axis: list[Axis], dimension: int, chunk_size: int | None = None) -> "SNode":
        """Adds a list of up to `dimension` cells, which gets its memory in chunks."""
        extents = _extents(axis, dimension)
        if len(extents) != 1 or extents.keys() & self._axes:
            raise TaichiRuntimeError("A `dynamic` node takes one axis, which no node above it has.")
        (chunk,) = (0,) if chunk_size is None else as_shape(chunk_size)
        child = self._grid("dynamic", extents)
        child._chunk_size = chunk
        return child

    def quant_array(self, axes: list[Axis], dimensions: Any, max_num_bits: int) -> "SNode":
        """Adds a grid of quantised numbers that share one word."""
        from taichi.lang.storage.quant_fields import BitsNode  # noqa: PLC0415 (it holds a field)

        return BitsNode(self, _extents(axes, dimensions), max_num_bits)

    def place(self, *args: Any, offset: Any = None) -> "SNode":
        """Puts an element of each field into every cell. `offset` gives their lowest indices."""
        for field in args:
            if isinstance(field, list | tuple):
                self.place(*field, offset=offset)
            elif hasattr(field, "_place_in"):
                self._place_one(field, offset)
            else:
                raise ValueError(
                    f"Only fields can be placed, and this is a {type(field).__name__}."
                )
        return self

    def _place_one(self, field: Any, offset: Any) -> None:
        field._place_in(self, offset)

    @recorded
    def deactivate_all(self) -> None:
        """Deactivates the cells of this node and of all below. Dense cells are always active."""
        require_python_scope("`deactivate_all`")
        if self._parent is not None and not isinstance(self._top._memory, _core.Heap):
            return
        if not self._is_gate:
            for child in self._subtrees():
                child.deactivate_all()
        elif all(node._kind == "dense" and len(node._children) == 1 for node in self._path()[:-1]):
            self._layout.allocation.clear()
        else:
            from taichi.lang.library import transfer  # noqa: PLC0415 (kernels are built on SNodes)

            transfer.deactivate_within(self, self._parent if self._kind == "dynamic" else self)

    def _subtrees(self) -> list["SNode"]:
        return self._children

    def _whole_trees(self, method: str) -> list["SNode"]:
        require_python_scope(f"`{method}`")
        if self._parent is None or self._parent._parent is not None:
            raise TaichiRuntimeError(
                f"`{method}` takes a whole tree: call it on a child of `ti.root`, or on a "
                "`FieldsBuilder`."
            )
        return [self]

    def save(self, path: Any) -> None:
        """Writes the tree's active cells to a file, which is replaced whole or not at all."""
        from taichi.lang.library import tree_file  # noqa: PLC0415

        tree_file.save(self._whole_trees("save"), path)

    def load(self, path: Any) -> None:
        """Replaces the tree's contents by those that a tree of the same layout has saved."""
        from taichi.lang.library import tree_file  # noqa: PLC0415

        tree_file.load(self._whole_trees("load"), path)

    def lazy_grad(self) -> None:
        """Gives each float field below a `grad` field, unless that has been placed."""
        self._add_twins("grad")

    def lazy_dual(self) -> None:
        """Like `lazy_grad`, for the duals of forward mode."""
        self._add_twins("dual")

    def _add_twins(self, role: str) -> None:
        for node in list(self._descendants()):
            if node._field is not None:
                node._field._place_twin(role)

    @property
    def ptr(self) -> "SNode":
        """The node itself. Taichi has a C++ object here, which libraries ask `has_adjoint`."""
        return self

    def has_adjoint(self) -> bool:
        """Whether this is the leaf of a field whose gradient has cells."""
        return self._field is not None and self._field._has_twin("grad")

    def parent(self, n: int = 1) -> "SNode | None":
        """The node that is `n` levels up, or None above the root."""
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
        """The number of cells along each axis, over all cells of the nodes above."""
        return tuple(
            math.prod(node._extents.get(axis, 1) for node in self._path()) for axis in self._axes
        )

    @property
    def _top(self) -> "SNode":
        node = self
        while node._parent is not None and node._parent._parent is not None:
            node = node._parent
        return node

    @property
    def _is_gate(self) -> bool:
        """Whether each of its cells can be active or not."""
        return self._kind not in ("dense", "bits")

    @property
    def _gate(self) -> "SNode | None":
        return next((node for node in reversed(self._path()) if node._is_gate), None)

    @property
    def _tree_is_sparse(self) -> bool:
        return self._top._has_gates

    def _own_fields(self) -> list[Any]:
        """Those with one element in each of its cells, in order, that the user placed."""
        packs = [child for child in self._children if not child._extents]
        leaves = [
            leaf
            for child in packs
            for leaf in (child._children if child._kind == "bits" else [child])
        ]
        fields = [leaf._field for leaf in leaves if leaf._field is not None]
        return [field for field in fields if not field._is_lazy]

    def _placed_layout(self) -> Any:
        top = self._top
        with runtime.lock:
            if not top._is_laid_out:
                _ = runtime.program  # Raises unless Taichi is running.
                top._memory = tree_layout.lay_out(top)
                for node in top._descendants():
                    node._is_laid_out = True
                runtime.dependents.add(top)
                trees_in_use[top] = None
        if self._layout is None:
            raise TaichiRuntimeError(
                "This SNode cannot be used any more: its tree was destroyed, or was made before "
                "the latest `ti.init` or `ti.reset`."
            )
        return self._layout

    def _reset(self) -> None:
        if self._memory is not None:
            self._memory.retire()
        self._memory = None
        trees_in_use.pop(self, None)
        for node in self._descendants():
            node._layout, node._is_laid_out = None, True

    def __repr__(self) -> str:
        kind = "place" if self._field is not None else self._kind
        return f"{self._parent!r} => {kind} {list(self.shape)}" if self._parent else "ti.root"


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
        for tree in self._subtrees():
            tree._add_twins(role)
        for field in list(self._shaped):
            field._place_twin(role)

    def _subtrees(self) -> list[SNode]:
        return list(self._trees)


root = Root()


def deactivate_all_snodes() -> None:
    """Deactivates the cells of every sparse node."""
    for top in list(trees_in_use):
        top.deactivate_all()


class SNodeTree:
    """The fields of one `FieldsBuilder`."""

    def __init__(self, builder: "FieldsBuilder") -> None:
        self._fields = [node._field for node in builder._descendants() if node._field is not None]
        self._tops = list(builder._children)
        self.destroyed = False

    def destroy(self) -> None:
        """Frees the fields now. Using one afterwards is an error."""
        if self.destroyed:
            raise TaichiRuntimeError("This tree has been destroyed already.")
        self.destroyed = True
        with runtime.lock:
            while self._fields:
                self._fields.pop()._discard("its tree was destroyed")
            while self._tops:
                self._tops.pop()._reset()


def _renaming(method: Any, first: str) -> Any:
    """The method, whose first parameter has another name."""

    @functools.wraps(method)
    def renamed(self: SNode, *args: Any, **kwargs: Any) -> Any:
        given = (kwargs.pop(first),) if first in kwargs else ()
        return method(self, *given, *args, **kwargs)

    return renamed


class FieldsBuilder(SNode):
    """A root of its own, whose fields can be destroyed together."""

    dense = _renaming(SNode.dense, "indices")
    pointer = _renaming(SNode.pointer, "indices")
    bitmasked = _renaming(SNode.bitmasked, "indices")
    quant_array = _renaming(SNode.quant_array, "indices")
    dynamic = _renaming(SNode.dynamic, "index")

    def __init__(self) -> None:
        super().__init__(None, {})
        self.finalized = False

    def _add(self, child: SNode) -> None:
        if self.finalized:
            raise TaichiRuntimeError(
                "This FieldsBuilder has been finalized, so nothing more can be added to it."
            )
        super()._add(child)

    def _whole_trees(self, method: str) -> list[SNode]:
        require_python_scope(f"`{method}`")
        return self._children

    def finalize(self, raise_warning: bool = True) -> SNodeTree:
        """Ends the tree, and returns a handle whose `destroy` frees it."""
        if self.finalized:
            raise TaichiRuntimeError("This FieldsBuilder has been finalized already.")
        self.finalized = True
        return SNodeTree(self)
