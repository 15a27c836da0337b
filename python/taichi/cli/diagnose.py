"""`ti diagnose`."""

import contextlib
import importlib.metadata
import locale
import os
import platform
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from taichi import _core
from taichi.cli import cache
from taichi.cli.command import Options, add_command

_PROBE = Path(__file__).with_name("probe.py")
_FEATURES = r"\b(?:sse4_2|avx|avx2|fma|f16c|bmi2|avx512(?:f|bw|dq|vl))\b"
_VARIABLES = ("TI_", "CUDA_VISIBLE", "VK_", "DISPLAY", "WAYLAND_DISPLAY", "LD_LIBRARY_PATH")


def _version() -> str:
    return f"{importlib.metadata.version('taichi')}, in {Path(__file__).parents[1]}"


def _packages() -> str:
    names = ("numpy", "scipy", "pillow")
    return ", ".join(f"{name} {importlib.metadata.version(name)}" for name in names)


def _cpuinfo(key: str) -> str:
    text = Path("/proc/cpuinfo").read_text(errors="replace")
    found = re.search(rf"^{key}\s*: (.*)", text, re.MULTILINE)
    return found[1] if found else "unknown"


_FACTS: dict[str, Callable[[], object]] = {
    "taichi": _version,
    "python": lambda: f"{platform.python_version()}, {sys.executable}",
    "packages": _packages,
    "system": platform.platform,
    "distribution": lambda: platform.freedesktop_os_release()["PRETTY_NAME"],
    "encoding": locale.getpreferredencoding,
    "processor": lambda: f"{_cpuinfo('model name')}, {_core.available_threads()} threads",
    "features": lambda: " ".join(re.findall(_FEATURES, _cpuinfo("flags"))),
    "memory": lambda: f"{os.sysconf('SC_PHYS_PAGES') * os.sysconf('SC_PAGE_SIZE') / 2**30:.1f} GiB",
    "cache": lambda: cache.summary(cache.default_folder()),
    "ffmpeg": lambda: shutil.which("ffmpeg") or "not found",
}


def _last_line(file: Any) -> str:
    file.seek(0)
    return str(file.read().decode(errors="replace").strip().rpartition("\n")[2])


def _try_back_end(name: str, seconds: float) -> tuple[bool, str]:
    """In a child, as a broken driver may crash or hang."""
    environment = os.environ | {"TI_ARCH": "", "PYTHONIOENCODING": "utf-8:replace"}
    # Files, since a process that a driver left behind could hold a pipe open for ever.
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        child = subprocess.Popen(
            [sys.executable, _PROBE, name], env=environment, stdout=output, stderr=errors
        )
        try:
            status = child.wait(seconds)
        except subprocess.TimeoutExpired:
            child.kill()
            with contextlib.suppress(subprocess.TimeoutExpired):  # A driver can delay even that.
                child.wait(5)
            return False, f"no answer in {seconds:g} seconds"
        if status < 0:
            return False, f"crashed: {signal.strsignal(-status)}. {_last_line(errors)}".strip()
        return status == 0, _last_line(output) or _last_line(errors)


def diagnose(options: Options) -> None:
    """Describe this machine and try each back end, for a bug report."""
    for name, find in _FACTS.items():
        try:
            print(f"{name}: {find()}")
        except Exception as error:  # The rest is still worth having.
            print(f"{name}: unknown ({error})")
    for variable in sorted(os.environ):
        if variable.startswith(_VARIABLES):
            print(f"{variable}={os.environ[variable]}")
    print(flush=True)
    for name in ("cpu", "vulkan", "cuda"):
        works, finding = _try_back_end(name, options.timeout)
        print(f"{name}: {works} ({finding})", flush=True)


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "diagnose", diagnose)
    parser.add_argument("--timeout", type=float, default=30, help="seconds for each back end")
