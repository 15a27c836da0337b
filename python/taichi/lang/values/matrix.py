"""Vectors and matrices, in Python and in kernels."""

import functools
import itertools
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from taichi.lang.dtype import DataType
from taichi.lang.exception import (
    TaichiCompilationError,
    TaichiRuntimeError,
    TaichiSyntaxError,
    TaichiTypeError,
)
from taichi.lang.recording import opened
from taichi.lang.runtime import cook_dtype
from taichi.lang.values import ops, tensor
from taichi.lang.values.tensor import Shape, Tensor, as_tensor, from_scalars
from taichi.lang.values.value import SCALAR, add_operators, as_value, describe

if TYPE_CHECKING:
    from taichi._hints import MatrixOperators
else:
    MatrixOperators = object

SWIZZLES = {
    "".join(letters[k] for k in picks): picks
    for letters in ("xyzw", "rgba", "stpq")
    for length in range(1, 5)
    for picks in itertools.product(range(4), repeat=length)
}


def swizzle(name: str, shape: Shape) -> tuple[int, ...]:
    """The components that an attribute such as `xy` picks."""
    picks = SWIZZLES[name]
    if shape[1:] not in ((), (1,)) or max(picks) >= shape[0]:
        raise TaichiSyntaxError(
            f"`.{name}` needs a vector of at least {max(picks) + 1}, but the shape is {shape}."
        )
    return picks


def _dot(row: list[Any], column: list[Any]) -> Any:
    return functools.reduce(operator.add, map(operator.mul, row, column))


def _minor(rows: list[list[Any]], row: int, column: int) -> list[list[Any]]:
    return [items[:column] + items[column + 1 :] for k, items in enumerate(rows) if k != row]


def _determinant(rows: list[list[Any]]) -> Any:
    """Laplace's expansion. The builder merges the minors that repeat."""
    if len(rows) < 2:
        return rows[0][0] if rows else 1
    total = rows[0][0] * _determinant(_minor(rows, 0, 0))
    for k in range(1, len(rows)):
        term = rows[0][k] * _determinant(_minor(rows, 0, k))
        total = total - term if k % 2 else total + term
    return total


def _filled(dt: Any, shape: Shape, entry: Callable[..., Any]) -> "Matrix":
    items = [entry(*index) for index in np.ndindex(shape)]
    return from_scalars(items, shape, None if dt is None else cook_dtype(dt))


