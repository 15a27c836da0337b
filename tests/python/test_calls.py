"""Arguments, results and functions."""

import dataclasses

import numpy as np
import pytest

import taichi as ti

vec3 = ti.math.vec3


def test_defaults_keywords_and_numpy_scalars():
    @ti.kernel
    def mix(a: int, b: float = 0.5, flag: bool = False) -> float:
        return -a * b if flag else a * b

    assert [mix(4), mix(b=2, a=3), mix(np.int16(4), np.float32(2), np.True_)] == [2, 6, -8]


def test_templates_count_by_type_and_contents():
    @ti.kernel
    def share(n: int, parts: ti.template()) -> float:
        return ti.raw_div(n, parts[0])

    parts = [2]
    assert [share(7, parts), share(7, (2.0,)), share(7, ti.Vector([7]))] == [3, 3.5, 1]
    parts[0] = 3
    assert share(7, parts) == 2


def test_a_struct_or_vector_is_updated_through_a_template():
    tally = ti.types.struct(count=int, total=vec3)

    @ti.func
    def add(total: ti.template(), amount):
        total += amount

    @ti.kernel
    def gather(into: ti.template(), peak: ti.template(), n: int) -> int:
        for i in range(n):
            into.count += 1
            add(into.total, i)
            ti.atomic_max(peak[1], i)
        return into.count

    state, peak = tally(), ti.Vector([0, 0])
    assert [gather(state, peak, 10), gather(state, peak, 3)] == [10, 13]
    assert state.to_dict() == {"count": 13, "total": [48, 48, 48]}
    assert peak.to_list() == [0, 9]


def test_dataclasses_and_packs_carry_arrays():
    @dataclasses.dataclass
    class State:
        x: ti.types.ndarray(ti.f32, 1)
        step: float

    pack = ti.types.argpack(x=ti.types.ndarray(), step=float)

    @ti.func
    def advance(state, i):
        state.x[i] += state.step

    for kind in (State, pack):

        @ti.kernel
        def run(state: kind):
            for i in state.x:
                advance(state, i)

        x = np.ones(20, np.float32)
        run(kind(x, 0.5))
        assert (x == 1.5).all()


def test_a_func_copies_its_arguments_unless_they_are_templates():
    @ti.func
    def spoil(copied, shared: ti.template()):
        copied.x = shared.x = 9.0

    @ti.kernel
    def run() -> tuple[vec3, vec3]:
        a, b = vec3(1), vec3(1)
        spoil(a, b)
        return a, b

    assert [v.to_list() for v in run()] == [[1, 1, 1], [9, 1, 1]]


def test_returns_of_different_types_are_promoted():
    @ti.func
    def safe_inverse(x):
        if x == 0:
            return 0
        return 1 / x

    @ti.kernel
    def run(x: int) -> float:
        return safe_inverse(x)

    assert [run(0), run(4)] == [0, 0.25]


@pytest.mark.only_on("cpu", "cuda")
def test_recursion_with_references_arrays_and_mutual_calls():
    ti.init(cpu_max_num_threads=4)
    visits = ti.field(int, 2)

    @ti.real_func
    def visit(
        tree: ti.types.ndarray(), node: int, total: ti.ref(ti.f64), counter: ti.ref(int)
    ) -> vec3:
        if node >= tree.shape[0]:
            return vec3(0)
        total += tree[node]
        counter += 1
        return children(tree, node, total, counter) + vec3(1, node, 0)

    @ti.real_func
    def children(
        tree: ti.types.ndarray(), node: int, total: ti.ref(ti.f64), counter: ti.ref(int)
    ) -> vec3:
        return visit(tree, 2 * node + 1, total, counter) + visit(tree, 2 * node + 2, total, counter)

    @ti.kernel
    def run(tree: ti.types.ndarray(), out: ti.types.ndarray()):
        for i in range(out.shape[0]):
            total = ti.f64(0.0)
            out[i, 0], out[i, 1], _ = visit(tree, 0, total, visits[i % 2])
            out[i, 2] = total

    out = np.zeros((4000, 3))
    run(np.full(100, 0.25), out)
    assert (out == [100, 4950, 25]).all()
    assert visits.to_numpy().tolist() == [200_000, 200_000]


@pytest.mark.only_on("cpu", "cuda")
def test_each_recursive_call_draws_its_own_random_numbers():
    @ti.real_func
    def fill(a: ti.types.ndarray(), n: int):
        if n > 0:
            a[n - 1] = ti.random(ti.f64)
            fill(a, n - 1)

    @ti.kernel
    def run(a: ti.types.ndarray()):
        fill(a, a.shape[0])

    values = np.zeros(20)  # A GPU's thread has a small stack.
    run(values)
    assert len(set(values)) == 20


