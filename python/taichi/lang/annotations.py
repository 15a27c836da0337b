"""Annotations of parameters that are not plain values."""

import dataclasses
from typing import Any

from taichi.lang.compound_types import MatrixType, cook_type, element_type
from taichi.lang.exception import TaichiArrayTypeError


class Template:
    """The argument is a Python object, such as a field. A kernel is compiled anew for each.

    A `ti.func` takes such an argument by reference.
    """


class NdarrayType:
    """An ndarray or a NumPy array. Leave out `dtype` or `ndim` to accept any."""

    def __init__(
        self,
        dtype: Any = None,
        ndim: int | None = None,
        element_dim: int | None = None,
        element_shape: tuple[int, ...] | None = None,
        field_dim: int | None = None,
        needs_grad: bool | None = None,
        boundary: str = "unsafe",
    ) -> None:
        if field_dim is not None:
            raise ValueError("`field_dim` is now called `ndim`.")
        if boundary not in ("unsafe", "clamp"):
            raise ValueError(f"`boundary` is 'unsafe' or 'clamp', not {boundary!r}.")
        if element_dim is not None or element_shape is not None:
            dtype = _element_type(dtype, element_dim, element_shape)
        self.dtype, self.ndim, self.needs_grad, self.boundary = dtype, ndim, needs_grad, boundary

    def check(self, name: str, element: Any, ndim: int) -> None:
        wanted = self.dtype
        if isinstance(wanted, MatrixType):
            fits = (
                isinstance(element, MatrixType)
                and element.ndim == wanted.ndim
                and wanted.dtype in (None, element.dtype)
            )
            fits = fits and all(
                n in (None, m) for n, m in zip(wanted.shape, element.shape, strict=True)
            )
        else:
            fits = wanted is None or cook_type(wanted) == element
        if not fits:
            raise TaichiArrayTypeError(
                f"`{name}` takes an array of {wanted}, but is given one of {element}."
            )
        if self.ndim not in (None, ndim):
            raise TaichiArrayTypeError(
                f"`{name}` takes an array with ndim={self.ndim}, but is given one with {ndim}."
            )

    def __repr__(self) -> str:
        return f"ndarray(dtype={self.dtype}, ndim={self.ndim})"


def _element_type(dtype: Any, axes: int | None, shape: tuple[Any, ...] | None) -> Any:
    if isinstance(dtype, MatrixType):
        raise TypeError(
            f"{dtype} already has a shape: leave out `element_dim` and `element_shape`."
        )
    shape = (None,) * (axes or 0) if shape is None else shape
    if len(shape) > 2 or axes not in (None, len(shape)):
        raise ValueError(
            f"An element has up to two axes, but element_dim={axes} and element_shape={shape}."
        )
    return element_type(dtype, shape)


@dataclasses.dataclass(frozen=True)
class RefType:
    """A `ti.real_func` takes the argument by reference."""

    dtype: Any
