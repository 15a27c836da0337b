import copy
import gc
import weakref

import numpy as np
import pytest
from PIL import Image
from taichi.lang.storage.copying import copy_into

import taichi as ti

SHAPE = (12, 40)


def placed_apart(length):
    field = ti.Vector.field(length, float)
    for k in range(length):
        ti.root.dense(ti.ij, SHAPE).place(field.get_scalar_field(k))
    return field


def placed_in(node, length):
    field = ti.Vector.field(length, float)
    node.place(ti.field(ti.u8), field, ti.field(ti.f64))
    return field


LAYOUTS = {
    "default": lambda n: ti.Vector.field(n, float, SHAPE),
    "aos": lambda n: ti.Vector.field(n, float, SHAPE, layout=ti.Layout.AOS),
    "soa": lambda n: ti.Vector.field(n, float, SHAPE, layout=ti.Layout.SOA),
    "transposed": lambda n: ti.Vector.field(n, float, SHAPE, order="ji"),
    "blocked": lambda n: placed_in(ti.root.dense(ti.ij, (3, 5)).dense(ti.ij, (4, 8)), n),
    "columns": lambda n: placed_in(ti.root.dense(ti.j, 40).dense(ti.i, 12), n),
    "apart": placed_apart,
}


@pytest.mark.parametrize("length", [3, 7])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_python_numpy_and_kernels_see_the_same_elements(layout, length, init_each_width):
    x = LAYOUTS[layout](length)
    expected = np.arange(12 * 40 * length, dtype=np.float32).reshape(*SHAPE, length)
    x.from_numpy(expected)
    x[3, 9][1] = expected[3, 9, 1] = -1
    x[4, 0] = expected[4, 0] = [5] * length

    @ti.kernel
    def change():
        for i, j in x:
            x[i, j] *= 2
            x[i, j][j % length] += i

    change()
    expected *= 2
    expected[:, np.arange(40), np.arange(40) % length] += np.arange(12)[:, None]
    np.testing.assert_array_equal(x.to_numpy(), expected)
    np.testing.assert_array_equal(x.get_scalar_field(2).to_numpy(), expected[..., 2])
    assert x[11, 39].to_list() == expected[11, 39].tolist()


def test_large_copies_convert_and_transpose():
    x = ti.Matrix.field(3, 3, ti.i32, (500, 301))
    values = np.random.default_rng(0).uniform(-100, 100, (500, 301, 3, 3))
    x.from_numpy(values)
    np.testing.assert_array_equal(x.to_numpy(), values.astype(np.int32))
    x.fill(np.eye(3))
    assert (x.to_numpy() == np.eye(3)).all()


VIEWS = {
    "compact": lambda a: a,
    "window": lambda a: a[1:-1, 2:-3],
    "reversed": lambda a: a[::-1, ::-2],
    "transposed": lambda a: a.swapaxes(0, 1),
    "components reversed": lambda a: a[..., ::-1],
    "empty": lambda a: a[:0],
}


@pytest.mark.parametrize("view", VIEWS)
def test_a_numpy_view_is_written_in_place(view, init_each_width):
    @ti.kernel
    def label(a: ti.types.ndarray(ti.math.ivec3)):
        for i, j in a:
            a[i, j] += [i, j, a[i, j].x]

    actual = np.arange(9 * 41 * 3, dtype=np.int32).reshape(9, 41, 3)
    expected = actual.copy()
    part = VIEWS[view](expected)
    part += np.stack([*np.indices(part.shape[:2]), part[..., 0]], -1)
    label(VIEWS[view](actual))
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.only_on("cpu")
def test_overlapping_arrays_run_in_order():
    @ti.kernel
    def carry(source: ti.types.ndarray(), target: ti.types.ndarray()):
        for i in source:
            target[i] = source[i] + 1

    a = np.zeros(100, np.int32)
    carry(np.zeros(99, np.int32), np.zeros(99, np.int32))
    carry(a[:-1], a[1:])
    assert a.tolist() == list(range(100))


def test_offsets():
    x = ti.field(int, (3, 4), offset=(-1, 10))

    @ti.kernel
    def label():
        for i, j in x:
            x[i, j] = 100 * i + j

    label()
    assert [x[-1, 10], x[1, 13]] == [-90, 113]
    with pytest.raises(IndexError, match="offset"):
        x[0, 0]


def test_struct_fields_and_ndarrays():
    @ti.dataclass
    class Body:
        position: ti.math.vec2
        charge: ti.i8

        @ti.func
        def push(self, by):
            self.position += by * self.charge

    @ti.kernel
    def push_array(bodies: ti.types.ndarray()):
        for i in bodies:
            bodies[i].push(i)

    @ti.kernel
    def push_field(bodies: ti.template()):
        for i in bodies:
            bodies[i].push(i)

    for bodies, push in [
        (ti.ndarray(Body, 20), push_array),
        (Body.field(20), push_field),
        (Body.field(20, layout=ti.Layout.AOS), push_field),
    ]:
        bodies.fill(1)
        bodies[3].charge = -2
        bodies[4] = Body([0, 0.5], 3)
        push(bodies)
        assert bodies[3].to_dict() == {"position": [-5, -5], "charge": -2}
        assert bodies.to_numpy()["position"][4].tolist() == [12, 12.5]


