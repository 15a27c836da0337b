"""Times and tests CUDA and Vulkan on this machine, and writes one report.

scripts/gpu-check packs this as `run.py`, beside all that it uses.
"""

import argparse
import contextlib
import ctypes
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import TextIO

PACK = Path(__file__).resolve().parent

# These need SciPy, a screen or the checkout, and have nothing to do with a GPU.
LEFT_OUT = ["linalg", "windows", "drawing", "tools", "command", "docs"]
MAX_WORKERS = 8  # Each has a context on the GPU, which gives them time in turns.
GRACE_SECONDS = 5


def find_libraries() -> str:
    """A folder of the packed libraries that this machine lacks. Its own suit its driver better."""
    folder = PACK / "lacking"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for library in (PACK / "lib").iterdir():
        try:
            ctypes.CDLL(library.name)
        except OSError:
            shutil.copy(library, folder)
    with contextlib.suppress(OSError):  # Taichi opens `libcuda.so`, a name that a toolkit adds.
        ctypes.CDLL("libcuda.so.1")
        for path in re.findall(r"/.*/libcuda\.so.*", Path("/proc/self/maps").read_text())[:1]:
            (folder / "libcuda.so").symlink_to(path)
    return str(folder)


def list_steps(options: argparse.Namespace) -> list[tuple[str, int, list[str]]]:
    """Each has a title, its share of the time, and a command. Timings go first, and alone."""
    compare = [sys.executable, "benchmarks/cuda/compare.py"]
    if options.rehearse:
        compare += ["--side=64", "--steps=1"]
    workers = min(len(os.sched_getaffinity(0)), MAX_WORKERS)
    tests = [sys.executable, "-m", "pytest", "--quiet", "--tb=short", f"--numprocesses={workers}"]
    tests += [f"--ignore=tests/python/test_{name}.py" for name in LEFT_OUT] + ["-k", options.k]
    steps = [("The card", 1, ["nvidia-smi"])] if shutil.which("nvidia-smi") else []
    for arch in options.arch:
        # The test double knows only our own calls and instructions.
        baseline = [] if options.rehearse and arch == "cuda" else [f"--baseline={PACK}/baseline"]
        steps.append((f"Timings on {arch}", 5, [*compare, *baseline, f"--arch={arch}"]))
    return steps + [(f"Tests on {arch}", 10, [*tests, f"--arch={arch}"]) for arch in options.arch]


def run(command: list[str], seconds: float, report: TextIO) -> str:
    report.flush()
    process = subprocess.Popen(
        command, cwd=PACK, stdout=report, stderr=report, start_new_session=True
    )
    try:
        return "FAILED" if process.wait(max(seconds - GRACE_SECONDS, 0)) else "passed"
    except subprocess.TimeoutExpired:
        return "RAN OUT OF TIME"
    finally:
        if process.poll() is None:
            stop(process)


def stop(process: subprocess.Popen) -> None:
    os.killpg(process.pid, signal.SIGINT)  # So that pytest tells what it has found.
    try:
        process.wait(GRACE_SECONDS)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    both = ["cuda", "vulkan"]
    parser.add_argument("--arch", nargs="+", choices=both, default=both)
    parser.add_argument("--report", type=Path, default=Path("gpu-report.md"))
    parser.add_argument("--seconds", type=float, default=570, help="for everything")
    parser.add_argument("--rehearse", action="store_true", help="on the test double, and small")
    parser.add_argument("-k", default="", help="chooses tests, as in pytest")
    options = parser.parse_args()
    commit, python = (PACK / "version").read_text().split()
    if python != sys.implementation.cache_tag:
        sys.exit(f"This was packed for {python}, not {sys.implementation.cache_tag}.")

    double = str(PACK / "build/cuda_double") if options.rehearse else None
    folders = [double, os.environ.get("LD_LIBRARY_PATH"), find_libraries()]
    os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, folders))
    os.environ |= {"PYTHONPATH": str(PACK / "site"), "TI_SKIP_VERSION_CHECK": "ON"}
    deadline, steps, verdicts = time.monotonic() + options.seconds, list_steps(options), []
    with options.report.open("w") as report:
        report.write(f"# GPU check of {commit}\n")
        if options.rehearse:
            report.write("\nA rehearsal on the test double. Its timings say nothing of a GPU.\n")
        for number, (title, share, command) in enumerate(steps):
            start, shares_left = time.monotonic(), sum(step[1] for step in steps[number:])
            report.write(f"\n## {title}\n\n```\n")
            verdicts.append(run(command, (deadline - start) * share / shares_left, report))
            line = f"{title}: {verdicts[-1]}, after {time.monotonic() - start:.0f} s."
            report.write(f"```\n\n{line}\n")
            print(line, flush=True)
    print(f"The report is {options.report}.")
    sys.exit(any(verdict != "passed" for verdict in verdicts))


if __name__ == "__main__":
    main()
