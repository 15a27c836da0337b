"""Shows how the time to compile grows when a kernel of each kind is made ten times as long."""

import time
from collections.abc import Callable

import numpy as np

import taichi as ti

LENGTHS = (30, 300, 3000)


def kernels(n: int) -> dict[str, Callable[[], None]]:
    x, y = ti.field(float, 4096), ti.field(float, 4096)
    v, table = ti.Vector.field(3, float, 4096), np.zeros((n, 64), np.float32)

    @ti.kernel
    def arithmetic():
        for i in x:
            s = x[i]
            for k in ti.static(range(n)):
                s = s * (1 + k / 100) + ti.sqrt(s + k)
            y[i] = s

    @ti.kernel
    def stencil():
        for i in x:
            y[i] = sum([x[i + k] * k for k in range(n)])

    @ti.kernel
    def branches():
        for i in x:
            s = x[i]
            for k in ti.static(range(n)):
                if s > k:
                    y[i] += s
                    s -= 1

    @ti.kernel
    def checked_stores(a: ti.types.ndarray()):
        for i in range(64):
            for k in ti.static(range(n)):
                a[k, i] = x[i] * k

    @ti.kernel
    def scatters():
        for i in x:
            for k in ti.static(range(n)):
                v[int(x[i]) + k] += x[i] * k

    @ti.kernel
    def gathers():
        for i in x:
            y[i] = sum([v[int(x[i]) + k] * k for k in range(n // 3)]).sum()

    @ti.kernel
    def parallel_loops():
        for k in ti.static(range(n // 10)):
            for i in x:
                y[i] += x[i] * k

    @ti.kernel
    def inner_loops():
        for i in x:
            s = x[i]
            for k in ti.static(range(n // 5)):
                while s > k:
                    s -= ti.sin(s) + 2
            y[i] = s

    plain = (arithmetic, stencil, branches, scatters, gathers, parallel_loops, inner_loops)
    return {
        **{kernel.__name__: kernel for kernel in plain},
        "checked_stores": lambda: checked_stores(table),
    }


def first_call(name: str, length: int) -> float:
    ti.init(offline_cache=False)
    kernel = kernels(length)[name]
    start = time.perf_counter()
    kernel()
    return time.perf_counter() - start


def main() -> None:
    ti.init()
    print(f"{'ms, at length':16}" + "".join(f"{length:8}" for length in LENGTHS) + "   growth")
    for name in kernels(1):
        times = np.min([[first_call(name, length) for length in LENGTHS] for _ in range(3)], 0)
        growth = "".join(f"{ratio:7.1f}x" for ratio in times[1:] / times[:-1])
        print(f"{name:16}" + "".join(f"{1e3 * seconds:8.0f}" for seconds in times) + growth)


if __name__ == "__main__":
    main()
