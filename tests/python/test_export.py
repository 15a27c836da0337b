"""Exported kernels, called from real C and C++ programs."""

import dataclasses
import subprocess
from pathlib import Path

import numpy as np
import pytest
from exported import STRICT, build, module_of, on_each_target, run, shell

import taichi as ti

pytestmark = [pytest.mark.only_on("cpu"), pytest.mark.usefixtures("in_empty_folder")]

Floats = ti.types.ndarray(ti.f32, 1)


@on_each_target
def test_a_gradient_kernel(target):
    weight = ti.field(ti.f32, (), needs_grad=True)

    @ti.kernel
    def cube(x: Floats, y: Floats):
        for i in x:
            y[i] = weight[None] * x[i] ** 3

    module = module_of(cube.grad, target=target)
    module.add_field("weight", weight)
    module.add_field("slope", weight.grad)
    body = """
        float x[2] = {1, 2}, y[2] = {0, 0}, dx[2] = {0, 0}, dy[2] = {1, 10}, w = 5;
        OK(lib_write_weight(c, &w, 1));
        OK(lib_cube_grad(c, x, 2, y, 2, dx, 2, dy, 2));
        FAILS(lib_cube_grad(c, x, 2, y, 2, x, 2, dy, 2), LIB_BAD_ARGUMENT, "must not overlap");
        OK(lib_read_slope(c, &w, 1));
        printf("%g %g %g", dx[0], dx[1], w);
    """
    assert run(module, body, target) == "15 600 81"


