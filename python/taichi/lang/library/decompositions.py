"""Decompositions of 2x2 and 3x3 matrices.

They select rather than branch, so that they vectorise, and they scale their input first, so that no
square overflows or vanishes.
"""

from typing import Any

import numpy as np

from taichi.lang.dtype import DataType, f32, promote, u32, u64
from taichi.lang.exception import TaichiTypeError
from taichi.lang.library import slopes
from taichi.lang.runtime import cook_dtype
from taichi.lang.trace import current, is_differentiating
from taichi.lang.tracer.func import func
from taichi.lang.tracer.intrinsics import static
from taichi.lang.values import ops
from taichi.lang.values.matrix import Matrix, Vector
from taichi.lang.values.value import as_value, describe

# Jacobi's method converges quadratically: 3 or 4 sweeps are usual, and this many are never needed.
_MAX_SWEEPS = 16
_PAIRS = ((0, 1), (0, 2), (1, 2))


def _prepare(
    name: str, matrix: Any, dt: Any, sizes: tuple[int, ...] = (2, 3), detached: bool = False
) -> tuple[Any, Any, DataType]:
    """The matrix over a power of two near its largest entry, that power, and the working type."""
    current(f"`ti.{name}`")
    if not isinstance(matrix, Matrix) or matrix.get_shape() not in [(n, n) for n in sizes]:
        wanted = " or ".join(f"{n}x{n}" for n in sizes)
        raise TaichiTypeError(
            f"`ti.{name}` takes a {wanted} matrix, but is given {describe(matrix)}."
        )
    dtype = promote(
        cook_dtype(dt) if dt else promote(as_value(matrix[0, 0]).dtype, cook_dtype(float)), f32
    )
    matrix = (ops.detach(matrix) if detached else matrix).cast(dtype)
    largest = ops.bit_cast(abs(ops.detach(matrix)).max(), u32 if dtype is f32 else u64)
    digits = np.finfo(dtype.numpy).nmant
    power = ops.bit_cast(largest >> digits << digits, dtype)
    scale = ops.select(
        power > 0, ops.min(power, ops.cast(1 / np.finfo(dtype.numpy).tiny, dtype)), ops.one(power)
    )
    return matrix * ops.reciprocal(scale), scale, dtype


def _epsilon(x: Any) -> Any:
    return ops.cast(np.finfo(x.dtype.numpy).eps, x.dtype)


def _unit(vector: Any, fallback: Any, least: Any) -> Any:
    """The vector's direction, unless the square of its length is at most `least`."""
    square = vector.norm_sqr()
    return ops.select(square > least, vector * ops.rsqrt(square), fallback)


def _rotation(pp: Any, pq: Any, qq: Any) -> Any:
    """The cosine and sine of the smallest turn that makes [[pp, pq], [pq, qq]] diagonal."""
    gap, coupling = qq - pp, 2 * pq
    along = abs(gap) + ops.sqrt(gap * gap + coupling * coupling)
    direction = Vector([along, ops.select(gap < 0, -coupling, coupling)])
    return _unit(direction, Vector([1, 0], pp.dtype), _epsilon(pp) ** 4)


def _turn_columns(matrix: Any, p: int, q: int, turn: Any) -> Any:
    columns = [matrix[:, k] for k in range(matrix.m)]
    cos, sin = turn
    columns[p], columns[q] = (
        cos * columns[p] - sin * columns[q],
        sin * columns[p] + cos * columns[q],
    )
    return Matrix.cols(columns)


def _sort_columns(keys: Any, *matrices: Any) -> list[Any]:
    """Orders the keys from high to low, and the columns with them, keeping determinants."""
    keys, tables = list(keys), [[matrix[:, k] for k in range(matrix.m)] for matrix in matrices]
    for p, q in _PAIRS[: 1 if len(keys) == 2 else 3]:
        swap = keys[p] < keys[q]
        keys[p], keys[q] = ops.select(swap, keys[q], keys[p]), ops.select(swap, keys[p], keys[q])
        for table in tables:
            table[p], table[q] = (
                ops.select(swap, table[q], table[p]),
                ops.select(swap, -table[p], table[q]),
            )
    return [Vector(keys), *map(Matrix.cols, tables)]


