"""Calls: of Python's built-in functions, of `ti.func`s, which are inlined, and of the kernel."""

import ast
from collections.abc import Callable
from types import BuiltinMethodType, MethodType
from typing import Any

import numpy as np

from taichi import _core
from taichi.lang.dtype import DataType
from taichi.lang.exception import (
    TaichiCompilationError,
    TaichiRuntimeTypeError,
    TaichiSyntaxError,
)
from taichi.lang.parameters.annotations import NdarrayType, RefType, Template
from taichi.lang.parameters.array_parameter import ArrayParameter
from taichi.lang.parameters.packs import PackType, StructArray
from taichi.lang.trace import KINDS
from taichi.lang.tracer import indexing, intrinsics
from taichi.lang.tracer.definition import EMPTY, Definition, result_type
from taichi.lang.tracer.func import Func
from taichi.lang.tracer.iteration import Range
from taichi.lang.tracer.routines import Routines
from taichi.lang.tracer.scopes import Frame
from taichi.lang.tracer.statements import root_of
from taichi.lang.values import ops, place, text, value
from taichi.lang.values.compound_types import (
    MatrixType,
    StructType,
    assemble,
    scalar_types,
    take_apart,
)
from taichi.lang.values.matrix import Matrix
from taichi.lang.values.place import is_run_time
from taichi.lang.values.struct import Struct
from taichi.lang.values.tensor import Tensor
from taichi.lang.values.value import Value, describe

MAX_CALL_DEPTH = 50


def _range(*args: Any) -> Any:
    if not 1 <= len(args) <= 3:
        raise TaichiSyntaxError(f"`range` takes one to three arguments, not {len(args)}.")
    args = tuple(x.item() if isinstance(x, np.ndarray) and x.ndim == 0 else x for x in args)
    for bound in args:
        if not isinstance(bound, value.SCALAR):
            raise TypeError(f"a bound of `range` must be a number, but this is {describe(bound)}")
    if all(not isinstance(bound, Value) or bound.known is not None for bound in args):
        return range(*(int(bound.known if isinstance(bound, Value) else bound) for bound in args))
    return Range(0, args[0], 1) if len(args) == 1 else Range(args[0], args[1], (*args, 1)[2])


def _conversion(builtin: type) -> Callable[..., Any]:
    return lambda x, *rest: (
        ops.cast(x, builtin) if isinstance(x, Value | Tensor) else builtin(x, *rest)
    )


def _over_items(
    method: Callable[[Matrix], Any], builtin: Callable[[Any], Any]
) -> Callable[[Any], Any]:
    def function(x: Any) -> Any:
        if isinstance(x, Value):
            return ops.truth(x)
        return (
            method(Matrix(x)) if isinstance(x, Tensor) or any(map(is_run_time, x)) else builtin(x)
        )

    return function


_BUILTINS: dict[int, Callable[..., Any]] = {
    id(print): text.kernel_print,
    id(range): _range,
    id(min): ops.min,
    id(max): ops.max,
    id(any): _over_items(Matrix.any, any),
    id(all): _over_items(Matrix.all, all),
    **{id(builtin): _conversion(builtin) for builtin in (int, float, bool)},
}


def _parameter(name: str, annotation: Any, given: Any) -> Any:
    """What a parameter of an inlined function stands for."""
    if isinstance(annotation, Template | RefType):
        return given
    if isinstance(annotation, NdarrayType):
        if not isinstance(given, ArrayParameter | StructArray):
            raise TaichiSyntaxError(
                f"`{name}` takes an array argument of the kernel, but is given {describe(given)}."
            )
        given.check(annotation, name)
        return given
    if annotation is EMPTY or isinstance(annotation, PackType):
        return place.declare(given)
    if isinstance(annotation, MatrixType | StructType):
        if take_apart(given, annotation) is None and not (
            isinstance(annotation, StructType) and isinstance(given, Struct)
        ):
            raise TaichiSyntaxError(
                f"`{name}` takes a {annotation}, but is given {describe(given)}."
            )
        return place.declare(given)
    return place.declare(ops.cast(given, annotation))


