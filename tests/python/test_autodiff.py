"""The derivatives of single kernels."""

import importlib
import math
import re

import numpy as np
import pytest
import random_gradients
from gradients import (
    assert_all_modes_agree,
    forward_slopes,
    gradient,
    variable,
)
from numpy.testing import assert_allclose

import taichi as ti

pytestmark = pytest.mark.usefixtures("doubles")


@pytest.mark.parametrize("seed", range(16))
def test_random_kernels(seed, tmp_path, arch):
    if arch != "cpu" and seed % 5 > 0:
        pytest.skip("emulated GPUs take too long for all")
    random_gradients.check(seed, tmp_path)


# Loops.


@pytest.mark.usefixtures("not_on_old_lavapipe")
@pytest.mark.parametrize("simd", ["auto", "off"])
def test_a_loop_of_any_length(simd):
    ti.init(default_fp=ti.f64, simd=simd)
    lengths = [0, 1, 2, 15, 16, 17, 255, 256, 257, 4097, 70_000]
    x, loss, trips = variable(np.full(len(lengths), 0.9)), variable(0), ti.field(int, len(lengths))
    trips.from_numpy(np.array(lengths))

    @ti.kernel
    def iterate():
        for i in x:
            v, done = x[i], 0
            while done < trips[i]:
                v, done = ti.sin(v), done + 1
            loss[None] += v

    v, slopes = 0.9, [1.0]
    for _ in range(max(lengths)):
        slopes.append(slopes[-1] * math.cos(v))
        v = math.sin(v)
    assert_allclose(gradient(x, loss, iterate), [slopes[n] for n in lengths], 1e-7)


@pytest.mark.usefixtures("not_on_old_lavapipe")
def test_a_large_local_array_is_sorted_in_place():
    x, loss = variable(np.random.default_rng(0).normal(size=40)), variable(0)

    @ti.kernel
    def ranked():
        kept = ti.Vector.zero(float, 40)
        ti.loop_config(serialize=True)
        for i in range(40):
            k = i
            while k > 0 and kept[k - 1] > x[i]:
                kept[k] = kept[k - 1]
                k -= 1
            kept[k] = x[i]
        for k in range(40):
            loss[None] += k * kept[k] ** 2

    values = x.to_numpy()
    assert_allclose(gradient(x, loss, ranked), 2 * values * values.argsort().argsort())


def test_a_softmax_reduces_into_variables():
    x, loss = variable([0.3, 2, -1, 0.7, 1.1]), variable(0)

    @ti.kernel
    def softmax():
        top, total = -math.inf, 0.0
        for i in x:
            if x[i] > top:
                top = x[i]
        for i in x:
            total = total + ti.exp(x[i] - top)
        for i in x:
            loss[None] = loss[None] + i * ti.exp(x[i] - top) / total + top

    assert_all_modes_agree(x, loss, softmax)


@pytest.mark.only_on("cpu")
def test_a_short_parallel_loop_that_relies_on_its_order():
    x, loss, chain = variable([0.9]), variable(0), variable(np.ones(30))

    @ti.kernel
    def powers():
        for i in range(29):
            chain[i + 1] = chain[i] * x[0]
        loss[None] = chain[29]

    assert_allclose(gradient(x, loss, powers), [29 * 0.9**28])


def test_many_iterations_store_one_value():
    x, y, loss = variable([3]), variable([0, 0]), variable(0)

    @ti.kernel
    def spread():
        for i in range(200_000):
            y[i % 2] = 2 * x[0]
        loss[None] = y[0] + y[1]

    assert gradient(x, loss, spread).tolist() == [4]


def test_maxima_of_a_field_give_a_tie_to_one():
    x, best, loss = variable([1, 5, 7, 2, 7, 3]), variable([0, 6]), variable(0)

    @ti.kernel
    def pool():
        for i in x:
            ti.atomic_max(best[i % 2], x[i])
        loss[None] = 10 * best[0] + best[1]

    found = gradient(x, loss, pool)
    assert sorted(found[[2, 4]]) == [0, 10] and found.sum() == 10
    assert best.grad.to_numpy().tolist() == [0, 1]


# Stencils.