def _diagonal(entries: Any) -> Any:
    return Matrix(
        [
            [entry if i == j else ops.zero(entry) for j in range(len(entries))]
            for i, entry in enumerate(entries)
        ]
    )


@func
def _orthogonalize_columns(columns, right):  # type: ignore[no-untyped-def]
    """Hestenes' method: turns pairs of columns, and of `right`, until all are orthogonal."""
    sweeps, skewed = 0, True
    while skewed and sweeps < _MAX_SWEEPS:
        for p, q in static(_PAIRS):
            turn = _rotation(
                columns[:, p].norm_sqr(), columns[:, p].dot(columns[:, q]), columns[:, q].norm_sqr()
            )
            columns, right = _turn_columns(columns, p, q, turn), _turn_columns(right, p, q, turn)
        products = columns.transpose() @ columns
        floor = _epsilon(products[0, 0]) ** 2
        skewed = any(
            products[p, q] ** 2 > 4 * floor * (products[p, p] * products[q, q] + floor)
            for p, q in _PAIRS
        )
        sweeps += 1
    return columns, right


@func
def _diagonalize(matrix, vectors):  # type: ignore[no-untyped-def]
    """Jacobi's method, for a symmetric 3x3 matrix."""
    sweeps = 0
    while (
        sweeps < _MAX_SWEEPS
        and max([abs(matrix[p, q]) for p, q in _PAIRS]) > _epsilon(matrix[0, 0]) ** 2
    ):
        for p, q in static(_PAIRS):
            turn = _rotation(matrix[p, p], matrix[p, q], matrix[q, q])
            matrix = _turn_columns(_turn_columns(matrix, p, q, turn).transpose(), p, q, turn)
            matrix[p, q] = matrix[q, p] = 0
            vectors = _turn_columns(vectors, p, q, turn)
        sweeps += 1
    return Vector([matrix[k, k] for k in range(3)]), vectors


def _eigen_2x2(matrix: Any, dtype: DataType) -> list[Any]:
    vectors = _turn_columns(
        Matrix.identity(dtype, 2), 0, 1, _rotation(matrix[0, 0], matrix[0, 1], matrix[1, 1])
    )
    return _sort_columns([vectors[:, k].dot(matrix @ vectors[:, k]) for k in range(2)], vectors)


def _polar_2x2(matrix: Any, dtype: DataType) -> tuple[Any, Any]:
    (a, b), (c, d) = matrix
    sign = ops.cast(ops.select(a * d < b * c, -1, 1), dtype)
    cos, sin = _unit(Vector([a + sign * d, c - sign * b]), Vector([1, 0], dtype), 0)
    turn = Matrix([[cos, -sign * sin], [sin, sign * cos]])
    (pp, pq), (_, qq) = turn.transpose() @ matrix
    return turn, Matrix([[pp, pq], [pq, qq]])


def _svd_3x3(matrix: Any, dtype: DataType) -> tuple[Any, Any, Any]:
    columns, right = _orthogonalize_columns(matrix, Matrix.identity(dtype, 3))
    _, columns, right = _sort_columns([columns[:, k].norm_sqr() for k in range(3)], columns, right)
    # Short columns have no direction of their own: any that completes a rotation will do.
    first = _unit(columns[:, 0], Vector([1, 0, 0], dtype), 0)
    x, y, z = first
    across = ops.select(abs(x) > abs(z), Vector([-y, x, ops.zero(x)]), Vector([ops.zero(x), -z, y]))
    second = columns[:, 1] - first.dot(columns[:, 1]) * first
    second = _unit(ops.select(second.norm_sqr() > _epsilon(x) ** 2, second, across), across, 0)
    second = ops.select(second.dot(columns[:, 1]) < 0, -second, second)
    left = Matrix.cols([first, second, first.cross(second)])
    return left, Vector([left[:, k].dot(columns[:, k]) for k in range(3)]), right


def svd(A: Any, dt: Any = None) -> tuple[Any, Any, Any]:
    """(U, S, V) with A = U @ S @ V.transpose(), and S diagonal in falling order of size.

    V is a rotation. For a 3x3 matrix so is U, and the last entry of S has the determinant's sign.
    For a 2x2 matrix S is never negative, and U has that sign.
    """
    matrix, scale, dtype = _prepare("svd", A, dt, detached=True)
    if matrix.n == 3:
        left, values, right = _svd_3x3(matrix, dtype)
    else:
        turn, stretch = _polar_2x2(matrix, dtype)
        values, right = _eigen_2x2(stretch, dtype)
        left, values = turn @ right, abs(values)
    found = left, _diagonal(values * scale), right
    return slopes.of_svd(A, *found) if is_differentiating() else found


