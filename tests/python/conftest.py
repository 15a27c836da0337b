import functools
import importlib.util
import os
import subprocess
import sys
import textwrap

import pytest
import screen
from hypothesis import HealthCheck, settings

import taichi as ti

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def started(monkeypatch, tmp_path):
    """Every test has a fresh runtime, which verifies the IR after each pass."""
    for name in [name for name in os.environ if name.startswith("TI_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("TI_VERIFY_IR", "1")
    monkeypatch.setenv("TI_OFFLINE_CACHE_FILE_PATH", str(tmp_path / "cache"))
    ti.init()
    yield
    ti.reset()


@pytest.fixture(params=["auto", "avx2", "sse4", "off"])
def init_each_width(request):
    """`ti.init` for each set of instructions, which has been called once."""
    ti.init(simd=request.param)
    return functools.partial(ti.init, simd=request.param)


@pytest.fixture
def import_source(tmp_path):
    def load(source, name="program"):
        path = tmp_path / f"{name}.py"
        path.write_bytes(source if isinstance(source, bytes) else textwrap.dedent(source).encode())
        spec = importlib.util.spec_from_file_location(name, path)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    return load


@pytest.fixture
def run_python(tmp_path):
    """Runs a program in a process of its own, and gives what it printed."""

    def run(source, **environment):
        (tmp_path / "main.py").write_text(textwrap.dedent(source), "utf-8")
        done = subprocess.run(
            [sys.executable, "main.py"],
            cwd=tmp_path,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    return run


@pytest.fixture(scope="session")
def x_server():
    with screen.serve() as name:
        yield name


@pytest.fixture
def display(x_server, monkeypatch):
    monkeypatch.setenv("DISPLAY", x_server)


@pytest.fixture
def validated(monkeypatch, capfd):
    """Vulkan's validation layers watch the devices that the test opens, and must say nothing."""
    monkeypatch.setenv("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation")
    monkeypatch.setenv(
        "VK_LAYER_ENABLES", "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT"
    )
    yield
    ti.reset()
    assert "Validation" not in "".join(capfd.readouterr())