@pytest.mark.parametrize("seed", range(6))
def test_the_adjoint_of_a_stencil(seed):
    rng = np.random.default_rng(seed)
    shape, taps = (2, 19, 37), rng.integers(-2, 3, (5, 2)).tolist()
    u, seeds = rng.normal(size=shape), rng.normal(size=shape)
    state = ti.ndarray(float, shape, needs_grad=True)
    state.from_numpy(u)
    state.grad.from_numpy(seeds)

    @ti.func
    def update(a: ti.types.ndarray(), t, i, j):
        total = 0.0
        for k, (di, dj) in ti.static(enumerate(taps)):
            total += (k + 1) * a[t, i + di, j + dj] ** 2
        a[t + 1, i, j] = total

    @ti.kernel
    def step(a: ti.types.ndarray(), t: int):
        if ti.static(seed % 2):
            for i, j in ti.ndrange((1, a.shape[1]), a.shape[2] - 3):
                update(a, t, i, j)
        else:
            for i in range(1, a.shape[1]):
                for j in range(a.shape[2] - 3):
                    update(a, t, i, j)

    step.grad(state, 0)
    sent, expected = np.zeros(shape[1:]), seeds.copy()
    sent[1:, :-3], expected[1, 1:, :-3] = seeds[1, 1:, :-3], 0
    for k, (di, dj) in enumerate(taps):
        expected[0] += 2 * (k + 1) * u[0] * np.roll(np.pad(sent, 2), (di, dj), (0, 1))[2:-2, 2:-2]
    assert_allclose(state.grad.to_numpy(), expected, atol=1e-12)


@pytest.mark.only_on("cpu")
def test_the_adjoint_of_a_stencil_has_no_atomics(capsys):
    ti.init(print_ir=True)
    u = ti.Vector.field(2, float, (4, 32, 32), needs_grad=True)

    @ti.kernel
    def step(t: int):
        for i, j in ti.ndrange(32, 32):
            u[t + 1, i, j] = u[t, i - 1, j] * u[t, i, j + 1] - u[t - 1, i, j]

    step.grad(1)
    lowered = [part for part in capsys.readouterr().out.split("--- after") if "chunk" in part]
    assert lowered and not any("atomic" in part or "accumulate" in part for part in lowered)


# Functions.


def test_what_is_not_used_adds_no_nan():
    x, loss = variable([-1, 0, 4]), variable(0)

    @ti.kernel
    def roots(n: int):
        for i in x:
            loss[None] += ti.select(x[i] > 0, ti.sqrt(x[i]) * x[i], 2 * x[i])
            for _ in range(n):
                loss[None] += ti.log(x[i]) * x[i]

    assert gradient(x, loss, lambda: roots(0)).tolist() == [2, 2, 3]


def test_a_tie_goes_to_what_is_written_second():
    x, loss = variable([0, 0, 0, 0, 1]), variable(0)

    @ti.func
    def at_least(lowest, value):
        return ti.max(lowest, value)

    @ti.kernel
    def ties():
        loss[None] = at_least(0.0, x[0]) + ti.max(x[1], 0.0) + ti.min(0.0, x[2])
        loss[None] += ti.math.clamp(x[3], 0, 1) + ti.math.clamp(x[4], 0, 1)

    assert gradient(x, loss, ties).tolist() == [1, 0, 1, 1, 1]


def test_a_remainder_that_rounds_to_zero_keeps_its_slope():
    x, loss = variable(np.arange(200) / 10), variable(0)

    @ti.kernel
    def wrap():
        for i in x:
            loss[None] += x[i] % 0.1

    assert (gradient(x, loss, wrap) == 1).all()


def test_powers_at_zero_and_frexp():
    x, loss = variable([0, 2, 6]), variable(0)

    @ti.kernel
    def mixed():
        loss[None] = x[0] ** x[1] + x[2] ** x[0] + ti.frexp(x[2])[0]

    assert_allclose(gradient(x, loss, mixed), [math.log(6), 0, 1 / 8])


@pytest.mark.parametrize("n", [2, 3])
@pytest.mark.parametrize("name", ["svd", "polar_decompose", "sym_eig", "solve"])
def test_decompositions(name, n):
    rng = np.random.default_rng(n)
    x = ti.Matrix.field(n, n, float, (), needs_grad=True, needs_dual=True)
    loss, weights = variable(0), ti.Matrix(rng.normal(size=(n, n)))

    @ti.kernel
    def score():
        if ti.static(name == "solve"):
            loss[None] = ti.solve(x[None], weights[:, 0]).sum()
        else:
            given = x[None] + x[None].transpose() if ti.static(name == "sym_eig") else x[None]
            for part in ti.static(getattr(ti, name)(given)):
                loss[None] += (weights @ part).sum() + (part * part).sum()

    for _ in range(2):
        x.from_numpy(rng.normal(size=(n, n)))
        assert_all_modes_agree(x, loss, score, 1e-5)


