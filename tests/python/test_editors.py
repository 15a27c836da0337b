"""What editors and libraries see. scripts/lint runs the type checkers themselves."""

import importlib
import inspect
import runpy
from pathlib import Path
from typing import Any, Literal

import numpy as np
import public_api
import pytest

import taichi as ti

SPELLINGS = (Path(__file__).parent / "typed/spellings.py").read_text()


@pytest.mark.parametrize("head", ["", "from __future__ import annotations\n"])
def test_the_spellings_for_checkers_run(head, tmp_path):
    (program := tmp_path / "program.py").write_text(f"{head}{SPELLINGS}\nrun()")
    runpy.run_path(str(program))


@pytest.mark.parametrize("wrong", [np.zeros((2, 2), np.int32), np.zeros(2, np.float32)])
def test_a_subscripted_array_type_is_enforced(wrong):
    @ti.kernel
    def clear(grid: ti.types.NDArray[ti.f32, Literal[2]]):
        grid[0, 0] = 0

    with pytest.raises((TypeError, ValueError), match="`grid` takes an array"):
        clear(wrong)


@pytest.mark.parametrize("rest", [(Literal[1, 2],), (1, 2), (-1,), (int,), (Literal["2"],)])
def test_a_bad_number_of_axes_is_refused(rest):
    with pytest.raises(TypeError, match="a number of axes"):
        ti.types.NDArray[(Any, *rest)]


@pytest.mark.parametrize("module", public_api.MODULES)
def test_public_names_have_docstrings(module):
    found = dict(public_api.functions_and_classes(module))
    assert found
    assert [name for name, thing in found.items() if not public_api.is_documented(thing)] == []


@pytest.mark.parametrize("name", ["", ".math", ".linalg", ".tools", ".ui"])
def test_a_package_exports_all_that_it_offers(name):
    """To a checker, a name that is not in `__all__` is private."""
    package = importlib.import_module(f"taichi{name}")
    offered = {x for x in dir(package) if not inspect.ismodule(getattr(package, x))}
    assert {x for x in offered if x[0] != "_"} - set(package.__all__) <= {"TYPE_CHECKING"}
    assert all(hasattr(package, x) for x in package.__all__)


def test_the_internals_that_libraries_use(import_source):
    import_source("""
from taichi._lib.core.taichi_python import DataType
from taichi.lang.impl import axes
from taichi.lang.kernel_impl import Kernel
from taichi.lang.matrix import MatrixField
import taichi as ti

assert type(ti.f32) is DataType and axes is ti.axes and MatrixField is ti.MatrixField
x, y = (ti.field(float, (), needs_grad=True) for _ in range(2))
assert x.snode.ptr.has_adjoint() and not ti.field(float, ()).snode.ptr.has_adjoint()

@ti.kernel
def triple():
    y[None] = 3 * x[None]

y.grad[None] = 2
triple._adjoint()
assert isinstance(triple._adjoint, Kernel) and x.grad[None] == 6
""")
