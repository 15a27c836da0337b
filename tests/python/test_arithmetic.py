import itertools
import math
import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import taichi as ti

INTEGERS = [ti.i8, ti.i16, ti.i32, ti.i64, ti.u8, ti.u16, ti.u32, ti.u64]
REALS = [ti.f16, ti.f32, ti.f64]
COMMON = [
    operator.add,
    operator.sub,
    operator.mul,
    ti.min,
    ti.max,
    operator.lt,
    operator.le,
    operator.eq,
    operator.ne,
]
COMMON += [
    lambda a, b: -a,
    lambda a, b: abs(b),
    lambda a, b: ti.cast(a, ti.u1),
    lambda a, b: ti.cast(b, ti.f32),
]
ON_INTEGERS = [
    operator.and_,
    operator.or_,
    operator.xor,
    operator.lshift,
    operator.rshift,
    ti.bit_shr,
]
ON_INTEGERS += [operator.floordiv, operator.mod, ti.raw_div, ti.raw_mod, lambda a, b: a ** (b & 7)]
ON_INTEGERS += [lambda a, b: ~a, lambda a, b: ti.math.popcnt(a), lambda a, b: ti.math.clz(a)]
ON_REALS = [
    operator.truediv,
    operator.floordiv,
    *(lambda a, b, f=f: f(a) for f in (ti.floor, ti.ceil, ti.round, ti.sqrt)),
]


def edge_values(dtype):
    if dtype in REALS:
        return [0.0, -1.0, 0.5, 2.5, -7.25, 1e4, math.inf, math.nan]
    limits = np.iinfo(dtype.numpy)
    return sorted(
        {limits.min, max(limits.min, -1), max(limits.min, -7), 0, 1, 3, limits.bits, limits.max}
    )


@pytest.mark.parametrize("dtype", INTEGERS + REALS, ids=str)
def test_each_op_folds_to_what_it_computes(dtype, init_each_width):
    init_each_width(fast_math=False)
    ops = COMMON + (ON_REALS if dtype in REALS else ON_INTEGERS)
    pairs = [
        (a, b)
        for a, b in itertools.product(edge_values(dtype), repeat=2)
        if b != 0 or dtype in REALS
    ]
    inputs = np.array(pairs, dtype.numpy)
    computed = np.zeros((len(ops), len(pairs)), dtype.numpy)
    folded = ti.field(dtype, computed.shape)

    @ti.func
    def as_stored(x):
        return ti.bit_cast(x, ti.i32) if ti.static(dtype in INTEGERS and x.dtype == ti.f32) else x

    @ti.kernel
    def fold(out: ti.template()):
        for k, op in ti.static(enumerate(ops)):
            for n, (a, b) in ti.static(enumerate(pairs)):
                out[k, n] = ti.cast(as_stored(op(ti.cast(a, dtype), ti.cast(b, dtype))), dtype)

    @ti.kernel
    def compute(given: ti.types.ndarray(), out: ti.types.ndarray()):
        for n in range(given.shape[0]):
            for k, op in ti.static(enumerate(ops)):
                out[k, n] = ti.cast(as_stored(op(given[n, 0], given[n, 1])), dtype)

    fold(folded)
    compute(inputs, computed)
    np.testing.assert_array_equal(folded.to_numpy(), computed)


