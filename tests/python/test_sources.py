"""Kernels compile wherever Python keeps their source, however it was saved."""

import subprocess
import sys
import zipfile

import pytest

import taichi as ti

pytestmark = pytest.mark.only_on("cpu")

SOURCE = '''\
import taichi as ti
class Holder:
    @staticmethod
    @ti.kernel
    def triangle(n: ti.i32) -> ti.i32:
        """A docstring
that is not indented."""
        total = 0
        for i in range(n + 1):
            total += i
        return total
'''


@pytest.mark.parametrize(
    "saved",
    [
        SOURCE.replace("\n", "\r\n").encode("utf-8-sig"),
        SOURCE.replace("    ", "\t").encode(),
        SOURCE.replace("total", "合计").encode(),
        ("# coding: latin-1\n# \xe9\x0c\n" + SOURCE.rstrip()).encode("latin-1"),
        ("from __future__ import annotations\n" + SOURCE).encode(),
    ],
)
def test_saved_forms(import_source, saved):
    assert import_source(saved).Holder.triangle(100) == 5050


def test_postponed_annotations_see_local_names(import_source):
    program = import_source("""
        from __future__ import annotations
        import taichi as ti
        def make():
            real = ti.f64
            @ti.dataclass
            class Pair:
                a: real
                @ti.func
                def plus(self, other: Pair) -> Pair:
                    return Pair(self.a + other.a)
            @ti.kernel
            def double(p: Pair) -> real:
                return p.plus(p).a
            return double(Pair(0.1))
    """)
    assert program.make() == 0.2


def test_the_source_is_the_text_that_was_imported(import_source):
    first = import_source(SOURCE)
    second = import_source(SOURCE.replace("+= i", "+= 2 * i"))
    assert [first.Holder.triangle(100), second.Holder.triangle(100)] == [5050, 10100]


def test_the_caret_allows_for_wide_letters(import_source):
    with pytest.raises(ti.TaichiNameError) as caught:
        import_source(SOURCE.replace("total", "合计").replace("+= i", "+= j")).Holder.triangle(1)
    assert "\n    合计 += j\n            ^\n" in str(caught.value)


def test_a_program_on_the_command_line():
    program = SOURCE + "ti.init()\nprint(Holder.triangle(4))"
    assert subprocess.check_output([sys.executable, "-c", program, "argument"], text=True) == "10\n"


def test_a_kernel_without_source_says_so():
    names = {}
    exec(SOURCE, names)
    with pytest.raises(ti.TaichiSyntaxError, match="source of `triangle` cannot be found"):
        names["Holder"].triangle(1)


def test_code_that_runs_without_a_module(tmp_path):
    (path := tmp_path / "program.py").write_text("from __future__ import annotations\n" + SOURCE)
    names = {}
    exec(compile(path.read_text(), path, "exec"), names)
    assert names["Holder"].triangle(100) == 5050


def test_a_module_with_a_byte_order_mark_in_an_archive(run_python, tmp_path):
    source = "import taichi as ti\n@ti.kernel\ndef seven() -> int:\n    return 7\n"
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.writestr("packed.py", source.encode("utf-8-sig"))
    program = """
        import sys
        sys.path.append("all.zip")
        import packed
        packed.ti.init()
        print(packed.seven())
    """
    assert run_python(program) == "7\n"
