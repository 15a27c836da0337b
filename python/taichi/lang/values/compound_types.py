"""The types of vectors, matrices and structs."""

import functools
import inspect
import math
import sys
import typing
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from taichi.lang.dtype import DataType, i64, promote, u64
from taichi.lang.exception import TaichiSyntaxError, TaichiTypeError
from taichi.lang.runtime import cook_dtype
from taichi.lang.trace import is_tracing
from taichi.lang.values import tensor
from taichi.lang.values.matrix import Matrix, Vector
from taichi.lang.values.struct import Struct
from taichi.lang.values.value import SCALAR, Value, describe

if TYPE_CHECKING:
    from typing_extensions import dataclass_transform
else:

    def dataclass_transform() -> Any:  # Python 3.10 lacks it.
        return lambda decorator: decorator


T = TypeVar("T")


class CompoundType:
    """The base of vector, matrix and struct types. Calling one makes a value."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError


class MatrixType(CompoundType):
    """In the annotation of an array, a size or the `dtype` may be None, to accept any."""

    def __init__(self, shape: tuple[Any, ...], dtype: Any) -> None:
        self.shape = shape
        self.n, self.m, self.ndim = shape[0], shape[1] if len(shape) == 2 else 1, len(shape)
        self._dtype = None if dtype is None else cook_dtype(dtype)

    @property
    def dtype(self) -> Any:
        return self._dtype

    def get_shape(self) -> tuple[Any, ...]:
        return self.shape

    def __repr__(self) -> str:
        return f"{'vector' if self.ndim == 1 else 'matrix'}{(*self.shape, self.dtype)}"

    to_string = __repr__

    def __eq__(self, other: object) -> bool:
        return isinstance(other, MatrixType) and (self.shape, self.dtype) == (
            other.shape,
            other.dtype,
        )

    def __hash__(self) -> int:
        return hash(self.shape)

    def __call__(self, *args: Any) -> Any:
        """From one scalar for all entries, or from scalars, vectors and rows that list them."""
        count = math.prod(self.shape)
        if len(args) == 1 and isinstance(args[0], list | tuple):
            args = tuple(args[0])
        elif len(args) == 1 and isinstance(args[0], SCALAR):
            args *= count
        items = [item for part in args for item in tensor.flatten(part)[0]]
        if len(items) != count:
            raise TaichiSyntaxError(f"A {self} has {count} entries, but is given {len(items)}.")
        return tensor.from_scalars(items, self.shape, self.dtype)

    def field(self, *args: Any, **kwargs: Any) -> Any:
        return Matrix.field(self.n, self.m, self.dtype, *args, **{**kwargs, "ndim": self.ndim})

    def ndarray(self, shape: Any) -> Any:
        if self.ndim == 1:
            return Vector.ndarray(self.n, self.dtype, shape)
        return Matrix.ndarray(self.n, self.m, self.dtype, shape)


class VectorType(MatrixType):
    pass


class StructType(CompoundType):
    is_storable = True
    name = ""  # Of its `ti.dataclass`.

    def __init__(self, members: dict[str, Any], methods: dict[str, Any] | None = None) -> None:
        self.members = {name: cook_type(member) for name, member in members.items()}
        self.methods = methods or {}
        for name, member in self.members.items():
            if not getattr(member, "is_storable", True):
                raise ValueError(
                    f"The member `{name}` is an argument pack, which no struct can hold."
                )

    def __repr__(self) -> str:
        return f"struct({', '.join(f'{name}={member}' for name, member in self.members.items())})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, StructType) and list(self.members.items()) == list(
            other.members.items()
        )

    def __hash__(self) -> int:
        return hash(tuple(self.members))

    def __instancecheck__(self, instance: Any) -> bool:
        if not isinstance(instance, Struct) or instance._type is not None:
            return isinstance(instance, Struct) and instance._type == self
        return list(instance._members) == list(self.members)

    def __getattr__(self, name: str) -> Any:
        try:
            return vars(self)["methods"][name]
        except KeyError:
            raise AttributeError(f"A struct type has no method `{name}`.") from None

    def __call__(self, *args: Any, **kwargs: Any) -> Struct:
        """From members by position or by name. Those that are left out are zero."""
        given = dict(zip(self.members, args, strict=False))
        if len(args) > len(self.members) or kwargs.keys() - (self.members.keys() - given.keys()):
            raise TaichiSyntaxError(
                f"A struct with the members {list(self.members)} cannot be made from {len(args)} "
                f"values and the names {list(kwargs)}."
            )
        return self.cast(dict.fromkeys(self.members, 0) | given | kwargs)

    def cast(self, struct: Any) -> Struct:
        """From a struct or dict with the same members."""
        given = struct._as_dict() if isinstance(struct, Struct) else struct
        if not isinstance(given, dict) or given.keys() != self.members.keys():
            raise TaichiSyntaxError(f"A {self} cannot be made from {describe(struct)}.")
        members = {name: convert(given[name], member) for name, member in self.members.items()}
        return Struct._of(members, self, is_tracing())

    def parts_of(self, thing: Any) -> list[Any] | None:
        return [thing[name] for name in self.members] if self.__instancecheck__(thing) else None

    def from_parts(self, members: dict[str, Any]) -> Any:
        return Struct._of(members, self, is_tracing())

    def field(self, *args: Any, **kwargs: Any) -> Any:
        """A field of these structs. It takes what `ti.field` does, but for `dtype` and `order`."""
        from taichi.lang.storage.struct_field import StructField  # noqa: PLC0415 (built on types)

        return StructField(self, *args, **kwargs)


def unannotated(hint: Any) -> Any:
    """Of `Annotated[for_checkers, for_us]`, our part. Other libraries' notes are passed over."""
    if typing.get_origin(hint) is not Annotated:
        return hint
    plain, *notes = typing.get_args(hint)
    return next((x for x in notes if getattr(x, "__module__", "").startswith("taichi.")), plain)


