"""Recursion. A `ti.real_func` is inlined like any other, but where it calls itself it becomes a
routine: a function of the IR, which takes and returns scalars as 64-bit words in a buffer.
"""

import itertools
from collections.abc import Iterator
from typing import Any

from taichi.lang.dtype import DataType, u64
from taichi.lang.exception import TaichiTypeError
from taichi.lang.parameters.annotations import NdarrayType, RefType, Template
from taichi.lang.parameters.template_key import template_key
from taichi.lang.trace import tracing
from taichi.lang.tracer.definition import Definition, result_type
from taichi.lang.tracer.loops import Loops
from taichi.lang.values import ops, place, value
from taichi.lang.values.compound_types import assemble, cook_type, scalar_types, take_apart, type_of
from taichi.lang.values.place import Place
from taichi.lang.values.struct import Struct
from taichi.lang.values.value import Value


def _to_word(scalar: Any, dtype: DataType) -> Value:
    return value.cast(ops.bit_cast(value.cast(scalar, dtype), dtype.unsigned), u64)


def _read(words: Iterator[Place], of: Any) -> Any:
    scalars = [
        ops.bit_cast(value.cast(next(words).load(), dtype.unsigned), dtype)
        for dtype in scalar_types(of)
    ]
    return assemble(of, iter(scalars))


def _write(words: Iterator[Place], thing: Any, of: Any) -> None:
    scalars = take_apart(thing, of)
    if scalars is None:
        raise TaichiTypeError(f"A {of} is needed here, but this is {value.describe(thing)}.")
    for scalar, dtype in zip(scalars, scalar_types(of), strict=True):
        next(words).store(_to_word(scalar, dtype))


def _each_word(words: Place, first: int = 0) -> Iterator[Place]:
    return (words.component((k,)) for k in range(first, words.shape[0]))


def _may_overlap(a: Place, b: Place) -> bool:
    known = ((i.known, j.known) for i, j in zip(a.indices, b.indices, strict=False))
    return a.buffer == b.buffer and all(i is None or j is None or i == j for i, j in known)


class Argument:
    """How one argument reaches a routine: as `sent`, of the type `of`, or as part of its `key`."""

    def __init__(self, annotation: Any, given: Any) -> None:
        self.given = given
        self.places = place.places_in(given) if place.is_assignable(given) else []
        self.sent: Any = ()
        self.key: Any = None
        self.of: Any = ()
        self.returns = False  # A variable that is passed by reference is copied in and out.
        if not isinstance(annotation, Template | RefType | NdarrayType):
            self.sent, self.of = given, cook_type(annotation)
        elif self.places and all(part.owner is not None for part in self.places):
            self.sent = tuple(part.indices for part in self.places)
            self.key = tuple((id(part.owner), part.shape) for part in self.places)
            self.of = tuple(tuple(index.dtype for index in indices) for indices in self.sent)
        elif place.is_run_time(given) or (isinstance(given, Struct) and given._is_traced):
            self.sent = place.load(given)
            self.of, self.returns = type_of(self.sent), place.is_assignable(given)
        else:
            self.key = template_key(given)

    def receive(self, words: Iterator[Place]) -> Any:
        """What the parameter stands for in the routine."""
        received = _read(words, self.of)
        if self.key is None:
            return place.declare(received)
        if not self.places:
            return self.given
        moved = (
            part.moved_here(indices) for part, indices in zip(self.places, received, strict=True)
        )
        return place.with_places(self.given, moved)


class Routines(Loops):
    def run_body(self, definition: Definition, names: dict[str, Any]) -> Any:
        raise NotImplementedError

    def call_routine(self, definition: Definition, given: tuple[Any, ...]) -> Any:
        arguments = [
            Argument(*pair) for pair in zip(definition.annotations.values(), given, strict=True)
        ]
        returning = [argument for argument in arguments if argument.returns]
        if any(
            _may_overlap(*parts)
            for first, second in itertools.combinations(returning, 2)
            for parts in itertools.product(first.places, second.places)
        ):
            raise TaichiTypeError("A recursive call cannot take one variable by reference twice.")
        declared = result_type(definition.returns)
        inputs = tuple(argument.of for argument in arguments)
        outputs = (() if declared is None else declared, *(argument.of for argument in returning))
        count = max(1 + len(scalar_types(inputs)), len(scalar_types(outputs)))

        key = (definition, inputs, *((argument.key, argument.returns) for argument in arguments))
        if key not in self.unit.routine_numbers:
            self.unit.routine_numbers[key] = len(self.unit.routines)
            self.unit.routines.append(None)
            callee = type(self)(self.unit, definition.source, self.location, self.open_calls)
            callee.builder.share_trees(self.builder)
            with tracing(callee):
                callee.trace_routine(definition, arguments, outputs, count)
            self.unit.routines[self.unit.routine_numbers[key]] = callee.builder.finish()

        words = Place(
            self, self.builder.declare(u64.code, [count], self.builder.depth()), u64, (count,)
        )
        _write(
            _each_word(words),
            (ops.random(u64), *(argument.sent for argument in arguments)),
            (u64, *inputs),
        )
        self.builder.call(self.unit.routine_numbers[key], words.buffer, self.add_site())
        self.recent_stores.clear()
        result, *finals = _read(_each_word(words), outputs)
        for argument, final in zip(returning, finals, strict=True):
            place.store(argument.given, final)
        return None if declared is None else result

    def trace_routine(
        self,
        definition: Definition,
        arguments: list[Argument],
        outputs: tuple[Any, ...],
        count: int,
    ) -> None:
        self.is_serial = True
        words = Place(self, self.builder.add_passed_words(count), u64, (count,))
        incoming = _each_word(words, 1)
        parameters = [argument.receive(incoming) for argument in arguments]
        result = self.run_body(
            definition, dict(zip(definition.annotations, parameters, strict=True))
        )
        finals = [
            place.load(p)
            for p, argument in zip(parameters, arguments, strict=True)
            if argument.returns
        ]
        _write(_each_word(words), (() if result is None else result, *finals), outputs)