class Matrix(Tensor, MatrixOperators):
    """A small vector or matrix, made from a list or from a list of rows.

    One that comes from indexing a field in Python is a view: assigning to it changes the field.
    """

    __array_priority__ = 1
    MAX_INVERTED = 4

    # To a type checker, `ti.math.vec3` and its like are this class. Second overloads are theirs.
    @overload
    def __init__(self, arr: Any, dt: Any = None) -> None: ...
    @overload
    def __init__(self, *entries: Any) -> None: ...
    def __init__(self, arr: Any, dt: Any = None) -> None:
        self.entries = as_tensor(arr, None if dt is None else cook_dtype(dt)).entries

    # Shape and entries.

    @property
    def n(self) -> int:
        """The number of rows, or of a vector's entries."""
        return int(self._stored.shape[0])

    @property
    def m(self) -> int:
        """The number of columns, which is 1 for a vector."""
        return int(self._stored.shape[1]) if self._stored.ndim == 2 else 1

    @property
    def ndim(self) -> int:
        """1 for a vector, and 2 for a matrix."""
        return self._stored.ndim

    def get_shape(self) -> Shape:
        """(n,) for a vector, and (n, m) for a matrix."""
        return self._stored.shape

    def element_type(self) -> DataType:
        """The type of the entries, in a kernel."""
        return as_value(self.flat()[0]).dtype

    def __len__(self) -> int:
        return self.n

    def _key(self, key: Any) -> Any:
        """A vector may be indexed as a column, and a column as a vector."""
        if self._stored.ndim == 1 and isinstance(key, tuple) and key[1:] == (0,):
            return key[0]
        return (key, 0) if self._stored.shape[1:] == (1,) and not isinstance(key, tuple) else key

    def __getitem__(self, key: Any) -> Any:
        found = self.entries[self._key(key)]
        if isinstance(found, np.ndarray):
            return Tensor.view(found) if self.is_view else Tensor.wrap(found)
        return found.item() if isinstance(found, np.generic) and not self._keeps_type else found

    def __setitem__(self, key: Any, item: Any) -> None:
        if self.is_view and opened.recorder is not None:
            opened.recorder.check_element(self)
        self.entries[self._key(key)] = item.entries if isinstance(item, Tensor) else item

    def fill(self, val: Any) -> None:
        """Sets every entry, in place."""
        self[...,] = val

    def to_list(self) -> list[Any]:
        """The entries as a list, or as a list of rows."""
        return list(self.entries.tolist())

    def to_numpy(self) -> np.ndarray:
        """A copy as a NumPy array."""
        return np.array(self.numbers())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.numbers(), dtype)

    def __repr__(self) -> str:
        return str(self.numbers())

    def __hash__(self) -> int:
        return id(self)

    def cast(self, dtype: Any) -> Any:
        """A copy with entries of another scalar type."""
        return ops.cast(self, dtype)

    # Arithmetic. The binary operators are added below.

    def __neg__(self) -> Any:
        return tensor.unary("neg", operator.neg, self)

    def __pos__(self) -> Any:
        return self

    def __invert__(self) -> Any:
        return tensor.unary("not", operator.invert, self)

    def __abs__(self) -> Any:
        return ops.abs(self)

    def __matmul__(self, other: Any) -> Any:
        other = tensor.as_operand(other)
        if isinstance(other, Matrix) and self.ndim == other.ndim == 1:
            return self.dot(other)
        if not isinstance(other, Matrix) or self._stored.shape[-1] != other.n:
            raise TaichiTypeError(
                f"`@` cannot multiply {self._describe()} by {describe(other)}. Inner "
                "sizes must agree."
            )
        if not (self.is_traced or other.is_traced):
            return Tensor.wrap(self.numbers() @ other.numbers())
        rows = self.entries.reshape(-1, other.n).tolist()
        columns = other.entries.reshape(other.n, -1).T.tolist()
        products = [_dot(row, column) for row in rows for column in columns]
        return Tensor.of(products, self._stored.shape[:-1] + other._stored.shape[1:])

    def __rmatmul__(self, other: Any) -> Any:
        return as_tensor(other) @ self

    def sum(self) -> Any:
        """The sum of the entries."""
        return functools.reduce(operator.add, self.scalars())

    def min(self) -> Any:
        """The least entry."""
        return ops.min(self.flat())

    def max(self) -> Any:
        """The greatest entry."""
        return ops.max(self.flat())

    def any(self) -> Any:
        """Whether some entry is not zero."""
        return functools.reduce(operator.or_, ops.truth(self).flat())

    def all(self) -> Any:
        """Whether no entry is zero."""
        return functools.reduce(operator.and_, ops.truth(self).flat())

    def norm_sqr(self) -> Any:
        """The sum of the squares of the entries."""
        return _dot(self.scalars(), self.scalars())

    def norm(self, eps: Any = 0) -> Any:
        """The square root of `norm_sqr() + eps`."""
        return ops.sqrt(self.norm_sqr() + eps)

    def norm_inv(self, eps: Any = 0) -> Any:
        """One over `norm(eps)`."""
        return ops.rsqrt(self.norm_sqr() + eps)

    def normalized(self, eps: Any = 0) -> Any:
        """The vector divided by `norm() + eps`."""
        self._as_vector("normalized")
        return self * ops.reciprocal(self.norm() + eps)

    def _as_vector(self, method: str, length: int | None = None) -> list[Any]:
        if self.m != 1 or length not in (None, self.n):
            wanted = "a vector" if length is None else f"a vector of {length}"
            raise TaichiTypeError(f"`{method}` needs {wanted}, but is given {self._describe()}.")
        return self.scalars()

    def dot(self, other: Any) -> Any:
        """The inner product of two vectors."""
        return _dot(self._as_vector("dot"), as_matrix(other)._as_vector("dot", self.n))

    def cross(self, other: Any) -> Any:
        """A vector for vectors of 3, and a scalar for vectors of 2."""
        length = 2 if self.n == 2 else 3
        a, b = self._as_vector("cross", length), as_matrix(other)._as_vector("cross", length)
        if length == 2:
            return a[0] * b[1] - a[1] * b[0]
        return Matrix([a[j] * b[k] - a[k] * b[j] for j, k in ((1, 2), (2, 0), (0, 1))])

    def outer_product(self, other: Any) -> "Matrix":
        """The matrix whose entry (i, j) is `self[i] * other[j]`."""
        a, b = self._as_vector("outer_product"), as_matrix(other)._as_vector("outer_product")
        return Matrix([[x * y for y in b] for x in a])

    def transpose(self) -> Any:
        """A copy with rows for columns. A vector has none."""
        if self.ndim != 2:
            raise TaichiTypeError(
                "A vector has no transpose. For `a @ b.transpose()`, use `a.outer_product(b)`."
            )
        return Tensor.wrap(self.numbers().T.copy())

    def _square_rows(self, method: str, largest: int | None = None) -> list[list[Any]]:
        if self.ndim != 2 or self.n != self.m:
            raise TaichiTypeError(
                f"`{method}` needs a square matrix, but is given {self._describe()}."
            )
        if largest is not None and self.n > largest:
            raise TaichiCompilationError(
                f"`{method}` takes matrices up to {largest}x{largest}, not {self.n}x{self.n}."
            )
        return self.to_list()

    def trace(self) -> Any:
        """The sum of the diagonal of a square matrix."""
        return functools.reduce(
            operator.add, (row[k] for k, row in enumerate(self._square_rows("trace")))
        )

    def determinant(self) -> Any:
        """The determinant of a square matrix, up to 4 by 4."""
        return _determinant(self._square_rows("determinant", self.MAX_INVERTED))

    def inverse(self) -> Any:
        """The inverse of a square matrix, up to 4 by 4."""
        rows = self._square_rows("inverse", self.MAX_INVERTED)
        minors = [[_determinant(_minor(rows, j, i)) for j in range(self.n)] for i in range(self.n)]
        adjugate = [
            [-x if (i + j) % 2 else x for j, x in enumerate(row)] for i, row in enumerate(minors)
        ]
        return Matrix(adjugate) * ops.reciprocal(_determinant(rows))

    # Constructors.

    @staticmethod
    def zero(dt: Any, n: int, m: int | None = None) -> "Matrix":
        """Zeros of the type `dt`: a vector of `n`, or an n by m matrix."""
        return _filled(dt, (n,) if m is None else (n, m), lambda *_: 0)

    @staticmethod
    def one(dt: Any, n: int, m: int | None = None) -> "Matrix":
        """Ones of the type `dt`: a vector of `n`, or an n by m matrix."""
        return _filled(dt, (n,) if m is None else (n, m), lambda *_: 1)

    @staticmethod
    def unit(n: int, i: Any, dt: Any = None) -> "Matrix":
        """The vector of `n` with a one at `i`."""
        if isinstance(i, int) and not 0 <= i < n:
            raise TaichiCompilationError(f"A vector of {n} has no component {i}.")
        return _filled(dt or int, (n,), lambda k: i == k)

    @staticmethod
    def identity(dt: Any, n: int) -> "Matrix":
        """The n by n identity matrix, of the scalar type `dt`."""
        return _filled(dt, (n, n), operator.eq)

    @staticmethod
    def diag(dim: int, val: Any) -> "Matrix":
        """The `dim` by `dim` matrix with `val` on its diagonal, and zeros elsewhere."""
        return _filled(None, (dim, dim), lambda i, j: val if i == j else ops.zero(val))

    @staticmethod
    def rows(rows: Any) -> "Matrix":
        """The matrix whose rows are these vectors."""
        return Matrix([as_matrix(row)._as_vector("rows") for row in rows])

    @staticmethod
    def cols(cols: Any) -> Any:
        """The matrix whose columns are these vectors."""
        return Matrix.rows(cols).transpose()

    @overload
    @classmethod
    def field(cls, n: int, m: int, dtype: Any, *args: Any, **kwargs: Any) -> Any: ...
    @overload
    @classmethod
    def field(cls, shape: Any = None, **options: Any) -> Any: ...
    @classmethod  # type: ignore[misc]
    def field(cls, n: int, m: int, dtype: Any, *args: Any, **kwargs: Any) -> Any:
        """A field of n by m matrices. The other arguments are those of `ti.field`."""
        from taichi.lang.storage.matrix_field import MatrixField  # noqa: PLC0415 (it holds these)

        return MatrixField((n,) if kwargs.pop("ndim", 2) == 1 else (n, m), dtype, *args, **kwargs)

    @overload
    @classmethod
    def ndarray(cls, n: int, m: int, dtype: Any, shape: Any) -> Any: ...
    @overload
    @classmethod
    def ndarray(cls, shape: Any) -> Any: ...
    @classmethod  # type: ignore[misc]
    def ndarray(cls, n: int, m: int, dtype: Any, shape: Any) -> Any:
        """An ndarray of n by m matrices."""
        from taichi.lang.storage.ndarray import MatrixNdarray  # noqa: PLC0415

        return MatrixNdarray(n, m, dtype, shape)


