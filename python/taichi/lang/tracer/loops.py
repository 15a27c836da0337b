"""Loops: unrolled, serial and parallel."""

import ast
import dataclasses
from collections.abc import Callable
from typing import Any

from taichi.lang.dtype import i32, i64, u1, u32, u64
from taichi.lang.exception import TaichiSyntaxError, TaichiTypeError
from taichi.lang.parameters.array_parameter import ArrayParameter
from taichi.lang.parameters.packs import StructArray
from taichi.lang.parameters.texture_parameter import TextureParameter
from taichi.lang.storage import sparse_ops
from taichi.lang.storage.field import Field
from taichi.lang.storage.snode import SNode
from taichi.lang.trace import KINDS
from taichi.lang.tracer import indexing
from taichi.lang.tracer.iteration import Grouped, Range, ndrange
from taichi.lang.tracer.scopes import Target
from taichi.lang.tracer.statements import Statements
from taichi.lang.values import ops, place, value
from taichi.lang.values.struct import Struct
from taichi.lang.values.tensor import from_scalars
from taichi.lang.values.value import NUMBER, Value, describe

MAX_UNROLLED = 1_000_000


@dataclasses.dataclass
class Cells:
    node: SNode
    below: list[SNode]  # Levels that each iteration walks by itself.
    lowest: tuple[int, ...]


@dataclasses.dataclass
class Space:
    """The box that a loop runs over."""

    bounds: list[tuple[Any, Any]]
    order: list[int] | None = None  # Of the axes, outermost first.
    scaling: tuple[Any, ...] = ()  # The origin and the step of the index, if it is not the counter.
    cells: Cells | None = None


def _range_space(span: Any) -> Space:
    start, stop, step = (
        (int(x) if isinstance(x, NUMBER) else x if x.dtype.is_integer else value.cast(x, i32))
        for x in (span.start, span.stop, span.step)
    )
    if isinstance(step, int) and step == 1:
        return Space([(start, stop)])
    # The distance between two integers always fits a u64.
    first, last, stride = (ops.cast(x, i64) for x in (start, stop, step))
    low, high = (ops.select(stride > 0, *ends) for ends in ((first, last), (last, first)))
    count = ops.select(
        low < high, ops.cast(high - low - 1, u64) // ops.cast(abs(stride), u64) + 1, 0
    )
    dtype = i64 if any(map(_is_wide, (start, stop, step))) else i32
    return Space([(0, count)], scaling=(ops.cast(start, dtype), ops.cast(step, dtype)))


def _cell_space(node: SNode, lowest: tuple[int, ...]) -> Space:
    """The active cells of a node. Quantised numbers that share a word are visited together."""
    packed = [node] if node._kind == "bits" else []
    outer = node._words.snode._parent if packed else node  # type: ignore[attr-defined]
    return Space([(0, n) for n in outer.shape], cells=Cells(outer, packed, lowest))


def _space_of(iterable: Any) -> Space:
    if isinstance(iterable, range | Range):
        return _range_space(iterable)
    if isinstance(iterable, ndrange):
        return Space(iterable.bounds)
    if isinstance(iterable, ArrayParameter | StructArray | TextureParameter):
        return Space([(0, extent) for extent in iterable.shape])
    if isinstance(iterable, SNode) and iterable._field is not None:
        return _space_of(iterable._field)
    if isinstance(iterable, SNode):
        return _cell_space(iterable, (0,) * len(iterable.shape))
    if isinstance(iterable, Field) and iterable._leaf_fields()[0]._is_indirect:
        return _cell_space(iterable.snode._parent, iterable._lowest)  # type: ignore[arg-type]
    if isinstance(iterable, Field):
        bounds = [(low, low + n) for low, n in zip(iterable._lowest, iterable.shape, strict=True)]
        return Space(bounds, iterable._loop_order())
    raise TaichiTypeError(
        "A loop runs over a `range`, a `ti.ndrange`, a field or an array, but this is "
        f"{describe(iterable)}. To unroll it, wrap it in `ti.static(...)`."
    )


def _is_wide(bound: Any) -> bool:
    if isinstance(bound, Value):
        return (
            not i32.holds(bound.known)
            if bound.known is not None
            else bound.dtype.bits == 64 or bound.dtype is u32
        )
    return not i32.holds(int(bound))


def _leaves_early(statements: list[Any], counting_breaks: bool) -> bool:
    """Whether a loop with this body must run in order, for its exit to have a meaning."""
    for node in statements:
        if isinstance(node, ast.Return) or (counting_breaks and isinstance(node, ast.Break)):
            return True
        if isinstance(node, ast.If | ast.For | ast.While) and _leaves_early(
            node.body + node.orelse, counting_breaks and isinstance(node, ast.If)
        ):
            return True
    return False


