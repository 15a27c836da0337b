"""Sparse matrices and linear solvers. SciPy does the sparse work, and is imported on first use."""

from taichi.linalg.matrix_free import LinearOperator, MatrixFreeBICGSTAB, MatrixFreeCG
from taichi.linalg.solvers import SparseCG, SparseSolver
from taichi.linalg.sparse_matrix import SparseMatrix, SparseMatrixBuilder

__all__ = [
    "LinearOperator", "MatrixFreeBICGSTAB", "MatrixFreeCG",
    "SparseCG", "SparseMatrix", "SparseMatrixBuilder", "SparseSolver",
]  # fmt: skip
