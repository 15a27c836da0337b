"""The scalar types, and questions about them."""

from taichi.lang.dtype import *  # noqa: F403
from taichi.lang.dtype import SCALAR_TYPES, DataType

real_types = [*(dtype for dtype in SCALAR_TYPES if dtype.is_real), float]
integer_types = [*(dtype for dtype in SCALAR_TYPES if dtype.is_integer), int, bool]
all_types = real_types + integer_types


def is_integral(dtype: DataType) -> bool:
    return dtype.is_integer


def is_real(dtype: DataType) -> bool:
    return dtype.is_real


def is_signed(dtype: DataType) -> bool:
    return dtype.is_signed
