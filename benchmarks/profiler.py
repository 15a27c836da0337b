"""What `kernel_profiler=True` adds to a launch on the CPU: `python benchmarks/profiler.py`."""

import timeit

import taichi as ti

LAUNCHES = 50_000


def nanoseconds_per_launch(profiled: bool) -> float:
    ti.init(ti.cpu, kernel_profiler=profiled)
    x = ti.field(ti.i32, 1)

    @ti.kernel
    def poke() -> None:
        x[0] += 1

    poke()
    return min(timeit.repeat(poke, number=LAUNCHES, repeat=20)) / LAUNCHES * 1e9


if __name__ == "__main__":
    plain, profiled = map(nanoseconds_per_launch, (False, True))
    print(f"{plain:.0f} ns a launch, {profiled:.0f} with the profiler: {profiled - plain:.0f} more")