def test_no_kernel_keeps_a_field_alive():
    @ti.kernel
    def paint(x: ti.template()):
        x.fill(2)

    x = ti.field(float, 100)
    paint(x)
    assert x[99] == 2
    field, memory = weakref.ref(x), weakref.ref(x._layout.allocation)
    gc.disable()
    del x
    gc.enable()
    assert field() is None
    assert memory() is None
    assert not paint._table


def test_a_kernel_follows_a_name_to_its_new_field_once_the_old_one_is_gone():
    @ti.data_oriented
    class Grid:
        @ti.kernel
        def size(self) -> int:
            count = 0
            for i in self.cells:
                count += 1 + self.cells[i]
            return count

    grid = Grid()
    for n in (3, 50):
        grid.cells = ti.field(int, n)
        assert grid.size() == n


def test_storage_is_refused_once_it_is_gone():
    builder, x, array = ti.FieldsBuilder(), ti.field(int), ti.ndarray(int, 4)
    builder.dense(ti.i, 8).place(x)
    tree = builder.finalize()

    @ti.kernel
    def touch(a: ti.types.ndarray()):
        x[0] = a[0]

    touch(array)
    tree.destroy()
    with pytest.raises(ti.TaichiCompilationError, match="destroyed"):
        touch(array)
    ti.init()
    for use in (lambda: array[0], array.to_numpy, lambda: touch(array)):
        with pytest.raises(ti.TaichiRuntimeError, match=r"ti\.init"):
            use()


def test_a_deep_copy_of_an_ndarray_is_its_own():
    first = ti.Vector.ndarray(2, int, 3)
    first[1] = [4, 5]
    second = copy.deepcopy(first)
    first.fill(0)
    assert second.to_numpy().tolist() == [[0, 0], [4, 5], [0, 0]]


def test_a_field_beyond_memory_is_refused():
    with pytest.raises(ti.TaichiRuntimeError, match="not enough memory"):
        ti.field(ti.f64, (2**30,) * 3)[0, 0, 0] = 1


@pytest.mark.only_on("cpu")
def test_more_than_2_to_the_31_cells():
    x = ti.field(ti.u8, (65_536, 40_000))  # Pages that are never touched cost nothing.

    @ti.kernel
    def mark_last_row():
        for j in range(40_000):
            x[65_535, j] = ti.u8(j % 251)

    mark_last_row()
    assert [x[65_535, 39_999], x[0, 39_999]] == [39_999 % 251, 0]


def test_sorting_and_prefix_sums():
    keys, values = ti.field(int, 5, offset=-2), ti.Vector.field(2, float, 5)
    keys.from_numpy(np.array([3, 1, 2, 1, 0]))
    values.from_numpy(np.arange(10).reshape(5, 2))
    ti.algorithms.parallel_sort(keys, values)
    ti.algorithms.PrefixSumExecutor(4).run(keys)
    assert keys.to_numpy().tolist() == [0, 1, 2, 4, 3]
    assert values.to_numpy()[:, 0].tolist() == [8, 2, 6, 4, 0]


def test_an_image_keeps_its_pixels_and_has_y_upwards(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (4, 3, 3), np.uint8)
    ti.tools.imwrite(pixels, tmp_path / "picture.png")
    np.testing.assert_array_equal(ti.tools.imread(tmp_path / "picture.png"), pixels)
    with Image.open(tmp_path / "picture.png") as image:
        assert image.getpixel((1, 0)) == tuple(pixels[1, 2])
    np.testing.assert_array_equal(ti.tools.imresize(pixels, 8, 6)[::2, 1::2], pixels)


@pytest.mark.parametrize("node", ["dense", "pointer"])
def test_a_write_to_a_row_of_an_element_reaches_the_field(node):
    m, v = ti.Matrix.field(2, 2, ti.i32), ti.Vector.field(2, ti.i32)
    getattr(ti.root, node)(ti.i, 4).place(m, v)
    m[3][1, :][0] = 5
    m[3][0, 1] = 7
    assert m[3].to_list() == [[0, 7], [5, 0]]
    assert isinstance(v[0], ti.Vector)


def test_a_large_field_is_filled_with_a_vector():
    v = ti.Vector.field(3, ti.i16, (301, 307))
    v.fill([1, 2, 3])
    assert (v.to_numpy() == [1, 2, 3]).all()


