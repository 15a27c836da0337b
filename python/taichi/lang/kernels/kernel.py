"""Kernels: the slow half of a call. The launcher in C++ does the rest, and calls on us."""

import functools
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn, ParamSpec, TypeVar, cast

import numpy as np

from taichi import _core
from taichi.lang.exception import TaichiRuntimeError, TaichiRuntimeTypeError
from taichi.lang.kernels.specialization import Specializer, leaves_of
from taichi.lang.parameters.annotations import NdarrayType, RefType, Template
from taichi.lang.parameters.array_parameter import NamesTwin
from taichi.lang.parameters.packs import StructArrayType, cook_parameter
from taichi.lang.parameters.template_key import template_key, watched_objects
from taichi.lang.runtime import runtime
from taichi.lang.storage import foreign_arrays
from taichi.lang.storage.container import Container
from taichi.lang.storage.field import unplaced
from taichi.lang.storage.ndarray import Ndarray, StructNdarray
from taichi.lang.storage.twins import twin_of
from taichi.lang.trace import require_python_scope
from taichi.lang.tracer.definition import Decorated, Definition
from taichi.lang.tracer.func import data_oriented
from taichi.lang.tracer.statements import AssignsTemplate, contains
from taichi.lang.values.compound_types import MatrixType, StructType, take_apart, type_of
from taichi.lang.values.matrix import Matrix
from taichi.lang.values.struct import Struct
from taichi.lang.values.value import describe

if TYPE_CHECKING:
    from taichi._hints import KernelFunction

P = ParamSpec("P")
T = TypeVar("T")

_SCALAR, _TEMPLATE, _ARRAY = range(3)


def _launcher_parameter(leaf: Any) -> tuple[int, int]:
    if isinstance(leaf, NdarrayType):
        return _ARRAY, leaf.dtype.ndim if isinstance(leaf.dtype, MatrixType) else 0
    return (_TEMPLATE, 0) if isinstance(leaf, Template) else (_SCALAR, leaf.code)


@np.errstate(over="ignore")
def _take_changes(target: Any, final: Any) -> None:
    """What the kernel has left alone keeps the digits that it has in Python."""
    is_struct = isinstance(target, Struct)
    for key in target._members if is_struct else np.ndindex(target.get_shape()):
        old, new = target[key], final[key]
        if isinstance(old, Struct | Matrix):
            _take_changes(old, new)
        elif new not in (old, float(np.float32(old)) if isinstance(old, float) else old):
            target[key] = new


class Bound(functools.partial[Any]):
    """A method. Unlike with Python's own, its `grad` is given `self` too."""

    __func__ = property(lambda self: self.func)
    __self__ = property(lambda self: self.args[0])

    def grad(self, *args: Any, **kwargs: Any) -> None:
        self.__func__.grad(self.__self__, *args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.func, name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Bound) and (self.func, id(self.__self__)) == (
            other.func,
            id(other.__self__),
        )

    def __hash__(self) -> int:
        return hash((self.func, id(self.__self__)))


