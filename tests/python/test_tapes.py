"""What a recorder sees of calls and writes, and what it refuses."""

import threading

import numpy as np
import pytest
from gradients import add_products, add_twice, add_up, forward_slopes, gradient, variable
from numpy.testing import assert_allclose

import taichi as ti
from taichi.ui import packing

pytestmark = pytest.mark.usefixtures("doubles")


def test_a_tape_copies_its_arguments():
    x, loss = variable([1, 1]), variable(0)

    @ti.kernel
    def weigh(batch: ti.types.ndarray(), scale: ti.math.vec2, shift: ti.template()):
        for i in x:
            loss[None] += x[i] * (batch[i] * scale[i] + shift[i % 2])

    batch, scale, shift = np.ones(2), ti.Vector([1.0, 2.0]), ti.Vector([0.0, 0.0])
    with ti.ad.Tape(loss):
        for _ in range(2):
            weigh(batch, scale, shift)
            batch *= 10
            scale[0], shift[1] = 5, shift[1] + 1
    assert x.grad.to_numpy().tolist() == [51, 23]


def test_a_write_by_python_ends_the_chain():
    x, between, copied, loss = variable([1, 1]), variable([0, 0]), variable([0, 0]), variable(0)

    def steps():
        add_twice(between, x)
        between.fill(0)
        add_twice(between, x)
        between[1] = 7
        copied.copy_from(between)
        add_up(loss, copied)

    assert gradient(x, loss, steps).tolist() == [2, 0]
    assert forward_slopes(x, loss, steps).tolist() == [2, 0]


def through_a_pair(x, loss):
    pair = ti.Vector.field(2, float, 1, needs_grad=True, needs_dual=True)

    @ti.kernel
    def gather():
        pair[0] = [2 * x[0], 3 * x[1]]

    @ti.kernel
    def finish():
        loss[None] = pair[0].sum()

    return pair, gather, finish


def test_a_write_of_one_component_by_python_ends_only_its_chain():
    x, loss = variable([1, 1]), variable(0)
    pair, gather, finish = through_a_pair(x, loss)

    def steps():
        gather()
        pair[0].x = 7
        finish()

    assert gradient(x, loss, steps).tolist() == [0, 3]
    assert forward_slopes(x, loss, steps).tolist() == [0, 3]
    assert loss[None] == 10


@pytest.mark.only_on("cpu")
@pytest.mark.parametrize("take", [np.asarray, np.from_dlpack, lambda y: np.asarray(y)[::-1]])
@pytest.mark.parametrize("slopes", [gradient, forward_slopes])
def test_a_write_through_an_older_view_is_noticed(take, slopes):
    x, y, loss = variable([1, 2]), variable([0, 0]), variable(0)
    inputs, view = np.asarray(x), take(y)

    def steps(meddle):
        inputs[:], view[:] = 3, 0  # No derivative has reached them.
        add_twice(y, x)
        meddle()
        y[0] = view.max()
        add_twice(y, x)
        add_up(loss, y)

    for harmless in view.sum, ti.ad.no_grad(lambda: view.fill(7)):
        assert slopes(x, loss, lambda: steps(harmless)).tolist() == [2, 4]  # noqa: B023
    with pytest.raises(ti.TaichiGradientError, match="a view has written"):
        slopes(x, loss, lambda: steps(lambda: view.fill(7)))
    with pytest.raises(ti.TaichiGradientError, match="a view has written"):
        slopes(x, loss, lambda: (add_twice(y, x), view.fill(-1)))


@pytest.mark.only_on("cpu")
def test_a_view_may_write_only_what_a_custom_function_has_not():
    x, y, loss = variable([1, 2]), variable([0, 0]), variable(0)
    inputs, outputs = np.asarray(x), np.asarray(y)
    step = ti.ad.grad_replaced(lambda: add_twice(y, x))
    ti.ad.grad_for(step)(lambda: add_twice.grad(y, x))
    assert gradient(x, loss, step, lambda: inputs.fill(3), lambda: add_up(loss, y))[0] == 2
    with pytest.raises(ti.TaichiGradientError, match="a view has written"):
        gradient(x, loss, step, lambda: outputs.fill(3))


@pytest.mark.only_on("cpu")
def test_a_view_that_is_gone_costs_nothing():
    x, y = variable([1, 2]), variable([0, 0])
    np.asarray(y).fill(1)
    with ti.ad.Tape() as tape:
        add_twice(y, x)
        assert not tape._watched


