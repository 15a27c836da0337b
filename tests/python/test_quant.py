import math

import numpy as np
import pytest

import taichi as ti

quant = ti.types.quant
N = 203


def packed(*types, bits=32, shape=N, shared=False, parent=None, offset=None):
    fields = [ti.field(of) for of in types]
    word = ti.BitpackedFields(bits)
    word.place(*fields, shared_exponent=shared)
    (parent or ti.root.dense(ti.i, shape)).place(word, offset=offset)
    return fields


# The model.


def wrapped(number, bits, signed):
    half = signed << bits - 1
    return (int(number) + half) % (1 << bits) - half


def nearest(number):
    return int(math.copysign(math.floor(abs(number) + 0.5), number))


def as_fixed(number, bits, signed, scale):
    least = -signed << bits - 1
    return min(max(nearest(number / scale), least), least + (1 << bits) - 1) * scale


def as_float(number, exp, frac, signed):
    if number == 0 or (number < 0 and not signed):
        return 0
    digits, top = frac - signed, 2 ** (exp - 1)
    step = 2.0 ** (math.frexp(number)[1] - 1 - digits)
    size = min(nearest(abs(number) / step) * step, (2 - 2.0**-digits) * 2.0**top)
    return math.copysign(size, number) if size >= 2.0 ** (2 - top) else 0


def as_shared(numbers, exp, fracs):
    top = 2 ** (exp - 1)
    power = min(math.frexp(max(map(abs, numbers)))[1] - 1, top)
    if power < 2 - top:
        return [0] * len(numbers)
    steps = [(2.0 ** (power - frac + 2), 2 ** (frac - 1) - 1) for frac in fracs]
    return [
        max(min(nearest(number / step), most), -most) * step
        for number, (step, most) in zip(numbers, steps, strict=True)
    ]


def scattered(seed, decades):
    random = np.random.default_rng(seed)
    return (random.normal(size=N) * 10 ** random.uniform(-decades, decades, N)).astype(np.float32)


@pytest.fixture(params=["narrow", "wide"])
def each_default(request):
    if request.param == "wide":
        ti.init(default_ip=ti.i64, default_fp=ti.f64)


# Numbers.


@pytest.mark.parametrize(
    ("word", "members"),
    [
        (8, [(1, True), (1, False), (6, True)]),
        (16, [(16, False)]),
        (32, [(13, True), (5, False), (14, True)]),
        (32, [(32, True)]),
        (64, [(3, True), (40, True), (21, False)]),
        (64, [(64, True)]),
    ],
)
def test_integers_wrap_and_leave_their_neighbours_alone(word, members, each_default):
    types = [quant.int(n, signed, ti.i64 if n > 32 else None) for n, signed in members]
    fields = packed(*types, bits=word)
    given = np.random.default_rng(word).integers(-(2**62), 2**62, (len(fields), N))

    @ti.kernel
    def store(given: ti.types.ndarray()):
        for k in ti.static(range(len(fields))):
            for i in range(N):
                fields[k][i] = ti.cast(given[k, i], fields[k].dtype)
                fields[k][i] -= ti.cast(3, fields[k].dtype)

    store(given)
    for field, row, member in zip(fields, given, members, strict=True):
        assert field.to_numpy().tolist() == [wrapped(n - 3, *member) for n in row]


@pytest.mark.parametrize(("bits", "signed"), [(1, False), (7, True), (20, False), (32, True)])
def test_fixed_numbers_round_and_saturate(bits, signed, each_default):
    (x,) = packed(quant.fixed(bits, signed, max_value=8))
    given = scattered(bits, 2)
    x.from_numpy(given)
    wanted = [as_fixed(float(n), bits, signed, 8 / 2 ** (bits - signed)) for n in given]
    np.testing.assert_array_equal(x.to_numpy(), np.array(wanted, x.dtype.numpy))


def test_fixed_numbers_take_infinities_and_nan():
    ti.init(fast_math=False)
    (x,) = packed(quant.fixed(8, scale=0.5), shape=3)
    x.from_numpy(np.array([np.inf, -np.inf, np.nan]))
    assert x.to_numpy().tolist() == [63.5, -64, 0]


@pytest.mark.parametrize(
    ("exp", "frac", "signed"),
    [(1, 2, True), (4, 5, False), (5, 11, True), (8, 24, True), (8, 23, False)],
)
def test_floats_round_saturate_and_flush_to_zero(exp, frac, signed, each_default):
    (x,) = packed(quant.float(exp, frac, signed, ti.f32))
    given = scattered(exp, 30 if exp == 8 else exp + 1)
    x.from_numpy(given)
    assert x.to_numpy().tolist() == [as_float(float(n), exp, frac, signed) for n in given]


