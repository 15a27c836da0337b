"""Builds the extension modules with CMake. All else is in pyproject.toml."""

import os
import subprocess
import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).parent.resolve()
UI_MODULES = ["canvas", "window", "renderer", "imgui"]
MODULES = ["taichi._core", *(f"taichi.ui._{name}" for name in UI_MODULES)]


class CMakeBuild(build_ext):
    def build_extensions(self) -> None:
        # An editable install's own build folder is temporary, and would recompile everything.
        folder = ROOT / "build" / str(sys.implementation.cache_tag)
        target = Path(self.get_ext_fullpath(MODULES[0])).parent.resolve()
        settings = ["-DCMAKE_BUILD_TYPE=Release", f"-DPython_EXECUTABLE={sys.executable}"]
        settings += os.environ.get("CMAKE_ARGS", "").split()
        for command in (
            ["-S", str(ROOT), "-B", str(folder), "-G", "Ninja", *settings],
            ["--build", str(folder)],
            ["--install", str(folder), "--prefix", str(target), "--strip"],
        ):
            subprocess.run(["cmake", *command], check=True)

    def copy_extensions_to_source(self) -> None:
        """An editable install also needs the runtimes that exported libraries link."""
        super().copy_extensions_to_source()
        for archive in Path(self.build_lib).glob("taichi/aot/*.a"):
            self.copy_file(str(archive), str(ROOT / "python/taichi/aot"))


setup(ext_modules=[Extension(name, []) for name in MODULES], cmdclass={"build_ext": CMakeBuild})