def test_a_write_through_an_older_element_is_refused_or_followed():
    x, loss = variable([1, 1]), variable(0)
    pair, gather, finish = through_a_pair(x, loss)
    element = pair[0]

    def meddle():
        element.x = 7

    assert gradient(x, loss, meddle, gather, finish).tolist() == [2, 3]
    if ti.cfg.arch != ti.cpu:  # There it is a copy that writes through.
        assert gradient(x, loss, gather, meddle, finish)[0] == 0
        return
    with pytest.raises(ti.TaichiGradientError, match="read before the block"):
        gradient(x, loss, gather, meddle, finish)


def test_forward_mode_refuses_a_chain_through_an_ndarray():
    x, loss, between = variable([1, 2]), variable(0), ti.ndarray(float, 2, needs_grad=True)

    @ti.kernel
    def put(y: ti.types.ndarray()):
        for i in x:
            y[i] = x[i]

    @ti.kernel
    def weigh(y: ti.types.ndarray()):
        for i in x:
            loss[None] += x[i] * y[i]

    with pytest.raises(ti.TaichiGradientError, match=r"`y`.*only fields"):
        forward_slopes(x, loss, lambda: (put(between), weigh(between)))
    constant = ti.ad.no_grad(put)
    assert forward_slopes(x, loss, lambda: (constant(between), weigh(between))).tolist() == [1, 2]


def test_single_elements_may_be_overwritten():
    x, state, loss = variable([2, 3]), variable(1), variable(0)

    @ti.kernel
    def advance():
        for i in x:
            loss[None] += state[None] * x[i]
        state[None] = state[None] * x[0]

    assert gradient(x, loss, advance, advance, advance).tolist() == [7 + 5 * 5, 7]
    with pytest.raises(ti.TaichiAssertionError, match=r"state\[None\] = state"):
        gradient(x, loss, advance, validation=True)


def test_an_overwritten_value_is_reported_with_both_lines():
    x, y, loss = variable([1, 2, 3]), variable([4, 5, 6]), variable(0)
    with pytest.raises(ti.TaichiAssertionError, match=r"(?s)x\[i\] \* y\[i\].*\+= 2 \* source"):
        gradient(x, loss, lambda: add_products(loss, x, y), lambda: add_twice(y, x))


@pytest.mark.parametrize("change", [np.flip, np.negative, lambda v: np.nextafter(v, 99)])
def test_any_change_by_python_is_noticed(change):
    x, y, loss = variable(np.ones(64)), variable(np.arange(1, 65)), variable(0)
    with pytest.raises(ti.TaichiAssertionError, match="Python"), ti.ad.Tape(loss):
        add_products(loss, x, y)
        y.from_numpy(change(y.to_numpy()))


@pytest.mark.parametrize("validation", [False, True])
@pytest.mark.parametrize("form", ["one", "sum", "row"])
def test_values_that_change_places_are_noticed_whichever_is_read_first(form, validation):
    x, loss = variable(np.arange(16.0).reshape(4, 4)), variable(0)

    @ti.kernel
    def weigh():
        for i, j in ti.ndrange((1, 4), 4):
            if ti.static(form == "one"):
                loss[None] += x[0, 0] * ti.sin(x[i, j])
            elif ti.static(form == "sum"):
                first, scale, second = x[i, j], x[0, 0], x[0, j]
                loss[None] += scale * ti.sin(first + second)
            else:
                loss[None] += x[0, j] * ti.sin(x[i, j])

    with pytest.raises(ti.TaichiAssertionError, match="Python"):
        gradient(
            x, loss, weigh, lambda: x.from_numpy(x.to_numpy()[[0, 3, 2, 1]]), validation=validation
        )


@pytest.mark.parametrize("needs_each", [False, True])
def test_a_stencil_may_change_only_in_ways_that_leave_its_gradient(needs_each):
    x, loss, heights = variable(np.ones(40)), variable(0), ti.field(float, 41)
    squares = np.arange(41.0) ** 2

    @ti.kernel
    def weigh():
        for i in x:
            here = heights[i]
            loss[None] += x[i] * (heights[i + 1] - here)
            if ti.static(needs_each):
                loss[None] += ti.sin(x[i]) * here

    def slopes_after(changed):
        heights.from_numpy(squares)
        return gradient(x, loss, weigh, lambda: heights.from_numpy(changed))

    for changed in [squares + (np.arange(41) == k) for k in (0, 17, 40)] + [
        squares + 1
    ] * needs_each:
        with pytest.raises(ti.TaichiAssertionError, match="heights"):
            slopes_after(changed)
    if not needs_each:
        assert_allclose(slopes_after(squares + 1), np.diff(squares))