@pytest.mark.parametrize("n", [2, 3])
def test_repeated_singular_values(n):
    x = ti.Matrix.field(n, n, float, (), needs_grad=True, needs_dual=True)
    loss, weights = variable(0), ti.Matrix(np.random.default_rng(1).normal(size=(n, n)))

    @ti.kernel
    def score():
        left, middle, right = ti.svd(x[None])
        turn, stretch = ti.polar_decompose(x[None])
        whole = left @ middle @ right.transpose()
        loss[None] = (weights * (whole + left @ right.transpose() + 2 * turn + 3 * stretch)).sum()
        loss[None] += ti.log(middle.determinant())

    for diagonal in ([1, 1, 1], [2, 2, 0.5]):
        x.from_numpy(np.diag(diagonal[:n]))
        assert_all_modes_agree(x, loss, score, 1e-5)
    x.fill(0)
    assert np.isfinite(forward_slopes(x, variable(0), score).sum())


def test_a_tape_repeats_random_numbers():
    x, drawn, loss = variable(np.ones(50)), ti.field(float, 50), variable(0)

    @ti.kernel
    def noisy():
        for i in x:
            factor = 1.0
            while ti.random() < 0.7:
                factor *= ti.randn()
            drawn[i] = factor
            loss[None] += factor * x[i]

    first = gradient(x, loss, noisy)
    assert first.tolist() == drawn.to_numpy().tolist()
    assert (gradient(x, loss, noisy) != first).any()


# Kinds of storage.


def test_structs_components_and_offsets():
    particles = ti.Struct.field(
        {"mass": float, "at": ti.math.vec2}, shape=3, offset=-1, needs_grad=True
    )
    apart, loss = ti.Vector.field(2, ti.f32), variable(0)
    for k in range(2):
        ti.root.dense(ti.i, 3).place(apart.get_scalar_field(k))
    ti.root.lazy_grad()
    particles.fill(2)
    apart.fill([3, 4])

    @ti.kernel
    def energy():
        for i in particles:
            loss[None] += particles[i].mass * particles[i].at.dot(apart[i + 1])

    assert gradient(particles.mass, loss, energy).tolist() == [14] * 3
    assert particles.grad.at.to_numpy().tolist() == [[6, 8]] * 3
    assert apart.grad.to_numpy().tolist() == [[4, 4]] * 3


@pytest.mark.parametrize("kind", ["pointer", "bitmasked", "hash"])
def test_sparse_fields(kind):
    x, y, loss = ti.field(float), ti.field(float), ti.field(float, ())
    getattr(ti.root, kind)(ti.i, 8).dense(ti.i, 2).place(x, y)
    ti.root.lazy_grad()
    ti.root.lazy_dual()
    x[4], x[5] = 2, 3

    @ti.kernel
    def step():
        for i in x:
            y[i] = x[i] * x[i + 1] + x[i - 1]
        for i in y:
            loss[None] += y[i] ** 2

    assert gradient(x, loss, step)[3:7].tolist() == [0, 36 + 4, 24, 0]
    assert x.active_cells()[0].ravel().tolist() == [4, 5]
    with ti.ad.FwdMode(loss, x, np.ones(16)):
        step()
    assert loss.dual[None] == 64


def test_methods_and_the_gradient_of_an_array_in_a_kernel():
    @ti.data_oriented
    class Model:
        @ti.kernel
        def square(self, x: ti.types.ndarray(), y: ti.types.ndarray(), scale: ti.math.vec2):
            for i in x:
                y[i] = x[i] ** 2 * scale.y

        @ti.kernel
        def descend(self, x: ti.types.ndarray(), rate: float):
            for i in x:
                x[i] -= rate * x.grad[i]

    model, (x, y) = Model(), (ti.ndarray(float, 2, needs_grad=True) for _ in range(2))
    x.fill(3)
    y.grad.fill(1)
    model.square.grad(x, y, scale=[0, 2])
    model.descend(x, 0.5)
    assert x.to_numpy().tolist() == [-3, -3]
    assert model.square == model.square and model.square.__name__ == "square"
    with pytest.raises(ti.TaichiTypeError, match="has no gradient"):
        model.descend(np.zeros(2), 0.5)


