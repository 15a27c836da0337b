"""Compiles and launches kernels.cu. Run alone, it prints the PTX."""

import subprocess
from collections.abc import Callable
from pathlib import Path

import numpy as np
from driver import Driver

BLOCK = 256
SOURCE = Path(__file__).with_name("kernels.cu")

# Clang's PTX 7.8 loads on every driver that the product supports, which a new nvcc's does not.
COMPILE = (
    "clang-22 -x cuda -O3 -S -o - --cuda-device-only --cuda-gpu-arch=sm_75 --cuda-feature=+ptx78 "
    "--cuda-path=/none -nocudainc -nocudalib -fgpu-flush-denormals-to-zero"
).split()


def ptx() -> str:
    packed = SOURCE.with_suffix(".ptx")  # For a machine with no compiler.
    if packed.exists():
        return packed.read_text()
    return subprocess.check_output([*COMPILE, SOURCE], text=True)


def build(
    driver: Driver, name: str, data: np.ndarray
) -> tuple[Callable[[], None], Callable[[], np.ndarray]]:
    """A step, and the function that fetches its result."""
    start = np.zeros((), np.float32) if name == "reduction" else data
    n = data.shape[1] if name == "lbm" else len(data)
    threads = {
        "saxpy": n // 4,
        "reduction": min(n // 4, 2048 * driver.multiprocessors),
        "nbody": n,
    }.get(name, n * n)
    shared = 16 * BLOCK if name in ("reduction", "nbody") else 0
    kernel, source, out = driver.load(ptx(), name), driver.upload(data), driver.upload(start)
    return (
        lambda: driver.launch(kernel, threads // BLOCK, BLOCK, shared, [source, out, n]),
        lambda: driver.download(out, start),
    )


if __name__ == "__main__":
    print(ptx())