def polar_decompose(A: Any, dt: Any = None) -> tuple[Any, Any]:
    """(R, S) with A = R @ S, R orthogonal and S symmetric. Signs are as in `svd`."""
    matrix, scale, dtype = _prepare("polar_decompose", A, dt)
    if matrix.n == 2:
        turn, stretch = _polar_2x2(matrix, dtype)
        return turn, stretch * scale
    left, values, right = _svd_3x3(ops.detach(matrix), dtype)
    if is_differentiating():
        return slopes.of_polar(A, left, values * scale, right)
    scaled = Matrix.cols([right[:, k] * (values[k] * scale) for k in range(3)])
    return left @ right.transpose(), scaled @ right.transpose()


def sym_eig(A: Any, dt: Any = None) -> tuple[Any, Any]:
    """The eigenvalues of a symmetric matrix, and its unit eigenvectors as columns.

    They are in falling order for a 2x2 matrix, and in rising order for a 3x3.
    """
    matrix, scale, dtype = _prepare("sym_eig", A, dt, detached=True)
    if matrix.n == 2:
        values, vectors = _eigen_2x2(matrix, dtype)
    else:
        values, vectors = _diagonalize(matrix, Matrix.identity(dtype, 3))
        negated, vectors = _sort_columns(-values, vectors)
        values = -negated
    found = values * scale, vectors
    return slopes.of_eigen(A, *found) if is_differentiating() else found


def eig(A: Any, dt: Any = None) -> tuple[Any, Any]:
    """The complex eigenvalues and unit eigenvectors of a 2x2 matrix.

    Each eigenvalue is a row (real, imaginary) of a 2x2 matrix. Each eigenvector is a column of a
    4x2 matrix: the real and imaginary parts of its first entry, then those of its second.
    """
    matrix, scale, dtype = _prepare("eig", A, dt, (2,))
    (a, b), (c, d) = matrix
    half, zero = ops.cast(0.5, dtype), ops.zero(a)
    gap = (a - d) * half
    discriminant = gap * gap + b * c
    root = ops.sqrt(abs(discriminant))
    values, vectors = [], []
    for k, sign in enumerate((1, -1)):
        real, imaginary = sign * ops.select(
            discriminant < 0, Vector([zero, root]), Vector([root, zero])
        )
        values.append([(a + d) * half + real, imaginary])
        # Each row of (A - value) gives a candidate, and the longer has lost fewer digits.
        upper, lower = (
            Vector([b, zero, real - gap, imaginary]),
            Vector([real + gap, imaginary, c, zero]),
        )
        longer = ops.select(upper.norm_sqr() > lower.norm_sqr(), upper, lower)
        vectors.append(_unit(longer, Vector.unit(4, 2 * k, dtype), 0))
    return Matrix(values) * scale, Matrix.cols(vectors)


def solve(A: Any, b: Any, dt: Any = None) -> Any:
    """The x with A @ x = b, by elimination with pivoting."""
    *_, dtype = _prepare("solve", A, dt)
    matrix, size = A.cast(dtype), A.n  # Not scaled: there are no squares to overflow.
    rows = [
        Vector([*row, last])
        for row, last in zip(matrix, b.cast(dtype)._as_vector("ti.solve", size), strict=True)
    ]
    for k in range(size):
        for other in range(k + 1, size):
            swap = abs(rows[other][k]) > abs(rows[k][k])
            rows[k], rows[other] = (
                ops.select(swap, rows[other], rows[k]),
                ops.select(swap, rows[k], rows[other]),
            )
        for other in range(k + 1, size):
            rows[other] -= rows[other][k] / rows[k][k] * rows[k]
    known: dict[int, Any] = {}
    for k in reversed(range(size)):
        known[k] = (rows[k][size] - sum(rows[k][j] * x for j, x in known.items())) / rows[k][k]
    return Vector([known[k] for k in range(size)])
