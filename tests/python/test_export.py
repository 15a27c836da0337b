"""Exported libraries, called from real C and C++ programs."""

import dataclasses
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from taichi.aot.folder import write_zip
from taichi.cli import main

import taichi as ti
from taichi import examples

pytestmark = pytest.mark.only_on("cpu")

ROOT = Path(__file__).parents[2]
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]
Floats = ti.types.ndarray(ti.f32, 1)

PROGRAM = """
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "lib/lib.h"
#define CHECK(x) if (!(x)) return printf("line %%d: %%s\\n", __LINE__, lib_last_error()), 1
#define OK(call) CHECK((call) == LIB_OK)
#define FAILS(call, status, words) CHECK((call) == status && strstr(lib_last_error(), words))
int main(int count, char **arguments) {
  lib_context *c;
  lib_options options;
  memset(&options, 0, sizeof options);
  options.simd = count > 1 ? atoi(arguments[1]) : 0;
  options.threads = 3;
  OK(lib_create(&c, &options));
  %s
  lib_destroy(c);
  return 0;
}
"""


@pytest.fixture(autouse=True)
def in_empty_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["x64", "arm64", "vulkan"])
def target(request):
    """Python stays on the CPU, as exporting needs no device."""
    return getattr(ti, request.param)


def shell(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build(module, body, target=ti.x64):
    """Gives the command that runs a C program on the library."""
    module.save("lib")
    Path("main.c").write_text(PROGRAM % body)
    compiler = ["aarch64-linux-gnu-gcc"] if target is ti.arm64 else ["gcc"]
    shell(*compiler, "-std=c99", *STRICT, "main.c", "lib/liblib.a", "-lstdc++", "-lm", "-o", "main")
    shell("g++", "-std=c++20", *STRICT, "-fsyntax-only", "-x", "c++", "lib/lib.h")
    emulator = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"] if target is ti.arm64 else []
    return [*emulator, "./main"]


def run(module, body, target=ti.x64):
    return shell(*build(module, body, target))


def module_of(*kernels, target=None):
    module = ti.aot.Module(target)
    for kernel in kernels:
        module.add_kernel(kernel)
    return module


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


def test_a_table_is_not_lost_beside_a_field_that_is_written():
    weights, x = ti.field(float), ti.field(float)
    ti.root.dense(ti.i, 4).place(weights, x)
    weights.fill(2)

    @ti.kernel
    def step():
        for i in x:
            x[i] += weights[i]

    with pytest.raises(ti.TaichiRuntimeError, match="would be lost"):
        module_of(step).save("lost")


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


def test_fields_belong_to_their_context(target):
    planes = ti.Matrix.field(2, 3, ti.f32, (8, 9), offset=(-4, 0))
    pairs = ti.Struct.field({"a": ti.i16, "b": ti.f64}, shape=3)
    calls = ti.field(ti.i32, ())

    @ti.kernel
    def step():
        calls[None] += 1
        planes[-4, 1][1, 0] += 1
        pairs[2].a = ti.cast(pairs[1].b, ti.i16)

    module = module_of(step, target=target)
    for name, field in {"planes": planes, "pairs": pairs, "calls": calls}.items():
        module.add_field(name, field)
    body = """
        lib_context *other;
        float all[432], one[6];
        const double b[3] = {0, 7, 0};
        int16_t a[3];
        int32_t calls, cell[2] = {-4, 1};
        OK(lib_create(&other, NULL));
        for (int k = 0; k < 432; ++k) all[k] = (float)k;
        OK(lib_write_planes(c, all, 432));
        OK(lib_write_pairs_b(c, b, 3));
        OK(lib_step(c)); OK(lib_step(c)); OK(lib_step(other));
        OK(lib_get_planes(c, cell, 1, one));
        CHECK(one[0] == 6 && one[3] == 11);
        OK(lib_read_planes(other, all, 432));
        CHECK(all[9] == 1 && all[431] == 0);
        OK(lib_read_pairs_a(c, a, 3));
        CHECK(a[2] == 7);
        lib_destroy(other);
        OK(lib_read_calls(c, &calls, 1));
        CHECK(calls == 2);
        FAILS(lib_read_planes(c, all, 431), LIB_BAD_ARGUMENT, "must hold 432 numbers, not 431");
        cell[0] = 4;
        FAILS(lib_get_planes(c, cell, 1, one), LIB_KERNEL_FAULT, "The index [4, 1");
    """
    run(module, body, target)


def make_forest():
    builder = ti.FieldsBuilder()
    far, items, plain = ti.Vector.field(2, ti.f32), ti.field(ti.i32), ti.field(ti.u8)
    packed = ti.field(ti.types.quant.int(5))
    bits = ti.BitpackedFields(32)
    bits.place(packed)
    builder.hash(ti.ij, 1000).bitmasked(ti.ij, 4).place(far, offset=(-2000, 0))
    rows = builder.pointer(ti.i, 4)
    rows.dynamic(ti.j, 50).place(items)
    rows.dense(ti.i, 2).place(bits)
    builder.dense(ti.i, 3).place(plain)
    builder.finalize()
    return builder, far, items, packed, plain


def test_trees_go_from_python_to_c_and_back(target):
    forest, far, items, packed, plain = make_forest()
    far[-7, 3000], items[2, 3], packed[5], plain[1] = (1, 2), 9, -3, 200
    forest.save("python.tree")
    module = ti.aot.Module(target)
    module.add_tree("forest", forest)
    module.add_field("far", far)
    module.add_field("packed", packed)
    body = """
        int32_t cells[6] = {1999, 0, -2000, 5}, packed[8];
        float values[6] = {3, 4, 5, 6};
        int64_t n;
        OK(lib_set_far(c, cells, 1, values));
        OK(lib_load_forest(c, "python.tree"));
        OK(lib_save_forest(c, "same.tree"));
        memset(packed, 1, sizeof packed);
        OK(lib_read_packed(c, packed, 8));
        CHECK(packed[5] == -3 && packed[0] == 0);
        OK(lib_set_far(c, cells, 2, values));
        FAILS(lib_active_far(c, cells, 2, &n), LIB_BAD_ARGUMENT, "there are 3 cells");
        OK(lib_active_far(c, cells, n, &n));
        CHECK(cells[0] == -2000 && cells[2] == -7 && cells[3] == 3000 && cells[4] == 1999);
        OK(lib_save_forest(c, "c.tree"));
        OK(lib_clear_forest(c));
        OK(lib_active_far(c, NULL, 0, &n));
        CHECK(n == 0);
        OK(lib_save_forest(c, "empty.tree"));
        OK(lib_load_forest(c, "empty.tree"));
        OK(lib_load_forest(c, "c.tree"));
        OK(lib_get_far(c, cells, 3, values));
        CHECK(values[0] == 5 && values[3] == 2 && values[5] == 4);
    """
    run(module, body, target)
    with zipfile.ZipFile("python.tree") as ours, zipfile.ZipFile("same.tree") as theirs:
        assert ours.namelist() == theirs.namelist()
        assert all(ours.read(name) == theirs.read(name) for name in ours.namelist())
    forest.load("c.tree")
    assert far.active_cells()[1].tolist() == [[5, 6], [1, 2], [3, 4]]
    assert (items[2, 3], packed[5], plain[1]) == (9, -3, 200)


def test_a_damaged_file_changes_nothing():
    x = ti.field(ti.i32)
    tree = ti.root.pointer(ti.i, 4)
    tree.dense(ti.i, 2).place(x)
    x[3] = 77
    tree.save("good")
    good = Path("good").read_bytes()
    for k in range(len(good)):
        Path(f"flipped{k}").write_bytes(good[:k] + bytes([good[k] ^ 0x81]) + good[k + 1 :])
        Path(f"short{k}").write_bytes(good[:k])
    make_forest()[0].save("other")
    module = ti.aot.Module()
    module.add_tree("tree", tree)
    module.add_field("x", x)
    body = """
        char path[32];
        int32_t cell = 3, value;
        for (int k = 0; k < 2 * SIZE; ++k) {
          value = 5;
          OK(lib_set_x(c, &cell, 1, &value));
          sprintf(path, k < SIZE ? "flipped%d" : "short%d", k % SIZE);
          const lib_status status = lib_load_tree(c, path);
          CHECK(status == LIB_FILE_ERROR || (status == LIB_OK && k < SIZE));
          OK(lib_get_x(c, &cell, 1, &value));
          CHECK(value == (status ? 5 : 77));
        }
        FAILS(lib_load_tree(c, "other"), LIB_FILE_ERROR, "another layout");
        FAILS(lib_load_tree(c, "missing"), LIB_FILE_ERROR, "No such file");
        FAILS(lib_load_tree(c, "lib"), LIB_FILE_ERROR, "Is a directory");
        FAILS(lib_save_tree(c, "lib"), LIB_FILE_ERROR, "Is a directory");
        FAILS(lib_save_tree(c, NULL), LIB_BAD_ARGUMENT, "`path`");
    """
    run(module, body.replace("SIZE", str(len(good))))
    assert not list(Path().glob(".*partial"))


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


def test_awkward_names_give_a_valid_header():
    odd = ti.types.struct(**{"class": ti.i32, "größe": ti.i32, "grosse": ti.i32, "NULL": ti.i8})

    @ti.kernel
    def create(
        int32_t: ti.i32, register: odd, context: ti.i32, 长: ti.i32, lib_context: ti.i32, _X: ti.i32
    ) -> ti.i32:
        """*/ #error /* ??/
        \\
        \0 \u202e *\\
        /"""
        return int32_t + register.größe + context + 长 + lib_context + _X

    module = module_of(create, create)
    for name in ("status", "a b", "a_b", "*/", "1", "é"):
        module.add_kernel(create, name=name)
    body = """
        lib_register odd = {0, 2, 0, 0};
        int32_t sum;
        OK(lib_create_3(c, 1, &odd, 4, 8, 16, 32, &sum));
        CHECK(sum == 63);
    """
    run(module, body)
    assert json.loads(Path("lib/metadata.json").read_text())["functions"]["lib_a_b_2"] == "a_b"
    for folder, header in {"timer": "timer.h", "math": "math_kernels.h", "3 d": "n3_d.h"}.items():
        module.save(folder)
        shell("gcc", *STRICT, "-fsyntax-only", "-include", "time.h", f"{folder}/{header}")


def test_two_libraries_link_into_one_program():
    @ti.kernel
    def twice(n: ti.i32) -> ti.i32:
        return 2 * n

    module_of(twice).save("other")
    module_of(twice).save("lib")
    body = """
        other_context *o;
        int32_t n;
        CHECK(!other_create(&o, NULL) && !other_twice(o, 4, &n) && !lib_twice(c, n, &n) && n == 16);
        FAILS(lib_twice((lib_context *)o, 1, &n), LIB_BAD_ARGUMENT, "another library");
        other_destroy(o);
    """
    Path("main.c").write_text('#include "other/other.h"' + PROGRAM % body)
    shell("gcc", "main.c", "lib/liblib.a", "other/libother.a", "-lstdc++", "-lm")
    shell("./a.out")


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


def test_a_folder_is_replaced_whole_or_not_at_all(monkeypatch):
    def contents():
        return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    ti.aot.Module(name="old").save("out")
    Path("out/build").mkdir()
    Path("out/build/old.h").write_text("mine")
    before = contents()
    with monkeypatch.context() as patch, pytest.raises(OSError, match="Bad file"):
        patch.setattr(os, "fsync", lambda _: os.close(-1))
        ti.aot.Module(name="new").save("out")
    with pytest.raises(ti.TaichiRuntimeError, match="which no export has written"):
        ti.aot.Module().save("out/build")
    assert contents() == before

    module = ti.aot.Module(name="new")
    module.save("out")
    files = ["CMakeLists.txt", "libnew.a", "metadata.json", "new.h"]
    assert sorted(contents()) == sorted(f"out/{name}" for name in [*files, "build/old.h"])
    module.archive("all.zip")
    with zipfile.ZipFile("all.zip") as archive:
        assert all(archive.read(name) == Path("out", name).read_bytes() for name in files)


def test_the_command_says_when_there_is_nothing_to_export(monkeypatch):
    monkeypatch.setattr(sys, "argv", [])
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("empty.py").write_text("")
    with pytest.raises(SystemExit, match="is marked with"):
        main(["export", "empty.py"])
    assert not Path("empty").exists()


def test_the_guide_runs():
    page = (ROOT / "docs/export.md").read_text()
    blocks = dict(reversed(re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL)))
    Path("heat.py").write_text(blocks["python"])
    Path("main.c").write_text(blocks["c"])
    script = blocks["sh"].replace("ti export", f"{sys.executable} -m taichi export")
    assert shell("sh", "-ec", script).endswith(blocks["text"])


