"""The named arguments of a graph, and the values that each accepts."""

import dataclasses
import enum
import sys
import warnings
from typing import Any

import numpy as np

from taichi.lang.exception import TaichiRuntimeError, TaichiRuntimeTypeError
from taichi.lang.parameters.texture import DIMENSIONS, RWTextureType, Texture, TextureType
from taichi.lang.parameters.texture_format import Encoding
from taichi.lang.storage.layout import MAX_AXES
from taichi.lang.storage.ndarray import Ndarray
from taichi.lang.values.compound_types import MatrixType, StructType, cook_type
from taichi.lang.values.matrix import Matrix
from taichi.lang.values.value import NUMBER, describe


class ArgKind(enum.Enum):
    """What an `Arg` stands for."""

    SCALAR = 0
    MATRIX = 1
    NDARRAY = 2
    TEXTURE = 3
    RWTEXTURE = 4


_OPTIONS = {
    ArgKind.SCALAR: ["dtype"],
    ArgKind.MATRIX: ["dtype"],
    ArgKind.NDARRAY: ["dtype", "ndim"],
    ArgKind.TEXTURE: ["ndim"],
    ArgKind.RWTEXTURE: ["ndim", "fmt"],
}
_SUCCESSORS = {
    "element_shape": "a vector or matrix `dtype`",
    "shape": "`ndim`",
    "channel_format": "`fmt`",
    "num_channels": "`fmt`",
}
_TEXTURES = (ArgKind.TEXTURE, ArgKind.RWTEXTURE)


def _checked_options(tag: ArgKind, given: dict[str, Any]) -> dict[str, Any]:
    options = {key: option for key, option in given.items() if option is not None}
    if "field_dim" in options and "ndim" not in options:
        warnings.warn("`field_dim` is now called `ndim`.", DeprecationWarning, stacklevel=3)
        options["ndim"] = options.pop("field_dim")
    if tag in _TEXTURES and options.pop("dtype", None) is not None:
        warnings.warn("A texture has a `fmt`, and no `dtype`.", DeprecationWarning, stacklevel=3)
    if options.keys() != set(_OPTIONS[tag]):
        advice = [
            f" For `{old}` there is now {_SUCCESSORS[old]}." for old in options.keys() & _SUCCESSORS
        ]
        raise TaichiRuntimeError(
            f"An argument of the kind {tag.name} takes {_OPTIONS[tag]}, but is given "
            f"{list(options)}.{''.join(sorted(advice))}"
        )
    return options


@dataclasses.dataclass(init=False, unsafe_hash=True)
class Arg:
    """Stands for the value that `Graph.run` is given under this name."""

    tag: ArgKind
    name: str
    type: Any  # Of a scalar, a matrix or an ndarray's element. None for a texture.
    ndim: int  # Of an ndarray or a texture.
    fmt: Any  # Of a texture that is written.

    def __init__(
        self, tag: ArgKind, name: str, dtype: Any = None, ndim: int | None = None, **more: Any
    ) -> None:
        if not isinstance(tag, ArgKind) or not isinstance(name, str):
            raise TaichiRuntimeError(
                f"An `Arg` starts with an `ArgKind` and a name, not with {tag!r} and {name!r}."
            )
        options = _checked_options(tag, {"dtype": dtype, "ndim": ndim, **more})
        self.tag, self.name, self.ndim = tag, name, options.get("ndim", 0)
        self.type = cook_type(dtype) if "dtype" in options else None
        self.fmt = options.get("fmt")
        if self.fmt is not None:
            Encoding.of(self.fmt)  # Raises unless a texture can have it.
        if self.ndim not in (DIMENSIONS if tag in _TEXTURES else range(MAX_AXES + 1)):
            raise TaichiRuntimeError(f"The {tag.name} `{name}` cannot have ndim={self.ndim!r}.")
        is_matrix = isinstance(self.type, MatrixType)
        if (
            isinstance(self.type, StructType)
            or (is_matrix and None in (self.type.dtype, *self.type.shape))
            or (tag is not ArgKind.NDARRAY and is_matrix != (tag is ArgKind.MATRIX))
        ):
            raise TaichiRuntimeError(f"The {tag.name} `{name}` cannot have the type {self.type}.")

    @property
    def field_dim(self) -> int:
        """An older name of `ndim`."""
        return self.ndim

    @property
    def element_shape(self) -> tuple[int, ...]:
        """The shape of its vector or matrix type, or () for any other."""
        return self.type.shape if isinstance(self.type, MatrixType) else ()

    def dtype(self) -> Any:
        """The type of its scalars."""
        return self.type.dtype if isinstance(self.type, MatrixType) else self.type

    def _describe(self) -> str:
        if self.tag is ArgKind.NDARRAY:
            return f"a {self.ndim}-D ndarray of {self.type}"
        if self.tag in _TEXTURES:
            return repr(
                RWTextureType(self.ndim, 0, self.fmt) if self.fmt else TextureType(self.ndim)
            )
        return f"a value of the type {self.type}"

    def _accept(self, given: Any) -> Any:
        """The value as a kernel takes it."""
        if self.tag is ArgKind.NDARRAY:
            if isinstance(given, Ndarray) and (
                (given.dtype, given.element_shape, len(given.shape))
                == (self.dtype(), self.element_shape, self.ndim)
            ):
                return given
        elif self.tag is ArgKind.SCALAR:
            if self._holds(given):
                return given
        elif self.tag is ArgKind.MATRIX:
            # Only the number of entries counts, so a matrix may come as one long vector.
            entries = given.flat() if isinstance(given, Matrix) else []
            if len(entries) == self.type.n * self.type.m and self._holds(entries[0]):
                return entries
        elif isinstance(given, Texture) and given.num_dims == self.ndim:
            return given
        shown = repr(given) if isinstance(given, (Ndarray, Matrix, *NUMBER)) else describe(given)
        raise TaichiRuntimeTypeError(
            f"The graph takes {self._describe()} for `{self.name}`, but is given {shown}."
        )

    def _holds(self, number: Any) -> bool:
        is_real = isinstance(number, float | np.floating)
        if isinstance(number, int) and abs(number) > sys.float_info.max:
            return False
        return isinstance(number, NUMBER) and (self.dtype().is_real or not is_real)