def test_division_and_shifts_are_pythons():
    @ti.kernel
    def divide(a: ti.i64, b: ti.i64) -> tuple[ti.i64, ti.i64, ti.i64]:
        return a // b, a % b, a >> abs(b)

    @settings(max_examples=300)
    @given(st.integers(-(2**62), 2**62), st.integers(-100, 100).filter(bool))
    def check(a, b):
        assert divide(a, b) == (a // b, a % b, a >> abs(b))

    check()


@pytest.mark.parametrize(
    ("left", "right", "promoted"),
    [
        (ti.i8, ti.i16, ti.i16),
        (ti.i32, ti.u32, ti.u32),
        (ti.u32, ti.i64, ti.i64),
        (ti.i64, ti.f16, ti.f16),
        (ti.u1, ti.u1, ti.i32),
    ],
)
def test_promotion(left, right, promoted):
    @ti.kernel
    def add(a: left, b: right):
        ti.static_assert((a + b).dtype == promoted)
        ti.static_assert((a < b).dtype == ti.u1)

    assert add(1, 1) is None


def test_a_literal_keeps_its_digits_when_it_is_given_a_type():
    @ti.kernel
    def tenths() -> tuple[ti.f64, ti.f64, ti.f64, ti.f64]:
        plain = 0.1
        annotated: ti.f64 = 0.1
        return plain, annotated, ti.cast(0.1, ti.f64), ti.Vector([0.1], ti.f64)[0]

    assert tenths() == (float(np.float32(0.1)), 0.1, 0.1, 0.1)


def test_scaling_an_integer_keeps_the_factors_fraction():
    @ti.kernel
    def halve(n: int) -> int:
        k = n
        k *= 0.5
        return k

    with pytest.warns(UserWarning, match="drops its fraction"):
        assert halve(9) == 4


def test_integer_powers():
    @ti.kernel
    def power(a: int, b: int) -> int:
        return a**b

    assert [power(3, 13), power(-2, 5), power(0, 0), power(-1, -3), power(5, -1)] == [
        3**13,
        -32,
        1,
        -1,
        0,
    ]


def test_random_numbers_depend_on_the_seed_alone():
    def draw(**options):
        ti.init(**options)
        x = ti.field(float, (300, 70))

        @ti.kernel
        def fill():
            for i, j in x:
                for _ in range(i % 3 + 1):
                    x[i, j] = ti.random()

        fill()
        first = x.to_numpy()
        fill()
        assert (first != x.to_numpy()).mean() > 0.999
        return first

    usual = draw()
    np.testing.assert_array_equal(usual, draw(simd="off", cpu_max_num_threads=1))
    assert (usual != draw(random_seed=1)).mean() > 0.999
    assert abs(usual.mean() - 0.5) < 0.01
    assert abs(np.corrcoef(usual[1:].ravel(), usual[:-1].ravel())[0, 1]) < 0.03


def test_a_double_becomes_a_half(init_each_width):
    @ti.kernel
    def narrow(x: ti.f64) -> ti.f16:
        return ti.cast(x, ti.f16)

    assert narrow(0.1) == np.float16(0.1)


def test_a_product_with_zero_becomes_a_half():
    ti.init(fast_math=False)

    @ti.kernel
    def narrow(n: int) -> ti.f16:
        return ti.cast(ti.f64(0.0) * n, ti.f16)

    assert narrow(-3) == 0


def test_whole_quotients_of_floats_are_exact():
    @ti.kernel
    def divide(out: ti.types.ndarray(), three: ti.f32):
        for i in range(1, out.shape[0]):
            a, b = three * i, ti.f32(i)
            out[i, 0], out[i, 1], out[i, 2] = a // b, a % b, int(a / b)

    out = np.zeros((1000, 3), np.float32)
    divide(out, 3)
    assert (out[1:] == [3, 0, 3]).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_nearly_whole_quotients_round_as_correct_ones_do(dtype):
    @ti.kernel
    def cells(a: ti.types.ndarray(), b: ti.types.ndarray(), out: ti.types.ndarray()):
        for i in a:
            out[i] = ti.floor(a[i] / b[i], ti.i32)

    random = np.random.default_rng(0)
    b = random.uniform(0.01, 3, 4000).astype(dtype)
    a = b * (random.choice([-1, 1], 4000) * 2 ** random.uniform(0, 24, 4000)).round().astype(dtype)
    out = np.empty(4000, np.int32)
    cells(a, b, out)
    np.testing.assert_array_equal(out, np.floor(a / b))


@pytest.mark.filterwarnings("ignore:A float is stored")
def test_updates_of_integers_by_floats_and_of_truths():
    half = ti.math.vec2(0.5)

    @ti.kernel
    def run(n: int) -> tuple[int, ti.math.ivec2, bool]:
        a, v, truth = n, ti.math.ivec2(n), n > 0
        a *= np.float32(0.5)
        v *= half
        v *= [0.5, 1.5]
        truth -= n > 0
        return a, v, truth

    a, v, truth = run(12)
    assert (a, v.to_list(), truth) == (6, [3, 9], False)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_remainder_of_floats_never_has_the_wrong_sign(sign):
    @ti.kernel
    def wrap(divisor: float, out: ti.types.ndarray(ti.math.vec3)):
        for k in out:
            x = k * sign
            out[k] = ti.math.vec3(x % divisor, ti.math.mod(x, divisor), ti.raw_mod(x, divisor))

    out = np.empty((1000, 3), np.float32)
    wrap(0.1 * sign, out)
    assert (out * sign >= 0).all()
    assert (abs(out) < 0.1001).all()


def test_mod_promotes_before_it_converts():
    @ti.kernel
    def seconds(time: int, minute: ti.f64) -> tuple[ti.f64, ti.f64]:
        return ti.math.mod(time, minute), ti.math.mod(time, 60) / 2

    assert seconds(1_700_000_001, 60) == (21, 10.5)


def test_an_empty_sum_is_a_positive_zero():
    @ti.kernel
    def total(n: int) -> float:
        result = 0.0
        for i in range(n):
            result += i
        return result

    assert math.copysign(1, total(0)) == 1
