"""Solvers for sparse matrices."""

from typing import Any

import numpy as np

from taichi.lang.dtype import f32
from taichi.lang.exception import TaichiRuntimeError
from taichi.lang.runtime import cook_dtype
from taichi.linalg.sparse_matrix import SparseMatrix, as_vector, like_input, scipy

_ORDERINGS = {"AMD": "MMD_AT_PLUS_A", "COLAMD": "COLAMD"}


class SparseSolver:
    """Solves by factorising. "LLT" and "LDLT" read only the lower triangle."""

    def __init__(self, dtype: Any = f32, solver_type: str = "LLT", ordering: str = "AMD") -> None:
        if solver_type not in ("LLT", "LDLT", "LU") or ordering not in _ORDERINGS:
            raise TaichiRuntimeError(
                "The solver is 'LLT', 'LDLT' or 'LU', and the ordering 'AMD' or 'COLAMD', not "
                f"{solver_type!r} and {ordering!r}."
            )
        self.dtype, self._kind, self._ordering = (
            cook_dtype(dtype),
            solver_type,
            _ORDERINGS[ordering],
        )
        self._factors: Any = None
        self._problem = "no matrix has been factorised"

    def analyze_pattern(self, sparse_matrix: SparseMatrix) -> None:
        """Checks the matrix. Its pattern is analysed again by each factorisation."""
        if not isinstance(sparse_matrix, SparseMatrix) or sparse_matrix.n != sparse_matrix.m:
            raise TaichiRuntimeError("A solver needs a square SparseMatrix.")
        if sparse_matrix.dtype is not self.dtype:
            raise TaichiRuntimeError(
                f"The solver is for {self.dtype}, and the matrix holds {sparse_matrix.dtype}."
            )

    def factorize(self, sparse_matrix: SparseMatrix) -> None:
        """If this fails, `info()` is false and `solve` raises."""
        self.analyze_pattern(sparse_matrix)
        matrix, settings = sparse_matrix.to_scipy(), {}
        if self._kind != "LU":
            matrix = scipy("sparse").tril(matrix) + scipy("sparse").tril(matrix, -1).T
            settings = {"diag_pivot_thresh": 0, "options": {"SymmetricMode": True}}
        self._factors = None
        try:
            factors = scipy("sparse.linalg").splu(matrix.tocsc(), self._ordering, **settings)
        except RuntimeError:
            self._problem = "the matrix is singular"
            return
        kept_diagonal = np.array_equal(factors.perm_r, factors.perm_c)
        if self._kind == "LLT" and not (kept_diagonal and (factors.U.diagonal() > 0).all()):
            self._problem = "the matrix is not positive definite"
        else:
            self._factors, self._row_sizes = factors, np.ravel(abs(matrix).sum(1))

    compute = factorize

    def info(self) -> bool:
        """Whether a matrix has been factorised with success."""
        return self._factors is not None

    def solve(self, b: Any) -> Any:
        """The x for which `A @ x` is b, where A is the factorised matrix."""
        if not self.info():
            raise TaichiRuntimeError(f"The system cannot be solved: {self._problem}.")
        wanted = as_vector(b, self._factors.shape[0]).astype(self.dtype.numpy)
        x = self._factors.solve(wanted)
        # Rounding hides most zero pivots. Then `x` is so large that the noise in `A @ x` exceeds
        # `b`. A singular system that has solutions, like a pressure between walls, passes.
        noise = np.finfo(x.dtype).eps * abs(x).max(initial=0)
        if noise > (abs(wanted) / self._row_sizes).max(initial=0):
            raise TaichiRuntimeError(
                f"The system cannot be solved: the matrix is singular, as far as {self.dtype} can "
                "tell."
            )
        return like_input(x, b)


class SparseCG:
    """Conjugate gradients. As in Taichi, `atol` is relative to the norm of `b`."""

    def __init__(
        self, A: SparseMatrix, b: Any, x0: Any = None, max_iter: int = 50, atol: float = 1e-6
    ) -> None:
        self._matrix, self._b, self._start = A.to_scipy(), b, x0
        self._settings = {"maxiter": max_iter, "rtol": atol}

    def solve(self) -> tuple[np.ndarray, bool]:
        """The solution, and whether it is within the tolerance."""
        size, diagonal = self._matrix.shape[0], self._matrix.diagonal()
        start = None if self._start is None else as_vector(self._start, size)
        jacobi = scipy("sparse").diags(1 / np.where(diagonal == 0, 1, diagonal))
        x, status = scipy("sparse.linalg").cg(
            self._matrix, as_vector(self._b, size), start, M=jacobi, **self._settings
        )
        return x, status == 0