def test_matrices_of_any_size_with_run_time_indices(not_on_old_lavapipe, init_each_width):
    left, right = np.random.default_rng(0).integers(-5, 5, (2, 19, 19))
    out = ti.field(int, 50)

    @ti.kernel
    def pick(a: ti.types.matrix(19, 19, int)):
        for i in out:
            product = (a + i) @ ti.Matrix(right)
            product[i % 19, 3] = 0
            out[i] = product[i % 19, i % 7] + product[2, :].sum()

    pick(left)
    for i in range(50):
        product = (left + i) @ right
        product[i % 19, 3] = 0
        assert out[i] == product[i % 19, i % 7] + product[2].sum()


def test_swizzles_slices_and_comprehensions():
    @ti.kernel
    def run(m: ti.math.mat3) -> tuple[vec3, ti.math.mat3]:
        v = vec3([m[k, k] for k in range(3)])
        v.xz = v.zx
        changed = m
        changed[1:, 0] += v.yy
        return v, changed

    v, changed = run(np.arange(9).reshape(3, 3))
    assert v.to_list() == [8, 4, 0]
    assert changed[:, 0].to_list() == [0, 7, 10]


@pytest.mark.parametrize("n", [1, 2, 3, 4])
def test_inverse_and_determinant(n):
    rows = np.random.default_rng(n).standard_normal((n, n))
    square = ti.types.matrix(n, n, ti.f64)

    @ti.kernel
    def run(m: square) -> tuple[square, ti.f64]:
        return m.inverse(), m.determinant()

    for inverse, determinant in (
        run(rows),
        (ti.Matrix(rows).inverse(), ti.Matrix(rows).determinant()),
    ):
        np.testing.assert_allclose(inverse, np.linalg.inv(rows))
        assert determinant == pytest.approx(np.linalg.det(rows))


def test_print(capsys):
    @ti.kernel
    def show(n: int, x: float):
        print("n =", n, vec3(x, 1, 2).xy, ti.Struct(a=n), sep="|", end="!\n")
        print(f"{x:.2f} {n:04d} {n:>4} {{}} 100% {n > 2}", f"{ti.u64(2**64 - 1)} {x:e}")

    show(7, 0.5)
    assert capsys.readouterr().out == (
        "n =|7|[0.500000, 1.000000]|{'a': 7}!\n"
        "0.50 0007    7 {} 100% 1 18446744073709551615 5.000000e-01\n"
    )


def test_debug_mode_reports_a_captured_value_that_has_changed():
    ti.init(debug=True)

    @ti.data_oriented
    class Clock:
        dt = 0.0

        @ti.kernel
        def step(self) -> float:
            return self.dt

    clock = Clock()
    clock.dt = 0.5
    assert clock.step() == clock.step() == 0.5
    clock.dt = 0.25
    with pytest.warns(UserWarning, match=r"`dt` is now 0.25.*compiled with 0.5"):
        assert clock.step() == 0.5


def test_equal_instances_of_an_unmarked_class_keep_their_own_fields():
    class Counter:
        def __init__(self):
            self.count = ti.field(int, ())

        def __eq__(self, other):
            return isinstance(other, Counter)

        def __hash__(self):
            return 0

        @ti.kernel
        def step(self):
            self.count[None] += 1

    counters = Counter(), Counter()
    for counter in counters:
        counter.step()
    assert [counter.count[None] for counter in counters] == [1, 1]


def test_positional_only_parameters_take_structs():
    pair = ti.types.struct(a=int, b=int)

    @ti.kernel
    def move(pairs: ti.types.ndarray(), last: ti.template(), /, *, step: int):
        pairs[1].b += step
        last.a = pairs[1].b

    @ti.kernel
    def read(pairs: ti.types.ndarray(), /) -> int:
        return pairs[1].b

    pairs, last = ti.ndarray(pair, 2), pair(0, 0)
    move(pairs, last, step=3)
    assert (read(pairs), last.a) == (3, 3)


def test_a_real_func_converts_its_vectors():
    wide = ti.types.vector(2, ti.i64)

    @ti.real_func
    def origin() -> ti.math.vec2:
        return ti.Vector([0, 0])

    @ti.real_func
    def square(v: wide) -> tuple[wide, int]:
        return v * v, 0

    @ti.kernel
    def run(n: int) -> tuple[ti.math.vec2, wide]:
        v = origin()
        v += 0.5
        return v, square(ti.Vector([n, 2]))[0]

    assert [v.to_list() for v in run(100_000)] == [[0.5, 0.5], [10**10, 4]]


