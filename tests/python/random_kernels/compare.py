"""Runs one random program in each way."""

import linecache
import re

import numpy as np

import taichi as ti
from random_kernels import reference
from random_kernels.generator import SPARSE_KINDS, Generator
from random_kernels.race_free import RaceFreeGenerator
from random_kernels.scalars import Faults, Number, TooLongError
from random_kernels.shrink import shrink

OFFSET = -2
MOST_READS = 60_000


def initial_contents(buffer, seed):
    random = np.random.default_rng([seed, int(buffer.name[1:])])
    numbers = random.integers(-20, 40, buffer.shape + buffer.cell)
    if buffer.kind in SPARSE_KINDS:
        numbers[: len(numbers) // 2] = 0
    dtype = f"{buffer.dtype[0]}{int(buffer.dtype[1:]) // 8}"
    in_quarters = dtype[0] == "f" and buffer.role not in ("sums", "grid")
    return np.array(numbers / 4 if in_quarters else numbers).astype(dtype)


def initial_arrays(program, seed):
    arrays = []
    for b in program.buffers:
        arrays.append(arrays[-1][b.rows] if b.rows else initial_contents(b, seed))
    return {b.name: array for b, array in zip(program.buffers, arrays, strict=True)}


@ti.func
def dawdle(state, zero):
    """Takes some microseconds to give zero."""
    for _ in range(zero + 4000):
        state = state * state + 1
    return state & zero


def launch(program, code, module, buffers, zero):
    name = "<random kernel>"
    linecache.cache[name] = (0, None, program.source.splitlines(keepends=True), name)
    names = {"ti": module, "dawdle": dawdle if module is ti else lambda *_: zero, **buffers}
    exec(compile(code, name, "exec"), names)
    return names["run"](zero, *(buffers[b.name] for b in program.buffers if b.kind == "array"))


def run_in_python(program, seed, drops):
    """The result, or None if the launch must raise, and the contents of the buffers."""
    arrays, buffers = initial_arrays(program, seed), {}
    for b in program.buffers:
        first = OFFSET * (b.kind == "offset")
        elements = reference.Elements(arrays[b.name], b.dtype, bool(b.cell), first)
        buffers[b.name] = reference.StructField(elements) if b.kind == "struct" else elements
    faults = Number.faults = Faults(MOST_READS)
    with np.errstate(all="ignore"):
        code = reference.parse(program.source)
        result = launch(program, code, reference.ti, buffers, Number(0, "i32"))
    raises = faults.division or (faults.stray_write and not drops)
    return {"result": None if raises else result.number, **arrays}


@ti.kernel
def fill_second_half(field: ti.template(), contents: ti.types.ndarray(element_dim=0)):
    rows = ti.static((field.shape[0] // 2, field.shape[0]))
    ti.loop_config(serialize=True)  # Which compiles sooner.
    for cell in ti.grouped(ti.ndrange(rows, *field.shape[1:])):
        if ti.static(isinstance(field, ti.MatrixField)):
            field[cell] = ti.Vector([contents[cell, k] for k in ti.static(range(field.n))])
        else:
            field[cell] = contents[cell]


def make_storage(buffer, contents):
    if buffer.kind == "array":
        return contents
    scalar = getattr(ti, buffer.dtype)
    dtype = ti.types.vector(*buffer.cell, scalar) if buffer.cell else scalar
    if buffer.kind == "struct":
        structs = ti.Struct.field(
            {"before": ti.i8, "m": dtype, "after": ti.f64}, shape=buffer.shape
        )
        structs.m.from_numpy(contents)
        return structs
    if buffer.kind in ("field", "offset"):
        offset = [OFFSET] * len(buffer.shape) if buffer.kind == "offset" else None
        field = ti.field(dtype, buffer.shape, offset=offset)
    else:
        field, axes = ti.field(dtype), ti.axes(*range(len(buffer.shape)))
        block = [np.gcd(extent, 16) for extent in buffer.shape]
        blocks = [n // m for n, m in zip(buffer.shape, block, strict=True)]
        grid = (ti.root.pointer if buffer.kind == "pointer" else ti.root.dense)(axes, blocks)
        leaf = (grid.bitmasked if buffer.kind == "bitmasked" else grid.dense)(axes, block)
        leaf.place(field, ti.field(ti.i16))
    if buffer.kind in SPARSE_KINDS:
        fill_second_half(field, contents)
    else:
        field.from_numpy(contents)
    return field


def run_compiled(program, seed, drops, options):
    stray_writes = "drop" if drops else "raise"
    ti.init(
        fast_math=False, offline_cache=False, verify_ir=True, stray_writes=stray_writes, **options
    )
    arrays = initial_arrays(program, seed)
    buffers = {b.name: make_storage(b, arrays[b.name]) for b in program.buffers}
    try:
        outcome = {"result": launch(program, program.source, ti, buffers, 0)}
    except ti.TaichiAssertionError:
        outcome = {"result": None}
    for name, storage in buffers.items():
        storage = storage.m if isinstance(storage, ti.StructField) else storage
        outcome[name] = storage if isinstance(storage, np.ndarray) else storage.to_numpy()
    return outcome


def find_mismatch(program, seed, variants):
    """The first variant that does not give Python's answers, and what is wrong."""
    drops = seed % 4 > 0
    expected = run_in_python(program, seed, drops)
    for options in variants:
        try:
            for name, actual in run_compiled(program, seed, drops, options).items():
                np.testing.assert_array_equal(actual, expected[name], name)
        except Exception as error:
            return options, error
    return None, None


def gist(error):
    """Tells kinds of failure apart, so that shrinking stays with one."""
    is_mismatch = type(error) is AssertionError
    return type(error), is_mismatch or re.sub(r"[\d.]", "", str(error).splitlines()[-1])


def check(seed, arch="cpu"):
    """Each way to run on `arch` must give Python's answers. A failure shows a shrunk program."""
    if arch != "cpu":
        program = RaceFreeGenerator(seed).program()
        variants = [{"arch": getattr(ti, arch), "enable_fallback": False}]
    elif seed % 10 == 9:  # Long enough for threads.
        program = RaceFreeGenerator(seed, scale=8).program()
        variants = [{"simd": simd, "cpu_max_num_threads": 4} for simd in ("off", "auto")]
    else:
        program = Generator(seed).program()
        variants = [{"simd": simd} for simd in ("off", "auto", ("sse4", "avx2")[seed // 4 % 2])]
    try:
        options, error = find_mismatch(program, seed, variants)
    except TooLongError:
        check(seed + 10**9, arch)
        return
    if error is None:
        return

    def fails_alike(source):
        _, other = find_mismatch(program._replace(source=source), seed, [options])
        return other is not None and gist(other) == gist(error)

    source = shrink(program.source, fails_alike)
    used = [str(buffer) for buffer in program.buffers if source.count(buffer.name) > 1]
    _, shrunk_error = find_mismatch(program._replace(source=source), seed, [options])
    report = [f"seed {seed} with {options}", *used, source, str(shrunk_error or error)]
    raise AssertionError("\n".join(report))
