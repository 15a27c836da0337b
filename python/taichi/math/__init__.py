"""GLSL-style math. All of it works in kernels and in Python."""

from math import e, inf, nan, pi

from taichi.lang.ops import (
    acos,
    asin,
    atan2,
    ceil,
    clz,
    cos,
    exp,
    floor,
    log,
    max,
    min,
    popcnt,
    pow,
    round,
    sin,
    sqrt,
    tan,
    tanh,
)
from taichi.math.common import *  # noqa: F403
from taichi.math.complex import *  # noqa: F403
from taichi.math.transforms import *  # noqa: F403
