"""Arrays that go between us and other libraries."""

import array
import ctypes
import gc
from types import SimpleNamespace

import numpy as np
import pytest

import taichi as ti

on_cpu, on_cuda = pytest.mark.only_on("cpu"), pytest.mark.only_on("cuda")


@ti.kernel
def double(x: ti.types.ndarray()):
    for at in ti.grouped(x):
        x[at] *= 2


@ti.kernel
def total(x: ti.types.ndarray()) -> ti.f32:
    result = 0.0
    for at in ti.grouped(x):
        result += x[at]
    return result


class OnlyDLPack:
    def __init__(self, given):
        self.__dlpack__, self.__dlpack_device__ = given.__dlpack__, given.__dlpack_device__


def word_of(capsule, offset):
    """A 32-bit word of a DLManagedTensorVersioned."""
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    return ctypes.c_uint32.from_address(pointer_of(capsule, b"dltensor_versioned") + offset)


MAJOR, FLAGS, DEVICE_TYPE = 0, 24, 40
READ_ONLY, IS_COPIED = 1, 2


def counting(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


def test_a_strided_dlpack_array_is_written_in_place():
    whole, expected = counting(6, 8), counting(6, 8)
    double(OnlyDLPack(whole[::2, 1:].T))
    expected[::2, 1:] *= 2
    assert np.array_equal(whole, expected)


def test_a_copy_from_a_producer_is_read_but_never_written():
    numbers = counting(4)
    copier = SimpleNamespace(__dlpack__=lambda **options: numbers.__dlpack__(**options, copy=True))
    assert total(copier) == 6
    with pytest.raises(ti.TaichiCompilationError, match="read-only"):
        double(copier)


def test_a_producer_that_knows_no_versions_is_read():
    numbers = counting(4)

    def export(stream=None):
        return numbers.__dlpack__(stream=stream)

    assert total(SimpleNamespace(__dlpack__=export)) == 6


@pytest.mark.parametrize("shape", [(), (0,), (3, 0)])
def test_a_dlpack_array_may_have_no_axes_or_no_elements(shape):
    numbers = np.ones(shape, np.float32)
    double(OnlyDLPack(numbers))
    assert total(OnlyDLPack(numbers)) == 2 * numbers.size


def test_a_capsule_of_a_later_major_version_is_left_alone():
    capsule = counting(4).__dlpack__(max_version=(1, 0))
    word_of(capsule, MAJOR).value, word_of(capsule, DEVICE_TYPE).value = 2, 77
    with pytest.raises(TypeError, match="version 2 of DLPack"):
        total(SimpleNamespace(__dlpack__=lambda **_: capsule))
    assert word_of(capsule, DEVICE_TYPE).value == 77


@on_cuda
def test_a_producer_finds_its_device_as_it_was():
    x = ti.ndarray(ti.f32, 4)
    capsule, seen = x.__dlpack__(max_version=(1, 0)), []
    device_type = word_of(capsule, DEVICE_TYPE)

    class Factor:
        def __float__(self):
            seen.append(device_type.value)
            return 1.0

    @ti.kernel
    def first(x: ti.types.ndarray(), factor: float) -> float:
        return x[0] * factor

    lent = SimpleNamespace(__dlpack__=lambda **_: capsule, __dlpack_device__=x.__dlpack_device__)
    first(lent, Factor())
    assert seen == [2]


def test_a_float_of_another_library_is_refused():
    ml_dtypes = pytest.importorskip("ml_dtypes")
    with pytest.raises(TypeError, match="cannot be used"):
        total(np.zeros(8, ml_dtypes.float8_e5m2))


def test_a_buffer_is_an_array():
    numbers = array.array("i", [1, 2, 3])
    double(numbers)
    assert list(numbers) == [2, 4, 6]


@pytest.mark.parametrize("wrap", [OnlyDLPack, memoryview])
def test_a_read_only_array_is_read_but_never_written(wrap):
    numbers = counting(4)
    numbers.flags.writeable = False
    assert total(wrap(numbers)) == 6
    with pytest.raises(ti.TaichiCompilationError, match="read-only"):
        double(wrap(numbers))
    assert numbers.sum() == 6


@pytest.mark.parametrize("given", [[1.0, 2.0], 1.0, np.float32(1), "text", None])
def test_what_is_no_array_is_refused(given):
    with pytest.raises(TypeError, match=r"`double` takes an ndarray .* for `x`"):
        double(given)


def test_the_reason_of_a_library_that_will_not_share_is_passed_on():
    with pytest.raises(TypeError, match=r"`double` cannot use the array for `x`: .*DLPack"):
        double(OnlyDLPack(np.zeros(3, ">f4")))


@pytest.mark.only_on("cpu", "vulkan")
def test_a_cuda_array_needs_cuda():
    interface = {"data": (4096, False), "shape": (1,), "typestr": "<f4", "version": 3}
    with pytest.raises(TypeError, match=r"arch=ti\.cuda"):
        double(SimpleNamespace(__cuda_array_interface__=interface))


DENSE = {
    "ndarray": lambda: ti.ndarray(ti.math.vec3, (4, 5)),
    "field": lambda: ti.field(ti.f32, (4, 5), offset=(-2, 3)),
    "columns": lambda: ti.field(ti.f32, (4, 5), order="ji"),
    "planes": lambda: ti.Matrix.field(3, 3, ti.f32, 7),
    "member": lambda: ti.Struct.field({"a": ti.i8, "b": ti.f32}, shape=5).b,
    "no axes": lambda: ti.field(ti.f32, ()),
}


@on_cpu
@pytest.mark.parametrize("share", [np.asarray, np.from_dlpack])
@pytest.mark.parametrize("kind", DENSE)
def test_a_view_shares_the_memory_and_keeps_it_alive(kind, share):
    ours = DENSE[kind]()
    view = share(ours)
    numbers = counting(*view.shape) if view.shape else np.float32(5)
    view[...] = numbers
    assert np.array_equal(ours.to_numpy(), numbers)
    ours.fill(3)
    del ours
    ti.init()
    gc.collect()
    assert (view == 3).all()


@on_cpu
def test_a_kernel_refuses_a_view_of_a_field_that_it_uses():
    x = ti.field(ti.f32, 40)

    @ti.kernel
    def shift(view: ti.types.ndarray()):
        for i in view:
            view[i] = x[i] + 1

    shift(np.zeros(40, np.float32))
    with pytest.raises(ti.TaichiRuntimeError, match="`view` is given a view of memory"):
        shift(np.asarray(x)[1:])


@on_cuda
def test_an_empty_cuda_array_reads_as_zero():
    @ti.kernel
    def first(x: ti.types.ndarray()) -> ti.f32:
        return x[0]

    interface = {"data": (0, False), "shape": (0,), "typestr": "<f4", "version": 3}
    assert first(SimpleNamespace(__cuda_array_interface__=interface)) == 0


@on_cuda
def test_python_sees_what_was_written_through_a_cuda_view():
    x = ti.field(ti.f32, 4)
    x.fill(1)
    view = SimpleNamespace(__cuda_array_interface__=x.__cuda_array_interface__)
    assert x[0] == 1
    driver, context, stream = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
    address = ctypes.c_uint64(view.__cuda_array_interface__["data"][0])
    results = [
        driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0),
        driver.cuCtxPushCurrent_v2(context),
        driver.cuStreamCreate(ctypes.byref(stream), 1),
        driver.cuMemsetD32Async(address, 0, ctypes.c_size_t(1), stream),
        driver.cuCtxSynchronize(),
        driver.cuStreamDestroy_v2(stream),
        driver.cuCtxPopCurrent_v2(None),
        driver.cuDevicePrimaryCtxRelease_v2(0),
    ]
    assert not any(results)
    assert x[0] == 0