def test_stop_grad_lasts_for_its_block_and_a_plain_field_ends_the_chain():
    x, plain, loss = variable([3]), ti.field(float, 1), variable(0)

    @ti.kernel
    def score():
        for i in x:
            if i == 0:
                loss[None] += 100 * x[i]
                ti.stop_grad(x)
            plain[i] = x[i]
            loss[None] += x[i] * plain[i]

    assert gradient(x, loss, score).tolist() == forward_slopes(x, loss, score).tolist() == [3]


# Refusals.

REFUSED = """
import taichi as ti
x, y = (ti.field(ti.f32, 8, needs_grad=True) for _ in range(2))
count, cells = ti.field(int, ()), ti.field(ti.f32)
node = ti.root.pointer(ti.i, 8).place(cells, cells.grad)

@ti.real_func
def halve(v: ti.f32) -> ti.f32:
    return v if v < 1 else halve(v / 2)  # here, if halve

@ti.kernel
def run():
    product = 1.0
    for i in range(7):  # here, if product
        {}  # here
    y[7] = product
"""


@pytest.mark.parametrize(
    "statement",
    [
        "x[i] = x[i] ** 2",
        "x[i] = x[i + 1] ** 2",
        "y[i] *= x[i]",
        "product *= x[i]",
        "y[i] = x[i] * ti.random()",
        "y[ti.atomic_add(count[None], 1)] = x[i]",
        "y[i] = ti.bit_cast(ti.bit_cast(x[i], ti.i32) >> 1, ti.f32)",
        "y[i] = halve(x[i])",
        "y[i] = x[i] * x.grad[i]",
        "ti.atomic_max(y[i // 2], x[i])",
        "ti.deactivate(node, i)",
    ],
)
def test_what_cannot_be_right_is_refused_with_its_line(statement, import_source):
    ti.init()
    module = import_source(REFUSED.format(statement))
    cause = next((f", if {name}" for name in ("halve", "product") if name in statement), "")
    with pytest.raises(ti.TaichiGradientError, match=f"# here{cause}\n *\\^"):
        module.run.grad()


POOL = """
import taichi as ti

x, y, z = (ti.field(float, 4, needs_grad=True) for _ in range(3))

@ti.kernel
def pool(n: int):
    for i in range(2):
        {before}
        for j in range(n):
            ti.atomic_max(y[i], x[2 * i + j]); {within}
        {after}
"""


@pytest.mark.parametrize(
    ("within", "after"),
    [
        ("", "y[i] += 1"),
        ("", "y[n - 1] += 1"),
        ("", "z[i] = y[n - 1]"),
        ("", "ti.atomic_min(y[i], 0.1)"),
        ("z[i] += y[i]", ""),
        ("y[i] -= 1", ""),
    ],
)
def test_an_extreme_that_its_loop_disturbs_is_refused(within, after, import_source):
    module = import_source(POOL.format(before="", within=within, after=after))
    with pytest.raises(ti.TaichiGradientError, match="overwrites"):
        module.pool.grad(2)


def test_an_extreme_may_be_started_and_read_in_its_loop(import_source):
    module = import_source(POOL.format(before="y[i] = -9", within="", after="z[i] = 2 * y[i]"))
    module.x.from_numpy(np.array([1.0, 2, 4, 3]))
    with ti.ad.Tape() as tape:
        module.pool(2)
    module.z.grad.fill(1)
    tape.grad()
    assert module.x.grad.to_numpy().tolist() == [0, 2, 2, 0]


def test_a_tape_copies_a_number_in_an_array():
    x, loss, factor = variable([1]), variable(0), np.array(3.0)

    @ti.kernel
    def scale(factor: float):
        loss[None] = factor * x[0]

    assert gradient(x, loss, lambda: (scale(factor), factor.fill(7))).tolist() == [3]


def test_one_array_as_input_and_output_is_refused():
    @ti.kernel
    def square(x: ti.types.ndarray(), y: ti.types.ndarray()):
        for i in x:
            y[i] = x[i] ** 2

    both = ti.ndarray(float, 4, needs_grad=True)
    with pytest.raises(ti.TaichiGradientError, match="overwrites"):
        square.grad(both, both)


@pytest.mark.parametrize("name", ["seismic_survey", "trick_shots"])
def test_an_example_lowers_its_loss(name, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", [name, "--rounds=21"])
    importlib.import_module(f"taichi.examples.{name}").main()
    first, *_, last = map(float, re.findall(r"loss +([\d.]+)", capsys.readouterr().out))
    assert last < first / 10
