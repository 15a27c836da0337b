"""What only CUDA has. These pass on a GPU as on the test double."""

import re

import numpy as np
import pytest
from taichi.graph import Arg, ArgKind, GraphBuilder

import taichi as ti

pytestmark = pytest.mark.only_on("cuda")

ALL = 0xFFFFFFFF
LANES = np.arange(32)
warp, block = ti.simt.warp, ti.simt.block


def in_each_thread(function, threads=32, dtype=ti.i64):
    out = ti.field(dtype, threads)

    @ti.kernel
    def run():
        ti.loop_config(block_dim=threads)
        for i in out:
            out[i] = function(i)

    run()
    return out.to_numpy().tolist()


def bits(lanes):
    return sum(1 << int(lane) for lane in lanes)


def test_shuffles_read_other_lanes_and_their_own_beyond_the_edge():
    @ti.func
    def shuffled(i):
        return (
            warp.shfl_sync_i32(ti.u32(ALL), i, 31 - i)
            + 100 * warp.shfl_up_i32(ti.u32(ALL), i, 3)
            + 100**2 * ti.i32(warp.shfl_down_f32(ti.u32(ALL), i, 5))
            + 100**3 * warp.shfl_xor_i32(ti.u32(ALL), i, 6)
        )

    up, down = np.where(LANES < 3, LANES, LANES - 3), np.where(LANES > 26, LANES, LANES + 5)
    expected = 31 - LANES + 100 * up + 100**2 * down + 100**3 * (LANES ^ 6)
    assert in_each_thread(shuffled) == expected.tolist()


def test_the_halves_of_a_warp_vote_apart():
    @ti.func
    def vote(i):
        result = 0
        if i < 16:
            result = warp.any_nonzero(ti.u32(0xFFFF), i == 20)
        else:
            result = 2 * warp.all_nonzero(ti.u32(0xFFFF0000), i >= 16)
        return result

    assert in_each_thread(vote) == [0] * 16 + [2] * 16


def test_ballots_and_matches_name_lanes():
    @ti.func
    def ballot(i):
        return warp.ballot(i % 3 == 0)

    @ti.func
    def match(i):
        return warp.match_any(ti.u32(ALL), ti.i64(i % 5) << 40)

    assert in_each_thread(ballot) == [bits(LANES[::3])] * 32
    assert in_each_thread(match) == [bits(LANES[lane % 5 :: 5]) for lane in LANES]


def test_a_warp_that_is_not_full_sums_only_its_threads():
    @ti.func
    def running_sum(i):
        return ti.simt.subgroup.inclusive_add(ti.i64(i) << 33)

    expected = [*np.cumsum(LANES), *np.cumsum(np.arange(32, 43))]
    assert in_each_thread(running_sum, 43) == [int(total) << 33 for total in expected]


