"""Accuracy against NumPy's long doubles, in units in the last place."""

import itertools

import numpy as np
import pytest

import taichi as ti

# The function, its reference, the ranges of magnitudes to try, and the most error allowed.
UNARY = [
    (ti.exp, np.exp, (1e-8, 80), 1.5),
    (ti.log, np.log, (1e-30, 1e30), 1.5),
    (ti.log, np.log, (0.5, 2), 1.5),
    (ti.math.log2, np.log2, (1e-30, 1e30), 2),
    (ti.math.degrees, np.degrees, (1e-8, 1e9), 1.5),
    (ti.math.radians, np.radians, (1e-8, 1e9), 1.5),
    (ti.sin, np.sin, (1e-8, 1e9), 2.5),
    (ti.cos, np.cos, (1e-8, 1e9), 2.5),
    (ti.tan, np.tan, (1e-8, 1e9), 4.5),
    (ti.tanh, np.tanh, (1e-8, 50), 2.5),
    (ti.asin, np.arcsin, (1e-2, 1), 3),
    (ti.acos, np.arccos, (1e-2, 1), 2),
]
SPECIAL = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.5,
    -0.5,
    2.0,
    -2.0,
    3.0,
    -3.0,
    1e30,
    -1e30,
    np.inf,
    -np.inf,
    np.nan,
]


def evaluate(function, *columns):
    @ti.kernel
    def apply(x: ti.types.ndarray(), out: ti.types.ndarray()):
        for i in out:
            out[i] = function(*[x[k, i] for k in range(len(columns))])

    out = np.empty_like(columns[0])
    apply(np.array(columns), out)
    return out


def sample(dtype, low, high, seed=0):
    random = np.random.default_rng(seed)
    return (
        np.exp(random.uniform(np.log(low), np.log(high), 50_000)) * random.choice([-1, 1], 50_000)
    ).astype(dtype)


def worst_error(function, reference, *columns):
    actual = evaluate(function, *columns)
    with np.errstate(all="ignore"):
        exact = reference(*(column.astype(np.longdouble) for column in columns))
        rounded = exact.astype(actual.dtype)
    rounded[abs(rounded) < np.finfo(actual.dtype).tiny] = 0
    if ti.cfg.arch != ti.cpu:  # A GPU may keep subnormal numbers.
        actual[abs(actual) < np.finfo(actual.dtype).tiny] = 0
    ordinary = np.isfinite(rounded) & (rounded != 0)
    np.testing.assert_array_equal(actual[~ordinary], rounded[~ordinary])
    return np.max(abs(actual[ordinary] - exact[ordinary]) / np.spacing(abs(rounded[ordinary])))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_functions_of_one_argument(dtype, init_each_width):
    for function, reference, magnitudes, most in UNARY:
        x = np.concatenate([sample(dtype, *magnitudes), np.array(SPECIAL, dtype)])
        assert worst_error(function, reference, x) <= most, function.__name__


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_special_values_pass_through_what_vulkan_leaves_to_the_driver(dtype):
    x = np.array([0.0, -0.0, -1.0, 4.0, np.inf, -np.inf, np.nan], dtype)
    pairs = [(getattr(ti, name), getattr(np, name)) for name in ("floor", "ceil", "round", "sqrt")]
    fused = [
        lambda x: x * 0.0 + 1.0,
        lambda x: 0.0 / x,
        lambda x: x * x - x,
        lambda x: abs(x) * 2.0 - x,
    ]
    for function, reference in [*pairs, (abs, abs), *zip(fused, fused, strict=True)]:
        with np.errstate(invalid="ignore"):
            np.testing.assert_array_equal(evaluate(function, x), reference(x))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_functions_of_two_arguments(dtype, init_each_width, arch):
    special = np.array(list(itertools.product(SPECIAL, repeat=2)), dtype).T
    x, y = (np.concatenate([sample(dtype, 1e-3, 20, seed), special[seed]]) for seed in range(2))
    assert worst_error(ti.atan2, np.arctan2, x, y) <= 3
    largest = np.array([np.finfo(dtype).max])
    assert evaluate(ti.pow, largest, np.ones(1, dtype)) == largest
    most = 1 if arch == "cpu" else 2.5  # A GPU has no wider type to work in.
    assert worst_error(ti.pow, np.power, x, y) <= most
    assert worst_error(ti.pow, np.power, x, np.round(y)) <= most


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_huge_angles_and_those_nearest_to_a_quarter_turn(dtype, arch):
    nearest = 16367173 * 2.0**72 if dtype is np.float32 else 6381956970095103 * 2.0**797
    quarters = (np.arange(1, 10**7, 499) * np.arccos(np.longdouble(0))).astype(dtype)
    x = np.concatenate([sample(dtype, 1e3, np.finfo(dtype).max / 2), quarters])
    if arch != "cpu":  # The CPU asks glibc, whose `cos` of this f64 is 8 units off.
        x = np.append(x, dtype(nearest))
    for function, reference, most in [
        (ti.sin, np.sin, 3),
        (ti.cos, np.cos, 3),
        (ti.tan, np.tan, 5),
    ]:
        assert worst_error(function, reference, x) <= most, function.__name__


@pytest.mark.parametrize(("dtype", "most_on_gpu"), [(np.float32, 8), (np.float64, 50)])
def test_powers_that_span_the_whole_range(dtype, most_on_gpu, arch):
    x = abs(np.concatenate([sample(dtype, 1e-30, 1e30), 1 + sample(dtype, 1e-6, 0.45)]))
    limit = 0.99 * np.log(np.finfo(dtype).tiny)
    y = (np.random.default_rng(1).uniform(limit, -limit, len(x)) / np.log(x)).astype(dtype)
    assert worst_error(ti.pow, np.power, x, y) <= (1 if arch == "cpu" else most_on_gpu)


def test_constants_have_all_the_digits_of_a_vector_in_a_field():
    x = ti.Vector.field(2, ti.f64, ())

    @ti.kernel
    def convert() -> ti.f64:
        x[None] = [1, 8]
        return ti.math.degrees(x[None]).x + ti.math.log2(x[None]).y

    assert convert() == pytest.approx(np.degrees(1) + 3, rel=1e-15)


def test_shader_functions_agree_between_python_and_kernels():
    m = ti.math

    @ti.pyfunc
    def everything(v, w):
        unit, z = m.normalize(v), w.xy
        return [
            m.mix(v, w, 0.3).sum(),
            m.smoothstep(-1.0, 3.0, v).sum(),
            m.fract(v).sum(),
            m.mod(v, 0.7).sum(),
            m.sign(v).sum(),
            m.reflect(v, unit).x,
            m.refract(unit, m.normalize(w), 0.9).y,
            m.log2(w.z),
            m.cpow(z, 2.5).x,
            m.cdiv(z, v.yz).y,
            m.csqrt(z).y,
            m.cexp(m.clog(z)).x,
            m.rot_by_axis(v, 0.4)[0, 1],
            m.rotation3d(0.1, 0.2, 0.3)[2, 0],
            m.translate(1, 2, 3).inverse()[1, 3],
        ]

    @ti.kernel
    def compiled(v: m.vec3, w: m.vec3) -> ti.types.vector(15, float):
        return everything(v, w)

    v, w = m.vec3(1.5, -2.25, 0), m.vec3(0.5, 1.0, 8.0)
    np.testing.assert_allclose(compiled(v, w), everything(v, w), rtol=2e-5, atol=1e-6)
    assert everything(v, w)[7] == 3
    assert everything(v, w)[11] == pytest.approx(0.5)
