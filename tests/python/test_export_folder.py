"""The files that an export writes, and programs that are built from them."""

import json
import os
import re
import shutil
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from exported import PROGRAM, STRICT, module_of, run, shell
from taichi.aot.folder import write_zip
from taichi.cli import main

import taichi as ti
from taichi import examples

pytestmark = [pytest.mark.only_on("cpu"), pytest.mark.usefixtures("in_empty_folder")]

ROOT = Path(__file__).parents[2]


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
