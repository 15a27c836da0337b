import numpy as np
import pytest

import taichi as ti


def hard_matrices(n):
    """Random, singular, repeated and nearly diagonal ones, at scales whose squares do not fit."""
    random = np.random.default_rng(n)
    plain = random.standard_normal((60, n, n))
    turns = np.linalg.qr(random.standard_normal((2, 60, n, n)))[0]
    spectra = random.choice([0, 1, 1, -1, 1e-4, 1e-9, 2], (60, 1, n))
    whole = random.integers(-1, 2, (120, n, n))
    matrices = np.concatenate(
        [plain, turns[0] * spectra @ turns[1], whole, np.eye(n) + 1e-6 * plain, np.zeros((1, n, n))]
    )
    return np.concatenate([matrices * scale for scale in (1, 1e-25, 1e25)])


def decompose(function, matrices, dtype):
    """Each part as an array of matrices. A vector becomes a row."""
    n = matrices.shape[1]
    parts = np.zeros((3, *matrices.shape), dtype.numpy)

    @ti.kernel
    def run(given: ti.types.ndarray(element_dim=2), out: ti.types.ndarray(element_dim=2)):
        for i in given:
            results = function(given[i], dtype)
            for k, part in ti.static(enumerate(results)):
                out[k, i] = part if ti.static(part.m == n) else ti.Matrix.rows([part] * n)

    run(matrices.astype(dtype.numpy), parts)
    return parts.astype(np.float64)


def assert_close(actual, expected, matrices, dtype):
    scale = np.maximum(abs(matrices).max((1, 2), keepdims=True), 1e-300)
    np.testing.assert_allclose(
        actual / scale, expected / scale, rtol=0, atol=30 * np.finfo(dtype.numpy).eps
    )


def assert_orthogonal(matrices, dtype):
    identities = np.broadcast_to(np.eye(matrices.shape[1]), matrices.shape)
    assert_close(matrices @ matrices.swapaxes(1, 2), identities, identities, dtype)


each_kind = pytest.mark.parametrize(
    ("n", "dtype"), [(2, ti.f32), (3, ti.f32), (2, ti.f64), (3, ti.f64)]
)


@each_kind
def test_svd(n, dtype):
    matrices = hard_matrices(n)
    left, middle, right = decompose(ti.svd, matrices, dtype)
    assert_close(left @ middle @ right.swapaxes(1, 2), matrices, matrices, dtype)
    assert_close(abs(middle), np.eye(n) * np.linalg.svd(matrices)[1][:, None], matrices, dtype)
    assert_orthogonal(left, dtype)
    assert_orthogonal(right, dtype)
    assert (np.linalg.det(right) > 0).all()
    assert (np.linalg.det(left) > 0).all() if n == 3 else (middle >= 0).all()


@each_kind
def test_polar_decomposition(n, dtype):
    matrices = hard_matrices(n)
    turn, stretch, _ = decompose(ti.polar_decompose, matrices, dtype)
    assert_close(turn @ stretch, matrices, matrices, dtype)
    assert_close(stretch, stretch.swapaxes(1, 2), matrices, dtype)
    assert_orthogonal(turn, dtype)


@each_kind
def test_symmetric_eigenvectors(n, dtype):
    matrices = hard_matrices(n)
    matrices += matrices.swapaxes(1, 2)
    values, vectors, _ = decompose(ti.sym_eig, matrices, dtype)
    assert_close(vectors * values @ vectors.swapaxes(1, 2), matrices, matrices, dtype)
    rising = values[:, :1] if n == 3 else values[:, :1, ::-1]
    assert_close(rising, np.linalg.eigvalsh(matrices)[:, None], matrices, dtype)
    assert_orthogonal(vectors, dtype)


@pytest.mark.parametrize(
    "rows",
    [[[1, 2], [3, -4]], [[0, -1], [1, 0]], [[2, 0], [0, 2]], [[1, 0], [0, 3]], [[1, 1], [0, 1]]],
)
def test_complex_eigenvectors(rows):
    @ti.kernel
    def run(m: ti.math.mat2) -> tuple[ti.math.mat2, ti.types.matrix(4, 2, float)]:
        return ti.eig(m)

    values, vectors = (part.to_numpy() for part in run(rows))
    values, vectors = values @ [1, 1j], vectors[::2] + 1j * vectors[1::2]
    np.testing.assert_allclose(rows @ vectors, vectors * values, atol=1e-5)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=0), 1, rtol=1e-5)


def test_solve_pivots():
    @ti.kernel
    def run(m: ti.math.mat3, b: ti.math.vec3) -> ti.math.vec3:
        return ti.solve(m, b)

    rows = [[0, 2, 1], [1e-9, 0, 3], [4, 1, 0]]
    np.testing.assert_allclose(run(rows, [1, 2, 3]), np.linalg.solve(rows, [1, 2, 3]), rtol=1e-5)


def test_only_the_last_singular_value_of_a_flat_matrix_has_a_sign():
    @ti.kernel
    def middle_values(vectors: ti.types.ndarray(ti.math.vec3), out: ti.types.ndarray()):
        for i in out:
            out[i] = ti.svd(vectors[i].outer_product(vectors[i + 1]))[1][1, 1]

    out = np.empty(500, np.float32)
    middle_values(np.random.default_rng(0).normal(size=(501, 3)).astype(np.float32), out)
    assert (out >= 0).all()


def test_a_system_with_very_different_rows_is_solved():
    @ti.kernel
    def solve(a: ti.math.mat2, b: ti.math.vec2) -> ti.math.vec2:
        return ti.solve(a, b)

    x = solve(ti.math.mat2(1e20, 0, 0, 1e-20), ti.math.vec2(1, 1))
    np.testing.assert_allclose(x.to_numpy(), [1e-20, 1e20], rtol=1e-6)