@pytest.mark.only_on("cpu")
def test_sums_that_are_nan_are_all_alike_and_unlike_zero():
    x, loss, values = variable(np.ones(40)), variable(0), ti.field(float, 41)
    values.from_numpy((np.arange(41, dtype=np.uint64) | np.uint64(0x7FF8 << 48)).view(float))

    @ti.kernel
    def weigh():
        for i in x:
            loss[None] += x[i] * (values[i + 1] + values[i])

    assert np.isnan(gradient(x, loss, weigh)).all()
    with pytest.raises(ti.TaichiAssertionError, match="values"):
        gradient(x, loss, weigh, lambda: values.fill(0))


@pytest.mark.parametrize("dtype", [ti.i32, ti.f32], ids=str)
def test_changes_to_two_components_do_not_hide_each_other(dtype):
    x, loss, pairs = variable([1, 1]), variable(0), ti.Vector.field(2, dtype, 2)

    @ti.kernel
    def weigh():
        for i in x:
            loss[None] += x[i] * pairs[i][0] + x[i] ** 2 * pairs[i][1]

    for changed in [(a, b) for a in (0, 2) for b in (0, *(2 + 2**k for k in range(16)))]:
        pairs.fill((1, 2))
        with pytest.raises(ti.TaichiAssertionError, match="pairs"), ti.ad.Tape(loss):
            weigh()
            pairs.fill(changed)


def test_an_overwritten_index_and_a_new_sparse_cell_are_noticed():
    x, picks, loss = variable([1, 2]), ti.field(int, 2), variable(0)
    sparse = ti.field(float)
    tree = ti.root.bitmasked(ti.i, 2).place(sparse)
    tree.lazy_grad()

    @ti.kernel
    def pick():
        for i in picks:
            loss[None] += x[picks[i]]

    with pytest.raises(ti.TaichiAssertionError, match=r"picks\[i\]"):
        gradient(x, loss, pick, lambda: picks.fill(1))
    sparse[0] = 1
    with pytest.raises(ti.TaichiAssertionError, match="active"), ti.ad.Tape(loss):
        add_up(loss, sparse)
        sparse[1] = 1
    with pytest.raises(ti.TaichiGradientError, match="deactivate_all"):
        gradient(x, loss, lambda: add_twice(sparse, x), tree.deactivate_all)


def test_a_value_that_is_put_back_is_no_fault():
    x, scratch, loss = variable([1, 2]), variable([0, 0]), variable(0)

    def fill(times):
        scratch.fill(0)
        for _ in range(times):
            add_twice(scratch, x)

    @ti.ad.grad_replaced
    def step(times):
        fill(times)
        add_products(loss, scratch, scratch)

    @ti.ad.grad_for(step)
    def step_grad(times):
        fill(times)
        scratch.grad.fill(0)
        add_products.grad(loss, scratch, scratch)
        for _ in range(times):
            add_twice.grad(scratch, x)

    ignored = ti.ad.no_grad(lambda: add_up(loss, x))
    assert gradient(x, loss, lambda: step(1), ignored, lambda: step(times=2)).tolist() == [40, 80]


def test_grad_check_finds_a_wrong_gradient():
    x, loss = variable([1, 2]), variable(0)
    assert gradient(x, loss, lambda: add_products(loss, x, x), grad_check=[x]).tolist() == [2, 4]
    assert loss[None] == 5 and x.to_numpy().tolist() == [1, 2]

    wrong = ti.ad.grad_replaced(lambda: add_products(loss, x, x))
    ti.ad.grad_for(wrong)(lambda: add_up.grad(loss, x))
    with pytest.raises(ti.TaichiAssertionError, match="finite differences"):
        gradient(x, loss, wrong, grad_check=[x])


