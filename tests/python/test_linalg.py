import numpy as np
import pytest
import scipy.io
import scipy.linalg
import scipy.sparse

import taichi as ti

N = 30
CHAIN = 2.5 * np.eye(N) - np.eye(N, k=1) - np.eye(N, k=-1)


@ti.kernel
def add_chain(matrix: ti.types.sparse_matrix_builder(), diagonal: float, n: int):
    for i in range(n):
        matrix[i, i] += diagonal
        if i > 0:
            matrix[i, i - 1] -= 1
            matrix[i - 1, i] -= 1


def chain(diagonal=2.5):
    builder = ti.linalg.SparseMatrixBuilder(N, N, 3 * N, ti.f64)
    add_chain(builder, diagonal, N)
    return builder.build()


def test_operators_and_files(tmp_path):
    a, v = chain(), np.arange(N, dtype=float)
    a[0, 5] = 2
    dense = CHAIN.copy()
    dense[0, 5] = 2
    combined = 2 * (a @ a.transpose()) - a * a + a
    np.testing.assert_allclose(combined @ v, (2 * dense @ dense.T - dense * dense + dense) @ v)
    a.mmwrite(tmp_path / "a.mtx")
    assert scipy.io.mminfo(tmp_path / "a.mtx")[:3] == (N, N, np.count_nonzero(dense))
    assert np.array_equal(
        ti.linalg.SparseMatrix.mmread(tmp_path / "a.mtx").to_scipy().toarray(), dense
    )


@pytest.mark.parametrize("kind", ["LLT", "LDLT", "LU"])
def test_factorisations(kind):
    b, solver = ti.ndarray(ti.f64, N), ti.linalg.SparseSolver(ti.f64, kind)
    b.fill(1)
    solver.compute(chain())
    np.testing.assert_allclose(CHAIN @ solver.solve(b).to_numpy(), 1)
    solver.compute(chain(-2.5))
    assert solver.info() == (kind != "LLT")
    solver.compute(0 * chain())
    with pytest.raises(ti.TaichiRuntimeError, match="singular"):
        solver.solve(b)


def test_a_builder_refuses_too_much_and_entries_outside():
    builder = ti.linalg.SparseMatrixBuilder(N, N, 10)
    with pytest.raises(ti.TaichiAssertionError, match=r"(?s)in add_chain.*is full"):
        add_chain(builder, 1, N)
        ti.sync()
    with pytest.raises(ti.TaichiRuntimeError, match="room for 10"):
        builder.build()
    with pytest.raises(ti.TaichiAssertionError, match=r"\[2, 2\] is outside"):
        add_chain(ti.linalg.SparseMatrixBuilder(2, 2, 10), 1, 3)
        ti.sync()


def test_conjugate_gradients():
    x, converged = ti.linalg.SparseCG(chain(), np.ones(N), atol=1e-10).solve()
    assert converged
    np.testing.assert_allclose(CHAIN @ x, 1)


@pytest.mark.parametrize("size", [1e-8, 1e-20])
def test_conjugate_gradients_survive_a_guess_that_is_far_too_large(size):
    matrix = ti.linalg.SparseMatrix.from_scipy(np.float32([[4, 1], [1, 3]]))
    x, _ = ti.linalg.SparseCG(matrix, np.array([6, 7]) * size, np.ones(2)).solve()
    np.testing.assert_allclose(x, [size, 2 * size], 1e-5)


@pytest.mark.parametrize("size", [1, 1e-24, 1e24, 0])
@pytest.mark.parametrize(("steps", "atol"), [(0, 1e-5), (1, 1e-5), (2, 1e-5), (50, 0)])
def test_conjugate_gradients_tell_whether_they_arrived(size, steps, atol):
    matrix = ti.linalg.SparseMatrix.from_scipy(np.float32([[4, 1], [1, 3]]))
    b = np.float32([6, 7]) * np.float32(size)
    solver = ti.linalg.SparseCG(matrix, b, max_iter=steps, atol=atol)
    b[:] = 5
    x, converged = solver.solve()
    assert converged == (steps >= 2 or size == 0) == np.allclose(x, [size, 2 * size], 1e-5, 0)


@pytest.mark.parametrize("solve", [ti.linalg.MatrixFreeCG, ti.linalg.MatrixFreeBICGSTAB])
def test_matrix_free_solvers(solve):
    @ti.kernel
    def multiply(v: ti.template(), product: ti.template()):
        for i in v:
            product[i] = 2.5 * v[i] - v[i - 1] - v[i + 1]

    b, x = ti.field(ti.f64, N), ti.field(ti.f64, N)
    b.fill(1)
    assert not solve(ti.linalg.LinearOperator(multiply), b, x, tol=1e-10, maxiter=2)
    assert solve(ti.linalg.LinearOperator(multiply), b, x, tol=1e-10)
    np.testing.assert_allclose(CHAIN @ x.to_numpy(), 1)


