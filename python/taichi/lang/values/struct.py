"""Struct values."""

from collections.abc import Callable, ItemsView, Mapping
from types import MethodType
from typing import Any

from taichi.lang.exception import TaichiSyntaxError
from taichi.lang.trace import is_tracing
from taichi.lang.values.matrix import Matrix


def detached(given: Any) -> Any:
    """With copies of its vectors, which may be views of what it is about to be written to."""
    if isinstance(given, Struct | dict):
        members = given._as_dict() if isinstance(given, Struct) else given
        return {name: detached(member) for name, member in members.items()}
    return given.to_numpy() if isinstance(given, Matrix) and not given.is_traced else given


class Struct:
    """Named members, each a number, a vector, a matrix or a struct: `ti.Struct(a=1, b=[2, 3])`."""

    _is_traced = False  # Its members are a kernel's values or places.
    _members: dict[str, Any] = {}  # noqa: RUF012 (seen only while a copy is being made)
    _type: Any = None  # The StructType that made it, if any.

    def __init__(self, *args: Any, **members: Any) -> None:
        if args:
            if members or len(args) > 1 or not isinstance(args[0], dict):
                raise TaichiSyntaxError("`ti.Struct` takes one dict, or keyword arguments.")
            members = args[0]
        self._fill({name: _as_member(item) for name, item in members.items()}, None, is_tracing())

    def _fill(self, members: dict[str, Any], struct_type: Any, is_traced: bool) -> None:
        self._members, self._type, self._is_traced = members, struct_type, is_traced

    @classmethod
    def _of(cls, members: dict[str, Any], struct_type: Any, is_traced: bool) -> "Struct":
        made = cls.__new__(cls)
        made._fill(members, struct_type, is_traced)
        return made

    def _map(self, convert: Callable[[Any], Any]) -> "Struct":
        """A kernel's struct with each member converted."""
        return Struct._of({name: convert(self[name]) for name in self._members}, self._type, True)

    def _typed(self) -> "Struct":
        """Gives Python's numbers the types that the members were declared with."""
        return self if self._is_traced or self._type is None else self._type.cast(self)

    def _describe(self) -> str:
        return f"a struct with the members {list(self._members)}"

    def _as_dict(self) -> dict[str, Any]:
        """The members, by name."""
        return {name: self[name] for name in self._members}

    entries = property(_as_dict)

    @property
    def keys(self) -> list[str]:
        """The names of the members."""
        return list(self._members)

    @property
    def items(self) -> ItemsView[str, Any]:
        """Pairs of a member's name and its value."""
        return self._as_dict().items()

    @property
    def methods(self) -> dict[str, Any]:
        """The methods of its `ti.dataclass`, by name."""
        return {} if self._type is None else dict(self._type.methods)

    def __len__(self) -> int:
        return len(self._members)

    def __getitem__(self, name: str) -> Any:
        return self._members[name]

    def __setitem__(self, name: str, item: Any) -> None:
        old = self._members[name]
        if isinstance(old, Struct):
            old._assign(item)
        elif isinstance(old, Matrix):
            old.fill(item)
        else:
            self._members[name] = item

    def _assign(self, other: Any) -> None:
        given = detached(other)
        for name in self._members:
            self[name] = given[name]

    def __getattribute__(self, name: str) -> Any:
        """A member hides all else, so that one may be called `field` or `keys`."""
        is_member = name in object.__getattribute__(self, "_members")
        return self[name] if is_member else object.__getattribute__(self, name)

    def __getattr__(self, name: str) -> Any:
        if self._type is not None and name in self._type.methods:
            method = self._type.methods[name]
            return (
                method.__get__(self, type(self))
                if hasattr(method, "__get__")
                else MethodType(method, self)
            )
        raise AttributeError(f"This struct has no member `{name}`; it has {list(self._members)}.")

    def __setattr__(self, name: str, item: Any) -> None:
        if name in self._members:
            self[name] = item
        else:
            object.__setattr__(self, name, item)

    def to_dict(self) -> dict[str, Any]:
        """The members by name, as nested dicts, lists and numbers."""

        def plain(item: Any) -> Any:
            if isinstance(item, Struct):
                return item.to_dict()
            return item.to_list() if isinstance(item, Matrix) else item

        return {name: plain(self[name]) for name in self._members}

    def __repr__(self) -> str:
        return str(self.to_dict())

    @classmethod
    def field(
        cls,
        members: dict[str, Any],
        methods: dict[str, Any] | None = None,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        """A field of structs. Name the other arguments: those of `ti.field`, but for `order`."""
        from taichi.lang.values.compound_types import StructType  # noqa: PLC0415 (types make structs)

        if methods is not None and not isinstance(methods, Mapping):
            raise TaichiSyntaxError(
                f"The second argument of `ti.Struct.field` is a dict of methods, not {methods!r}. "
                "Give a shape by name, as `shape=`."
            )
        return StructType(members, methods).field(*args, **kwargs)


def _as_member(item: Any) -> Any:
    if isinstance(item, dict):
        return Struct(item)
    return Matrix(item) if isinstance(item, list | tuple | Matrix) else item
