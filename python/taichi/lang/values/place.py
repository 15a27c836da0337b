"""Places: variables and elements, which can be read, assigned and updated.

Indexing a place gives a smaller place and emits nothing, so a store touches only the components
that it names. A name holds a tree: lists, dicts, structs and swizzles, with places as leaves.
"""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from taichi.lang.dtype import DataType, i32, i64, u1
from taichi.lang.exception import TaichiSyntaxError, TaichiTypeError, capitalized
from taichi.lang.trace import KINDS, Trace, current
from taichi.lang.values import tensor, value
from taichi.lang.values.struct import Struct
from taichi.lang.values.tensor import Shape, Tensor
from taichi.lang.values.value import NUMBER, Value, describe

_MAX_UNROLLED_FILL = 64
_ON_TRUTHS = {"add": "or", "sub": "xor", "max": "or", "mul": "and", "min": "and"}


class Indexed(NamedTuple):
    """What is indexed at a site, for the message if an index strays."""

    name: str
    shape: tuple[int | None, ...]  # None where only the launch knows.
    first: tuple[int, ...]


def as_index(index: Any) -> Value:
    """An i32, or an i64 if the index might not fit one."""
    if not isinstance(index, Value | int | np.integer):
        raise TaichiTypeError(f"An index must be an integer, but this is {describe(index)}.")
    if not isinstance(index, Value):
        return value.cast(index, i32 if i32.holds(int(index)) else i64)
    if index.dtype.is_real:
        raise TaichiTypeError(
            f"An index must be an integer, but this is {describe(index)}. Convert it with `int()`."
        )
    return value.cast(index, i64 if index.dtype.bits == 64 else i32)


def clamped(indices: Any, extents: Any) -> tuple[Value, ...]:
    return tuple(
        value.BINARY["max"](value.BINARY["min"](as_index(i), n - 1), as_index(0))
        for i, n in zip(indices, extents, strict=True)
    )