def cook_type(annotation: Any) -> Any:
    annotation = unannotated(annotation)
    return annotation if isinstance(annotation, CompoundType) else cook_dtype(annotation)


def convert(thing: Any, to: Any) -> Any:
    """`thing` as a value of a scalar, matrix or struct type."""
    if isinstance(to, StructType) and isinstance(thing, Struct | dict):
        return to.cast(thing)
    if isinstance(to, CompoundType):
        return to(thing)
    if isinstance(tensor.as_operand(thing), Matrix):
        raise TaichiTypeError(
            f"A scalar of the type {to} is needed here, but this is {describe(thing)}."
        )
    return tensor.cast(thing, to)


def scalar_types(of: Any) -> list[DataType]:
    """The types of the scalars that make up a value, in order. A tuple of types is a type too."""
    if isinstance(of, MatrixType):
        return [of.dtype] * math.prod(of.shape)
    if isinstance(of, StructType | tuple):
        parts = of if isinstance(of, tuple) else of.members.values()
        return [dtype for part in parts for dtype in scalar_types(part)]
    return [of]


def type_of(thing: Any) -> Any:
    """Of a scalar, a vector, a matrix or a struct. Python's numbers get default types."""
    if isinstance(thing, Struct):
        return thing._type or StructType(
            {name: type_of(member) for name, member in thing._as_dict().items()}
        )
    if isinstance(thing, Matrix):
        return element_type(
            functools.reduce(promote, map(type_of, thing.flat())), thing.get_shape()
        )
    if type(thing) is int and not cook_dtype(int).holds(thing):
        return i64 if i64.holds(thing) else u64
    return thing.dtype if isinstance(thing, Value) else cook_dtype(type(thing))


def assemble(of: Any, scalars: Iterator[Any]) -> Any:
    """The value of a type that is made of the next scalars."""
    if isinstance(of, MatrixType):
        return tensor.from_scalars(
            [next(scalars) for _ in range(math.prod(of.shape))], of.shape, of.dtype
        )
    if isinstance(of, StructType):
        return of.from_parts({name: assemble(part, scalars) for name, part in of.members.items()})
    return tuple(assemble(part, scalars) for part in of) if isinstance(of, tuple) else next(scalars)


def take_apart(thing: Any, of: Any) -> list[Any] | None:
    """The scalars of a value, as `assemble` takes them. None if its shape does not fit."""
    if isinstance(of, MatrixType | DataType):
        try:
            items, shape = tensor.flatten(thing)
        except TaichiTypeError:
            return None
        return items if shape == (of.shape if isinstance(of, MatrixType) else ()) else None
    if not isinstance(of, StructType | tuple):
        return [thing]  # An array or a template in a pack.

    parts, types = (
        (thing, of) if isinstance(of, tuple) else (of.parts_of(thing), of.members.values())
    )
    if not isinstance(parts, tuple | list) or len(parts) != len(types):
        return None
    scalars = []
    for part, part_type in zip(parts, types, strict=True):
        if (more := take_apart(part, part_type)) is None:
            return None
        scalars += more
    return scalars


def vector(n: int | None = None, dtype: Any = None) -> VectorType:
    """The type of vectors of `n` entries."""
    return VectorType((n,), dtype)


def matrix(n: int | None = None, m: int | None = None, dtype: Any = None) -> MatrixType:
    """The type of matrices of `n` rows and `m` columns."""
    return MatrixType((n, m), dtype)


def element_type(dtype: Any, shape: tuple[Any, ...]) -> Any:
    return (
        dtype
        if not shape
        else vector(shape[0], dtype)
        if len(shape) == 1
        else matrix(shape[0], shape[1], dtype)
    )


def struct(**members: Any) -> StructType:
    """The type of structs with these members."""
    return StructType(members)


@dataclass_transform()
def dataclass(cls: type[T]) -> type[T]:
    """Makes a struct type of a class: annotations give the members, and functions the methods."""
    members = inspect.get_annotations(cls, locals=sys._getframe(1).f_locals, eval_str=True)
    for name in members.keys() & vars(cls).keys():
        raise TaichiSyntaxError(
            f"The member `{name}` of a `ti.dataclass` cannot have a default value."
        )
    attributes = {
        name: inspect.getattr_static(cls, name) for name in dir(cls) if not name.startswith("__")
    }
    struct = StructType(
        members, {name: item for name, item in attributes.items() if hasattr(item, "__get__")}
    )
    struct.name = cls.__name__
    return typing.cast("type[T]", struct)
