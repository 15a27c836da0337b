"""Choosing a device, and devices that are missing, lack features, run out of memory or are lost."""

import ctypes
import gc
import os
import re

import numpy as np
import pytest
import vulkan_layer

import taichi as ti

pytestmark = pytest.mark.only_on("vulkan")

OPTIONAL = """shaderFloat64 shaderInt16 shaderInt8 shaderFloat16 storageBuffer16BitAccess
    storageBuffer8BitAccess shaderBufferInt64Atomics shaderSharedInt64Atomics
    shaderSubgroupExtendedTypes shaderBufferFloat32AtomicAdd""".split()


@pytest.fixture(scope="session")
def built_layer(tmp_path_factory):
    folder = tmp_path_factory.mktemp("layer")
    return folder, vulkan_layer.build(folder)


@pytest.fixture
def device(built_layer, monkeypatch):
    """The state of the layer. Its disguises take effect at the next `ti.init`."""
    folder, state = built_layer
    state.clear()
    layers = [*os.environ.get("VK_INSTANCE_LAYERS", "").split(), vulkan_layer.NAME]
    monkeypatch.setenv("VK_ADD_LAYER_PATH", str(folder))
    monkeypatch.setenv("VK_INSTANCE_LAYERS", ":".join(layers))
    start()
    yield state
    ti.reset()
    gc.collect()  # The remains of a trace may still name a tree.
    assert state.allocations == 0


@ti.kernel
def total(n: int) -> int:
    s = 0
    for i in range(n):
        s += i
    return s


@ti.kernel
def add(source: ti.template(), target: ti.template()):
    for i in target:
        target[i] += source[i] + 1


def start(**options):
    ti.init(enable_fallback=False, **options)
    assert (ti.cfg.arch, total(100)) == (ti.vulkan, 4950)


def test_ti_gpu_takes_hardware_and_no_emulator(device, monkeypatch, capfd):
    monkeypatch.delenv("TI_ARCH")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    ti.init(arch=ti.gpu)
    assert ti.cfg.arch == ti.cpu
    assert "only emulates a GPU" in capfd.readouterr().err
    device.is_discrete = True
    start(arch=ti.gpu)


def test_the_validation_layer_is_heard(validation_messages, pytestconfig):
    if not pytestconfig.option.validate:
        pytest.skip("needs --validate")
    loader, instance = ctypes.CDLL("libvulkan.so.1"), ctypes.c_void_p()
    info = (ctypes.c_int64 * 8)(1)  # A VkInstanceCreateInfo that asks for nothing.
    assert loader.vkCreateInstance(info, None, ctypes.byref(instance)) == 0
    assert not validation_messages()
    count, physical = ctypes.c_uint32(1), ctypes.c_void_p()
    loader.vkEnumeratePhysicalDevices(instance, ctypes.byref(count), ctypes.byref(physical))
    no_format = 9999
    loader.vkGetPhysicalDeviceFormatProperties(physical, no_format, (ctypes.c_uint32 * 3)())
    loader.vkDestroyInstance(instance, None)
    assert "VUID-vkGetPhysicalDeviceFormatProperties-format" in validation_messages()


def test_a_missing_driver(monkeypatch, tmp_path, capfd):
    with monkeypatch.context() as patch:
        patch.setenv("VK_DRIVER_FILES", str(tmp_path / "none.json"))
        patch.delenv("VK_INSTANCE_LAYERS", raising=False)
        with pytest.raises(ti.TaichiRuntimeError, match="no driver for Vulkan"):
            start()
        ti.init()
        assert (ti.cfg.arch, total(5)) == (ti.cpu, 10)
        assert "no driver for Vulkan" in capfd.readouterr().err
    start()


def test_a_broken_loader(run_python, tmp_path):
    (tmp_path / "libvulkan.so.1").touch()
    path = f"{tmp_path}:{os.environ.get('LD_LIBRARY_PATH', '')}"
    assert "loader is missing" in run_python("import taichi; taichi.init()", LD_LIBRARY_PATH=path)


@pytest.mark.parametrize("feature", ["bufferDeviceAddress", "shaderInt64"])
def test_a_missing_required_feature(device, feature):
    device.hide(feature)
    with pytest.raises(ti.TaichiRuntimeError, match=f"lacks the feature {feature}"):
        start()
    device.hide()
    start()


@pytest.mark.parametrize(
    ("feature", "dtype"),
    [
        ("shaderFloat64", ti.f64),
        ("shaderFloat16", ti.f16),
        ("shaderInt8", ti.u8),
        ("shaderInt16", ti.i16),
        ("storageBuffer8BitAccess", ti.i8),
        ("storageBuffer16BitAccess", ti.u16),
        ("shaderBufferInt64Atomics", ti.i64),
    ],
)
def test_a_kernel_that_needs_a_missing_feature_is_refused(device, feature, dtype):
    @ti.kernel
    def tally(x: ti.types.ndarray()):
        for i in range(9):
            x[i % 2] += x[2]

    device.hide(feature)
    start()
    with pytest.raises(ti.TaichiCompilationError, match=f"(?s)tally.*lacks the feature {feature}"):
        tally(ti.ndarray(dtype, 3))
    assert total(5) == 10