class Place:
    """A scalar, vector or matrix in a buffer: `indices` pick it, and `shape` is what they leave.

    `owner` is the field or array that the buffer stands for. A variable has none.
    """

    __slots__ = ("buffer", "dtype", "indices", "owner", "shape", "site", "trace")

    def __init__(
        self,
        trace: Trace,
        buffer: int,
        dtype: DataType,
        shape: Shape,
        indices: tuple[Value, ...] = (),
        owner: Any = None,
    ) -> None:
        self.trace, self.buffer, self.dtype, self.shape = trace, buffer, dtype, shape
        self.indices, self.owner = indices, owner
        self.site = 0 if owner is None else self._add_site(owner._as_indexed())

    def _add_site(self, subject: Indexed) -> int:
        types = (*(index.dtype for index in self.indices), *(i32,) * len(self.shape))
        return self.trace.add_site((subject, types))

    def _describe(self) -> str:
        return f"a variable of type {self.dtype}" + (
            f" and shape {self.shape}" if self.shape else ""
        )

    def component(self, key: tuple[Any, ...]) -> "Place":
        """`key` has an index for each axis of the shape."""
        if self.owner is not None and self.owner._clamps:
            # As in Taichi, it is the position among all components that is clamped.
            position: Any = key[0] if len(key) == 1 else key[0] * self.shape[1] + key[1]
            position = clamped([position], [math.prod(self.shape)])[0]
            key = (
                (position,)
                if len(key) == 1
                else (position // self.shape[1], position % self.shape[1])
            )
        part = Place(
            self.trace,
            self.buffer,
            self.dtype,
            (),
            (*self.indices, *map(as_index, key)),
            self.owner,
        )
        if self.owner is None and any(isinstance(index, Value) for index in key):
            part.site = part._add_site(Indexed("a local vector or matrix", self.shape, ()))
        return part

    def moved_here(self, indices: tuple[Value, ...]) -> "Place":
        """The like of this element in the current trace."""
        return Place(current(), self.owner._buffer(), self.dtype, self.shape, indices, self.owner)

    def components(self) -> Any:
        return Tensor.of([self.component(key) for key in np.ndindex(self.shape)], self.shape)

    def _access(self, values: list[Value], combiner: int = 0) -> list[int]:
        if self.trace is not current():
            raise TaichiTypeError(
                "This variable belongs to another kernel, and was kept by Python."
            )
        indices = [index.id for index in self.indices]
        return self.trace.builder.access(
            self.buffer, indices, [v.id for v in values], combiner, self.site
        )

    def _result(self, ops: list[int]) -> Any:
        if not self.shape:
            return Value(self.trace, ops[0], self.dtype)
        return Tensor.of([Value(self.trace, op, self.dtype) for op in ops], self.shape)

    def _converted(self, new: Any) -> list[Value]:
        if self.owner is not None and self.owner._is_read_only:
            raise TaichiSyntaxError(
                f"This writes to {self.owner._describe()}, which is read-only or overlaps itself."
            )
        if self.owner is not None:
            self.trace.unit.written.add(id(self.owner))
        items, shape = ([new], ()) if type(new) is Value else tensor.flatten(new)
        if shape != self.shape:
            if shape == ():
                items = items * math.prod(self.shape)
            elif not self.shape or {shape, self.shape} != {shape[:1], (*shape[:1], 1)}:
                raise TaichiTypeError(
                    f"{capitalized(self._describe())} cannot take a value of shape {shape}."
                )
        values = [value.as_value(item, self.dtype) for item in items]
        if self.dtype.is_integer and values and values[0].dtype.is_real:
            _warn_of_lost_fraction(self.trace, self.dtype)
        return [value.cast(item, self.dtype) for item in values]

    def load(self) -> Any:
        return self._result(self._access([]))

    def store(self, new: Any) -> None:
        values = self._converted(new)
        if len(values) > _MAX_UNROLLED_FILL and all(v.id == values[0].id for v in values):
            self._fill(values[0])
        elif values:
            self._access(values)

    @staticmethod
    def store_together(pairs: list[tuple[Any, Any]]) -> None:
        """The parts of one assignment. Places that share memory may join their stores."""
        for target, new in pairs:
            store(target, new)

    def _fill(self, entry: Value) -> None:
        builder = self.trace.builder
        key = []
        for extent in self.shape:
            (index,) = builder.open(KINDS["for"], [as_index(0).id, as_index(extent).id], 0, 0)
            key.append(Value(self.trace, index, i32))
        self.component(tuple(key)).store(entry)
        for _ in self.shape:
            builder.close([value.cast(True, u1).id])

    def update(self, combiner: str, operand: Any) -> Any:
        """Atomically combines the operand into the place, and gives what it held before."""
        values = self._converted(operand)
        if self.dtype.is_real and combiner in ("and", "or", "xor"):
            raise TaichiTypeError(
                f"A bitwise update needs an integer, but this is {self._describe()}."
            )
        if self.dtype is u1:
            combiner = _ON_TRUTHS.get(combiner, combiner)
        if combiner == "sub":
            combiner, values = "add", [value.cast(-item, self.dtype) for item in values]
        return self._result(self._access(values, KINDS[combiner]))


class ChosenPlace(Place):
    """One of several scalar places that lie apart, picked by a run-time index."""

    __slots__ = ("_choices", "_position")

    def __init__(self, choices: Tensor, key: tuple[Any, ...]) -> None:
        self._choices, self.shape, self.owner, self.buffer = choices.flat(), (), None, -1
        self.trace, self.dtype = self._choices[0].trace, self._choices[0].dtype
        # Looking up each entry's own number checks the index as usual. Zero means that it strayed.
        numbers = Tensor.of(
            [as_index(k + 1) for k in range(len(self._choices))], choices.entries.shape
        )
        self._position = declare(numbers).component(key)

    def _each(self, action: Callable[[Place], Any], writes: bool) -> Value:
        position = self._position.update("or", 0) if writes else self._position.load()
        result = declare(value.cast(0, self.dtype))
        for number, choice in enumerate(self._choices, 1):
            with self.trace.when(position == number):
                if (outcome := action(choice)) is not None:
                    result.store(outcome)
        return result.load()

    def load(self) -> Value:
        return self._each(lambda choice: choice.load(), writes=False)

    def store(self, new: Any) -> None:
        self._each(lambda choice: choice.store(new), writes=True)

    def update(self, combiner: str, operand: Any) -> Value:
        return self._each(lambda choice: choice.update(combiner, operand), writes=True)


def _warn_of_lost_fraction(trace: Trace, dtype: DataType) -> None:
    message = f"A float is stored as {dtype}, which drops its fraction. If that is meant, cast it."
    warnings.warn_explicit(message, UserWarning, trace.source.filename, trace.node.lineno)


def is_places(thing: Any) -> bool:
    """Whether it is a vector or matrix made of separate places, as a swizzle is."""
    return (
        isinstance(thing, Tensor)
        and thing.is_traced
        and isinstance(next(thing.entries.flat, None), Place)
    )


def is_assignable(tree: Any) -> bool:
    if isinstance(tree, Struct):
        return all(map(is_assignable, tree._as_dict().values()))
    return isinstance(tree, Place) or is_places(tree)


def places_in(tree: Any) -> list[Place]:
    """Of a tree that is assignable."""
    if isinstance(tree, Place):
        return [tree]
    parts = tree._as_dict().values() if isinstance(tree, Struct) else tree.flat()
    return [found for part in parts for found in places_in(part)]


def with_places(tree: Any, places: Iterator[Place]) -> Any:
    """A tree of the same form, with these places in the order of `places_in`."""
    if isinstance(tree, Place):
        return next(places)
    if isinstance(tree, Struct):
        return tree._map(lambda member: with_places(member, places))
    return Tensor.of([next(places) for _ in tree.flat()], tree.entries.shape)


# Containers that hold places have types of their own, so that Python's are never walked.
class VariableList(list[Any]):
    """Run-time values that are added to it become variables too. Constants stay constants."""

    def __init__(self, items: Iterable[Any], depth: int) -> None:
        self._depth = depth
        self.extend(items)

    def insert(self, index: Any, item: Any) -> None:
        if isinstance(item, list | tuple):
            items = VariableList(item, self._depth)
            item = items if isinstance(item, list) else VariableTuple(items)
        elif not isinstance(item, (np.ndarray, *NUMBER)):
            item = declare(item, self._depth)
        super().insert(index, item)

    def append(self, item: Any) -> None:
        self.insert(len(self), item)

    def extend(self, items: Iterable[Any]) -> None:
        for item in items:
            self.append(item)


class VariableTuple(tuple[Any, ...]):
    __slots__ = ()


class VariableDict(dict[Any, Any]):
    pass


def load(tree: Any) -> Any:
    """The value of a tree now. All but places stays as it is."""
    if isinstance(tree, Place):
        return tree.load()
    if isinstance(tree, Tensor):
        return (
            tensor.from_scalars([p.load() for p in tree.flat()], tree.entries.shape)
            if is_places(tree)
            else tree
        )
    if isinstance(tree, VariableDict):
        return {key: load(item) for key, item in tree.items()}
    if isinstance(tree, VariableList | VariableTuple):
        return (list if isinstance(tree, list) else tuple)(map(load, tree))
    return tree._map(load) if isinstance(tree, Struct) and tree._is_traced else tree


def declare(initial: Any, depth: int | None = None) -> Any:
    """New variables that hold a loaded tree. They live as long as the open block at `depth`.

    What no variable can hold, such as a field or a string, stays as it is.
    """
    if isinstance(initial, (Value, np.ndarray, *NUMBER)):
        initial = value.as_value(initial)
        trace, dtype, shape = initial.trace, initial.dtype, ()
    elif isinstance(initial, Tensor):
        if not initial.is_traced:
            initial = tensor.from_scalars(
                [value.as_value(x) for x in initial.flat()], initial.entries.shape
            )
        if not initial.entries.size:
            return initial
        trace, dtype, shape = current(), initial.entries.flat[0].dtype, initial.entries.shape
    elif isinstance(initial, list | tuple):
        items = VariableList((), current().builder.depth() if depth is None else depth)
        items += [x if isinstance(x, np.ndarray) else declare(x, depth) for x in initial]
        return items if isinstance(initial, list) else VariableTuple(items)
    elif isinstance(initial, dict):
        return VariableDict({key: declare(item, depth) for key, item in initial.items()})
    else:
        return (
            initial._typed()._map(lambda item: declare(item, depth))
            if isinstance(initial, Struct)
            else initial
        )

    depth = trace.builder.depth() if depth is None else depth
    place = Place(trace, trace.builder.declare(dtype.code, shape, depth), dtype, shape)
    place.store(initial)
    return place


def _pairs(target: Any, new: Any) -> list[tuple[Any, Any]]:
    """The parts of a compound target, each with its part of the new value."""
    if is_places(target):
        items, shape = tensor.flatten(new)
        if shape not in ((), target.entries.shape):
            raise TaichiTypeError(
                f"{capitalized(target._describe())} cannot take a value of shape {shape}."
            )
        return list(
            zip(target.flat(), items if shape else items * target.entries.size, strict=True)
        )
    if isinstance(target, VariableDict) or (isinstance(target, Struct) and target._is_traced):
        members = target if isinstance(target, dict) else target._as_dict()
        given = new._as_dict() if isinstance(new, Struct) else new
        if not isinstance(given, dict) or given.keys() != members.keys():
            raise TaichiTypeError(
                f"A struct with the members {list(members)} cannot take {describe(new)}."
            )
        return [(member, given[name]) for name, member in members.items()]
    if (
        isinstance(target, VariableList | VariableTuple)
        and isinstance(new, list | tuple)
        and len(new) == len(target)
    ):
        return list(zip(target, new, strict=True))
    raise TaichiSyntaxError(
        f"This is {describe(target)}, which cannot be assigned in a kernel. Only the kernel's own "
        "variables and the elements of fields and arrays can: copy it to a new variable first."
    )


def store(target: Any, new: Any) -> None:
    if isinstance(target, Place):
        target.store(new)
        return
    pairs = _pairs(target, new)
    if pairs and isinstance(pairs[0][0], Place):
        pairs[0][0].store_together(pairs)
    else:
        Place.store_together(pairs)


def update(target: Any, combiner: str, operand: Any) -> Any:
    if isinstance(target, Place):
        return target.update(combiner, operand)
    if isinstance(target, Struct):
        raise TaichiTypeError("A struct has no arithmetic: update its members one by one.")
    old = [
        part.update(combiner, item)
        for part, item in _pairs(target if is_places(target) else load(target), operand)
    ]
    return Tensor.of(old, target.entries.shape)


def is_run_time(thing: Any) -> bool:
    return isinstance(thing, Value | Place) or (isinstance(thing, Tensor) and thing.is_traced)
