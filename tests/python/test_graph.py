import sys

import numpy as np
import pytest
from taichi.graph import Arg, ArgKind, GraphBuilder

import taichi as ti

X = Arg(ArgKind.NDARRAY, "x", ti.i32, ndim=1)
N = Arg(ArgKind.SCALAR, "n", ti.i32)


@ti.kernel
def add(x: ti.types.ndarray(ti.i32, ndim=1), n: ti.i32):
    for i in x:
        x[i] += n


@ti.kernel
def double(x: ti.types.ndarray()):
    for i in x:
        x[i] *= 2


@ti.kernel
def paint(image: ti.types.rw_texture(1, fmt=ti.Format.rg32f), m: ti.types.matrix(2, 3, ti.f32)):
    for i in image:
        image.store(i, ti.math.vec4(m @ ti.Vector([1, i, 0]), 0, 0))


@ti.kernel
def read(image: ti.types.texture(1), out: ti.types.ndarray(ti.math.vec2)):
    for i in out:
        out[i] = image.fetch(i, 0).xy


def graph_of(*launches):
    builder = GraphBuilder()
    for launch in launches:
        builder.dispatch(*launch)
    return builder.compile()


def painting():
    image = Arg(ArgKind.RWTEXTURE, "image", ndim=1, fmt=ti.Format.rg32f)
    graph = graph_of(
        (add, X, N),
        (paint, image, Arg(ArgKind.MATRIX, "m", ti.types.matrix(2, 3, ti.f32))),
        (read, image, Arg(ArgKind.NDARRAY, "out", ti.math.vec2, 1)),
    )
    return graph, painting_values()


def painting_values():
    return {
        "x": ti.ndarray(ti.i32, 1),
        "n": 1,
        "image": ti.Texture(ti.Format.rg32f, (2,)),
        "m": ti.Matrix([[1, 2, 0], [3, 4, 0]]),
        "out": ti.ndarray(ti.math.vec2, 2),
    }


def test_launches_run_in_order_with_the_values_of_each_run():
    builder = GraphBuilder()
    step = builder.create_sequential()
    step.dispatch(add, X, N)
    builder.append(step)
    builder.dispatch(add, X, Arg(ArgKind.SCALAR, "other", int))
    builder.append(step)
    step.dispatch(double, X)
    graph = builder.compile()
    step.dispatch(double, X)  # Too late for this graph.

    assert [each.kernel for each in graph.dispatches] == [add, double, add, add, double]
    assert graph.dispatches[0].args == (X, N)
    assert list(graph.args) == ["x", "n", "other"]
    for size, n in [(3, 1), (50, np.int64(7))]:
        x = ti.ndarray(ti.i32, size)
        graph.run({"x": x, "n": n, "other": 100})
        assert x.to_numpy().tolist() == [(2 * n + 100 + n) * 2] * size


def test_two_names_may_be_one_array():
    @ti.kernel
    def mix(a: ti.types.ndarray(), b: ti.types.ndarray()):
        a[0] = 1
        b[0] = 5
        a[1] = a[0]

    x = ti.ndarray(ti.i32, 2)
    graph_of((mix, X, Arg(ArgKind.NDARRAY, "y", ti.i32, 1))).run({"x": x, "y": x})
    assert x.to_numpy().tolist() == [5, 5]


def test_a_kernel_may_take_nothing_and_use_fields():
    count = ti.field(int, ())

    @ti.kernel
    def tick():
        count[None] += 1

    graph_of().run({})
    graph_of((tick,), (tick,)).run({})
    assert count[None] == 2


def test_matrices_and_textures_pass_and_the_graph_outlives_init():
    graph, values = painting()
    for _ in range(2):
        graph.run(values)
        assert values["out"].to_numpy().tolist() == [[1, 3], [3, 7]]
        ti.init()
        values = painting_values() | {"m": ti.Vector([1.0, 2, 0, 3, 4, 0])}


def test_even_the_first_launches_run_no_python():
    graph, values = painting()
    called = []
    sys.setprofile(lambda frame, event, _: event == "call" and called.append(frame.f_code.co_name))
    try:
        graph.run(values)
    finally:
        sys.setprofile(None)
    assert called[-1] == "_launch_all"


def test_a_kernel_is_compiled_when_it_is_dispatched():
    amount = 1

    @ti.kernel
    def shift(x: ti.types.ndarray()):
        x[0] += amount

    graph, x = graph_of((shift, X)), ti.ndarray(ti.i32, 1)
    amount = 2
    graph.run({"x": x})
    assert x[0] == 1
    with pytest.raises(ti.TaichiIndexError, match=r"x\[0\] \+= amount"):
        graph_of((shift, Arg(ArgKind.NDARRAY, "x", ti.i32, 2)))


