"""Fields of structs, made of a field for each member."""

import functools
from typing import Any

from taichi.lang.compound_types import MatrixType, StructType
from taichi.lang.container import as_shape
from taichi.lang.field import Field, Layout, field
from taichi.lang.snode import SNode, axes, root
from taichi.lang.struct import Struct
from taichi.lang.tensor import Shape


class _Element(Struct):
    """What indexing gives in Python: a view, whose members are read and written in their fields."""

    __slots__ = ("_key",)

    def __getitem__(self, name: str) -> Any:
        return self._members[name][self._key]

    def __setitem__(self, name: str, item: Any) -> None:
        self._members[name][self._key] = item


class StructField(Field):
    """Each member is a field of its own, which is also an attribute: `particles.mass`."""

    def __init__(
        self,
        struct_type: StructType,
        shape: Any = None,
        name: str = "",
        offset: Any = None,
        needs_grad: bool = False,
        needs_dual: bool = False,
        layout: Layout | None = None,
        fields: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(int, (), name)
        self.dtype = struct_type  # type: ignore[assignment]
        self._type = struct_type
        interleaved = layout is Layout.AOS and shape is not None

        def make(member: str, of: Any) -> Any:
            has_floats = (
                isinstance(of, StructType)
                or (of.dtype if isinstance(of, MatrixType) else of).is_real
            )
            options = {} if interleaved else {"shape": shape, "offset": offset}
            wanted = {
                "needs_grad": needs_grad and has_floats,
                "needs_dual": needs_dual and has_floats,
            }
            return field(of, name=f"{name}.{member}".lstrip("."), **options, **wanted)

        self.field_dict = fields or {
            member: make(member, of) for member, of in struct_type.members.items()
        }
        vars(self).update(
            {member: part for member, part in self.field_dict.items() if member not in vars(self)}
        )
        if interleaved:
            grid = root.dense(axes(*range(len(as_shape(shape)))), shape).place(self, offset=offset)
            for role in ["grad"] * needs_grad + ["dual"] * needs_dual:
                grid._add_twins(role)

    def _twin(self, role: str) -> "StructField":
        twins = {member: getattr(part, role) for member, part in self.field_dict.items()}
        return StructField(
            self._type, fields={member: twin for member, twin in twins.items() if twin is not None}
        )

    grad = functools.cached_property(lambda self: self._twin("grad"))
    dual = functools.cached_property(lambda self: self._twin("dual"))

    @property
    def keys(self) -> list[str]:
        return list(self.field_dict)

    def get_member_field(self, key: str) -> Any:
        return self.field_dict[key]

    @property
    def _leader(self) -> Any:
        return next(iter(self.field_dict.values()))

    @property
    def shape(self) -> Shape:
        return tuple(self._leader.shape)

    @property
    def snode(self) -> Any:
        return self._leader.snode

    def _loop_order(self) -> Any:
        return self._leader._loop_order()

    def _place_in(self, node: SNode, offset: Any) -> None:
        node.place(*self.field_dict.values(), offset=offset)

    def _element(self, indices: list[Any]) -> Struct:
        return Struct._of(
            {member: part._element(indices) for member, part in self.field_dict.items()},
            self._type,
            True,
        )

    def _read(self, key: Any) -> Struct:
        self._leader[key]  # A wrong index is reported here, and not at the first use of a member.
        element = _Element._of(self.field_dict, self._type, False)
        object.__setattr__(element, "_key", key)
        return element

    def _write(self, key: Any, element: Any) -> None:
        self._read(key)._assign(element)

    def fill(self, val: Any) -> None:
        for member, part in self.field_dict.items():
            part.fill(val[member] if isinstance(val, Struct | dict) else val)

    def copy_from(self, other: Any) -> None:
        if not isinstance(other, StructField) or set(other.keys) != set(self.keys):
            raise TypeError(f"`copy_from` takes a field with the members {self.keys}.")
        for member, part in self.field_dict.items():
            part.copy_from(other.field_dict[member])

    def _export(self, method: str, *args: Any) -> Any:
        return {member: getattr(part, method)(*args) for member, part in self.field_dict.items()}

    def _import(self, method: str, arrays: Any) -> None:
        for member, part in self.field_dict.items():
            getattr(part, method)(arrays[member])

    def to_numpy(self) -> Any:  # type: ignore[override]
        """A dict with an array for each member."""
        return self._export("to_numpy")

    def to_torch(self, device: Any = None) -> Any:
        return self._export("to_torch", device)

    def to_paddle(self, place: Any = None) -> Any:
        return self._export("to_paddle", place)

    def from_numpy(self, arr: Any) -> None:
        self._import("from_numpy", arr)

    def from_torch(self, arr: Any) -> None:
        self._import("from_torch", arr)

    def from_paddle(self, arr: Any) -> None:
        self._import("from_paddle", arr)

    def __repr__(self) -> str:
        return f"<ti.field of {self._type}>"
