import gc
import weakref

import numpy as np
import pytest
from random_trees.compare import check

import taichi as ti


@pytest.mark.parametrize("seed", range(20))
def test_random_trees_behave_as_dicts(seed, arch):
    check(seed, arch)


def active(field):
    indices, values = field.active_cells()
    return dict(zip(map(tuple, indices.tolist()), values.tolist(), strict=True))


def placed(node, dtype=ti.i32, **options):
    field = ti.field(dtype, name="x")
    node.place(field, **options)
    return field


def heap_bytes(node):
    """Those handed out, and those among them that wait to be used again."""
    return node._top._memory.count_bytes()


# Activation.


def test_a_write_that_changes_nothing_still_activates():
    x = placed(ti.root.pointer(ti.i, 8))

    @ti.kernel
    def touch(never: int):
        x[0] = x[0]
        x[1] += 0
        x[2] *= 1
        ti.atomic_max(x[3], -1)
        for _ in range(never):
            x[4] += 1

    touch(0)
    assert active(x) == {(k,): 0 for k in range(4)}


def test_fill_and_from_numpy_write_active_cells_and_copy_from_all():
    x = placed(ti.root.pointer(ti.i, 3).dense(ti.i, 2), offset=-2)
    x[0] = 1
    x.fill(7)
    assert x.to_numpy().tolist() == [0, 0, 7, 7, 0, 0]
    x.from_numpy(np.arange(6))
    assert active(x) == {(0,): 2, (1,): 3}
    y = placed(ti.root.pointer(ti.i, 6))
    y.copy_from(x)
    assert active(y) == {(k,): number for k, number in enumerate([0, 0, 2, 3, 0, 0])}


def test_a_hash_node_spans_all_indices():
    x = placed(ti.root.hash(ti.ijk, 2**30).bitmasked(ti.i, 1), offset=(-(2**29),) * 3)
    corners = {(-(2**29), 0, 2**29 - 1): 1, (0, 0, 0): 2, (2**29 - 1,) * 3: 3}
    for index, number in corners.items():
        x[index] = number
    assert active(x) == corners
    assert x[0, 0, 1] == 0


@pytest.mark.parametrize(
    ("dtype", "index"),
    [(ti.i64, 2**32 + 1), (ti.u64, 2**64 - 1), (ti.u32, 2**32 - 1), (ti.i32, -(2**31))],
)
@pytest.mark.parametrize("kind", ["pointer", "hash", "bitmasked", "dynamic"])
def test_a_far_index_does_not_wrap_into_the_tree(kind, dtype, index):
    node = getattr(ti.root, kind)(ti.i, 4)
    x = placed(node.dense(ti.i, 3))
    x[1] = x[4] = x[11] = 5

    @ti.kernel
    def look(i: dtype) -> int:
        return x[i] + ti.is_active(node, i)

    assert (look(index), look(1)) == (0, 6)


def test_structs_are_appended_whole():
    pair = ti.types.struct(key=ti.u8, at=ti.math.vec2)
    pairs = pair.field()
    ti.root.dense(ti.i, 2).dynamic(ti.j, 9).place(pairs, offset=(5, 0))

    @ti.kernel
    def add() -> int:
        pairs[6].append(pair(1, ti.math.vec2(2, 3)))
        return pairs[6].append(pair(4, ti.math.vec2(5, 6))) * 10 + pairs[6].length()

    assert add() == 12
    indices, members = pairs.active_cells()
    assert indices.tolist() == [[6, 0], [6, 1]]
    assert (members["key"].tolist(), members["at"].tolist()) == ([1, 4], [[2, 3], [5, 6]])


def test_loops_that_need_an_order_get_it():
    x = placed(ti.root.pointer(ti.i, 4).bitmasked(ti.i, 3))
    x[7], x[1], x[4] = 3, 1, 2

    @ti.kernel
    def digits() -> int:
        number = 0
        for i in x:
            number = number * 10 + x[i]
        return number

    @ti.kernel
    def find(wanted: int) -> int:
        for i in x:
            if x[i] >= wanted:
                return i
        return -1

    assert (digits(), find(2), find(4)) == (123, 4, -1)


