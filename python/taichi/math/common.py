"""Vector types, and the functions that shaders use most."""

import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, cast

from taichi.lang.dtype import f64
from taichi.lang.runtime import runtime
from taichi.lang.values import ops
from taichi.lang.values.compound_types import MatrixType, VectorType
from taichi.lang.values.matrix import Matrix, Vector, as_matrix
from taichi.lang.values.value import Value

__all__ = [
    "clamp",
    "cross",
    "degrees",
    "determinant",
    "distance",
    "dot",
    "eye",
    "fract",
    "inverse",
    "isinf",
    "isnan",
    "ivec2",
    "ivec3",
    "ivec4",
    "length",
    "log2",
    "mat2",
    "mat3",
    "mat4",
    "mix",
    "mod",
    "normalize",
    "radians",
    "reflect",
    "refract",
    "sign",
    "smoothstep",
    "step",
    "uvec2",
    "uvec3",
    "uvec4",
    "vdir",
    "vec2",
    "vec3",
    "vec4",
]


class _DefaultMatrixType(MatrixType):
    """Its entries have whichever type an option of `ti.init` names at the time."""

    def __init__(self, shape: tuple[int, ...], option: str) -> None:
        super().__init__(shape, None)
        self._option = option

    @property
    def dtype(self) -> Any:
        return getattr(runtime.config, self._option)


class _DefaultVectorType(_DefaultMatrixType, VectorType):
    pass


if TYPE_CHECKING:
    vec2 = Vector
    vec3 = Vector
    vec4 = Vector
    ivec2 = Vector
    ivec3 = Vector
    ivec4 = Vector
    uvec2 = Vector
    uvec3 = Vector
    uvec4 = Vector
    mat2 = Matrix
    mat3 = Matrix
    mat4 = Matrix
else:
    vec2, vec3, vec4 = (_DefaultVectorType((n,), "default_fp") for n in (2, 3, 4))
    ivec2, ivec3, ivec4 = (_DefaultVectorType((n,), "default_ip") for n in (2, 3, 4))
    uvec2, uvec3, uvec4 = (_DefaultVectorType((n,), "default_up") for n in (2, 3, 4))
    mat2, mat3, mat4 = (_DefaultMatrixType((n, n), "default_fp") for n in (2, 3, 4))


F = TypeVar("F", bound=Callable[..., Any])


def takes_vectors(function: F) -> F:
    """Lets lists and tuples stand for vectors, where Python's operators would take them."""

    def as_vector(x: Any) -> Any:
        return as_matrix(x) if isinstance(x, list | tuple) else x

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return function(*map(as_vector, args), **{k: as_vector(x) for k, x in kwargs.items()})

    return cast(F, wrapper)


@takes_vectors
def mix(x: Any, y: Any, a: Any) -> Any:
    """x where a is 0, y where it is 1, and linear between."""
    return x * (1.0 - a) + y * a


def clamp(x: Any, xmin: Any, xmax: Any) -> Any:
    """The value nearest to x that is from `xmin` to `xmax`."""
    return ops.min(xmax, ops.max(xmin, x))  # At either end, x has the derivative.


@takes_vectors
def step(edge: Any, x: Any) -> Any:
    """0.0 below the edge, and 1.0 from it on."""
    return ops.cast(edge <= x, float)


@takes_vectors
def smoothstep(edge0: Any, edge1: Any, x: Any) -> Any:
    """Rises from 0 to 1 between the edges, with no slope at either."""
    rise = clamp((x - edge0) / (edge1 - edge0), 0.0, 1.0)
    return rise * rise * (3.0 - 2.0 * rise)


@takes_vectors
def fract(x: Any) -> Any:
    """`x - floor(x)`, which is never negative."""
    return x - ops.floor(x)


@takes_vectors
def mod(x: Any, y: Any) -> Any:
    """The remainder with the sign of y, as a float."""
    return x % y / 1


def sign(x: Any) -> Any:
    """-1.0, 0.0 or 1.0, as x is below, at or above zero."""
    return step(0, x) - step(x, 0)


def _as_precise_as(x: Any, constant: float) -> Any:
    """A plain number would have only the digits of `default_fp`."""
    entry = x.entries.flat[0] if isinstance(x, Matrix) else x
    return ops.cast(constant, f64) if isinstance(entry, Value) and entry.dtype is f64 else constant


def log2(x: Any) -> Any:
    """The logarithm to base 2."""
    return (natural := ops.log(x)) / _as_precise_as(natural, math.log(2))


@takes_vectors
def degrees(x: Any) -> Any:
    """Converts radians to degrees."""
    return x * _as_precise_as(x, math.degrees(1))


@takes_vectors
def radians(x: Any) -> Any:
    """Converts degrees to radians."""
    return x * _as_precise_as(x, math.radians(1))


@takes_vectors
def isnan(x: Any) -> Any:
    """Whether each entry is a NaN."""
    return x != x  # noqa: PLR0124


def isinf(x: Any) -> Any:
    """Whether each entry is infinite, of either sign."""
    return ops.abs(x) == math.inf


def dot(x: Any, y: Any) -> Any:
    """The inner product of two vectors."""
    return as_matrix(x).dot(y)


def cross(x: Any, y: Any) -> Any:
    """The cross product: a vector for vectors of 3, and a scalar for vectors of 2."""
    return as_matrix(x).cross(y)


def length(x: Any) -> Any:
    """The Euclidean length of a vector."""
    return as_matrix(x).norm()


@takes_vectors
def distance(x: Any, y: Any) -> Any:
    """The length of `x - y`."""
    return length(x - y)


@takes_vectors
def normalize(v: Any) -> Any:
    """The vector of length 1 in the direction of v."""
    return v / length(v)


@takes_vectors
def reflect(x: Any, n: Any) -> Any:
    """The direction x, mirrored in the surface whose unit normal is n."""
    return x - 2.0 * dot(x, n) * n


@takes_vectors
def refract(x: Any, n: Any, eta: Any) -> Any:
    """The unit direction x, bent by Snell's law. Zero where it is wholly reflected."""
    cosine = dot(x, n)
    leaving = 1.0 - eta * eta * (1.0 - cosine * cosine)  # The square of the new cosine.
    bent = eta * x - (eta * cosine + ops.sqrt(leaving)) * n
    return ops.select(leaving >= 0, bent, ops.zero(bent))


def vdir(ang: Any) -> Any:
    """The unit vector at this angle."""
    return vec2(ops.cos(ang), ops.sin(ang))


def eye(n: int) -> Any:
    """The n by n identity matrix of floats."""
    return Matrix.identity(float, n)


@takes_vectors
def determinant(m: Any) -> Any:
    """The determinant of a square matrix, up to 4 by 4."""
    return m.determinant()


@takes_vectors
def inverse(mat: Any) -> Any:
    """The inverse of a square matrix, up to 4 by 4."""
    return mat.inverse()
