"""Fields and ndarrays of structs keep each member in a field or ndarray of its own."""

import copy
from typing import Any

from taichi.lang.storage.container import Container
from taichi.lang.values.compound_types import StructType
from taichi.lang.values.struct import Struct, detached
from taichi.lang.values.tensor import Shape


class _Element(Struct):
    """What indexing gives in Python: a view, whose members are read and written in their fields."""

    __slots__ = ("_key",)

    def __getitem__(self, name: str) -> Any:
        return self._members[name][self._key]

    def __setitem__(self, name: str, item: Any) -> None:
        self._members[name][self._key] = item


class ByMember(Container):
    field_dict: dict[str, Any]
    _type: StructType
    _is_plain = False

    @property
    def keys(self) -> list[str]:
        """The names of the members."""
        return list(self.field_dict)

    def get_member_field(self, key: str) -> Any:
        """The field or ndarray that holds one member."""
        return self.field_dict[key]

    @property
    def _leader(self) -> Any:
        return next(iter(self.field_dict.values()))

    @property
    def shape(self) -> Shape:
        """The number of structs along each axis."""
        return tuple(self._leader.shape)

    def _read(self, key: Any) -> Struct:
        self._leader[key]  # A wrong index is reported here, and not at the first use of a member.
        element = _Element._of(self.field_dict, self._type, False)
        object.__setattr__(element, "_key", key)
        return element

    def _write(self, key: Any, element: Any) -> None:
        self._read(key)._assign(element)

    def fill(self, val: Any) -> None:
        val = detached(val)
        for member, part in self.field_dict.items():
            part.fill(val[member] if isinstance(val, dict) else val)

    def copy_from(self, other: Any) -> None:
        """Copies each member from another with the same members."""
        if not isinstance(other, ByMember) or set(other.keys) != set(self.keys):
            raise TypeError(f"`copy_from` takes a field with the members {self.keys}.")
        for member, part in self.field_dict.items():
            part.copy_from(other.field_dict[member])

    def _export(self, method: str, *args: Any) -> Any:
        return {member: getattr(part, method)(*args) for member, part in self.field_dict.items()}

    def _import(self, method: str, arrays: Any) -> None:
        if any(
            part._loans for part in self.field_dict.values()
        ):  # One may be a view of another member.
            arrays = copy.deepcopy(arrays)
        for member, part in self.field_dict.items():
            getattr(part, method)(arrays[member])

    def to_numpy(self) -> Any:  # type: ignore[override]
        """A dict with an array for each member."""
        return self._export("to_numpy")

    def to_torch(self, device: Any = None) -> Any:
        """A dict with a copy of each member as a PyTorch tensor."""
        return self._export("to_torch", device)

    def to_paddle(self, place: Any = None) -> Any:
        """A dict with a copy of each member as a Paddle tensor."""
        return self._export("to_paddle", place)

    def from_numpy(self, array_dict: Any) -> None:
        """Copies in an array for each member, by name."""
        self._import("from_numpy", array_dict)

    def from_torch(self, array_dict: Any) -> None:
        """Like `from_numpy`, for PyTorch tensors."""
        self._import("from_torch", array_dict)

    def from_paddle(self, array_dict: Any) -> None:
        """Like `from_numpy`, for Paddle tensors."""
        self._import("from_paddle", array_dict)