def test_a_subgroup_waits_for_lanes_that_have_fallen_behind():
    @ti.func
    def late(i):
        x = ti.u32(i)
        for _ in range(5000 * (i % 2)):
            x = x * x + 1
        return ti.simt.subgroup.reduce_add(1 + (x == 12345))

    @ti.func
    def counts(i):
        result = late(i)
        if i >= 8:
            for k in range(i // 16 + 1):
                result += 100 ** (k + 1) * late(i)
        else:
            k = 0
            while k < i // 4:
                result += 100 * late(i)
                k += 1
        return result

    assert in_each_thread(counts) == [32] * 4 + [432] * 4 + [2432] * 8 + [162432] * 16


def test_lanes_without_an_iteration_hold_up_no_barrier():
    @ti.kernel
    def total(n: ti.i32) -> ti.i32:
        result = 0
        ti.loop_config(block_dim=64)
        for _ in range(n):
            result += ti.simt.subgroup.reduce_add(1) + block.sync_count_nonzero(1)
        return result

    assert total(40) == 32 * 32 + 8 * 8 + 40 * 40


def test_a_block_counts_at_its_barrier():
    @ti.func
    def count(i):
        return block.sync_count_nonzero(i % 7 == 0) + 1000 * block.sync_all_nonzero(i < 99)

    assert in_each_thread(count, 100) == [15] * 100


def test_each_block_has_its_own_shared_arrays_beyond_48_kib():
    size, threads = 14 << 10, 128
    out = ti.field(ti.i32, 3 * threads)

    @ti.kernel
    def reverse():
        ti.loop_config(block_dim=threads)
        for i in out:
            large, small = block.SharedArray(size, ti.i32), block.SharedArray(threads, ti.i16)
            t = block.thread_idx()
            large[size - 1 - t], small[t] = 1000 * i, ti.i16(t)
            block.sync()
            out[i] = large[size - threads + t] + small[(t + 32) % threads]

    reverse()
    i = np.arange(3 * threads).reshape(3, threads)
    assert (out.to_numpy() == (1000 * i[:, ::-1] + (i + 32) % threads).ravel()).all()


def test_a_shared_array_of_bytes_takes_a_byte_for_each():
    size = 60 << 10

    @ti.func
    def mirrored(i):
        tile = block.SharedArray(size, ti.u8)
        tile[size - 1 - i] = ti.u8(i)
        block.sync()
        return tile[size - 32 + i]

    assert in_each_thread(mirrored) == LANES[::-1].tolist()


def test_more_shared_memory_than_the_device_has_is_refused():
    @ti.func
    def hoard(i):
        return block.SharedArray(1 << 20, ti.i32)[i]

    with pytest.raises(ti.TaichiCompilationError, match="shared arrays take 4194304 bytes"):
        in_each_thread(hoard)


@pytest.mark.parametrize("count", [1, 31, 2049, 70001])
def test_a_reduction_takes_each_element_once(count):
    @ti.kernel
    def total(x: ti.types.ndarray(ti.i32, 1)) -> ti.i64:
        result = ti.i64(0)
        for i in x:
            result += x[i]
        return result

    assert total(np.arange(1, count + 1, dtype=np.int32)) == count * (count + 1) // 2


@ti.real_func
def depth_of(n: ti.i32) -> ti.i32:
    if n == 0:
        return 0
    return depth_of(n - 1) + 1


@ti.kernel
def descend(n: ti.i32) -> ti.i32:
    total = 0
    for i in range(40):
        total += depth_of(n + i % 3)
    return total


def test_too_deep_a_recursion_is_an_error_that_a_larger_stack_cures():
    with pytest.raises(ti.TaichiRuntimeError, match="stack would overflow"):
        descend(10_000)
    assert descend(5) == 239
    ti.init(cuda_stack_limit=32 << 10)
    assert descend(150) == 6039


def test_large_variables_do_not_take_the_room_of_a_recursion():
    @ti.kernel
    def run(n: ti.i32) -> ti.i32:
        table = ti.Matrix.zero(ti.f64, 32, 32)
        table[n, n] = 7
        return depth_of(n) + ti.i32(table[n, depth_of(n)])

    assert run(10) == 17


def test_the_stack_has_room_for_a_call_with_large_variables():
    @ti.real_func
    def look_up(n: ti.i32) -> ti.i32:
        table = ti.Matrix.zero(ti.f64, 40, 40)
        table[n, n] = 7
        return ti.i32(table[n, 0]) if n == 0 else look_up(n - 1) + ti.i32(table[0, n])

    @ti.kernel
    def run(n: ti.i32) -> ti.i32:
        return look_up(n)

    assert run(0) == 7
    with pytest.raises(ti.TaichiRuntimeError, match="stack would overflow"):
        run(30)


def test_a_replayed_graph_sees_new_data_and_new_arguments():
    @ti.kernel
    def add(x: ti.types.ndarray(ti.i32, 1), n: ti.i32):
        for i in range(x[0], 8):
            x[i] += n

    builder = GraphBuilder()
    builder.dispatch(
        add, Arg(ArgKind.NDARRAY, "x", ti.i32, ndim=1), Arg(ArgKind.SCALAR, "n", ti.i32)
    )
    graph, x = builder.compile(), ti.ndarray(ti.i32, 8)
    for start, n in [(1, 1), (2, 1), (3, 1), (4, 1), (5, 10), (6, 10), (7, 10)]:
        x[0] = start
        graph.run({"x": x, "n": n})
    assert x.to_numpy().tolist() == [7, 1, 2, 3, 4, 14, 24, 34]


def test_events_time_each_launch():
    ti.init(kernel_profiler=True)
    x = ti.field(ti.f32, 1000)

    @ti.kernel
    def grow():
        for i in x:
            x[i] += 1

    for _ in range(300):  # More than a batch holds.
        grow()
    times = ti.profiler.query_kernel_profiler_info("grow")
    assert times.counter == 300
    assert 0 < times.min <= times.avg <= times.max


@pytest.fixture
def ptx_of(capfd):
    ti.init(print_kernel_asm=True)

    def run(kernel):
        capfd.readouterr()
        kernel()
        return "".join(capfd.readouterr())

    return run


@pytest.mark.parametrize(("components", "shape"), [(2, r"(v2\.b32|b64)"), (4, r"v4\.b32")])
def test_a_cell_is_one_load_through_the_read_only_cache(ptx_of, components, shape):
    x, y = (ti.Vector.field(components, ti.f32, 100) for _ in range(2))

    @ti.kernel
    def double():
        for i in x:
            y[i] = 2 * x[(7 * i) % 100]

    load, store = re.findall(r"(?:ld|st)\.global\S*", ptx_of(double))
    assert re.fullmatch(rf"ld\.global\.nc\.{shape}", load)
    assert re.fullmatch(rf"st\.global\.{shape}", store)


def test_a_recursion_does_not_read_new_cells_through_the_read_only_cache(ptx_of):
    x = ti.field(ti.i32)
    ti.root.pointer(ti.i, 8).dense(ti.i, 8).place(x)

    @ti.real_func
    def sum_to(n: ti.i32) -> ti.i32:
        return 0 if n < 0 else x[n] + sum_to(n - 1)

    @ti.kernel
    def run() -> ti.i32:
        x[9] = 5
        return sum_to(9)

    (routine,) = re.findall(r"^\.func[^;{]*\{.*?^\}", ptx_of(run), re.DOTALL | re.MULTILINE)
    assert "ld.global" in routine
    assert "ld.global.nc" not in routine
    assert run() == 5


@pytest.mark.parametrize("kind", ["hash", "pointer"])
def test_only_the_links_of_a_changing_hash_are_acquired(ptx_of, kind):
    x = ti.field(ti.f32)
    getattr(ti.root, kind)(ti.i, 64).dense(ti.i, 8).place(x)

    @ti.kernel
    def fill():
        for i in range(100):
            x[i] = 1

    @ti.kernel
    def total() -> ti.f32:
        result = 0.0
        for i in range(200):
            result += x[i]
        return result

    assert ("ld.acquire.gpu" in ptx_of(fill)) == (kind == "hash")
    assert "ld.acquire" not in ptx_of(total)
    assert total() == 100


def test_a_reduction_has_several_loads_on_their_way(ptx_of):
    x = ti.field(ti.f32, 1 << 16)

    @ti.kernel
    def total() -> ti.f32:
        result = 0.0
        for i in x:
            result += x[i]
        return result

    assert max(part.count("ld.global.nc") for part in ptx_of(total).split("$L__")) == 4


@pytest.mark.parametrize("fast_math", [False, True])
def test_only_fast_math_takes_the_hardware_reciprocal_root(capfd, fast_math):
    ti.init(print_kernel_asm=True, fast_math=fast_math)

    @ti.func
    def root(i):
        return ti.rsqrt(ti.f32(i))

    roots = in_each_thread(root, dtype=ti.f32)
    assert roots == pytest.approx([np.inf, *LANES[1:] ** -0.5], rel=3e-7)
    assert ("rsqrt.approx" in "".join(capfd.readouterr())) == fast_math


def test_the_lanes_of_a_warp_take_one_block_for_a_cell_that_they_share():
    ti.init(device_memory_GB=2**-8)  # The tree may then take one and a half times its full size.
    x = ti.field(ti.f32)
    ti.root.pointer(ti.i, 8192).dense(ti.i, 32).place(x)

    @ti.kernel
    def fill():
        for i in range(x.shape[0]):
            x[i] = 2

    fill()
    assert (x.to_numpy() == 2).all()