class Vector(Matrix):
    """A `Matrix` with one axis."""

    @overload  # type: ignore[override]
    @classmethod
    def field(cls, n: int, dtype: Any, *args: Any, **kwargs: Any) -> Any: ...
    @overload
    @classmethod
    def field(cls, shape: Any = None, **options: Any) -> Any: ...
    @classmethod  # type: ignore[misc]
    def field(cls, n: int, dtype: Any, *args: Any, **kwargs: Any) -> Any:
        """A field of vectors of `n` entries. The other arguments are those of `ti.field`."""
        return Matrix.field(n, 1, dtype, *args, **{**kwargs, "ndim": 1})

    @overload  # type: ignore[override]
    @classmethod
    def ndarray(cls, n: int, dtype: Any, shape: Any) -> Any: ...
    @overload
    @classmethod
    def ndarray(cls, shape: Any) -> Any: ...
    @classmethod  # type: ignore[misc]
    def ndarray(cls, n: int, dtype: Any, shape: Any) -> Any:
        """An ndarray of vectors of `n` entries."""
        from taichi.lang.storage.ndarray import VectorNdarray  # noqa: PLC0415

        return VectorNdarray(n, dtype, shape)


def as_matrix(thing: Any) -> Matrix:
    return thing if isinstance(thing, Matrix) else as_tensor(thing)


def _operate(name: str, a: Any, b: Any) -> Any:
    kinds = (Tensor, np.ndarray, list, tuple, *SCALAR)
    return (
        tensor.binary(name, a, b)
        if isinstance(a, kinds) and isinstance(b, kinds)
        else NotImplemented
    )


def _swizzle_property(name: str) -> property:
    def read(self: Matrix) -> Any:
        picks = swizzle(name, self._stored.shape)
        return (
            self[picks[0]] if len(picks) == 1 else Tensor.wrap(self.numbers().ravel()[list(picks)])
        )

    def write(self: Matrix, item: Any) -> None:
        picks, items = swizzle(name, self._stored.shape), tensor.flatten(item)[0]
        if len(items) != len(picks):
            raise TaichiRuntimeError(f"`.{name}` takes {len(picks)} values, not {len(items)}.")
        for pick, entry in zip(picks, items, strict=True):
            self[pick] = entry

    return property(read, write)


Tensor.concrete = {1: Vector, 2: Matrix}
add_operators(Matrix, _operate)
for _name in SWIZZLES:
    setattr(Matrix, _name, _swizzle_property(_name))
