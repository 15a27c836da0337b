"""The scalar types, as users import them. To a type checker, they are `float` and `int`."""

from typing import TYPE_CHECKING

__all__ = [
    "f16", "f32", "f64", "float16", "float32", "float64",
    "i8", "i16", "i32", "i64", "int8", "int16", "int32", "int64", "u1", "u8", "u16", "u32", "u64",
    "uint1", "uint8", "uint16", "uint32", "uint64",
]  # fmt: skip

if TYPE_CHECKING:
    f16 = float
    f32 = float
    f64 = float
    float16 = float
    float32 = float
    float64 = float
    i8 = int
    i16 = int
    i32 = int
    i64 = int
    int8 = int
    int16 = int
    int32 = int
    int64 = int
    u1 = int
    u8 = int
    u16 = int
    u32 = int
    u64 = int
    uint1 = int
    uint8 = int
    uint16 = int
    uint32 = int
    uint64 = int
else:
    from taichi.lang.dtype import *  # noqa: F403