def test_32_bit_programs_need_no_optional_feature(device, capsys):
    device.hide(*OPTIONAL)
    start()
    x, sums, levels = ti.field(float), ti.field(float, 3), ti.field(ti.types.quant.fixed(10, 8.0))
    lists = ti.root.pointer(ti.i, 32).dynamic(ti.j, 8).place(x)
    ti.root.dense(ti.i, 4).quant_array(ti.i, 3, 32).place(levels)

    @ti.kernel
    def run(a: ti.types.ndarray()) -> float:
        for i in a:
            x[3 * i, 0] = ti.sin(a[i]) + a[i] ** 0.3 + ti.atan2(a[i], 2) + 0 * ti.randn()
            levels[i] = 0.5
        s = 0.0
        for i, j in x:
            sums[i % 2] += levels[i // 3]
            s += x[i, j]
        print(s > 0, ti.length(lists, 1), sums[0])
        return s

    a = np.arange(10, dtype=np.float32)
    assert run(a) == pytest.approx((np.sin(a) + a**0.3 + np.arctan2(a, 2)).sum())
    assert sums.to_numpy().tolist() == [2.5, 2.5, 0]
    assert capsys.readouterr().out.split() == ["1", "0", "2.500000"]
    assert np.count_nonzero(x.to_numpy()) == 9


def test_the_least_limits_of_a_discrete_gpu(device):
    device.is_discrete = True
    start()
    fields = [ti.field(int, 2) for _ in range(40)]  # More than the push constants hold.
    long = ti.field(ti.u8, 65535 * 128 + 77)  # More than one grid.

    @ti.kernel
    def run(n: int) -> int:
        for i in range(2):
            for k in ti.static(range(40)):
                fields[k][i] = k * n + i
        for i in long:
            long[i] += ti.u8(1)
        count = 0
        for i in long:
            count += long[i]
        return count

    assert run(3) == long.shape[0]
    assert [field[1] for field in fields] == list(range(1, 120, 3))


@pytest.mark.parametrize("wait", [ti.sync, lambda: total(5), lambda: ti.field(int, 4).to_numpy()])
def test_a_lost_device(device, wait):
    x = ti.field(int, 100)
    add(x, x)
    device.loses_device = True
    for call in (wait, ti.sync, lambda: add(x, x), lambda: x[0]):
        with pytest.raises(ti.TaichiRuntimeError, match=r"device was lost.*ti\.init"):
            call()
    start()


def test_a_device_that_is_lost_while_nobody_waits(device):
    x = ti.field(int, 100)
    device.loses_device = True
    with pytest.raises(ti.TaichiRuntimeError, match="device was lost"):
        for _ in range(2000):
            add(x, x)
    start()


def test_earlier_work_ends_before_a_failed_device_is_freed(device):
    x = ti.field(int, 100)
    for _ in range(200):  # More than a batch.
        add(x, x)
    device.refuses_work, device.idle_waits = True, 0
    with pytest.raises(ti.TaichiRuntimeError, match="submit work"):
        ti.sync()
    assert device.idle_waits > 0
    start()


def test_a_full_device_loses_nothing(device):
    x = ti.field(int, 100)
    add(x, x)
    large = np.zeros(1 << 22, np.int32)

    @ti.kernel
    def touch(a: ti.types.ndarray()):
        a[0] = 1

    device.spare_bytes = 0
    with pytest.raises(ti.TaichiRuntimeError, match="memory"):
        ti.ndarray(int, 1 << 22)
    with pytest.raises(MemoryError, match="GPU has too little memory"):
        touch(large)
    device.spare_bytes = 1 << 30
    touch(large)
    assert (large[0], x[99]) == (1, 1)


def test_a_device_too_full_to_start_on(device):
    device.spare_bytes = 0
    with pytest.raises(ti.TaichiRuntimeError, match="memory"):
        start()
    device.spare_bytes = 1 << 30
    start()


def test_the_limits_of_allocations_are_kept(device):
    device.most_allocations, device.largest_buffer = 12, (32 << 20) - 4
    start()
    for size in (device.largest_buffer + 1, device.largest_buffer - 1):
        with pytest.raises(ti.TaichiRuntimeError, match="memory"):
            ti.ndarray(ti.u8, size)
    kept = []
    with pytest.raises(ti.TaichiRuntimeError, match="memory"):
        for _ in range(12):
            kept.append(ti.ndarray(ti.u8, 5 << 20))
    assert device.allocations == 12
    kept.pop()
    ti.ndarray(ti.u8, 5 << 20)


def test_memory_is_recycled_and_small_arrays_share_it(device):
    before = device.allocations
    kept = [ti.ndarray(int, 10) for _ in range(3000)]
    for _ in range(40):
        kept[0] = ti.ndarray(int, 1 << 21)
    ti.sync()
    assert device.allocations - before < 8


def test_the_memory_of_small_arrays_is_given_back_when_memory_runs_out(device):
    dropped = [ti.ndarray(int, 1 << 20) for _ in range(20)]
    kept = dropped[6]
    kept[3] = 7
    before = device.allocations
    del dropped
    device.spare_bytes = 0
    with pytest.raises(ti.TaichiRuntimeError, match=r"memory for 16\.0 MiB"):
        ti.ndarray(int, 1 << 22)
    assert device.allocations == before - 4
    device.clear()
    assert kept[3] == 7


def watching_the_layer(built_layer, program):
    return f"""
        import ctypes, os, sys
        sys.path.append({os.path.dirname(__file__)!r})
        import vulkan_layer
        import taichi as ti
        state = vulkan_layer.State.in_dll(ctypes.CDLL("{built_layer[0]}/layer.so"), "state")
        state.clear(){program}"""


def test_nvidias_driver_sees_one_instance(device, built_layer, run_python):
    program = """
        state.vendor = 0x10DE
        for n in range(3):
            ti.init()
            x = ti.field(int, 4)
            x.fill(n)
            print(x[1], state.instances)"""
    assert run_python(watching_the_layer(built_layer, program)) == "0 1\n1 1\n2 1\n"


def test_a_forked_child_leaves_its_parents_memory_alone(device, built_layer, run_python):
    program = """
        ti.init()
        x, y = ti.field(float, 4 << 20), ti.ndarray(float, 100)
        x.fill(1)
        ti.sync()
        before = state.allocations
        if os.fork() == 0:
            try:
                ti.ndarray(float, 4 << 20)
            except ti.TaichiRuntimeError:
                print(state.allocations - before)
            del x, y
            ti.reset()
            print(state.allocations - before)
            sys.exit()
        os.wait()"""
    printed = run_python(watching_the_layer(built_layer, program), PYTHONWARNINGS="ignore")
    assert printed.startswith("0\n0\n")


def test_barriers_lie_between_just_those_launches_that_need_one(device):
    """An emulator runs each dispatch to its end, so results cannot show that one is missing."""
    a, b, c, d = (ti.field(int, 64) for _ in range(4))
    sparse, left, right = ti.field(int), ti.field(int), ti.field(int)
    ti.root.bitmasked(ti.i, 64).place(sparse)
    ti.root.dense(ti.i, 64).place(left, right)

    def waits(first, second):
        add(*second)
        add(*first)
        ti.ndarray(int, 1)  # Its zeros are a transfer, which all launches wait for.
        add(*first)
        before = device.barriers
        add(*second)
        return device.barriers > before

    assert not waits((a, b), (c, d))
    assert not waits((a, b), (a, c))
    assert waits((a, b), (b, c))
    assert waits((a, b), (c, a))
    assert waits((a, b), (c, b))
    assert waits((a, left), (left, right))
    assert waits((a, sparse), (sparse, b))


def test_a_frame_is_not_replaced_while_a_task_reads_it(device):
    device.is_discrete = True
    start()

    @ti.kernel
    def divide(v: ti.types.vector(20, int)):
        _ = 1 // v.sum()  # It touches no field, and has more numbers than the push constants.

    divide([1] * 20)
    before = device.barriers
    divide([2] * 20)
    assert device.barriers - before == 2


def test_floats_keep_to_what_vulkan_promises(capfd):
    """An emulator does more than it promises, so only the instructions can show it."""

    @ti.kernel
    def least(a: ti.f16, b: ti.f16) -> ti.f16:
        return ti.min(a / b, a)

    start(print_kernel_asm=True)
    capfd.readouterr()
    assert least(60000, 30000) == 2
    code = "".join(capfd.readouterr())
    assert "RoundingModeRTE 16" in code
    assert "NMin" not in code
    assert re.search(r"(%\w+) = OpTypeFloat 32.*OpFDiv \1 ", code, re.DOTALL)


@pytest.mark.parametrize("dtype", [ti.u8, ti.f32, ti.i64])
def test_fields_are_coherent_where_threads_meet(dtype, capfd):
    @ti.kernel
    def mirror(x: ti.template(), y: ti.template(), meets: ti.template()):
        ti.loop_config(block_dim=64)
        for i in x:
            x[i] = ti.cast(i, dtype)
            if ti.static(meets):
                ti.simt.block.sync()
                y[i] = x[i ^ 63]

    start(print_kernel_asm=True)
    x, y = ti.field(dtype, 128), ti.field(dtype, 128)
    for meets in (False, True):
        mirror(x, y, meets)
        assert ("Coherent" in "".join(capfd.readouterr())) == meets
    assert y.to_numpy().tolist() == [i ^ 63 for i in range(128)]
