"""Kernels: the slow half of a call. The launcher in C++ does the rest, and says when it needs us."""

import functools
import sys
import weakref
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from taichi import _core
from taichi.lang import reports, value
from taichi.lang.annotations import NdarrayType, RefType, Template
from taichi.lang.array_parameter import ArrayParameter, Signature
from taichi.lang.compound_types import MatrixType, assemble, cook_type, scalar_types, take_apart
from taichi.lang.dtype import DataType
from taichi.lang.exception import (
    TaichiRuntimeError,
    TaichiRuntimeTypeError,
    missing_feature,
)
from taichi.lang.field import unplaced
from taichi.lang.function import Decorated, result_type
from taichi.lang.ndarray import Ndarray
from taichi.lang.runtime import runtime
from taichi.lang.source import Location
from taichi.lang.template_key import template_key, watched_objects
from taichi.lang.trace import require_python_scope, tracing
from taichi.lang.tracer import Tracer

_SCALAR, _TEMPLATE, _ARRAY = range(3)


class Kernel(_core.Launcher, Decorated):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self._wrap(function, "kernel")
        self._types: dict[str, Any] | None = None  # The annotations, once `float` has a meaning.
        self._leaves: list[tuple[str, Any]] = []  # The launcher's parameters: names and types.
        for name, annotation in self.definition.annotations.items():
            if isinstance(annotation, RefType):
                raise self.definition.refuse(f"A kernel cannot take `{name}` by reference.")

    def _reset(self) -> None:
        self._table.clear()
        self._types = None
        self._set_parameters([], True)

    def _prepare(self) -> dict[str, Any]:
        """Tells the launcher of our parameters. A vector, matrix or struct is so many scalars."""
        with runtime.lock:
            _ = runtime.program  # Raises unless Taichi is running.
            annotations = self.definition.annotations.items()
            types = {
                name: a if isinstance(a, Template | NdarrayType) else cook_type(a)
                for name, a in annotations
            }
            self._leaves = [(name, leaf) for name, of in types.items() for leaf in scalar_types(of)]
            self._set_parameters(
                [_launcher_parameter(leaf) for _, leaf in self._leaves],
                any(map(_is_compound, types.values())),
            )
            runtime.dependents.add(self)
            self._types = types
            return types

    def _flatten(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        types = self._prepare() if self._types is None else self._types
        leaves = []
        for (name, of), given in zip(
            types.items(), self.definition.bind(args, kwargs), strict=True
        ):
            parts = take_apart(given, of) if _is_compound(of) else [given]
            if parts is None:
                self._reject(name, of, given)
            leaves += parts
        return tuple(leaves)

    def _reject(self, name: str, wanted: Any, given: Any) -> NoReturn:
        shown = f"the float {given}" if isinstance(given, float) else value.describe(given)
        raise TaichiRuntimeTypeError(
            f"`{self.definition.source.name}` takes {wanted} for `{name}`, but is given {shown}."
        )

    def _as_scalar(self, position: int, given: Any) -> Any:
        return (
            bool(given)
            if isinstance(given, np.bool_)
            else self._reject(*self._leaves[position], given)
        )

    def _as_array(self, position: int, given: Any) -> np.ndarray:
        if isinstance(given, Ndarray):
            _ = given._layout  # Raises, as the launcher only passes on one that is gone.
        torch = sys.modules.get("torch")
        if torch is not None and isinstance(given, torch.Tensor) and given.device.type == "cpu":
            return np.asarray(given.detach().numpy())
        self._reject(self._leaves[position][0], "an ndarray or a NumPy array", given)

    _template_key = staticmethod(template_key)

    def _specialize(self, key: tuple[Any, ...], arguments: tuple[Any, ...]) -> Any:
        """Gives the specialisation, or an error for the launcher to raise without our frames."""
        require_python_scope("A call of another kernel")
        with runtime.lock:
            for field in unplaced:
                raise TaichiRuntimeError(
                    f"{field!r} has not been given all its cells. Before any kernel runs, give it a `shape` or place it."
                )
            tracer = Tracer(runtime.config, self.definition.source)
            try:
                with tracing(tracer):
                    parameters, slots = self._declare_parameters(tracer, key, arguments)
                    results = tracer.trace_kernel(self.definition, parameters)
                specialization = self._compile(tracer, slots, results)
            except Exception as error:
                if runtime.config.print_full_traceback or isinstance(error, _core.InternalError):
                    raise
                return reports.at(
                    tracer.failed_at or Location(tracer.source, tracer.source.tree, None), error
                )
            self._table[key] = specialization
            for watched in watched_objects(key):
                weakref.finalize(watched, self._table.pop, key, None).atexit = False
            return specialization

    def _declare_parameters(
        self, tracer: Tracer, key: tuple[Any, ...], arguments: tuple[Any, ...]
    ) -> tuple[list[Any], list[int]]:
        """What each parameter is in the kernel, and the first slot of each of the launcher's."""
        has_arrays = any(isinstance(leaf, NdarrayType) for _, leaf in self._leaves)
        signatures = iter(Signature.unpack(key[-1]) if has_arrays else ())
        leaves, slots = [], []
        for (name, leaf), given in zip(self._leaves, arguments, strict=True):
            slots.append(0 if isinstance(leaf, Template) else tracer.slots)
            if isinstance(leaf, Template):
                leaves.append(given)
            elif isinstance(leaf, NdarrayType):
                leaves.append(ArrayParameter(name, next(signatures), leaf))
            else:
                leaves.append(value.emit("arg", leaf, imm=tracer.add_slots()))
        pending = iter(leaves)
        return [assemble(of, pending) for of in (self._types or {}).values()], slots

    def _compile(self, tracer: Tracer, slots: list[int], first_result: int) -> _core.Specialization:
        compiled, listing, reasons = runtime.program.compile(tracer.builder.finish(), tracer.slots)
        name, tasks = self.definition.source.name, compiled.tasks()
        if listing:
            print(f"=== kernel {name} ===\n{listing}", end="")
        for (parallel, lanes, site), reason in zip(tasks, reasons, strict=False):
            if parallel and runtime.config.print_lanes:
                width = f"1 lane, because {reason}" if reason else f"{lanes} lanes"
                print(f"{tracer.sites[site].location.file_and_line}: {width}")

        kinds = [
            "serial" if not parallel else tracer.sites[site].subject for parallel, _, site in tasks
        ]
        returns = result_type(self.definition.returns)
        types = [] if returns is None else scalar_types(returns)
        return _core.Specialization(
            runtime.program,
            compiled,
            [f"{name}_kernel_{number}_{kind}" for number, kind in enumerate(kinds)],
            slots,
            tracer.addresses,
            [(first_result + k, dtype.code) for k, dtype in enumerate(types)],
            (lambda numbers: assemble(returns, iter(numbers))) if _is_compound(returns) else None,
            functools.partial(reports.deliver, tracer.sites),
        )

    def grad(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise missing_feature("automatic differentiation")

    def __repr__(self) -> str:
        return f"<ti.kernel {self.definition.function.__qualname__}>"


def _is_compound(of: Any) -> bool:
    return of is not None and not isinstance(of, DataType | Template | NdarrayType)


def _launcher_parameter(leaf: Any) -> tuple[int, int]:
    if isinstance(leaf, NdarrayType):
        return _ARRAY, leaf.dtype.ndim if isinstance(leaf.dtype, MatrixType) else 0
    return (_TEMPLATE, 0) if isinstance(leaf, Template) else (_SCALAR, leaf.code)


def kernel(fn: Callable[..., Any]) -> Any:
    """Compiles a function when it is first called. Its outermost loops run in parallel."""
    return Kernel(fn)