@on_cpu
def test_a_copy_is_one_when_it_is_asked_for():
    x = ti.field(ti.i32, 3)
    np.array(x)[0] = np.from_dlpack(x, copy=True)[1] = 7
    assert x.to_numpy().tolist() == [0, 0, 0]


@pytest.mark.only_on("cpu", "cuda")
@pytest.mark.parametrize(
    ("node", "copy", "flags"),
    [
        ("dense", None, 0),
        ("dense", False, 0),
        ("dense", True, IS_COPIED),
        ("pointer", None, IS_COPIED | READ_ONLY),
        ("pointer", True, IS_COPIED),
    ],
)
def test_a_capsule_says_whether_it_is_a_copy(node, copy, flags):
    x = ti.field(ti.f32)
    getattr(ti.root, node)(ti.i, 4).place(x)
    x[2] = 5
    capsule = x.__dlpack__(max_version=(1, 1), copy=copy)
    assert word_of(capsule, FLAGS).value == flags
    assert word_of(capsule, DEVICE_TYPE).value == x.__dlpack_device__()[0]
    x[2] = 6
    lent = SimpleNamespace(__dlpack__=lambda **_: capsule, __dlpack_device__=x.__dlpack_device__)
    assert total(lent) == (5 if flags else 6)


def test_what_dlpack_cannot_give_is_a_buffer_error():
    x, sparse = ti.ndarray(ti.f32, 4), ti.field(ti.f32)
    ti.root.pointer(ti.i, 4).place(sparse)
    for device in (1, 3), (2, 99), (10, 0):
        with pytest.raises(BufferError, match="cannot go to"):
            x.__dlpack__(dl_device=device)
    with pytest.raises(BufferError, match="sparse"):
        sparse.__dlpack__(max_version=(1, 0), dl_device=(1, 0), copy=False)
    with pytest.raises(BufferError, match="each of its members"):
        np.from_dlpack(ti.Struct.field({"a": ti.f32}, shape=2), device="cpu")


@on_cpu
def test_the_host_has_no_streams():
    with pytest.raises(ValueError, match="no streams"):
        ti.ndarray(ti.f32, 4).__dlpack__(stream=1)