@pytest.mark.parametrize("solve", [ti.linalg.MatrixFreeCG, ti.linalg.MatrixFreeBICGSTAB])
def test_matrix_free_solvers_take_scalar_fields_with_one_offset(solve):
    @ti.kernel
    def double(v: ti.template(), product: ti.template()):
        for i in v:
            product[i] = 2 * v[i]

    operator = ti.linalg.LinearOperator(double)
    b, x = (ti.field(ti.f64, 4, offset=-2) for _ in range(2))
    b.fill(3)
    assert solve(operator, b, x)
    assert x.to_numpy().tolist() == [1.5] * 4
    with pytest.raises(ti.TaichiRuntimeError, match="offset"):
        solve(operator, b, ti.field(ti.f64, 4))
    with pytest.raises(ti.TaichiTypeError, match="scalars"):
        solve(operator, *(ti.Vector.field(2, ti.f64, 4) for _ in range(2)))


@pytest.mark.parametrize("kind", ["LDLT", "LU"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_matrix_that_is_singular_but_for_rounding(kind, dtype):
    steps = scipy.sparse.csr_array(np.diff(np.eye(10), axis=0))
    walled = (0.1 * scipy.sparse.kronsum(steps.T @ steps, steps.T @ steps)).astype(dtype)
    matrix = ti.linalg.SparseMatrix.from_scipy(walled)
    solver = ti.linalg.SparseSolver(matrix.dtype, kind)
    solver.compute(matrix)
    with pytest.raises(ti.TaichiRuntimeError, match="singular"):
        solver.solve(np.ones(100))
    balanced = np.linspace(-1, 1, 100)
    np.testing.assert_allclose(walled @ solver.solve(balanced), balanced, atol=1e-3)


def test_no_part_of_a_number_is_dropped():
    ones = ti.ndarray(ti.i32, N)
    ones.fill(1)
    np.testing.assert_allclose((chain() @ ones).to_numpy(), CHAIN.sum(1))
    with pytest.raises(ti.TaichiRuntimeError, match="complex"):
        ti.linalg.SparseMatrix.from_scipy(1j * chain().to_scipy())


def test_rows_of_very_different_sizes_are_not_singular():
    solver = ti.linalg.SparseSolver(ti.f32, "LU")
    rows = scipy.sparse.csr_matrix([[1e12, -1e12], [0, 1]], dtype=np.float32)
    solver.compute(ti.linalg.SparseMatrix.from_scipy(rows))
    assert solver.solve(np.array([0, 1])).tolist() == [1, 1]


def solved(dense, b, kind):
    matrix = ti.linalg.SparseMatrix.from_scipy(scipy.sparse.csr_array(dense))
    solver = ti.linalg.SparseSolver(matrix.dtype, kind)
    solver.compute(matrix)
    return solver.solve(b)


@pytest.mark.parametrize("kind", ["LLT", "LDLT", "LU"])
@pytest.mark.parametrize(("dtype", "n"), [(np.float32, 8), (np.float64, 14)])
def test_an_ill_conditioned_system_keeps_its_digits(kind, dtype, n):
    pascal = scipy.linalg.pascal(n).astype(dtype) * 3  # Whole numbers, so `b` is exact.
    x = solved(pascal, pascal.sum(1), kind)
    np.testing.assert_allclose(x, 1, 1e-3)


def test_unknowns_of_very_different_sizes_are_not_singular():
    dense = np.array([[1e-10, 1], [2e-10, 1]], np.float32)
    np.testing.assert_allclose(solved(dense, np.array([2, 3]), "LU"), [1e10, 1], 1e-5)


def test_a_tiny_pivot_gives_no_wrong_answer():
    dense = np.array([[1e-9, 1], [1, 1]], np.float32)
    np.testing.assert_allclose(solved(dense, np.array([1, 2]), "LDLT"), 1, 1e-6)


@pytest.mark.parametrize("kind", ["LDLT", "LU"])
def test_a_nearly_singular_system_is_solved_or_refused(kind):
    random = np.random.default_rng(0)
    outcomes = set()
    for digits in np.linspace(3, 10, 50):
        turn = np.linalg.qr(random.normal(size=(12, 12)))[0]
        dense = turn * np.logspace(0, -digits, 12) @ turn.T
        dense, b = (dense + dense.T).astype(np.float32), random.normal(size=12).astype(np.float32)
        try:
            x = solved(dense, b, kind)
        except ti.TaichiRuntimeError as error:
            outcomes.add("singular" in str(error) and "refused")
        else:
            exact = np.linalg.solve(dense.astype(float), b.astype(float))
            outcomes.add(abs(x - exact).max() < 1e-2 * abs(exact).max() and "right")
    assert outcomes == {"right", "refused"}