@ti.dataclass
class Counter:
    count: int
    steps: ti.math.ivec2

    @ti.func
    def advance(self):
        self.count += 1
        return self.count


def test_an_element_that_a_func_returns_can_be_assigned():
    counters = Counter.field(shape=2)

    @ti.func
    def at(i):
        return counters[i]

    @ti.kernel
    def run() -> int:
        at(0).count = 3
        at(0).steps[1] = 7
        ti.atomic_add(at(1).count, 5)
        copy = at(1)
        copy.count = 0
        return at(0).advance() * 10 + at(0).advance()

    assert run() == 45
    assert counters.count.to_numpy().tolist() == [5, 5]
    assert counters.steps[0].to_list() == [0, 7]


def test_a_func_may_change_a_temporary():
    @ti.func
    def bump(v: ti.template()):
        v.x += 1
        return v.x

    @ti.kernel
    def run(n: int) -> vec3:
        v = vec3(n)
        return vec3(Counter(n).advance(), bump(v * 2), ti.cast(2.5, v.element_type()))

    assert run(4).to_list() == [5, 9, 2.5]


def test_constants_that_are_appended_to_a_list_stay_constants():
    fields = [ti.field(int, 1) for _ in range(3)]

    @ti.kernel
    def run(n: int):
        chosen = []
        for k in ti.static(range(3)):
            if ti.static(k != 1):
                chosen.append((k, n + k))
        for k in ti.static(range(len(chosen))):
            fields[chosen[k][0]][0] = chosen[k][1]

    run(5)
    assert [field[0] for field in fields] == [5, 0, 7]


def test_a_python_helper_cannot_touch_a_field_for_a_kernel():
    x = ti.field(int, 1)
    x[0] = 1

    @ti.kernel
    def run(helper: ti.template()):
        helper()

    for helper in (lambda: x[0], lambda: x.__setitem__(0, 2)):
        with pytest.raises(ti.TaichiSyntaxError, match="Python's indexing"):
            run(helper)
    assert x[0] == 1


@pytest.mark.only_on("cpu", "cuda")
def test_a_recursion_takes_the_members_of_an_element_by_reference():
    counters = Counter.field(shape=1)

    @ti.real_func
    def count(counter: ti.template(), n: int):
        if n > 0:
            counter.count += 1
            counters[0].steps[1] += 1
            count(counter, n - 1)

    @ti.kernel
    def run():
        for _ in range(2000):
            count(counters[0], 3)

    run()
    assert (counters[0].count, counters[0].steps[1]) == (6000, 6000)


def test_an_assigned_template_keeps_its_other_digits_and_has_no_alias():
    @ti.kernel
    def mark(a: ti.template(), b: ti.template()):
        a[0] = b[0]

    v = ti.Vector([0.0, 0.1])
    mark(v, ti.Vector([2.0]))
    assert v.to_list() == [2, 0.1]
    with pytest.raises(ti.TaichiRuntimeError, match="two templates"):
        mark(v, v)


def test_a_frozen_dataclass_counts_by_the_types_of_its_members():
    @dataclasses.dataclass(frozen=True)
    class Setting:
        parts: float
        notes: list = dataclasses.field(init=False, compare=False)

    @ti.kernel
    def share(n: int, setting: ti.template()) -> float:
        return ti.raw_div(n, setting.parts)

    assert [share(7, Setting(2)), share(7, Setting(2.0))] == [3, 3.5]


def test_python_cannot_look_up_a_run_time_value():
    table = {1: 7}

    @ti.kernel
    def find(n: int) -> int:
        return table.get(n, -1)

    with pytest.raises(ti.TaichiTypeError, match="known at compile time"):
        find(1)


def test_objects_that_are_containers_too_have_kernels_of_their_own():
    @ti.data_oriented
    class Tally(dict):
        def __init__(self):
            self.total = ti.field(int, ())

        @ti.kernel
        def add(self):
            self.total[None] += 1

    first, second = Tally(), Tally()
    first.add()
    second.add()
    assert (first.total[None], second.total[None]) == (1, 1)


def test_an_assigned_template_keeps_its_wide_integers():
    @ti.kernel
    def bump(v: ti.template()):
        v[1] += 1

    v = ti.Vector([2**40, 5])
    bump(v)
    assert v.to_list() == [2**40, 6]
