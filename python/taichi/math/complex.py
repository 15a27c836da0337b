"""Complex numbers, held as vectors of 2."""

from typing import Any

from taichi.lang import ops
from taichi.math.common import takes_vectors, vdir, vec2

__all__ = ["cconj", "cdiv", "cexp", "cinv", "clog", "cmul", "cpow", "csqrt"]


def _angle(z: Any) -> Any:
    return ops.atan2(z.y, z.x)


@takes_vectors
def cconj(z: Any) -> Any:
    return vec2(z.x, -z.y)


@takes_vectors
def cmul(z1: Any, z2: Any) -> Any:
    return vec2(z1.x * z2.x - z1.y * z2.y, z1.x * z2.y + z1.y * z2.x)


@takes_vectors
def cinv(z: Any) -> Any:
    return cconj(z) / z.norm_sqr()


@takes_vectors
def cdiv(z1: Any, z2: Any) -> Any:
    return cmul(z1, cconj(z2)) / z2.norm_sqr()


@takes_vectors
def cexp(z: Any) -> Any:
    return ops.exp(z.x) * vdir(z.y)


@takes_vectors
def clog(z: Any) -> Any:
    return vec2(0.5 * ops.log(z.norm_sqr()), _angle(z))


@takes_vectors
def csqrt(z: Any) -> Any:
    return ops.sqrt(z.norm()) * vdir(0.5 * _angle(z))


@takes_vectors
def cpow(z: Any, n: Any) -> Any:
    """z to a real power. Zero stays zero."""
    return ops.select(z.any(), ops.pow(z.norm_sqr(), 0.5 * n) * vdir(n * _angle(z)), 0.0)
