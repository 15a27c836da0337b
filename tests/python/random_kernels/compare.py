"""Runs one random program in each way."""

import linecache

import numpy as np

import taichi as ti
from random_kernels import reference
from random_kernels.generator import Generator
from random_kernels.race_free import RaceFreeGenerator

OFFSET = -2


def initial_contents(buffer, seed):
    shape = buffer.shape + ((buffer.components,) if buffer.components else ())
    numbers = np.random.default_rng([seed, int(buffer.name[1:])]).integers(-20, 40, shape)
    dtype = f"{buffer.dtype[0]}{int(buffer.dtype[1:]) // 8}"
    return np.array(numbers / 4 if dtype[0] == "f" and buffer.role != "sums" else numbers).astype(
        dtype
    )


def launch(program, seed, module, buffers, zero):
    name = f"<random kernel {seed}>"
    linecache.cache[name] = (0, None, program.source.splitlines(keepends=True), name)
    names = {"ti": module, **buffers}
    exec(compile(program.source, name, "exec"), names)
    return names["run"](zero, *(buffers[b.name] for b in program.buffers if b.kind == "array"))


def run_in_python(program, seed):
    """The result, the contents of the buffers, and the faults."""
    arrays = {buffer.name: initial_contents(buffer, seed) for buffer in program.buffers}
    buffers = {
        b.name: reference.Elements(
            arrays[b.name],
            b.dtype,
            "cells of vectors" if b.components else "scalars",
            OFFSET * (b.kind == "offset"),
        )
        for b in program.buffers
    }
    reference.Number.faults = reference.Faults()
    with np.errstate(all="ignore"):
        result = launch(program, seed, reference.ti, buffers, reference.ti.i32(0))
    return result.number, arrays, reference.Number.faults


def make_storage(buffer, contents):
    if buffer.kind == "array":
        return contents
    scalar = getattr(ti, buffer.dtype)
    dtype = ti.types.vector(buffer.components, scalar) if buffer.components else scalar
    if buffer.kind == "blocked":
        field, axes = ti.field(dtype), ti.axes(*range(len(buffer.shape)))
        block = [np.gcd(extent, 16) for extent in buffer.shape]
        grid = ti.root.dense(axes, [n // m for n, m in zip(buffer.shape, block, strict=True)])
        grid.dense(axes, block).place(field, ti.field(ti.i16))
    else:
        field = ti.field(
            dtype,
            buffer.shape,
            offset=[OFFSET] * len(buffer.shape) if buffer.kind == "offset" else None,
        )
    field.from_numpy(contents)
    return field


def run_compiled(program, seed, **options):
    """The result, or None if the launch raised, and the contents of the buffers."""
    ti.init(fast_math=False, offline_cache=False, verify_ir=True, **options)
    buffers = {b.name: make_storage(b, initial_contents(b, seed)) for b in program.buffers}
    try:
        result = launch(program, seed, ti, buffers, 0)
    except ti.TaichiAssertionError:
        result = None
    return result, {
        name: b if isinstance(b, np.ndarray) else b.to_numpy() for name, b in buffers.items()
    }


def check(seed, arch="cpu"):
    """Each way to run on `arch` must give Python's answers."""
    if arch == "cpu":
        program = Generator(seed).program()
        variants = [{"simd": simd} for simd in ("off", "auto", ("sse4", "avx2")[seed % 2])]
    else:
        program = RaceFreeGenerator(seed).program()
        variants = [{"arch": getattr(ti, arch), "enable_fallback": False}]
    expected, arrays, faults = run_in_python(program, seed)
    drops = seed % 4 > 0
    if faults.division or (faults.stray_write and not drops):
        expected = None
    for options in variants:
        result, contents = run_compiled(
            program, seed, stray_writes="drop" if drops else "raise", **options
        )
        where = f"seed {seed} with {options}"
        for name, array in arrays.items():
            np.testing.assert_array_equal(contents[name], array, f"{name}, {where}")
        assert result == expected, where
