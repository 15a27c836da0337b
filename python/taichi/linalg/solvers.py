"""Solvers for sparse matrices."""

from typing import Any

import numpy as np

from taichi.lang.config import Arch
from taichi.lang.dtype import f32
from taichi.lang.exception import TaichiRuntimeError
from taichi.lang.runtime import cook_dtype, runtime
from taichi.linalg.sparse_matrix import SparseMatrix, as_vector, like_input, scipy

_ORDERINGS = {"AMD": "MMD_AT_PLUS_A", "COLAMD": "COLAMD"}
_MOST_CORRECTIONS, _SLOWEST_GAIN = 20, 0.75


def _largest(vector: np.ndarray) -> Any:
    return abs(vector).max(initial=0)


def _mirrored(entries: Any) -> Any:
    """The symmetric matrix that has this one's lower triangle."""
    rows, columns = entries.row, entries.col
    kept, below = rows >= columns, rows > columns
    places = np.r_[rows[kept], columns[below]], np.r_[columns[kept], rows[below]]
    values = np.r_[entries.data[kept], entries.data[below]]
    return scipy("sparse").csc_matrix((values, places), entries.shape)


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
            matrix = _mirrored(matrix.tocoo())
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
            self._factors = factors
            self._assess(matrix)

    def _assess(self, matrix: Any) -> None:
        """Solves for a known answer, to see whether solutions will need correcting."""
        known = np.random.default_rng(0).uniform(-1, 1, matrix.shape[0]).astype(matrix.dtype)
        self._tolerance = np.finfo(matrix.dtype).eps ** (1 / 3)
        error = _largest(self._factors.solve(matrix @ known) - known)
        self._is_accurate = error <= self._tolerance / 100
        if not self._is_accurate:
            self._wide = matrix.tocsr().astype(np.float64 if self.dtype is f32 else np.longdouble)
            self._row_sizes = np.ravel(abs(self._wide).sum(1))

    compute = factorize

    def info(self) -> bool:
        """Whether a matrix has been factorised with success."""
        return self._factors is not None

    def solve(self, b: Any) -> Any:
        """The x for which `A @ x` is b, where A is the factorised matrix."""
        if not self.info():
            raise TaichiRuntimeError(f"The system cannot be solved: {self._problem}.")
        wanted = as_vector(b, self._factors.shape[0]).astype(self.dtype.numpy)
        if self._is_accurate or not np.isfinite(wanted).all():
            return like_input(self._factors.solve(wanted), b)
        with np.errstate(all="ignore"):
            x, residual = self._refined(wanted)
            # Rounding hides most zero pivots. Then `x` is so large that the noise in `A @ x`
            # exceeds `b`, or it leaves part of `b` unexplained. A singular system that has
            # solutions, like a pressure between walls, passes.
            scaled, missed = wanted / self._row_sizes, residual / self._row_sizes
            noise = np.finfo(wanted.dtype).eps * (abs(self._wide) @ abs(x)) / self._row_sizes
            is_clear = _largest(noise) <= _largest(scaled)
            fits = (missed**2).sum() <= self._tolerance**2 * (scaled**2).sum()
        if not (is_clear and fits):
            advice = "" if self._kind != "LDLT" else ", or needs the pivoting of 'LU'"
            raise TaichiRuntimeError(
                f"The system cannot be solved: the matrix is singular, as far as {self.dtype} can "
                f"tell{advice}."
            )
        return like_input(x.astype(wanted.dtype), b)

    def _refined(self, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A solution and its residual, in a wider type. Corrects it for as long as that helps."""
        x = self._factors.solve(b).astype(self._wide.dtype)
        residual, previous = b - self._wide @ x, np.inf
        for _ in range(_MOST_CORRECTIONS):
            correction = self._factors.solve(residual.astype(b.dtype))
            size = _largest(correction)
            if not size < _SLOWEST_GAIN * previous:
                break
            x += correction
            residual, previous = b - self._wide @ x, size
            if size <= self._tolerance * _largest(x):
                break
        return x, residual


class SparseCG:
    """Conjugate gradients. As in Taichi, `atol` is relative to the norm of `b`."""

    def __init__(
        self, A: SparseMatrix, b: Any, x0: Any = None, max_iter: int = 50, atol: float = 1e-6
    ) -> None:
        self._matrix, self._most_steps, self._tolerance = A.to_scipy(), max_iter, atol
        self._b = as_vector(b, A.n).astype(A.dtype.numpy)
        self._start = 0 * self._b if x0 is None else as_vector(x0, A.n).astype(A.dtype.numpy)
        self._like = b if runtime.config.arch is Arch.cuda else None

    def solve(self) -> tuple[Any, bool]:
        """The solution, and whether it is within the tolerance. On CUDA it is of `b`'s kind."""
        eps, size = np.finfo(self._b.dtype).eps, _largest(self._b)
        # The rounding errors of a guess that is far too large would drown the solution.
        is_near = _largest(self._matrix @ self._start) * eps**0.5 <= size
        _, exponent = np.frexp(size)  # Scaled, or its squares may leave the range.
        b, start = np.ldexp(self._b, -exponent), np.ldexp(self._start * is_near, -exponent)
        diagonal = self._matrix.diagonal()
        jacobi = scipy("sparse").diags(1 / np.where(diagonal == 0, 1, diagonal))
        # A residual of zero must end it, or the next step divides by it.
        enough = max(self._tolerance, eps**2) * np.linalg.norm(b)
        x, status = scipy("sparse.linalg").cg(
            self._matrix, b, start, rtol=0, atol=enough, maxiter=self._most_steps, M=jacobi
        )
        has_ended = status == 0 and self._most_steps > 0  # SciPy does not test after the last step.
        is_solved = has_ended or bool(np.linalg.norm(b - self._matrix @ x) <= enough)
        return like_input(np.ldexp(x, exponent), self._like), is_solved