def test_a_shape_is_not_taken_for_the_methods_of_a_struct_field():
    for shape in (4, 4), (), 4:
        with pytest.raises(ti.TaichiSyntaxError, match="`shape=`"):
            ti.Struct.field({"a": float}, shape)
    assert ti.Struct.field({"a": float}, {}, (4, 4)).shape == (4, 4)


def test_a_struct_field_of_integers_has_no_derivatives():
    counts = ti.Struct.field({"a": int}, shape=2)
    assert counts.grad is None and counts.dual is None


def test_a_large_copy_raises_whichever_thread_fails():
    ti.init(cpu_max_num_threads=2)
    source = np.zeros(1 << 20, object)
    source[-1] = "no number"
    with pytest.raises(ValueError, match="no number"):
        copy_into(np.zeros(source.shape), source)


def test_a_builder_and_a_struct_field_take_taichis_keywords():
    pairs, builder = ti.Struct.field({"a": int}), ti.FieldsBuilder()
    builder.dense(indices=ti.i, dimensions=2).place(pairs)
    builder.finalize()
    pairs.from_numpy(array_dict={"a": np.array([3, 4])})
    assert pairs[1].a == 4
    assert ti.ndrange((1, 3), *pairs.shape).dimensions == [2, 2]


def test_a_scalar_field_is_copied_to_each_component():
    vectors, scalars = ti.Vector.field(2, int, 2), ti.field(int, 2)
    scalars.from_numpy(np.array([1, 2]))
    vectors.copy_from(scalars)
    assert vectors.to_numpy().tolist() == [[1, 1], [2, 2]]


def test_a_sort_and_a_prefix_sum_activate_the_cells_that_they_change():
    keys, values = ti.field(int), ti.Struct.field({"pair": ti.math.ivec2})
    ti.root.pointer(ti.i, 4).dense(ti.i, 2).place(keys, offset=-4)
    ti.root.bitmasked(ti.i, 8).place(values)
    for k, key in enumerate([3, -1, 2]):
        keys[k - 4], values.pair[k] = key, [k + 1, key]
    ti.algorithms.parallel_sort(keys, values)
    assert keys.to_numpy().tolist() == [-1, 0, 0, 0, 0, 0, 2, 3]
    assert values.pair.to_numpy()[:, 0].tolist() == [2, 0, 0, 0, 0, 0, 3, 1]
    ti.algorithms.PrefixSumExecutor(8).run(keys)
    assert keys.to_numpy().tolist() == [-1] * 6 + [1, 4]
    with pytest.raises(ti.TaichiTypeError, match="scalars"):
        ti.algorithms.parallel_sort(values.pair)


@pytest.mark.parametrize("kind", ["dense", "pointer"])
def test_an_element_that_python_holds_stays_its_fields(kind):
    x = ti.Matrix.field(2, 2, int)
    getattr(ti.root, kind)(ti.i, 4).place(x)

    @ti.kernel
    def bump():
        x[1] += 10

    index = ti.Vector([1])
    first, second, row = x[index], x[1], x[1][1, :]
    kept, index[0] = copy.deepcopy(first), 2
    first[0, 0], second[0, 1] = 1, 2
    bump()
    row[0] = 3

    @ti.kernel
    def corner() -> int:
        return second[1, 0]

    assert corner() == 3
    assert first.to_list() == second.to_list() == x.to_numpy()[1].tolist() == [[11, 12], [3, 10]]
    assert (row.sum(), kept.sum()) == (13, 0)
    ti.reset()
    assert first[0, 1] == 12


def test_a_sort_leaves_the_values_beyond_its_keys():
    keys, values = ti.field(int, 3), ti.field(int, 5)
    keys.from_numpy(-np.arange(3))
    values.from_numpy(np.arange(5))
    ti.algorithms.parallel_sort(keys, values)
    assert values.to_numpy().tolist() == [2, 1, 0, 3, 4]


def test_huge_integers_in_a_list_keep_their_digits():
    seeds, numbers = ti.Vector.field(2, ti.u64, 2), [2**63 + 12345, 1]
    seeds[0], seeds[1] = numbers, ti.Vector(numbers)
    assert seeds.to_numpy().tolist() == [numbers, numbers]


def test_members_can_be_swapped_through_their_views():
    pairs = ti.Struct.field({"a": ti.math.ivec2, "b": ti.math.ivec2}, shape=1)
    pairs[0] = {"a": [1, 1], "b": [2, 2]}
    swaps = [
        lambda: pairs.__setitem__(0, {"a": pairs[0].b, "b": pairs[0].a}),
        lambda: pairs.fill({"a": pairs[0].b, "b": pairs[0].a}),
        lambda: pairs.from_numpy({"a": np.asarray(pairs.b), "b": np.asarray(pairs.a)}),
    ]
    for swap, expected in zip(swaps, [(2, 1), (1, 2), (2, 1)], strict=True):
        swap()
        assert (pairs[0].a.x, pairs[0].b.x) == expected
