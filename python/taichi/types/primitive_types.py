"""The scalar types, and questions about them."""

from typing import Any

from taichi.lang.dtype import SCALAR_TYPES, DataType  # noqa: F401
from taichi.types.scalars import *  # noqa: F403

real_types = [*(dtype for dtype in SCALAR_TYPES if dtype.is_real), float]
integer_types = [*(dtype for dtype in SCALAR_TYPES if dtype.is_integer), int, bool]
all_types = real_types + integer_types


def is_integral(dtype: Any) -> bool:
    """Whether a scalar type is an integer."""
    return dtype.is_integer


def is_real(dtype: Any) -> bool:
    """Whether a scalar type is a float."""
    return dtype.is_real


def is_signed(dtype: Any) -> bool:
    """Whether a scalar type has negative values."""
    return dtype.is_signed