class Kernel(_core.Launcher, Decorated):
    """A decorated function.

    Two kinds of argument change what the parameters are. An ndarray of structs is several arrays,
    and a struct or vector that is assigned through a template goes in and out by value. Such calls
    take a detour to a variant: a Kernel with `overrides` for those parameters' annotations.
    """

    def __init__(self, definition: Definition, overrides: dict[str, Any] | None = None) -> None:
        super().__init__()
        self._wrap(definition)
        self._overrides = overrides or {}
        self._reset()
        for name, annotation in definition.annotations.items():
            if isinstance(annotation, RefType):
                raise definition.refuse(f"A kernel cannot take `{name}` by reference.")

    def _reset(self) -> None:
        self._table.clear()
        self._set_parameters([], True)
        self._detour = None
        self._types: dict[str, Any] | None = None  # The annotations, once `float` has a meaning.
        self._assigned: set[str] = set()
        self._variants: dict[Any, Any] = {}

    def _parameter_types(self) -> dict[str, Any]:
        if self._types is not None:
            return self._types
        with runtime.lock:
            _ = runtime.program  # Raises unless Taichi is running.
            annotations = self.definition.annotations | self._overrides
            types = {name: cook_parameter(annotation) for name, annotation in annotations.items()}
            self._has_compounds = any(
                isinstance(of, MatrixType | StructType) for of in types.values()
            )
            self._set_parameters(
                [_launcher_parameter(leaf) for _, leaf in leaves_of(types)], self._has_compounds
            )
            self._array_parameters = [
                (k, of) for k, (_, of) in enumerate(leaves_of(types)) if isinstance(of, NdarrayType)
            ]
            runtime.dependents.add(self)
            self._types = types
            return types

    def _flatten(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        types, bound = self._parameter_types(), self.definition.bind(args, kwargs)
        if not self._has_compounds:
            return bound
        leaves = []
        for (name, of), given in zip(types.items(), bound, strict=True):
            parts = take_apart(given, of) if isinstance(of, MatrixType | StructType) else [given]
            if parts is None:
                self._reject(name, of, given)
            leaves += parts
        return tuple(leaves)

    def _reject(self, name: str, wanted: Any, given: Any) -> NoReturn:
        shown = f"the float {given}" if isinstance(given, float) else describe(given)
        raise TaichiRuntimeTypeError(
            f"`{self.definition.source.name}` takes {wanted} for `{name}`, but is given {shown}."
        )

    def _as_scalar(self, position: int, given: Any) -> bool:
        if not isinstance(given, np.bool_):
            self._reject(*leaves_of(self._parameter_types())[position], given)
        return bool(given)

    def _as_array(self, position: int, given: Any) -> np.ndarray | None:
        if isinstance(given, StructNdarray) and self._detour is None:
            self._detour = Kernel._call_variant
            return None
        if isinstance(given, Ndarray) and not isinstance(given, StructNdarray):
            _ = given._layout  # Raises, as the launcher only passes on one that is gone.
        if foreign_arrays.is_tensor(given) and given.requires_grad:
            twin_of(given, "grad")  # As in Taichi, a call leaves a `grad` to fill.
        try:
            view = None if isinstance(given, Container) else foreign_arrays.view_of(given)
        except (BufferError, RuntimeError, TypeError, ValueError) as refusal:
            raise TaichiRuntimeTypeError(
                f"`{self.definition.source.name}` cannot use the array for "
                f"`{self._name_at(position)}`: {refusal}"
            ) from None
        if view is None:
            self._reject(self._name_at(position), "an ndarray or a NumPy array", given)
        return view

    def _reject_view(self, position: int) -> NoReturn:
        raise TaichiRuntimeError(
            f"`{self._name_at(position)}` is given a view of memory that "
            f"`{self.definition.source.name}` also uses as a field. Pass a copy."
        )

    def _name_at(self, position: int) -> str:
        return leaves_of(self._parameter_types())[position][0]

    _template_key = staticmethod(template_key)

    def _specialize(self, key: tuple[Any, ...], arguments: tuple[Any, ...]) -> Any:
        """Gives the specialisation, or an error for the launcher to raise without our frames."""
        require_python_scope("A call of another kernel")
        with runtime.lock:
            for field in unplaced:
                raise TaichiRuntimeError(
                    f"{field!r} has no cells yet. Give it a `shape`, or place all of it, before "
                    "any kernel runs."
                )
            specializer = self._specializer()
            try:
                specialization = specializer.run(key, arguments)
            except NamesTwin:
                from taichi.ad.derivatives import call_with_twins  # noqa: PLC0415 (as in `grad`)

                self._detour = call_with_twins
                return None
            except AssignsTemplate as assignment:
                if self._overrides:
                    raise
                self._assigned.add(assignment.name)
                self._detour = Kernel._call_variant
                return None
            except Exception as error:
                if runtime.config.print_full_traceback or isinstance(error, _core.InternalError):
                    raise
                return specializer.error_for(error).with_traceback(None)
            self._remember(key, specialization)
            return specialization

    def _specializer(self) -> Specializer:
        updated = tuple(
            name
            for name in self._overrides
            if isinstance(self.definition.annotations[name], Template)
        )
        return _specializer_for(self.definition)(self.definition, self._parameter_types(), updated)

    def _remember(self, key: tuple[Any, ...], specialization: _core.Specialization) -> None:
        self._table[key] = specialization
        for watched in watched_objects(key):
            weakref.finalize(watched, self._table.pop, key, None).atexit = False

    def _call_variant(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        given = dict(
            zip(self.definition.annotations, self.definition.bind(args, kwargs), strict=True)
        )
        changed = {}
        for name, of in self._parameter_types().items():
            if isinstance(of, NdarrayType) and isinstance(given[name], StructNdarray):
                of.check(name, given[name].dtype, len(given[name].shape))
                changed[name] = given[name].dtype
            elif name in self._assigned and isinstance(given[name], Struct | Matrix):
                changed[name] = type_of(given[name])
        if not changed:
            return NotImplemented

        variant = self._variants.get(key := tuple(changed.items()))
        if variant is None:
            for name, of in self._parameter_types().items():
                if name in changed and isinstance(of, NdarrayType):
                    changed[name] = StructArrayType(changed[name], of.boundary)
            variant = self._variants[key] = Kernel(self.definition, changed)
        try:
            return variant._call_and_update(given)
        except AssignsTemplate as assignment:
            self._assigned.add(assignment.name)
            return self._call_variant(args, kwargs)

    def _call_and_update(self, given: dict[str, Any]) -> Any:
        updated = [
            given[name]
            for name in self._overrides
            if isinstance(self.definition.annotations[name], Template)
        ]
        if not updated:
            return self(*given.values())
        templates = [
            given[name]
            for name, of in self.definition.annotations.items()
            if isinstance(of, Template)
        ]
        for target in updated:
            if sum(contains(other, target) or contains(target, other) for other in templates) > 1:
                raise TaichiRuntimeError(
                    f"`{self.definition.source.name}` assigns to {describe(target)}, which it is "
                    "given as two templates."
                )
        result, *finals = self(*given.values())
        for target, final in zip(updated, finals, strict=True):
            _take_changes(target, final)
        return None if isinstance(result, tuple) and not result else result

    def grad(self, *args: Any, **kwargs: Any) -> None:
        """Takes the gradients of what this call writes back to those of what it reads."""
        from taichi.ad.derivatives import call_gradient  # noqa: PLC0415 (it is built on kernels)

        call_gradient(self, args, kwargs)

    @property
    def _adjoint(self) -> "Kernel":
        """Taichi's name for `grad` as a kernel, which libraries look for."""
        return _Adjoint(self)

    def __set_name__(self, owner: type, name: str) -> None:
        # Instances that compare equal may hold different fields, so they must not share code.
        data_oriented(owner)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else Bound(self, instance)

    def __repr__(self) -> str:
        return f"<ti.kernel {self.definition.function.__qualname__}>"


class _Adjoint(Kernel):
    def __init__(self, primal: Kernel) -> None:
        super().__init__(primal.definition)
        self._primal = primal

    def __call__(self, *args: Any, **kwargs: Any) -> None:
        self._primal.grad(*args, **kwargs)


def kernel(fn: Callable[P, T]) -> "KernelFunction[P, T]":
    """Compiles a function when it is first called. Its outermost loops run in parallel."""
    return cast("KernelFunction[P, T]", Kernel(Definition(fn, "kernel")))


def interpret(fn: T) -> T:
    """Makes one kernel run line by line in Python, as `ti.init(interpret=True)` does for all."""
    marked = getattr(fn, "__func__", fn)
    if not isinstance(marked, Kernel):
        raise TaichiRuntimeTypeError(
            f"`ti.interpret` takes a kernel, not {describe(fn)}. Put it above `@ti.kernel`."
        )
    marked.definition.is_interpreted = True
    marked._reset()
    return fn


def _specializer_for(definition: Definition) -> type[Specializer]:
    """Our own kernels stay compiled, even those that a tape records as it does the user's."""
    module = definition.function.__module__ or ""
    is_ours = module.startswith("taichi.") and not module.startswith("taichi.examples.")
    if not definition.is_interpreted and (is_ours or not runtime.config.interpret):
        return Specializer
    from taichi.lang.kernels.interpreter import InterpretingSpecializer  # noqa: PLC0415 (on use)

    return InterpretingSpecializer