@pytest.mark.only_on("cpu", "cuda")
def test_a_recursive_function_grows_and_prunes_a_tree():
    cells = ti.root.pointer(ti.i, 16).pointer(ti.i, 4)
    x = placed(cells)

    @ti.real_func
    def grow(k: int):
        if k < 64:
            x[k] = x[k // 2] + 1
            grow(2 * k)
            grow(2 * k + 1)

    @ti.real_func
    def prune(k: int) -> int:
        total = 0
        if ti.is_active(cells, k):
            total = x[k] + prune(2 * k) + prune(2 * k + 1)
            ti.deactivate(cells, k)
        return total

    @ti.kernel
    def run() -> ti.math.ivec4:
        before = x[2]
        grow(1)
        between = x[2]
        return [before, between, prune(2), x[2]]

    for _ in range(2):
        assert run().to_list() == [0, 2, sum(n * 2 ** (n - 2) for n in range(2, 7)), 0]
    assert active(x) == {(k,): k.bit_length() for k in range(64) if k == 1 or bin(k)[2:4] == "11"}


# no_activate.


@pytest.mark.parametrize("kind", ["pointer", "hash", "bitmasked"])
def test_no_activate_drops_writes_to_inactive_cells(kind, init_each_width):
    node = getattr(ti.root, kind)(ti.i, 5)
    x = placed(node.dense(ti.i, 8))
    x[9] = 0

    @ti.kernel
    def write() -> int:
        ti.no_activate(node)
        for i in range(40):
            x[i] += i
        x[0] = 5
        return x[0]

    assert write() == 0
    assert active(x) == {(k,): k for k in range(8, 16)}


def test_no_activate_on_a_field_or_dense_node_changes_nothing():
    block = ti.root.pointer(ti.i, 4).dense(ti.i, 1)
    x = placed(block)

    @ti.kernel
    def write():
        ti.no_activate(x, block)
        x[2] = 1

    write()
    assert active(x) == {(2,): 1}


def test_no_activate_leaves_activate_and_append_working():
    top = ti.root.pointer(ti.i, 4)
    lists = top.dynamic(ti.j, 4)
    x, y = placed(top.pointer(ti.i, 1)), placed(lists)

    @ti.kernel
    def write(k: int):
        ti.no_activate(top, lists)
        x[k] += 1
        y[k].append(1)
        ti.activate(top, k)
        x[k] += 2
        y[k].append(2)
        y[k, 3] = 3

    write(1)
    assert (active(x), active(y)) == ({(1,): 2}, {(1, 0): 2})


@pytest.mark.only_on("cpu")
def test_a_write_under_no_activate_sees_what_earlier_iterations_activated(init_each_width):
    node = ti.root.pointer(ti.i, 8)
    x = placed(node.dense(ti.i, 8))

    @ti.kernel
    def write():
        ti.no_activate(node)
        for i in range(64):
            x[i] = 1
            ti.activate(node, i // 8)

    write()
    assert x.to_numpy().tolist() == [0, 1, 1, 1, 1, 1, 1, 1] * 8


# Threads.


@pytest.mark.parametrize("kind", ["pointer", "hash", "bitmasked", "dynamic"])
def test_threads_that_race_to_activate_lose_no_update(kind):
    ti.init(cpu_max_num_threads=4)
    top = getattr(ti.root, kind)(ti.i, 64)
    leaves = top.pointer(ti.i, 16).bitmasked(ti.i, 4)
    count, most = placed(leaves), placed(leaves)

    @ti.kernel
    def race():
        for k in range(4096 * 32):
            count[k % 4096] += 1
            ti.atomic_max(most[k % 4096], k)

    for _ in range(30):
        race()
        assert (count.to_numpy() == 32).all()
        assert (most.to_numpy() == np.arange(4096) + 4096 * 31).all()
        assert len(count.active_cells()[0]) == 4096
        top.deactivate_all()


def test_threads_that_race_to_append_lose_no_element():
    ti.init(cpu_max_num_threads=4)
    top = ti.root.pointer(ti.i, 3)
    x = placed(top.dynamic(ti.j, 40_000, chunk_size=4))

    @ti.kernel
    def race():
        for k in range(120_000):
            x[k % 3].append(k)

    for _ in range(10):
        race()
        assert (np.sort(x.to_numpy()) == np.arange(120_000).reshape(-1, 3).T).all()
        top.deactivate_all()


@pytest.mark.parametrize("kind", ["pointer", "hash"])
def test_threads_that_race_to_deactivate_free_each_block_once(kind):
    ti.init(cpu_max_num_threads=4)
    top = getattr(ti.root, kind)(ti.i, 512)
    x = placed(top.pointer(ti.i, 2))

    @ti.kernel
    def race():
        for k in range(512 * 128):
            ti.deactivate(top, k % 512)
        for k in range(1024):
            x[k] += k + 1

    for _ in range(30):
        race()
        assert (x.to_numpy() == np.arange(1024) + 1).all()


# Memory.


def nested_pointers():
    top = ti.root.pointer(ti.i, 1024)
    return top, top.pointer(ti.i, 4).pointer(ti.i, 2).dense(ti.i, 8)


def pointers_in_bitmasked():
    top = ti.root.bitmasked(ti.i, 1024)
    return top, top.pointer(ti.i, 8).dense(ti.i, 8)


def inner_pointers():
    inner = ti.root.dense(ti.i, 8).pointer(ti.i, 128)
    return inner, inner.dense(ti.i, 64)


def hashed():
    top = ti.root.hash(ti.i, 2**20)
    return top, top.pointer(ti.i, 8).dense(ti.i, 8)


@pytest.mark.only_on("cpu")
@pytest.mark.parametrize("make", [nested_pointers, pointers_in_bitmasked, inner_pointers, hashed])
def test_a_moving_region_keeps_memory_flat(make):
    ti.init(cpu_max_num_threads=1)  # Else a lost race may cost a block.
    node, leaves = make()
    x = placed(leaves)
    last = 2**20 if make is hashed else 1024

    @ti.kernel
    def move(step: int) -> int:
        for k in node:
            ti.deactivate(node, k)
        for k in range(128):
            x[(step * 64 + k) % (last * 64)] += 1
        total = 0
        for k in x:
            total += x[k]
        return total

    sizes = set()
    for step in range(10_000):
        assert move(step) == 128
        sizes.add(heap_bytes(node))
    assert len(sizes) == 1
    assert sizes.pop()[1] == 0


@pytest.mark.only_on("cpu")
def test_lists_that_are_emptied_keep_memory_flat():
    ti.init(cpu_max_num_threads=1)
    lists = ti.root.dense(ti.i, 100).dynamic(ti.j, 1000, chunk_size=16)
    x = placed(lists)

    @ti.kernel
    def move(step: int) -> int:
        x[(step - 1) % 100].deactivate()
        for _ in range(50):
            x[step % 100].append(1)
        total = 0
        for i, j in x:
            total += x[i, j]
        return total

    sizes = set()
    for step in range(10_000):
        assert move(step) == 50
        sizes.add(heap_bytes(lists))
    assert len(sizes) == 1


def test_deactivate_all_on_an_inner_node_frees_its_blocks():
    top = ti.root.pointer(ti.i, 2)
    inner = top.pointer(ti.i, 500)
    x, beside = placed(inner), placed(top)
    beside[0] = beside[1] = 3
    empty = heap_bytes(top)[0]
    for step in range(1000):
        x[step] = 1
        inner.deactivate_all()
    assert heap_bytes(top) == (empty + 64, 64)
    assert (active(x), active(beside)) == ({}, {(0,): 3, (1,): 3})


def test_one_loop_may_refill_a_small_tree_many_times(not_on_old_lavapipe):
    scratch = placed(ti.root.dense(ti.i, 8).dynamic(ti.j, 16))

    @ti.kernel
    def refill() -> int:
        total = 0
        for i in range(8):
            for _ in range(20_000):
                scratch[i].append(2)
                total += scratch[i, 0] + scratch[i].length()
                scratch[i].deactivate()
        return total

    assert refill() == 3 * 160_000


def test_a_tree_is_freed_with_its_last_user(tmp_path):
    node = ti.root.pointer(ti.i, 4)
    x = placed(node)
    x[1] = x[0] + x.to_numpy().sum()
    node.save(tmp_path / "tree")
    alive = weakref.ref(node)
    del x, node
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize("how", ["destroy", "init"])
def test_a_tree_that_is_gone_raises_in_the_users_terms(how, tmp_path):
    builder = ti.FieldsBuilder()
    node = builder.pointer(ti.i, 4)
    x = placed(node)
    tree = builder.finalize()

    @ti.kernel
    def wake():
        ti.activate(node, 1)

    wake()
    assert active(x) == {(1,): 0}
    tree.destroy() if how == "destroy" else ti.init()
    with pytest.raises(ti.TaichiCompilationError, match=r"(?s)ti\.activate.*any more"):
        wake()
    for use in (lambda: x[1], x.to_numpy, x.active_cells, lambda: node.save(tmp_path / "tree")):
        with pytest.raises(ti.TaichiRuntimeError, match=r"^This \w+ cannot be used any more"):
            use()
    ti.deactivate_all_snodes()


def test_the_memory_report_counts_cells_and_bytes(capsys):
    blocks = ti.root.pointer(ti.ij, 100)
    x = placed(blocks.dense(ti.ij, 512))
    x[0, 0] = x[600, 0] = x[0, 600] = 1

    @ti.kernel
    def drop():
        ti.deactivate(blocks, [0, 0])

    drop()
    ti.profiler.print_memory_profiler_info()
    report = capsys.readouterr().out
    assert "pointer [100, 100]: 2.038 MiB in use, and 1.000 MiB kept for reuse" in report
    assert "pointer [100, 100]: 2 of 10,000 cells active" in report


@pytest.mark.parametrize(("shape", "index"), [((4, 5), (1, 2)), (20, 7)])
def test_a_sparse_grid_tells_its_usage(shape, index):
    grid = ti.sparse.grid({"mass": ti.f32, "at": ti.math.vec2}, shape)
    assert ti.sparse.usage(grid) == 0
    grid[index].mass = 2
    assert (ti.sparse.usage(grid), grid[index].mass) == (1 / 20, 2)
    ti.deactivate_all_snodes()
    assert (ti.sparse.usage(grid), grid[index].mass) == (0, 0)


# Mistakes.


@pytest.mark.parametrize("kind", ["pointer", "hash", "bitmasked", "dynamic"])
@pytest.mark.parametrize(("i", "j"), [(12, 0), (-1, 0), (3, 2)])
def test_an_index_outside_the_tree_raises_and_activates_nothing(kind, i, j):
    x = placed(getattr(ti.root, kind)(ti.i, 4).dense(ti.ij, (3, 2)))

    @ti.kernel
    def write(i: int, j: int):
        x[i, j] += 1

    with pytest.raises(ti.TaichiAssertionError) as caught:
        write(i, j)
        ti.sync()
    assert "x[i, j] += 1" in str(caught.value)
    assert f"[{i}, {j}] is outside the field `x`, whose shape is (12, 2)" in str(caught.value)
    assert active(x) == {}
    write(11, 1)
    assert x.to_numpy().sum() == x[11, 1] == 1


def test_node_operations_outside_the_tree_raise():
    top = ti.root.pointer(ti.i, 4)
    x = placed(top.dynamic(ti.j, 4))

    @ti.kernel
    def stray(which: int, i: int):
        if which == 0:
            ti.activate(top, i)
        elif which == 1:
            ti.deactivate(top, i)
        else:
            x[i].append(1)

    for which, line in enumerate([r"ti\.activate", r"ti\.deactivate", "append"]):
        with pytest.raises(ti.TaichiAssertionError, match=rf"(?s){line}.*\[4\] is outside"):
            stray(which, 4)
            ti.sync()
    assert active(x) == {}


def test_a_full_list_raises_and_keeps_what_it_has():
    ti.init(cpu_max_num_threads=4)
    x = placed(ti.root.dense(ti.i, 3).dynamic(ti.j, 37, chunk_size=8))

    @ti.kernel
    def add(i: int, count: int) -> int:
        for _ in range(count):
            x[i].append(i + 1)
        return x[i].length()

    add(2, 1)
    with pytest.raises(ti.TaichiAssertionError, match=r"(?s)x\[i\]\.append.*The list is full"):
        add(1, 100_000)
    assert add(1, 0) == 37
    assert active(x) == {(1, j): 2 for j in range(37)} | {(2, 0): 3}


@pytest.mark.only_on("cpu")
@pytest.mark.parametrize("kind", ["pointer", "hash", "dynamic"])
def test_running_out_of_memory_raises_and_corrupts_nothing(kind, run_python):
    printed = run_python(f"""
        import resource
        import taichi as ti

        ti.init(cpu_max_num_threads=2)
        x = ti.field(ti.i32)
        top = ti.root.{kind}(ti.i, 8192)
        top.dense(ti.i, 2**17).place(x)

        @ti.kernel
        def grow(count: int):
            for k in range(count):
                x[k << 17] = k + 1

        @ti.kernel
        def survey() -> ti.math.ivec2:
            cells, wrong = 0, 0
            for k in range(8192):
                cells += ti.is_active(top, k)
                wrong += x[k << 17] != ti.is_active(top, k) * (k + 1) or x[(k << 17) + 1] != 0
            return [cells, wrong]

        @ti.kernel
        def drop():
            for k in range(8192):
                ti.deactivate(top, k)

        with open("/proc/self/statm") as file:
            used = int(file.read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**29, used + 2**29))
        try:
            grow(8192)
        except ti.TaichiAssertionError as error:
            print(error)
        cells, wrong = survey()
        assert 0 < cells < 8192 and wrong == 0, (cells, wrong)
        try:
            x[2**30 - 1] = 1
        except ti.TaichiRuntimeError as error:
            print("Python:", error)
        drop()
        grow(20)
        print("Afterwards:", *survey())
    """)
    assert "x[k << 17] = k + 1" in printed
    assert "Python: There is no memory left" in printed
    assert "Afterwards: 20 0" in printed


@pytest.mark.only_on("cpu")
def test_many_threads_add_to_a_tree_under_a_limit_on_address_space(run_python):
    printed = run_python("""
        import resource
        import taichi as ti

        ti.init(cpu_max_num_threads=16)
        x, dense = ti.field(ti.f32), ti.field(ti.f32, 4096)
        ti.root.pointer(ti.i, 64).dense(ti.i, 64).place(x)

        @ti.kernel
        def scatter(target: ti.template()):
            for i in range(4096 * 1000):
                target[i * 7 % 4096] += 1

        scatter(dense)  # The threads get their stacks.
        with open("/proc/self/statm") as file:
            used = int(file.read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**31, used + 2**31))
        scatter(x)
        scatter(x)
        print(set(x.to_numpy().tolist()))
    """)
    assert "{2000.0}" in printed


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: ti.root.dense(ti.i, 2).hash(ti.i, 2), "must be a child of"),
        (lambda: ti.root.dense(ti.i, 2).dynamic(ti.i, 2), "which no node above it has"),
        (lambda: ti.root.dynamic(ti.ij, 2), "takes one axis"),
        (lambda: ti.root.pointer([], 2), "needs an axis"),
        (lambda: ti.root.pointer(ti.i, 2**20).pointer(ti.i, 2**20), "is not a shape"),
        (lambda: placed(ti.root.pointer(ti.i, 2).dense(ti.i, 2**29))[0], "the most is 2"),
        (lambda: placed(ti.root.bitmasked(ti.i, 1).dense(ti.ij, 2**16), ti.u8)[0, 0], "most is 2"),
        (lambda: placed(ti.root.pointer(ti.ijk, 2**20))[0, 0, 0], "or a `hash` node"),
    ],
)
def test_a_bad_tree_says_what_is_wrong(declare, message):
    with pytest.raises(ti.TaichiRuntimeError, match=message):
        declare()


def test_a_loop_over_a_hash_node_must_be_outermost():
    x = placed(ti.root.hash(ti.i, 100))

    @ti.kernel
    def nested():
        for _ in range(2):
            for i in x:
                x[i] = 1

    with pytest.raises(ti.TaichiSyntaxError, match="cannot lie in another loop"):
        nested()


@pytest.mark.only_on("cpu")
def test_a_serial_loop_reuses_the_blocks_that_the_last_one_freed():
    x, block = ti.field(int), ti.root.pointer(ti.i, 1)
    block.dense(ti.i, 1 << 18).place(x)

    @ti.kernel
    def refill() -> int:
        total = 0
        for _ in ti.static(range(2)):
            ti.loop_config(serialize=True)
            for step in range(400):
                x[0] += step
                total += x[0]
                ti.deactivate(block, 0)
        return total

    assert refill() == 2 * sum(range(400))
