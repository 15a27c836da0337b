import contextlib
import functools
import importlib.util
import os
import subprocess
import sys
import textwrap

import pytest
import screen
import vulkan_validation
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


def pytest_addoption(parser):
    parser.addoption(
        "--arch", choices=["cpu", "vulkan", "cuda"], default="cpu", help="the back end to test"
    )
    parser.addoption(
        "--validate", action="store_true", help="fail on any message of Vulkan's validation layer"
    )


def pytest_collection_modifyitems(config, items):
    def applies(item):
        return all(config.option.arch in mark.args for mark in item.iter_markers("only_on"))

    config.hook.pytest_deselected(items=[item for item in items if not applies(item)])
    items[:] = filter(applies, items)


def pytest_generate_tests(metafunc):
    if "init_each_width" in metafunc.fixturenames and metafunc.config.option.arch == "cpu":
        metafunc.parametrize("init_each_width", ["auto", "avx2", "sse4", "off"], indirect=True)


@pytest.fixture(scope="session")
def arch(pytestconfig):
    return pytestconfig.option.arch


@pytest.fixture(scope="session")
def validation_messages(pytestconfig, tmp_path_factory):
    if not pytestconfig.option.validate:
        return lambda: ""
    return vulkan_validation.turn_on(tmp_path_factory.mktemp("validation"))


@pytest.fixture(autouse=True)
def started(monkeypatch, tmp_path, arch, validation_messages):
    """Every test has a fresh runtime, which verifies the IR after each pass."""
    for name in [name for name in os.environ if name.startswith("TI_")]:
        monkeypatch.delenv(name)
    if arch != "cpu":
        monkeypatch.setenv("TI_ARCH", arch)
    monkeypatch.setenv("TI_VERIFY_IR", "1")
    monkeypatch.setenv("TI_OFFLINE_CACHE_FILE_PATH", str(tmp_path / "cache"))
    ti.init(enable_fallback=False)
    yield
    try:
        ti.sync()  # A fault that the test has not waited for is still a failure.
    finally:
        ti.reset()
    if messages := validation_messages():
        pytest.fail(messages, pytrace=False)


@pytest.fixture
def init_each_width(request):
    """`ti.init` for each set of instructions, which has been called once. A GPU has one."""
    simd = getattr(request, "param", "auto")
    ti.init(simd=simd)
    return functools.partial(ti.init, simd=simd)


@pytest.fixture
def not_on_old_lavapipe(arch):
    """It cuts a thread's loops short, which shows it, and compiles a large kernel for minutes."""

    @ti.kernel
    def mix(trips: int) -> ti.u32:
        h = ti.u32(0)
        ti.loop_config(serialize=True)
        for k in range(trips):
            h = h * 3 + ti.u32(k)
        return h

    with contextlib.suppress(ti.TaichiAssertionError):
        if arch != "vulkan" or mix(70_001) == (mix(70_000) * 3 + 70_000) % 2**32:
            return
    pytest.skip("needs a newer lavapipe")


@pytest.fixture
def in_empty_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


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


@pytest.fixture
def doubles(started):
    ti.init(default_fp=ti.f64)