def _converted(thing: Any, of: Any) -> Any:
    """As a `ti.real_func` takes or gives it."""
    scalars = take_apart(thing, of)
    if scalars is None:
        return thing
    pairs = zip(scalars, scalar_types(of), strict=True)
    return assemble(of, (value.cast(scalar, dtype) for scalar, dtype in pairs))


def _is_temporary(node: ast.expr) -> bool:
    return isinstance(root_of(node), ast.Call | ast.BinOp | ast.UnaryOp)


def _assignable(temporary: Any) -> Any:
    """A function may change a vector or struct that it is given by reference."""
    is_traced = (
        temporary._is_traced
        if isinstance(temporary, Struct)
        else isinstance(temporary, Tensor) and temporary.is_traced
    )
    return (
        place.declare(place.load(temporary))
        if is_traced and not place.is_assignable(temporary)
        else temporary
    )


def _as_declared(result: Any, declared: Any) -> Any:
    """A `ti.func` converts the scalars that it is annotated to return, and nothing else."""
    if isinstance(declared, tuple) and isinstance(result, tuple | list):
        return tuple(_as_declared(*pair) for pair in zip(result, declared, strict=True))
    is_scalar_type = declared is not None and not isinstance(
        declared, MatrixType | StructType | tuple
    )
    return (
        ops.cast(result, declared)
        if is_scalar_type and isinstance(result, (Tensor, *value.SCALAR))
        else result
    )