class Loops(Statements):
    def _go_on(self, loop: Target) -> list[int]:
        return [value.cast(True, u1).id if loop.flag is None else (~loop.flag.load()).id]

    def While(self, node: ast.While) -> None:
        if node.orelse:
            raise TaichiSyntaxError("A loop in a kernel cannot have an `else`.")
        self.builder.open(KINDS["while"], [], 0, 0)
        with self.entering("loop") as loop:
            self.frame.scopes.append({})
            test = value.as_value(self.condition(self.value_of(node.test)))
            self.branch(test, lambda: self._iteration(node.body), lambda: self.leave(loop))
            self.frame.scopes.pop()
            self.builder.close(self._go_on(loop))

    def _iteration(self, body: list[ast.stmt]) -> None:
        with self.entering("iteration"):
            self.block(body)

    def _refuse_hiding(self, name: str) -> None:
        if name != "_" and isinstance((self.find(name) or {}).get(name), place.Place):
            raise TaichiSyntaxError(
                f"`{name}` is a variable already, and would not take this loop's values. Give the "
                "loop another name."
            )

    def For(self, node: ast.For) -> None:
        if node.orelse:
            raise TaichiSyntaxError("A loop in a kernel cannot have an `else`.")
        # A function in the bounds may have loops, which `ti.loop_config` does not mean.
        config, self.max_threads, self.block_size = (self.max_threads, self.block_size), 0, 0
        iterable = self.dispatch(node.iter)
        self.max_threads, self.block_size = config
        self.node = node
        if self.static_call is node.iter:
            self._unroll(node, iterable)
            return
        is_grouped = isinstance(iterable, Grouped)
        space = _space_of(iterable.space if is_grouped else iterable)
        names: list[Any] = (
            node.target.elts if isinstance(node.target, ast.Tuple | ast.List) else [node.target]
        )
        wanted = 1 if is_grouped else len(space.bounds)
        if len(names) != max(wanted, 1) or not all(isinstance(name, ast.Name) for name in names):
            raise TaichiSyntaxError(
                f"This loop gives {wanted} indices, so it needs as many names, not {len(names)}."
            )
        if isinstance(
            iterable, range | Range
        ):  # Taichi lets the names of a `ti.ndrange` hide others.
            self._refuse_hiding(names[0].id)

        def body(indices: list[Value]) -> None:
            items: list[Any] = (
                [from_scalars(indices, (len(indices),))] if is_grouped else indices or [0]
            )
            self.frame.scopes.append(
                {name.id: place.declare(item) for name, item in zip(names, items, strict=True)}
            )
            self._iteration(node.body)
            self.frame.scopes.pop()

        if space.cells and space.cells.node._top._kind == "hash" and _leaves_early(node.body, True):
            raise TaichiSyntaxError("A loop over a `hash` node cannot `break` or `return`.")
        if _leaves_early(node.body, counting_breaks=self.frame.plain_ifs > 0):
            self.max_threads = 1
        self.loop(space, body)

    def loop(self, space: Space, body: Callable[[list[Value]], None]) -> None:
        """Parallel if nothing that runs encloses it, and unless `ti.loop_config` says otherwise."""
        threads, self.max_threads = self.max_threads, 0
        schedule, self.block_size = threads | self.block_size << 16, 0
        if space.cells is not None:
            self._loop_over_cells(space.cells, schedule, body)
            return
        order = space.order or list(range(len(space.bounds)))
        bounds = []
        for pair in [space.bounds[axis] for axis in order] or [(0, 1)]:
            bounds += [
                value.cast(bound, i64 if any(map(_is_wide, pair)) else i32) for bound in pair
            ]
        scaling = space.scaling

        def iterate(counters: list[int]) -> None:
            by_axis = {
                axis: Value(self, op, end.dtype)
                for axis, op, end in zip(order, counters, bounds[1::2], strict=False)
            }
            indices: list[Any] = [by_axis[axis] for axis in range(len(order))]
            body(
                [scaling[0] + value.cast(indices[0], scaling[0].dtype) * scaling[1]]
                if scaling
                else indices
            )
            self.leaving = None

        if not self.is_outermost or threads == 1 or self.is_serial:
            counters = self.builder.open(KINDS["for"], [bound.id for bound in bounds[:2]], 0, 0)
            with self.entering("loop") as loop:
                for axis in range(2, len(bounds), 2):
                    counters += self.builder.open(
                        KINDS["for"], [bound.id for bound in bounds[axis : axis + 2]], 0, 0
                    )
                iterate(counters)
                for _ in counters:
                    self.builder.close(self._go_on(loop))
            return

        counters = self.builder.open(
            KINDS["parallel"], [bound.id for bound in bounds], schedule, self.add_site()
        )
        with self.entering("parallel loop"):
            iterate(counters)
        self.builder.close([])

    def _loop_over_cells(
        self, cells: Cells, schedule: int, body: Callable[[list[Value]], None]
    ) -> None:
        def visit(index: dict[int, Any]) -> None:
            shifted = zip(sorted(index), cells.lowest, strict=True)
            body([index[axis] + value.cast(low, i32) for axis, low in shifted])
            self.leaving = None

        node, zero = cells.node, value.cast(0, i32).id
        is_hashed = node._top._kind == "hash"
        if self.is_outermost and not self.is_serial and (schedule & 0xFFFF != 1 or is_hashed):
            bounds = [bound for n in node.shape or (1,) for bound in (zero, value.cast(n, i32).id)]
            buffer = sparse_ops.node_buffer(node) if node._gate else -1
            counters = self.builder.open(
                KINDS["parallel"], bounds, schedule, self.add_site(), buffer
            )
            index = {
                axis: Value(self, op, i32) for axis, op in zip(node._axes, counters, strict=False)
            }
            with self.entering("parallel loop") as loop:
                self._descend(cells.below, index, loop, visit)
            self.builder.close([])
            return
        if is_hashed:
            raise TaichiSyntaxError(
                "A loop over a `hash` node cannot lie in another loop or in an `if`."
            )
        self.builder.open(KINDS["for"], [zero, value.cast(1, i32).id], 0, 0)
        with self.entering("loop") as loop:
            self._descend(node._path() + cells.below, {}, loop, visit)
            self.builder.close(self._go_on(loop))

    def _descend(
        self, levels: list[SNode], above: dict[int, Any], loop: Target, visit: Callable[[Any], None]
    ) -> None:
        """Walks the active cells of the levels in order, from the cell with the indices `above`."""
        if not levels:
            visit(above)
            return
        node, index, zero = levels[0], dict(above), value.cast(0, i32)

        def cell() -> list[Any]:
            return [index[axis] for axis in sorted(index)]

        for axis, extent in node._extents.items():
            size: Any = value.cast(extent, i32)
            end = sparse_ops.length(node, cell()) if node._kind == "dynamic" else size
            (counter,) = self.builder.open(KINDS["for"], [zero.id, end.id], 0, 0)
            index[axis] = index.get(axis, zero) * size + Value(self, counter, i32)
        is_tested = node._is_gate and node._kind != "dynamic"
        active = sparse_ops.is_active(node, cell()) if is_tested else value.as_value(True)
        self.branch(active, lambda: self._descend(levels[1:], index, loop, visit))
        for _ in node._extents:
            self.builder.close(self._go_on(loop))

    def _unroll(self, node: ast.For, iterable: Any) -> None:
        is_lazy = isinstance(iterable, range | ndrange | Grouped)
        if isinstance(iterable, range) and len(iterable) > MAX_UNROLLED:
            raise TaichiSyntaxError(
                f"This loop would unroll {len(iterable):,} times, and the most is {MAX_UNROLLED:,}."
            )
        with self.entering("unrolled loop") as loop:
            for count, item in enumerate(iterable if is_lazy else indexing.unpack(iterable)):
                if count == MAX_UNROLLED:
                    raise TaichiSyntaxError(
                        f"This loop would unroll more than {MAX_UNROLLED:,} times."
                    )
                self.frame.scopes.append({})
                is_single = (
                    isinstance(iterable, ndrange)
                    and isinstance(node.target, ast.Name)
                    and len(item) == 1
                )
                self.assign(node.target, item[0] if is_single else item, as_alias=True)
                if loop.flag is None:
                    self._iteration(node.body)
                else:
                    self.branch(~loop.flag.load(), lambda: self._iteration(node.body))
                self.frame.scopes.pop()
                if self.leaving is not None:
                    break

    def fill_field(self, field: Field, filler: Any) -> None:
        """`field.fill(x)` in a kernel."""

        def fill(target: Any) -> None:
            if isinstance(target, Struct) and not isinstance(filler, Struct):
                for member in target._as_dict().values():
                    fill(member)
            else:
                place.store(target, filler)

        self.loop(_space_of(field), lambda indices: fill(field._element(indices)))
