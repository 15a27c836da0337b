"""For each rank of a job: saves on some of the ranks, loads on others, and damages the file."""

import json
import os
import resource
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
from mpi4py import MPI

import taichi as ti

WORLD, SHAPE = MPI.COMM_WORLD, (9, 7, 5)
TYPES = {"wide": ti.types.vector(5, ti.f64), "small": ti.u8}
ARRAYS = {
    "wide": np.random.default_rng(1).normal(size=(*SHAPE, 5)),
    "small": np.random.default_rng(2).integers(0, 256, SHAPE, np.uint8),
}


def start(comm, **options):
    ti.distributed.init(getattr(ti, sys.argv[1]), comm=comm, enable_fallback=False)
    grid = ti.distributed.Grid(SHAPE, **options)
    return grid, {name: grid.field(dtype) for name, dtype in TYPES.items()}


def check(grid, fields):
    for name, field in fields.items():
        np.testing.assert_array_equal(grid.gather(field), None if grid.rank else ARRAYS[name])


# One rank, and all the others, each save a file.
grid, fields = start(WORLD.Split(WORLD.rank > 0), ghost=0)
for name, field in fields.items():
    grid.scatter(field, ARRAYS[name])
grid.save(Path(f"by {grid.size}: é"), **fields, step=7, path=["a", 0.1])
check(grid, fields)
WORLD.Barrier()
good = Path("by 1: é").read_bytes()
assert good == Path(f"by {WORLD.size - 1}: é").read_bytes()

# The format is as documented.
assert good[:16] == b"taichi-grid\n\1\0\0\0"
header = json.loads(good[24 : 24 + int.from_bytes(good[16:20], "little")])
assert header["fields"]["wide"] == "<f8 [9, 7, 5, 5]"
assert good[4096:].startswith(ARRAYS["small"].tobytes())
assert good[8192:] == ARRAYS["wide"].tobytes()

grid, fields = start(WORLD, ghost=2, periodic=True)
assert grid.load("by 1: é", **fields) == {"step": 7, "path": ["a", 0.1]}
check(grid, fields)
corner = [low - 2 for low, _ in grid.cells.bounds]
assert fields["small"][corner] == ARRAYS["small"][tuple(corner)]


def flipped(*places):
    changed = bytearray(good)
    for place in places:
        changed[place] ^= 0x80
    return changed


for field in fields.values():
    field.fill(3)
narrow = fields | {"wide": grid.field(ti.types.vector(5, ti.f32))}
for contents, given, words in [
    (b"", fields, "not a checkpoint"),
    (flipped(0), fields, "not a checkpoint"),
    (flipped(12), fields, "version 129"),
    (flipped(19), fields, "header is damaged"),
    (flipped(40), fields, "header is damaged"),
    (good[:30], fields, "header is damaged"),
    (good[:-1], fields, "bytes in place of"),
    (good + b"\0", fields, "bytes in place of"),
    (flipped(4096), fields, "`small` are damaged"),
    (flipped(-1), fields, "`wide` are damaged"),
    (flipped(-1, -9), fields, "`wide` are damaged"),
    (good[:-80] + good[-40:] + good[-80:-40], fields, "`wide` are damaged"),
    (good, narrow, "<f8 .* not .*<f4"),
    (good, {"small": fields["small"]}, "it has the fields"),
]:
    WORLD.Barrier()
    if grid.rank == 0:
        Path("bad").write_bytes(contents)
    with pytest.raises(ti.TaichiRuntimeError, match=f"'bad' cannot be loaded: .*{words}"):
        grid.load("bad", **given)
    assert all((field.to_numpy() == 3).all() for field in fields.values())

other = ti.distributed.Grid(SHAPE[::-1])
with pytest.raises(ti.TaichiRuntimeError, match="it has the fields"):
    other.load("bad", **{name: other.field(dtype) for name, dtype in TYPES.items()})
with pytest.raises(FileNotFoundError, match="missing"):
    grid.load("missing", **fields)
with pytest.raises(FileNotFoundError, match="nowhere/file"):
    grid.save("nowhere/file", **fields)
with pytest.raises(ti.TaichiRuntimeError, match="same file"):
    grid.save(f"file{grid.rank}", **fields)

# A save that fails leaves the old file, and nothing else.
with pytest.raises(TypeError, match="JSON"):
    grid.save("by 1: é", **fields, when=object())
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
limits = resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_FSIZE, (len(good) - 100, limits[1]))
with pytest.raises(OSError, match="by 1: é"):
    grid.save("by 1: é", **fields)
resource.setrlimit(resource.RLIMIT_FSIZE, limits)
WORLD.Barrier()
assert Path("by 1: é").read_bytes() == good
assert [name for name in os.listdir() if "partial" in name] == []

deep = Path("d" * 200, "e" * 200)
deep.mkdir(parents=True, exist_ok=True)
WORLD.Barrier()
grid.save(deep / "file", **fields, step=8)
assert grid.load(deep / "file", **fields) == {"step": 8}
print("passed")