class Calls(Routines):
    _first_result = 0

    def _reference(self, node: ast.expr) -> Any:
        found = self.dispatch(node)
        return _assignable(found) if _is_temporary(node) and not self.is_static else found

    def _arguments(
        self, node: ast.Call, stays_place: Callable[[Any], Any]
    ) -> tuple[list[Any], dict[str, Any]]:
        """`stays_place` tells, by position or keyword, which arguments are not to be loaded."""
        args: list[Any] = []
        for arg in node.args:
            args += (
                [self._reference(arg)]
                if stays_place(len(args)) and not isinstance(arg, ast.Starred)
                else self.items([arg])
            )
        kwargs = {}
        for keyword in node.keywords:
            if keyword.arg is None:
                kwargs.update(self.value_of(keyword.value))
            else:
                kwargs[keyword.arg] = (
                    self._reference if stays_place(keyword.arg) else self.value_of
                )(keyword.value)
        self.node = node
        return args, kwargs

    def Call(self, node: ast.Call) -> Any:
        callee = self.dispatch(node.func)
        function, receiver = (
            (callee.__func__, [callee.__self__]) if isinstance(callee, MethodType) else (callee, [])
        )
        if isinstance(function, Func):
            flags = function.definition.by_reference
            if receiver and _is_temporary(node.func):
                receiver = [_assignable(receiver[0])]
            args, kwargs = self._arguments(
                node, lambda key: flags.get(key if isinstance(key, str) else key + len(receiver))
            )
            return self.inline(function.definition, (*receiver, *args), kwargs)
        if isinstance(getattr(function, "__func__", function), _core.Launcher):
            raise TaichiSyntaxError(
                "A kernel cannot call another kernel. Make the other a `ti.func`."
            )
        if callee is intrinsics.static or callee is intrinsics.static_assert:
            args, kwargs = self.statically(lambda: self._arguments(node, lambda _: False))
            self.static_call = node
            return callee(*args, **kwargs)

        if isinstance(callee, Tensor | place.Place):  # `m(i, j)` is the old spelling of `m[i, j]`.
            return indexing.subscript(callee, tuple(self._arguments(node, lambda _: False)[0]))

        takes_place = getattr(callee, "takes_place", False)
        if takes_place and self.templates and node.args:
            self.target(node.args[0])
        args, kwargs = self._arguments(node, lambda key: takes_place and key in (0, "x"))
        if (
            isinstance(callee, BuiltinMethodType)
            and isinstance(callee.__self__, str)
            and callee.__name__ == "format"
        ):
            return text.format_braces(callee.__self__, *args, **kwargs)
        if receiver and isinstance(receiver[0], Struct):  # A method that is plain Python.
            return function(place.load(receiver[0]), *args, **kwargs)
        return _BUILTINS.get(id(callee), callee)(*args, **kwargs)

    def inline(self, definition: Definition, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if len(self.open_calls) >= MAX_CALL_DEPTH:
            raise TaichiCompilationError(
                f"Calls are nested {MAX_CALL_DEPTH} deep. A `ti.func` is inlined, so only a "
                "`ti.static` condition can end its recursion. To recurse at run time, use "
                "`ti.real_func`."
            )
        was_static, self.is_static = self.is_static, False
        given = definition.bind(args, kwargs)
        if definition.kind == "real_func" and definition in self.open_calls:
            result = self.call_routine(definition, given)
        else:
            if definition.kind == "real_func":
                given = tuple(
                    _converted(argument, of)
                    if isinstance(of, MatrixType | StructType)
                    else argument
                    for of, argument in zip(definition.annotations.values(), given, strict=True)
                )
            pairs = zip(definition.annotations.items(), given, strict=True)
            names = {
                name: _parameter(name, annotation, argument)
                for (name, annotation), argument in pairs
            }
            _ = definition.source.tree  # If there is none, the fault is the call's.
            outer = (self.frame, self.source, self.node, self.caller, self.is_serial)
            self.caller, self.source = self.location, definition.source
            self.is_serial |= definition.kind == "real_func"
            result = self.run_body(definition, names)
            self.frame, self.source, self.node, self.caller, self.is_serial = outer
        self.is_static = was_static
        return result

    def run_body(self, definition: Definition, names: dict[str, Any]) -> Any:
        self.frame = frame = Frame(definition, self.builder.depth())
        self.open_calls += (definition,)
        self.block(definition.source.tree.body, names)
        self.open_calls, self.leaving = self.open_calls[:-1], None
        if result_type(definition.returns) is not None and not frame.has_result:
            raise definition.refuse("It is annotated to return a value, but no `return` gives one.")
        return frame.returned.result() if frame.returned else frame.result

    def trace_kernel(
        self,
        definition: Definition,
        parameters: dict[str, Any],
        first_result: int,
        updated: dict[str, Any],
    ) -> None:
        """`updated` has the types of the parameters whose last values follow the result's slots."""
        self._first_result = first_result
        self.templates = tuple(
            (name, given)
            for name, given in parameters.items()
            if isinstance(definition.annotations[name], Template)
            and isinstance(given, Struct | Tensor)
            and name not in updated
        )
        variables = {name: place.declare(parameters[name]) for name in updated}
        self.run_body(definition, parameters | variables)
        declared = result_type(definition.returns)
        self._first_result += 0 if declared is None else len(scalar_types(declared))
        self._set_results(
            [place.load(variable) for variable in variables.values()], tuple(updated.values())
        )

    def deliver(self, result: Any) -> None:
        frame = self.frame
        declared = result_type(frame.definition.returns)
        if frame.definition.kind in ("kernel", "real_func") and declared is None:
            raise TaichiSyntaxError(
                "To return a value, annotate its type, as in `def f() -> ti.f32:`."
            )
        is_last = self.builder.depth() == frame.targets[0].depth
        if (
            frame.definition.kind == "func"
            and is_last
            and not isinstance(declared, DataType)
            and place.is_assignable(result)
        ):
            frame.result = result  # The caller may assign to it, as in `self.at(i).mass = 1`.
            return
        result = place.load(result)
        if frame.definition.kind == "kernel":
            self._set_results(result, declared)
            return
        result = _as_declared(result, declared)
        if frame.definition.kind == "real_func":
            result = _converted(result, declared)
        if is_last:
            frame.result = result
        else:
            frame.returned.offer(result)

    def _set_results(self, result: Any, declared: Any) -> None:
        scalars = take_apart(result, declared)
        if scalars is None:
            raise TaichiRuntimeTypeError(
                f"The kernel is annotated to return {declared}, but this is {describe(result)}."
            )
        for slot, (scalar, dtype) in enumerate(
            zip(scalars, scalar_types(declared), strict=True), self._first_result
        ):
            self.builder.emit(KINDS["set"], 0, [value.cast(scalar, dtype).id], slot, 0)
