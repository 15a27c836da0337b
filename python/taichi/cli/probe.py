"""Tries the back end that its argument names. The last line that it prints is the finding."""

import sys

import taichi as ti
from taichi.lang.runtime import runtime

COUNT = 1000


@ti.kernel
def sum_of_squares() -> int:
    total = 0
    for k in range(COUNT):
        total += k * k
    return total


def probe(name: str) -> str:
    ti.init(arch=getattr(ti, name), enable_fallback=False, offline_cache=False)
    device = getattr(runtime.program, "device_name", lambda: ti.cfg.arch.name)()
    found, expected = sum_of_squares(), sum(k * k for k in range(COUNT))
    if found != expected:
        raise RuntimeError(f"On {device}, a small kernel gave {found} for {expected}.")
    return f"{device}; a small kernel ran"


if __name__ == "__main__":
    try:
        print(f"\n{probe(sys.argv[1])}")
    except Exception as error:
        print("\n" + " ".join(str(error).split()))
        sys.exit(1)