@pytest.mark.parametrize(("exp", "fracs"), [(4, (9, 9, 9)), (8, (24, 5, 12))])
def test_floats_share_the_largest_exponent(exp, fracs, each_default):
    types = [quant.float(exp, frac, compute=ti.f32) for frac in fracs]
    a, b, c = packed(*types, bits=64, shared=True)
    given = np.stack([scattered(k, exp * exp // 4) for k in range(3)], 1)

    @ti.kernel
    def store(given: ti.types.ndarray()):
        for i in a:
            a[i], b[i], c[i] = 100, 100, 100  # Their exponent must not cost the next any digits.
            a[i] = given[i, 0]
            b[i] = given[i, 1]
            c[i] = given[i, 2]

    store(given)
    found = np.stack([x.to_numpy() for x in (a, b, c)], 1)
    assert found.tolist() == [as_shared(row, exp, fracs) for row in given.tolist()]


def test_storing_one_sharer_rescales_the_other():
    a, b = packed(quant.float(6, 9), quant.float(6, 9), shared=True, shape=2)

    @ti.kernel
    def change(n: int):
        a[0] = 1.0
        for _ in range(n):
            a[0] += 1.0
        b[0] = 0.5
        a[1] = 3.0
        a[n - 1] = 1.0  # The same cell, as it turns out.
        b[1] = 0.5

    change(2)
    assert (a.to_numpy().tolist(), b.to_numpy().tolist()) == ([3, 1], [0.5, 0.5])
    b[0] = 256
    assert (a[0], b[0]) == (4, 256)


def test_a_vector_may_have_a_type_for_each_component():
    v = ti.Vector.field(2, [quant.fixed(6, scale=0.25), quant.float(5, 4)])
    word = ti.BitpackedFields(16)
    word.place(v)
    ti.root.dense(ti.i, 3).place(word, offset=-1)
    v.fill(1.3)
    v[0] = [100, 100]
    v[1][0] = -2
    assert v.to_numpy().tolist() == [[1.25, 1.25], [7.75, 104], [-2, 1.25]]


# Words that iterations share.


@pytest.mark.parametrize(("bits", "count", "word"), [(1, 32, 32), (5, 3, 16), (7, 9, 64)])
def test_each_element_of_an_array_is_its_own(bits, count, word, init_each_width):
    x = ti.field(quant.int(bits))
    ti.root.dense(ti.ij, (3, 5)).quant_array(ti.j, count, word).place(x, offset=(-1, 7))

    @ti.kernel
    def count_up():
        for i, j in ti.ndrange((-1, 2), (7, 7 + 5 * count)):
            x[i, j] = i * 3 + j
        for i, j in x:
            x[i, j] += i

    count_up()
    assert x.to_numpy().tolist() == [
        [wrapped(i * 4 + j, bits, True) for j in range(7, 7 + 5 * count)] for i in range(-1, 2)
    ]


@pytest.mark.parametrize("word", [8, 16, 32, 64])
def test_no_update_is_lost_among_threads(word):
    ti.init(cpu_max_num_threads=4)
    x = ti.field(quant.int(word // 2, False))
    ti.root.dense(ti.i, 2).quant_array(ti.i, 2, word).place(x)
    n, f, top = packed(quant.int(20), quant.fixed(24, scale=0.25), quant.int(20), bits=64, shape=1)
    seen = ti.field(ti.i32, 200_003)

    @ti.kernel
    def contend():
        for i in seen:
            x[i % 3] += ti.u32(1)
            seen[ti.atomic_add(n[0], 1)] += 1
            f[0] -= 0.25
            ti.atomic_max(top[0], i)

    contend()
    assert x.to_numpy().tolist() == [k % 2 ** (word // 2) for k in (66_668, 66_668, 66_667, 0)]
    assert (n[0], f[0], top[0]) == (200_003, -200_003 / 4, 200_002)
    assert (seen.to_numpy() == 1).all()


def test_sums_of_fixed_numbers_saturate_and_keep_all_digits():
    small, fine = packed(quant.fixed(4, scale=1), quant.fixed(32, scale=1), bits=64, shape=1)

    @ti.kernel
    def add(number: float):
        small[0] += number
        fine[0] += number

    for number in (2**30, 1, -(2**30)):
        add(number)
    assert (small[0], fine[0]) == (-8, 1)


@pytest.mark.parametrize("kind", ["dense", "pointer"])
def test_the_game_of_life_in_bits(kind, init_each_width):
    old, new = (ti.field(quant.int(1, False)) for _ in range(2))
    blocks = getattr(ti.root, kind)(ti.ij, (5, 2))
    for x in (old, new):
        blocks.dense(ti.ij, (4, 1)).quant_array(ti.j, 32, 32).place(x)

    @ti.kernel
    def evolve(x: ti.template(), y: ti.template()):
        ti.loop_config(bit_vectorize=True)
        for i, j in x:
            count = ti.u32(0)
            for a, b in ti.static(ti.ndrange((-1, 2), (-1, 2))):
                count += x[i + a, j + b]
            y[i, j] = ti.cast((count == 3) | ((count == 4) & (x[i, j] == 1)), ti.u32)

    board = np.random.default_rng(0).integers(0, 2, (20, 64))
    start = ti.field(ti.u32, board.shape)
    start.from_numpy(board)
    old.copy_from(start)
    for x, y in [(old, new), (new, old)] * 2:
        evolve(x, y)
        padded = np.pad(board, 1)
        count = sum(padded[a : a + 20, b : b + 64] for a in range(3) for b in range(3))
        board = ((count == 3) | ((count == 4) & (board == 1))).astype(int)
    np.testing.assert_array_equal(old.to_numpy(), board)


def test_quantised_fields_in_sparse_trees():
    blocks = ti.root.pointer(ti.i, 4)
    a, b = packed(quant.int(5), quant.fixed(8, scale=0.5), parent=blocks.bitmasked(ti.i, 2))
    lists = blocks.dynamic(ti.j, 3)
    c, d = packed(quant.int(4), quant.int(4), bits=8, parent=lists)

    @ti.kernel
    def change():
        b[2] += 1.4
        ti.append(lists, 1, ti.Vector([9, 2]))
        ti.deactivate(blocks, 3)

    a[5], a[6] = 17, 1
    change()
    a.fill(-3)
    assert [x.tolist() for x in b.active_cells()] == [[[2], [5]], [1.5, 0]]
    assert a.to_numpy().tolist() == [0, 0, -3, 0, 0, -3, 0, 0]
    assert (c[1, 0], d[1, 0], len(c.active_cells()[0])) == (-7, 2, 1)


# Mistakes.


@pytest.mark.parametrize("in_array", [False, True])
@pytest.mark.parametrize("index", [[2, 116], [2, 99], [3, 109]])
def test_a_stray_index_is_reported_as_the_user_wrote_it(in_array, index):
    ti.init(debug=True)
    x = ti.field(quant.int(4), name="x")
    if in_array:
        ti.root.dense(ti.ij, (3, 2)).quant_array(ti.j, 8, 32).place(x, offset=(0, 100))
    else:
        word = ti.BitpackedFields(8)
        word.place(x)
        ti.root.dense(ti.ij, (3, 16)).place(word, offset=(0, 100))

    @ti.kernel
    def write(i: int, j: int):
        x[i, j] = 1

    @ti.kernel
    def read(i: int, j: int) -> int:
        return x[i, j]

    for kernel in (write, read):
        with pytest.raises(ti.TaichiAssertionError) as caught:
            kernel(*index)
        assert f"{index} is outside the field `x`, whose shape is (3, 16)" in str(caught.value)
    assert not x.to_numpy().any()


def add_after_placing():
    word = ti.BitpackedFields(32)
    ti.root.dense(ti.i, 2).place(word)
    word.place(ti.field(quant.int(4)))


def array_of(thing, count=4):
    return ti.root.dense(ti.i, 2).quant_array(ti.i, count, 32).place(thing)


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: quant.int(0), "from 1 to 64 bits"),
        (lambda: quant.int(2.5), "integer"),
        (lambda: quant.int(8, compute=ti.f32), "an integer type"),
        (lambda: quant.fixed(33), "from 1 to 32 bits"),
        (lambda: quant.fixed(8, compute=ti.i32), "a float type"),
        (lambda: quant.fixed(8, max_value=0), "scale must be positive"),
        (lambda: quant.fixed(8, max_value=math.inf), "within the range of f32"),
        (lambda: quant.fixed(8, scale=1e-50), "within the range of f32"),
        (lambda: quant.float(9, 8), "from 1 to 8 bits of exponent"),
        (lambda: quant.float(5, 1), "from 1 to 23 bits beside the sign"),
        (lambda: quant.float(5, 8, compute=ti.f64), "must compute in f32"),
        (lambda: ti.field(quant.int(4), 8), "must be placed in"),
        (lambda: ti.root.dense(ti.i, 2).place(ti.field(quant.int(4))), "must be placed in"),
        (lambda: ti.BitpackedFields(24), "8, 16, 32 or 64"),
        (lambda: ti.BitpackedFields(8).place(3), "has the type int"),
        (lambda: packed(quant.int(20), quant.float(5, 8)), "need 33 bits"),
        (lambda: packed(ti.i32), "only fields of"),
        (lambda: packed(quant.float(5, 8), quant.float(6, 8), shared=True), "one `exp`"),
        (add_after_placing, "in an SNode already"),
        (lambda: array_of(ti.field(quant.int(4)), 9), "need 36 bits"),
        (lambda: array_of(ti.field(quant.float(4, 4))), "one scalar field"),
        (lambda: array_of(ti.BitpackedFields(8)), "has the type BitpackedFields"),
        (lambda: array_of(ti.field(quant.int(4))).dense(ti.i, 2), "only have a field"),
    ],
)
def test_a_bad_declaration_says_what_is_wrong(declare, message):
    with pytest.raises((TypeError, ti.TaichiRuntimeError, ti.TaichiSyntaxError), match=message):
        declare()


def test_a_quantised_vector_is_read_with_a_run_time_index():
    q = ti.Vector.field(2, ti.types.quant.int(8))
    word = ti.BitpackedFields(max_num_bits=32)
    word.place(q)
    ti.root.dense(ti.i, 1).place(word)

    @ti.kernel
    def swap(k: int) -> int:
        q[0][k] = 5
        return q[0][k] * 10 + q[0][1 - k]

    assert swap(1) == 50