def test_the_mapper_builds_without_python_and_equals_the_jit(monkeypatch, import_source):
    shutil.copytree(ROOT / "examples/tsdf_map", ".", dirs_exist_ok=True)
    monkeypatch.setattr(sys, "argv", [])
    monkeypatch.setattr(sys, "path", [*sys.path])
    main(["export", str(examples.path("tsdf_map")), "--name", "tsdf", "-o", "tsdf"])
    Path("bin").mkdir()
    for tool in ("cmake", "ninja", "cc", "c++", "as", "ld"):
        Path("bin", tool).symlink_to(shutil.which(tool, path=os.defpath))
    bare = {"PATH": str(Path("bin").resolve())}
    shell("bin/cmake", "-S", ".", "-B", "build", "-G", "Ninja", env=bare)
    shell("bin/cmake", "--build", "build", "-j1", env=bare)

    jit = import_source(examples.path("tsdf_map").read_bytes())
    scan = np.empty((jit.WIDTH, jit.HEIGHT), np.float32)
    for frame in range(5):
        jit.sense(jit.fly(frame), scan)
        jit.integrate(jit.fly(frame), scan)
    cells, distances = jit.distance.active_cells()
    assert np.count_nonzero(distances) > 100_000
    for program in ("mapper", "mapper_c"):
        assert shell(f"build/{program}", "5", program, env=bare).startswith(f"{len(cells)} voxels")
        jit.world.load(program)
        assert all(map(np.array_equal, jit.distance.active_cells(), (cells, distances)))
    checks = ["--leak-check=full", "--errors-for-leak-kinds=all", "--error-exitcode=1"]
    shell("valgrind", "-q", *checks, "build/mapper", "1", "checked")


def test_an_error_names_the_archive_and_not_its_draft(tmp_path):
    (archive := tmp_path / "out/taken.tcm").mkdir(parents=True)
    with pytest.raises(IsADirectoryError) as caught:
        write_zip(archive, {"a": b""})
    assert caught.value.filename == str(archive)
    assert list(archive.parent.iterdir()) == [archive]
