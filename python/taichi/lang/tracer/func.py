"""Functions that kernels call."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from taichi.lang.trace import active, current
from taichi.lang.tracer.definition import Decorated, Definition
from taichi.lang.values.place import load

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")


class Func(Decorated):
    def __init__(self, function: Callable[..., Any], kind: str) -> None:
        self._wrap(Definition(function, kind))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Only Python code gets here: the tracer inlines the calls that it meets."""
        if self.definition.kind == "pyfunc" and active.trace is None:
            return self.definition.function(*args, **kwargs)
        trace = current(f"`{self.definition.source.name}` is a `ti.{self.definition.kind}`, so it")
        return load(trace.inline(self.definition, args, kwargs))


def func(fn: F) -> F:
    """Makes a function for kernels to call. It is inlined, so it cannot recurse at run time."""
    return cast(F, Func(fn, "func"))


def pyfunc(fn: F) -> F:
    """Like `ti.func`, but Python can call it too."""
    return cast(F, Func(fn, "pyfunc"))


def real_func(fn: F) -> F:
    """A function with typed parameters, whose loops are all serial."""
    return cast(F, Func(fn, "real_func"))


def data_oriented(cls: type[T]) -> type[T]:
    """Marks a class whose methods are kernels. Each instance is a template to them."""
    cls._data_oriented = True  # type: ignore[attr-defined]
    return cls