def test_each_instruction_set_computes_what_python_does():
    @ti.kernel
    def wave(x: Floats, scale: ti.f32) -> ti.i32:
        positive = 0
        for i in x:
            x[i] = ti.sin(i * scale) + ti.random() + ti.cast(ti.cast(i, ti.f16), ti.f32) / 1024
            positive += x[i] > 0
        return positive

    body = """
        static float x[100003];
        int32_t positive;
        OK(lib_wave(c, x, 100003 / 2, 0.25f, &positive));
        printf("%s %d", lib_device(c), positive);
        FILE *file = fopen("x", "wb");
        fwrite(x, 4, 100003, file);
        fclose(file);
    """
    command = build(module_of(wave), body)
    chosen = []
    for level, simd in enumerate(["sse4", "avx2", "auto"], 1):
        ti.init(simd=simd)
        expected = np.zeros(100003, np.float32)
        positive = wave(expected[: 100003 // 2], 0.25)
        name, count = shell(*command, str(level)).split()
        chosen.append(name)
        assert int(count) == positive
        np.testing.assert_allclose(np.fromfile("x", np.float32), expected, rtol=1e-6, atol=1e-6)
    assert chosen[:2] == ["SSE4", "AVX2"]
    assert (chosen[2] == "AVX-512") == ("avx512vl" in Path("/proc/cpuinfo").read_text())


@on_each_target
def test_scalars_vectors_structs_and_results(target):
    @ti.dataclass
    class Inner:
        flag: ti.u1
        big: ti.f64

    @ti.dataclass
    class Outer:
        small: ti.i8
        inner: Inner
        turn: ti.math.mat2
        tail: ti.i16

    @ti.kernel
    def change(a: ti.i8, b: ti.f32, o: Outer, c: ti.u16, d: ti.f64, v: ti.math.vec2) -> Outer:
        return Outer(a + o.small, Inner(not o.inner.flag, o.inner.big * d), o.turn * b + v[1], c)

    @ti.kernel
    def many(
        a: ti.i64,
        b: ti.i8,
        c: ti.u1,
        d: ti.i16,
        e: ti.i32,
        f: ti.i8,
        g: ti.u8,
        h: ti.i16,
        i: ti.f16,
    ) -> tuple[ti.i64, ti.math.vec2]:
        return a + b + c + d + e + f + g + h, ti.math.vec2(i, h)

    body = """
        lib_Outer in = {-3, {true, 1e100}, {{1, 2}, {3, 4}}, 0}, out;
        float v[2] = {0, 0.5f};
        int64_t sum;
        OK(lib_change(c, -4, 2, &in, 30000, 2, v, &out));
        CHECK(out.small == -7 && !out.inner.flag && out.inner.big == 2e100 && out.tail == 30000);
        CHECK(out.turn[0][1] == 4.5f && out.turn[1][0] == 6.5f);
        OK(lib_many(c, 1LL << 40, -1, true, -20, 300, -4, 200, -7, 0x3e00, &sum, v));
        CHECK(sum == (1LL << 40) + 469 && v[0] == 1.5f && v[1] == -7);
        FAILS(lib_change(c, 0, 0, NULL, 0, 0, v, &out), LIB_BAD_ARGUMENT, "`o` is a null pointer");
    """
    run(module_of(change, many, target=target), body, target)


@on_each_target
def test_arrays_are_checked_and_may_overlap(target):
    @ti.kernel
    def copy(source: ti.types.ndarray(), target: ti.types.ndarray(ti.math.vec2, 2)):
        for i, j in target:
            target[i, j] = source[i, j].yx

    @ti.kernel
    def chain(source: Floats, target: Floats):
        ti.loop_config(serialize=True)
        for i in target:
            target[i] = source[i] + 1

    module = module_of(chain, target=target)
    module.add_kernel(copy, {"source": ti.ndarray(ti.math.vec2, (1, 1))})
    body = """
        const float from[12] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
        float to[41] = {0};
        OK(lib_chain(c, to, 40, to + 1, 40));
        CHECK(to[40] == 40);
        OK(lib_copy(c, from, 2, 3, to, 2, 2));
        CHECK(to[0] == 1 && to[4] == 7 && to[7] == 8 && to[9] == 9);
        OK(lib_chain(c, NULL, 0, NULL, 0));
        FAILS(lib_chain(c, from, 1, NULL, 1), LIB_BAD_ARGUMENT, "lib_chain: `target` is a null");
        FAILS(lib_chain(c, from, -1, to, 1), LIB_BAD_ARGUMENT, "axis of length -1");
        FAILS(lib_chain(c, from, 1, (float *)((char *)to + 1), 1), LIB_BAD_ARGUMENT, "aligned");
        FAILS(lib_copy(c, from, INT32_MAX, INT32_MAX, to, 1, 1), LIB_BAD_ARGUMENT, "at most");
        FAILS(lib_chain(NULL, from, 1, to, 1), LIB_BAD_ARGUMENT, "`context`");
    """
    run(module, body, target)


@on_each_target
def test_faults_and_prints_read_as_in_python(target, capsys):
    ti.init(debug=True)
    x = ti.field(ti.i32, 4, offset=-2, name="x")

    @ti.kernel
    def risk(i: ti.i32, f: ti.f32):
        print(f"100% {i:+04d} {f:.2f} é", ti.cast(i, ti.u8), ti.Vector([f, 1]))
        assert i != 1, f"i is {i}"
        x[i] = 10 // i

    for i in (-1, 1, 0, -5):
        try:
            risk(i, 0.125)
        except ti.TaichiAssertionError as error:
            print(str(error).lstrip())
    body = """
        const int tries[] = {-1, 1, 0, -5};
        for (int k = 0; k < 4; ++k) {
          const lib_status status = lib_risk(c, tries[k], 0.125f);
          CHECK(status == (k ? LIB_KERNEL_FAULT : LIB_OK));
          if (k) puts(lib_last_error());
        }
        OK(lib_sync(c));
    """
    printed = run(module_of(risk, target=target), body, target)
    assert printed == capsys.readouterr().out
    assert "x[i] = 10 // i" in printed
    assert "The index [-5] is outside" in printed


def test_a_negative_number_shows_its_own_bits():
    @ti.kernel
    def show(i: ti.i32):
        print(f"{i:x} {i}")

    assert run(module_of(show), "OK(lib_show(c, -255));") == "ffffff01 -255\n"


def test_threads_of_a_cpp_program_have_contexts_with_their_own_options():
    @ti.kernel
    def roll(n: ti.i32):
        total = 0.0
        for _ in range(n):
            total += ti.random()
        print(total)

    module_of(roll).save("lib")
    Path("main.cpp").write_text("""
        #include <iostream>
        #include <thread>
        #include "lib/lib.h"
        void keep(void *user, const char *text, size_t size) {
          static_cast<std::string *>(user)->append(text, size);
        }
        void roll(int threads, uint64_t seed, std::string *text) {
          const lib_options options = {threads, LIB_WIDEST, 0, seed, keep, text};
          lib_context *context;
          if (lib_create(&context, &options) || lib_roll(context, 1000000))
            *text = lib_last_error();
          lib_destroy(context);
        }
        int main() {
          std::string a, b, c, d;
          {
            std::jthread all[] = {std::jthread(roll, 1, 7, &a), std::jthread(roll, 4, 7, &b),
                                  std::jthread(roll, 2, 8, &c), std::jthread(roll, -1, 7, &d)};
          }
          std::cout << a << b << c << d;
        }
    """)
    shell("g++", "-std=c++20", *STRICT, "main.cpp", "lib/liblib.a")
    one, four, other_seed, refused = shell("./a.out").splitlines()
    assert one == four != other_seed
    assert float(one) == pytest.approx(500_000, rel=0.01)
    assert "negative" in refused


@on_each_target
def test_a_graph_is_one_function(target):
    @ti.kernel
    def scale(x: ti.types.ndarray(), by: ti.math.vec2):
        for i in x:
            x[i] = x[i] * by[0] + by[1]

    @ti.kernel
    def draw(x: ti.types.ndarray(), to: ti.types.rw_texture(1, fmt=ti.Format.r32f)):
        for i in x:
            to.store(i, ti.math.vec4(x[i]))

    kinds, builder = ti.graph.ArgKind, ti.graph.GraphBuilder()
    x = ti.graph.Arg(kinds.NDARRAY, "x", ti.f32, ndim=1)
    for _ in range(3):
        builder.dispatch(scale, x, ti.graph.Arg(kinds.MATRIX, "by", ti.math.vec2))
    builder.dispatch(draw, x, ti.graph.Arg(kinds.RWTEXTURE, "to", ndim=1, fmt=ti.Format.r32f))
    module = ti.aot.Module(target)
    module.add_graph("thrice", builder.compile())
    body = """
        float x[2] = {0, 1}, by[2] = {2, 1}, to[2];
        FAILS(lib_thrice(c, x, 2, by, NULL, 2), LIB_BAD_ARGUMENT, "`to`");
        OK(lib_thrice(c, x, 2, by, to, 2));
        CHECK(to[0] == 7 && to[1] == 15);
    """
    run(module, body, target)


def test_templates_methods_packs_and_recursion():
    @ti.real_func
    def depth(n: ti.i32) -> ti.i32:
        if n == 0:
            return 0
        return depth(n - 1) + 1

    @dataclasses.dataclass
    class Pack:
        data: Floats
        gain: ti.f32

    @ti.data_oriented
    class Solver:
        bias = 100

        @ti.kernel
        def total(self, n: ti.template(), pack: Pack, rows: ti.types.ndarray()) -> ti.f32:
            return self.bias + n + pack.data[0] * pack.gain + rows[1].b + depth(rows[0].a)

    module = ti.aot.Module()
    with module.add_kernel_template(Solver().total) as template:
        template.instantiate(n=-6, rows=ti.ndarray(ti.types.struct(a=ti.i32, b=ti.f32), 1))
    body = """
        float data = 2, b[2] = {0, 0.5f}, result;
        int32_t a[2] = {1000, 0};
        OK(lib_total_n_minus6_rows(c, &data, 1, 3, a, 2, b, 2, &result));
        CHECK(result == 1100.5f);
        a[0] = -1;
        FAILS(lib_total_n_minus6_rows(c, &data, 1, 3, a, 2, b, 2, &result),
              LIB_KERNEL_FAULT, "deep");
    """
    run(module, body)


@pytest.mark.parametrize("target", [ti.x64, ti.vulkan])
def test_a_forked_child_is_refused_the_context_and_the_parent_goes_on(target):
    x = ti.field(ti.f32, 1 << 20)

    @ti.kernel
    def step():
        for i in x:
            x[i] = ti.sin(x[i] + i)

    own = "OK(lib_create(&c, &options)); OK(lib_step(c)); lib_destroy(c);"
    body = f"""
        int fork(void), wait(int *), status;
        unsigned alarm(unsigned);
        OK(lib_step(c));
        OK(lib_step(c));
        if (fork() == 0) {{
          alarm(60);
          FAILS(lib_step(c), LIB_BAD_ARGUMENT, "before `fork`");
          lib_destroy(c);
          {own if target is ti.x64 else ""}
          _Exit(0);
        }}
        CHECK(wait(&status) > 0 && status == 0);
        OK(lib_step(c));
        puts("done");
    """
    assert run(module_of(step, target=target), body) == "done\n"


def test_a_context_may_end_with_launches_still_queued():
    x = ti.field(ti.i32, 100_000)

    @ti.kernel
    def step():
        for i in x:
            x[i] += i

    assert run(module_of(step, target=ti.vulkan), 'OK(lib_step(c)); puts("done");') == "done\n"


@pytest.mark.parametrize("gpu", [ti.vulkan, ti.cuda])
def test_a_missing_gpu_is_a_status(gpu):
    @ti.kernel
    def fill(x: Floats):
        for i in x:
            x[i] = i

    tree = ti.root.hash(ti.i, 64).place(ti.field(ti.i32))
    module = module_of(fill, target=gpu)
    module.add_tree("tree", tree)
    command = build(module, "")
    hidden = {"VK_ICD_FILENAMES": "none.json", "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(command, capture_output=True, text=True, env=hidden)
    assert done.returncode == 1
    assert gpu.name in done.stdout.lower()


def test_mistakes_are_refused_and_leave_the_module_usable():
    table = ti.field(ti.f32, 3, name="table")

    @ti.kernel
    def look(n: ti.template(), x: ti.types.ndarray(), i: ti.i32):
        x[i] = table[n]

    @ti.kernel
    def binary(n: ti.i32):
        print(f"{n:b}")

    module, x = ti.aot.Module(), np.zeros(1, np.float32)
    for examples_given, words in [
        ({"x": x}, "lacks the template `n`"),
        ({"n": 1}, "what the array `x` holds"),
        ({"n": 1, "x": x, "i": 2}, "`i` is not one of"),
        ({"n": "one", "x": x}, r"x\[i\] = table\[n\]"),
    ]:
        with pytest.raises((ti.TaichiCompilationError, ti.TaichiRuntimeError), match=words):
            module.add_kernel(look, examples_given)
    with pytest.raises(ti.TaichiCompilationError, match="formats of C"):
        module.add_kernel(binary)
    with pytest.raises(ti.TaichiRuntimeError, match=r"not Arch\.metal"):
        ti.aot.Module(ti.metal)
    module.add_kernel(look, {"n": 1, "x": x})
    table.fill(1)
    with pytest.raises(ti.TaichiRuntimeError, match=r"`table`.*would be lost"):
        module.save("lost")
    table.fill(0)
    with pytest.warns(UserWarning, match="`table`.*starts as zeros"):
        run(module, "float x = 1; OK(lib_look(c, &x, 1, 0)); CHECK(x == 0);")