@pytest.mark.parametrize(
    ("name", "wrong"),
    [
        ("n", lambda: 1.5),
        ("n", lambda: "1"),
        ("n", lambda: 10**400),
        ("m", lambda: ti.Vector([1, 2, 3])),
        ("m", lambda: 1),
        ("out", lambda: ti.ndarray(ti.math.vec3, 2)),
        ("out", lambda: ti.ndarray(ti.math.ivec2, 2)),
        ("out", lambda: ti.ndarray(ti.math.vec2, (2, 2))),
        ("out", lambda: ti.ndarray(ti.types.struct(a=int), 2)),
        ("out", lambda: np.zeros((2, 2), np.float32)),
        ("image", lambda: ti.Texture(ti.Format.r8, (2,))),
        ("image", lambda: ti.Texture(ti.Format.rg32f, (2, 2))),
    ],
)
def test_a_wrong_or_missing_value_launches_nothing(name, wrong):
    graph, values = painting()
    with pytest.raises(ti.TaichiRuntimeTypeError, match=f"`{name}`"):
        graph.run(values | {name: wrong()})
    del values[name]
    with pytest.raises(ti.TaichiRuntimeError, match=f"no value for .'{name}'"):
        graph.run(values)
    assert values["x"][0] == 0


@ti.kernel
def templated(x: ti.template()):
    pass


@pytest.mark.parametrize(
    ("launch", "error", "words"),
    [
        ((add, X), ti.TaichiCompilationError, "2 parameters"),
        ((add, N, X), ti.TaichiCompilationError, "for `x`"),
        ((add, Arg(ArgKind.NDARRAY, "y", ti.f32, 1), N), ti.TaichiCompilationError, "of f32"),
        ((add, Arg(ArgKind.NDARRAY, "y", ti.i32, 2), N), ti.TaichiCompilationError, "2-D"),
        ((add, X, Arg(ArgKind.SCALAR, "k", ti.i64)), ti.TaichiCompilationError, "i64"),
        ((read, Arg(ArgKind.TEXTURE, "t", ndim=2), X), ti.TaichiCompilationError, "1-D texture"),
        ((templated, X), ti.TaichiCompilationError, "none of these"),
        ((add, X, Arg(ArgKind.SCALAR, "x", ti.i32)), ti.TaichiRuntimeError, "are called `x`"),
        ((add, X, 1), ti.TaichiRuntimeError, "Values go to `run`"),
        ((print, X), ti.TaichiRuntimeError, "ti.kernel"),
    ],
)
def test_a_wrong_dispatch_is_refused_and_leaves_no_trace(launch, error, words):
    builder = GraphBuilder()
    with pytest.raises(error, match=words):
        builder.dispatch(*launch)
    builder.dispatch(double, Arg(ArgKind.NDARRAY, "x", ti.f32, 1))
    assert len(builder.compile().dispatches) == 1


@pytest.mark.parametrize(
    ("tag", "options", "words"),
    [
        ("scalar", {"dtype": ti.f32}, "ArgKind"),
        (ArgKind.SCALAR, {"dtype": ti.math.vec2}, "cannot have the type"),
        (ArgKind.MATRIX, {"dtype": ti.f32}, "cannot have the type"),
        (ArgKind.NDARRAY, {"dtype": ti.f32}, "ndim"),
        (ArgKind.NDARRAY, {"dtype": ti.f32, "ndim": -1}, "ndim=-1"),
        (ArgKind.NDARRAY, {"dtype": ti.f32, "ndim": 1, "element_shape": (2,)}, "matrix `dtype`"),
        (ArgKind.TEXTURE, {"shape": (4, 4)}, "now `ndim`"),
        (ArgKind.RWTEXTURE, {"ndim": 2, "fmt": ti.Format.unknown}, "colour format"),
    ],
)
def test_a_wrong_arg_is_refused(tag, options, words):
    with pytest.raises(ti.TaichiRuntimeError, match=words):
        Arg(tag, "a", **options)


def test_old_spellings_warn():
    with pytest.warns(DeprecationWarning, match="ndim"):
        assert Arg(ArgKind.NDARRAY, "x", ti.i32, field_dim=1) == X
    with pytest.warns(DeprecationWarning, match="fmt"):
        assert Arg(ArgKind.TEXTURE, "t", ti.f32, 2) == Arg(ArgKind.TEXTURE, "t", ndim=2)