def test_a_long_tape_sees_only_its_own_thread_and_leaves_no_hooks():
    x, other, loss = variable([1, 2]), variable([1, 1]), variable(0)
    thread = threading.Thread(target=add_up, args=(loss, other))
    calls = [lambda: add_products(loss, x, x)] * 10_000
    assert gradient(x, loss, thread.start, thread.join, *calls).tolist() == [20_000, 40_000]
    assert not other.grad.to_numpy().any()
    with pytest.raises(ZeroDivisionError):
        gradient(x, loss, lambda: 1 / 0)
    assert "__call__" not in vars(type(add_up))


def test_misuse():
    x, loss, plain = variable([1, 2]), variable(0), ti.field(float, ())
    for misuse, words in [
        (ti.ad.Tape(x), "one number"),
        (ti.ad.Tape(plain), "needs_grad"),
        (ti.ad.FwdMode(plain, x), "needs_dual"),
        (ti.ad.FwdMode(loss, x, [1]), "2 numbers"),
    ]:
        with pytest.raises(ti.TaichiRuntimeError, match=words), misuse:
            pass
    with ti.ad.Tape(loss) as tape, pytest.raises(ti.TaichiRuntimeError, match="inside"):
        ti.ad.Tape(loss).__enter__()
    with pytest.raises(ti.TaichiRuntimeError, match="once"):
        tape.grad()


@pytest.mark.parametrize("action", ["sort", "sort along", "scan", "solve", "load"])
def test_what_a_recorder_cannot_follow_is_refused(action, tmp_path):
    x, loss, plain = variable([2, 1]), variable(0), ti.field(float, 2)
    pairs = ti.Struct.field({"a": float}, shape=2, needs_grad=True, needs_dual=True)
    tree = ti.root.dense(ti.i, 2).place(ti.field(float))
    tree.lazy_grad()
    tree.lazy_dual()
    tree.save(tmp_path / "tree")
    identity = ti.linalg.LinearOperator(lambda v, product: product.copy_from(v))
    act = {
        "sort": lambda: ti.algorithms.parallel_sort(x),
        "sort along": lambda: ti.algorithms.parallel_sort(plain, pairs),
        "scan": lambda: ti.algorithms.PrefixSumExecutor(2).run(x),
        "solve": lambda: ti.linalg.MatrixFreeCG(identity, plain, x),
        "load": lambda: tree.load(tmp_path / "tree"),
    }[action]
    for recorder in ti.ad.Tape(loss), ti.ad.FwdMode(loss, x, [1, 0]):
        with recorder, pytest.raises(ti.TaichiGradientError, match="cannot be differentiated"):
            act()
    assert x.to_numpy().tolist() == [2, 1]
    with ti.ad.Tape(loss):
        ti.ad.no_grad(act)()


def test_a_tape_does_not_record_what_is_drawn():
    x, loss = ti.Vector.field(3, float, 4, needs_grad=True), ti.field(float, (), needs_grad=True)

    @ti.kernel
    def add_up():
        for i in x:
            loss[None] += x[i].sum()

    x.fill(0.5)
    with ti.ad.Tape(loss) as tape:
        add_up()
        steps = len(tape._undo)
        packing.positions("centers", x)
        assert len(tape._undo) == steps
    assert_allclose(x.grad.to_numpy(), 1)


def test_a_lazy_gradient_shares_its_fields_list():
    x, loss = ti.field(float), ti.field(float, ())
    node = ti.root.dynamic(ti.i, 8)
    node.place(x)
    ti.root.lazy_grad()

    @ti.kernel
    def grow():
        ti.append(node, [], 3.0)

    @ti.kernel
    def square():
        for i in x:
            loss[None] += x[i] ** 2

    grow()
    with ti.ad.Tape(loss):
        square()
    assert [part.tolist() for part in x.grad.active_cells()] == [[[0]], [6]]
    node.deactivate_all()
    assert x.grad[0] == 0


def test_a_custom_gradient_sees_the_elements_in_a_list_as_they_were():
    p, seen = ti.Vector.field(2, float, 1), []

    @ti.ad.grad_replaced
    def step(_elements, saved):
        saved.append(1)

    @ti.ad.grad_for(step)
    def step_back(elements, saved):
        seen.append(elements["p"][0].x * saved[0])

    with ti.ad.Tape(ti.field(float, (), needs_grad=True)):
        for n in range(3):
            p[0] = [n, 0]
            step({"p": [p[0]]}, [])
    assert seen == [2, 1, 0]
