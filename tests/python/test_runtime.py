"""Options, the cache, the profiler, threads and processes."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import taichi as ti


def make_kernel(gain):
    @ti.kernel
    def total(n: int) -> int:
        s = 0
        for i in range(n):
            s += gain * i
        return s

    return total


def test_an_unknown_option_is_refused_with_the_nearest():
    with pytest.raises(KeyError, match="`fast_math`"):
        ti.init(fastmath=False)
    with pytest.raises(ValueError, match="raise"):
        ti.init(stray_writes="ignore")


def test_hints_are_accepted_and_the_environment_fills_in(monkeypatch):
    monkeypatch.setenv("TI_DEFAULT_FP", "64")
    monkeypatch.setenv("TI_DEBUG", "1")
    ti.init(dynamic_index=False, device_memory_GB=8, debug=False)
    assert (ti.cfg.default_fp, ti.math.vec3.dtype, ti.cfg.debug) == (ti.f64, ti.f64, False)


@pytest.mark.only_on("cpu")
def test_a_gpu_falls_back_with_one_warning(capfd):
    ti.init(arch=ti.gpu)
    assert ti.cfg.arch == ti.cpu
    assert len(capfd.readouterr().err.splitlines()) == 1
    with pytest.raises(ti.TaichiRuntimeError, match="cuda"):
        ti.init(arch=ti.cuda, enable_fallback=False)


@pytest.mark.only_on("cpu")
@pytest.mark.parametrize(
    ("option", "sign"),
    [
        ("print_ir", "after vectorize"),
        ("print_kernel_llvm_ir", "define void"),
        ("print_kernel_llvm_ir_optimized", "define void"),
        ("print_kernel_asm", "retq"),
    ],
)
def test_each_stage_can_be_shown_even_of_a_cached_kernel(option, sign, capsys):
    make_kernel(2)(5)
    ti.init(**{option: True})
    assert make_kernel(2)(5) == 20
    assert sign in capsys.readouterr().out


@pytest.fixture
def compilations(capfd):
    """Starts afresh, runs a kernel, and tells whether it had to be compiled."""

    def run(gain, **options):
        ti.init(log_level="debug", **options)
        assert make_kernel(gain)(5) == 10 * gain
        return capfd.readouterr().err.count("must be compiled")

    return run


def test_the_cache_serves_only_the_same_kernel_and_settings(compilations, arch):
    assert [compilations(1), compilations(1), compilations(2), compilations(1)] == [1, 0, 1, 0]
    assert [
        compilations(1, simd="off"),
        compilations(1, debug=True),
        compilations(1, offline_cache=False),
    ] == [arch == "cpu", 1, 1]


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:60] + b"\xff" * 8 + b[68:]]
)
def test_a_damaged_entry_is_a_miss(compilations, tmp_path, damage):
    compilations(1)
    (entry,) = (tmp_path / "cache").iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [compilations(1), compilations(1)] == [1, 0]


def test_the_cache_keeps_to_its_size_and_leaves_other_files(compilations, tmp_path):
    compilations(1)
    (entry,) = (tmp_path / "cache").iterdir()
    limit = 3 * entry.stat().st_size
    (tmp_path / "cache/notes.kernel").write_bytes(bytes(limit))
    for gain in range(2, 9):
        compilations(gain, offline_cache_max_size_of_files=limit)
    assert limit < sum(file.stat().st_size for file in (tmp_path / "cache").iterdir()) <= 2 * limit
    assert (tmp_path / "cache/notes.kernel").exists()
    assert compilations(8) == 0


def test_starting_afresh_lists_the_cache_again_only_for_a_new_limit(compilations, tmp_path):
    limit = 1 << 20
    compilations(1, offline_cache_max_size_of_files=limit)
    (too_large := tmp_path / f"cache/{'0' * 32}.kernel").write_bytes(bytes(2 * limit))
    compilations(2, offline_cache_max_size_of_files=limit)
    assert too_large.exists()
    compilations(3, offline_cache_max_size_of_files=limit // 2)
    assert not too_large.exists()


def test_a_cache_that_cannot_be_written_is_a_miss(compilations, tmp_path):
    (tmp_path / "file").touch()
    assert [compilations(1, offline_cache_file_path=tmp_path / "file/cache") for _ in range(2)] == [
        1,
        1,
    ]


def test_the_profiler_counts_each_task(capsys):
    ti.init(kernel_profiler=True)
    total = make_kernel(1)
    for _ in range(3):
        total(1000)
    ti.profiler.print_kernel_profiler_info()
    rows = re.findall(r"(\d+)x .* (total_\w+)", capsys.readouterr().out)
    assert sorted(rows) == [("3", "total_kernel_0_range_for"), ("3", "total_kernel_1_serial")]
    times = ti.profiler.query_kernel_profiler_info("total")
    assert times.counter == 3
    assert 0 < times.min <= times.avg <= times.max
    ti.profiler.print_kernel_profiler_info("trace")
    assert "Number of records: 6" in capsys.readouterr().out
    ti.profiler.clear_kernel_profiler_info()
    assert ti.profiler.get_kernel_profiler_total_time() == 0


def test_threads_compile_and_launch_at_once():
    count = ti.field(int, ())

    @ti.kernel
    def add(a: ti.types.ndarray(), amount: ti.template()):
        count[None] += 1
        for i in a:
            a[i] += amount

    def work(amount):
        a = np.zeros(50_000, np.int32)
        for _ in range(200):
            add(a, amount)
        return set(a.tolist())

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(6))) == [{200 * k} for k in range(6)]
    assert count[None] == 1200


@pytest.mark.only_on("cpu")
def test_a_forked_child_has_threads_of_its_own(run_python):
    printed = run_python(
        """
        import multiprocessing
        import taichi as ti
        ti.init(cpu_max_num_threads=3)
        @ti.kernel
        def count(n: int) -> int:
            s = 0
            for i in range(n):
                s += i % 2
            return s
        count(10**7)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(pool.map(count, [10**7, 10**8]))
    """,
        PYTHONWARNINGS="ignore",
    )
    assert printed == "[5000000, 50000000]\n"


@pytest.mark.only_on("cpu")
def test_ctrl_c_stops_a_kernel_unless_the_program_handles_it(run_python):
    printed = run_python("""
        import os, signal, threading, time
        import numpy as np
        import taichi as ti
        ti.init()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        @ti.kernel
        def spin(state: ti.types.ndarray(), steps: ti.u32) -> ti.u32:
            state[0] = 1
            k, h = ti.u32(0), ti.u32(1)
            while k != steps:
                k, h = k + 2, h * h + k
            return k + h % 1
        def interrupt_once_running():
            state = np.zeros(1, np.int32)
            def wait():
                while not state[0]:
                    time.sleep(0.001)
                os.kill(os.getpid(), signal.SIGINT)
            threading.Thread(target=wait).start()
            return state
        try:
            spin(interrupt_once_running(), 1)
        except KeyboardInterrupt:
            print("stopped")
        signal.signal(signal.SIGINT, lambda *_: None)
        print(spin(interrupt_once_running(), 10**9))
    """)
    assert printed == "stopped\n1000000000\n"


@pytest.mark.only_on("cpu")
def test_small_stacks_and_daemon_threads_end_well(run_python):
    printed = run_python("""
        import threading
        import taichi as ti
        ti.init()
        @ti.real_func
        def depth(n: int) -> int:
            return 0 if n == 0 else (depth(n - 1) + 1) % 100_000
        @ti.kernel
        def dive(n: int) -> int:
            return depth(n)
        def work():
            print(dive(15_000))
            try:
                dive(10**8)
            except ti.TaichiAssertionError:
                print("refused")
        def forever():
            while True:
                dive(1000)
        threading.stack_size(256 << 10)
        worker = threading.Thread(target=work)
        worker.start()
        worker.join()
        threading.Thread(target=forever, daemon=True).start()
    """)
    assert printed == "15000\nrefused\n"


def test_an_option_that_is_set_too_late_warns():
    ti.cfg.default_fp, ti.cfg.opt_level, ti.cfg.debug = ti.f64, 3, False
    with pytest.warns(UserWarning, match="`check_out_of_bound`.*`ti.init`"):
        ti.cfg.check_out_of_bound = True


def test_logging_can_be_off():
    ti.init(log_level="off")
    assert not ti.is_logging_effective(ti.CRITICAL)