@pytest.mark.parametrize("node", ["dense", "pointer"])
def test_what_has_no_view_gives_a_copy_that_cannot_lose_a_write(node):
    x = ti.field(ti.i32)
    getattr(ti.root, node)(ti.ij, 2).dense(ti.ij, 2).place(x)
    x[3, 1] = 5
    assert np.asarray(x)[3, 1] == np.from_dlpack(x, device="cpu")[3, 1] == 5
    with pytest.raises(ValueError, match="read-only"):
        np.asarray(x)[0, 0] = 1
    with pytest.raises(ValueError, match="only have a copy"):
        np.asarray(x, copy=False)
    with pytest.raises(BufferError, match="sparse, quantised, in blocks"):
        x.__dlpack__()


@pytest.mark.only_on("vulkan", "cuda")
def test_numpy_gets_a_copy_of_what_is_on_a_gpu():
    x = ti.ndarray(ti.f32, 3)
    x.fill(2)
    assert np.asarray(x).tolist() == [2, 2, 2]
    assert not np.asarray(x).flags.writeable


@on_cuda
@pytest.mark.parametrize("protocol", ["dlpack", "interface"])
def test_a_cuda_array_is_used_where_it_is(protocol):
    x = ti.field(ti.f32, (4, 5), order="ji")
    x.from_numpy(counting(4, 5))
    interface = x.__cuda_array_interface__
    assert interface["strides"] == (4, 16)
    lent = OnlyDLPack(x)
    double(lent if protocol == "dlpack" else SimpleNamespace(__cuda_array_interface__=interface))
    assert np.array_equal(x.to_numpy(), 2 * counting(4, 5))


@on_cuda
def test_a_cuda_array_that_is_read_only_or_not_on_the_device_is_refused():
    x = ti.ndarray(ti.f32, 4)
    interface = x.__cuda_array_interface__
    frozen = {**interface, "data": (interface["data"][0], True)}
    with pytest.raises(ti.TaichiCompilationError, match="read-only"):
        double(SimpleNamespace(__cuda_array_interface__=frozen))
    memory = (ctypes.c_float * 4)()
    astray = {**interface, "data": (ctypes.addressof(memory), False)}
    with pytest.raises(ti.TaichiRuntimeError, match="find the device of an array"):
        double(SimpleNamespace(__cuda_array_interface__=astray))


def test_a_strided_tensor_is_written_in_place(torch):
    whole = torch.arange(12.0).reshape(3, 4)
    double(whole[:, ::2].T)
    assert whole[1].tolist() == [8, 5, 12, 7]


@on_cpu
def test_torch_views_a_field(torch):
    x = ti.field(ti.i32, 3)
    torch.from_dlpack(x)[1] = 4
    assert x[1] == 4


def test_a_tensor_on_another_device_is_copied_there_and_back(torch):
    class Elsewhere(torch.Tensor):
        is_cpu = False

        def cpu(self):
            return self.as_subclass(torch.Tensor).clone()

    tensor = torch.ones(3).as_subclass(Elsewhere)
    double(tensor)
    assert tensor.tolist() == [2, 2, 2]

    @ti.kernel
    def mark(a: ti.types.ndarray(), b: ti.types.ndarray()):
        a[0] = 5
        b[1] = a[0] + b[0]

    mark(tensor, tensor)
    assert tensor.tolist() == [5, 10, 2]
    tensor[0] = 4
    mark(tensor, tensor[:2])
    assert tensor[0] == 5
    tensor[1] = 10
    ti.init(ti.cpu, interpret=True)
    double(tensor)
    assert tensor.tolist() == [10, 20, 4]


def test_an_element_takes_any_tensor(torch):
    x, weights = ti.Vector.field(2, float, 3), torch.tensor([1.0, 2.0], requires_grad=True)
    x[0], x[1], x[2] = weights, [weights[1], 3], weights.bfloat16()
    assert x.to_numpy().tolist() == [[1, 2], [2, 3], [1, 2]]


def test_an_array_of_objects_holds_the_fields_themselves():
    fields = [ti.field(float, 2), ti.field(float, 2), ti.Struct.field({"a": int}, shape=3)]
    assert list(map(id, np.array(fields, dtype=object))) == list(map(id, fields))


def test_torch_knows_which_tensors_a_kernel_has_written(torch):
    a, weights = torch.ones(2, requires_grad=True), torch.full((2,), 4.0)
    first, second = (a * weights).sum(), (a * weights).sum()
    assert total(weights) == 8
    first.backward()
    double(weights)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        second.backward()


@on_cpu
def test_a_view_cannot_cut_a_chain_of_derivatives_unseen():
    x = ti.field(ti.f32, 3, needs_grad=True)

    @ti.kernel
    def start():
        x[0] = 2

    with ti.ad.Tape():
        start()
        with pytest.raises(ValueError, match="read-only"):
            np.asarray(x)[0] = 5


def test_a_tensor_of_a_type_that_we_lack_is_refused(torch):
    with pytest.raises(TypeError, match=r"the array for `x`: .*BFloat16"):
        double(torch.ones(3, dtype=torch.bfloat16))


@on_cpu
def test_importing_us_imports_no_other_large_library(run_python):
    source = "import sys, taichi; print(sorted({'torch', 'scipy', 'mpi4py'} & set(sys.modules)))"
    assert run_python(source).strip() == "[]"
