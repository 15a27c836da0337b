"""When the machine fails us, nothing is lost."""

import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import taichi as ti

on_cpu = pytest.mark.only_on("cpu")

PRELUDE = """
import os, pathlib, resource, signal, sys
import taichi as ti

ti.init()

def make_tree():
    x, top = ti.field(ti.i32), ti.root.pointer(ti.i, 2**13)
    top.dense(ti.i, 2**12).place(x)
    return x, top

def blocks_of(x):
    indices, values = x.active_cells()
    return dict(zip((indices[values > 0, 0] >> 12).tolist(), values[values > 0].tolist()))

def limit(kind, number):
    resource.setrlimit(kind, (number, resource.RLIM_INFINITY))

def mapped_bytes():
    return int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()

@ti.kernel
def mark(x: ti.template(), blocks: int):
    for k in range(blocks):
        x[k << 12] = blocks
"""


@pytest.fixture
def start(tmp_path):
    def start(source, *arguments):
        script = tmp_path / "main.py"
        if not arguments or not script.exists():
            script.write_text(PRELUDE + textwrap.dedent(source))
        command = [sys.executable, script, *map(str, arguments)]
        return subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True)

    return start


def output_of(process, status=0):
    printed, _ = process.communicate(timeout=120)
    assert process.returncode == status
    return printed


@on_cpu
def test_a_full_disk_fails_saves_and_exports_cleanly_and_only_slows_the_cache(start, tmp_path):
    printed = output_of(
        start("""
        x, top = make_tree()
        x[0] = 7
        module = ti.aot.Module()
        module.add_field("x", x)
        writers = [lambda: top.save("out/tree"), lambda: module.save("out/lib")]
        os.mkdir("out")
        for write in writers:
            write()
        def files():
            return {p: p.read_bytes() for p in pathlib.Path("out").rglob("*") if p.is_file()}
        before, cached = files(), os.listdir("cache")
        limit(resource.RLIMIT_FSIZE, 100)
        mark(x, 2)
        for write in writers:
            try:
                write()
            except OSError as error:
                print(error.strerror)
        print(files() == before, os.listdir("cache") == cached, blocks_of(x))
    """)
    )
    assert printed == "File too large\nFile too large\nTrue True {0: 2, 1: 2}\n"


@on_cpu
def test_a_kill_during_a_save_leaves_the_old_file(start):
    killed = start("""
        x, top = make_tree()
        mark(x, 1)
        top.save("tree")
        mark(x, 50)
        limit(resource.RLIMIT_CORE, 0)
        limit(resource.RLIMIT_FSIZE, 300_000)
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        top.save("tree")
    """)
    output_of(killed, -signal.SIGXFSZ)
    survivor = start("""
        x, top = make_tree()
        top.load("tree")
        print(blocks_of(x))
    """)
    assert output_of(survivor) == "{0: 1}\n"


@on_cpu
def test_running_out_of_memory_during_a_load_brings_the_old_contents_back(start):
    printed = output_of(
        start("""
        x, top = make_tree()
        mark(x, 6000)
        top.save("tree")
        x, top = make_tree()
        limit(resource.RLIMIT_AS, mapped_bytes() + 2**29)  # A heap gets an eighth.
        mark(x, 2)
        try:
            top.load("tree")
        except ti.TaichiRuntimeError as error:
            print("no memory left" in str(error), blocks_of(x))
    """)
    )
    assert printed == "True {0: 2, 1: 2}\n"


@on_cpu
def test_a_field_that_finds_no_memory_harms_no_other(start):
    printed = output_of(
        start("""
        x, _ = make_tree()
        mark(x, 1)
        limit(resource.RLIMIT_AS, mapped_bytes() + 2**28)
        for make in (ti.field, ti.ndarray):
            try:
                make(ti.i32, 2**28)[0] = 1
            except (ti.TaichiRuntimeError, MemoryError):
                mark(x, 2)
                print(blocks_of(x))
    """)
    )
    assert printed == "{0: 2, 1: 2}\n" * 2


@on_cpu
def test_sixteen_processes_share_a_cache_that_is_too_small(start):
    source = """
        @ti.kernel
        def times(gain: ti.template(), n: int) -> int:
            return gain * n
        for turn in range(2):
            ti.init(offline_cache_max_size_of_files=8000)
            print(sum(times((k + int(sys.argv[1])) % 12, 3) for k in range(12)))
    """
    processes = [start(source, number) for number in range(16)]
    assert [output_of(process) for process in processes] == ["198\n198\n"] * 16


def test_starting_afresh_leaves_no_file_thread_or_mapping_behind(arch, monkeypatch):
    monkeypatch.delenv("VK_INSTANCE_LAYERS", raising=False)  # The validator never closes its log.

    @ti.kernel
    def count(x: ti.template()) -> int:
        for i in range(100_000):
            x[i % 4096] += 1
        return x[5]

    def held_after(cycles):
        for _ in range(cycles):
            ti.init(cpu_max_num_threads=3, device_memory_GB=0.001)
            x = ti.field(ti.i32)
            ti.root.pointer(ti.i, 64).dense(ti.i, 64).place(x)
            assert count(x) == 25
        ti.reset()
        mappings = len(Path("/proc/self/maps").read_text().splitlines())
        return len(os.listdir("/proc/self/fd")), len(os.listdir("/proc/self/task")), mappings

    cycles = 1000 if arch == "cpu" else 10
    files, threads, mappings = held_after(3)
    more_files, more_threads, more_mappings = held_after(cycles)
    assert more_files <= files
    assert more_threads <= threads
    assert more_mappings < mappings + min(cycles, 50)  # The C library's own pools may grow.
