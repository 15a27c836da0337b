"""The worst error of each math function, in units in the last place, against long doubles.

python benchmarks/accuracy.py --arch vulkan
"""

import argparse
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

import taichi as ti

# Ours, the reference, and the number of arguments.
FUNCTIONS = {
    "x / y": (lambda x, y: x / y, np.divide, 2),
    "sqrt": (ti.sqrt, np.sqrt, 1),
    "rsqrt": (ti.rsqrt, lambda x: 1 / np.sqrt(x), 1),
    "exp": (ti.exp, np.exp, 1),
    "log": (ti.log, np.log, 1),
    "math.log2": (ti.math.log2, np.log2, 1),
    "pow": (ti.pow, np.power, 2),
    "sin": (ti.sin, np.sin, 1),
    "cos": (ti.cos, np.cos, 1),
    "tan": (ti.tan, np.tan, 1),
    "asin": (ti.asin, np.arcsin, 1),
    "acos": (ti.acos, np.arccos, 1),
    "atan2": (ti.atan2, np.arctan2, 2),
    "tanh": (ti.tanh, np.tanh, 1),
}


def arguments(dtype: type, count: int, samples: int) -> np.ndarray:
    """Special values in every combination, and then numbers of any, moderate and small size."""
    info, random = np.finfo(dtype), np.random.default_rng(0)
    special = np.array([0, info.tiny, 0.5, 1, 2, 3, info.max, np.inf, np.nan], dtype)
    combined = np.array(list(itertools.product([*special, *-special], repeat=count))).T
    shape = (count, samples // 4)
    sizes = [
        2 ** random.uniform(info.minexp, info.maxexp - 0.01, shape),
        2 ** random.uniform(-10, 10, shape),
        random.uniform(0, 20, shape),
        random.uniform(0, 1, shape),
    ]
    signed = [size * random.choice([-1, 1], shape) for size in sizes]
    return np.concatenate([combined, *signed], axis=1).astype(dtype)


def measure(function: Callable[..., Any], reference: Callable[..., Any], x: np.ndarray) -> str:
    count = len(x)

    @ti.kernel
    def apply(x: ti.types.ndarray(), out: ti.types.ndarray()):
        for i in out:
            out[i] = function(*[x[k, i] for k in range(count)])

    actual = np.empty_like(x[0])
    apply(x, actual)
    with np.errstate(all="ignore"):
        exact = reference(*x.astype(np.longdouble))
        rounded = exact.astype(x.dtype)
        least = np.finfo(x.dtype).tiny
        is_tiny = (abs(rounded) <= least) & (abs(actual) <= least)  # Those may be flushed.
        is_same = (actual == rounded) | (np.isnan(actual) & np.isnan(rounded))
        units = abs(actual - exact) / np.spacing(np.nextafter(abs(rounded), 0))
    is_ordinary = np.isfinite(rounded) & np.isfinite(actual) & ~is_tiny
    wrong = np.flatnonzero(~(is_ordinary | is_tiny | is_same))
    remark = f" and {len(wrong)} wrong, as at {x[:, wrong[0]]}" if len(wrong) else ""
    return f"{units[is_ordinary].max():.1f}{remark}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", choices=["cpu", "vulkan", "cuda"], default="cpu")
    parser.add_argument("--samples", type=int, default=1_000_000)
    options = parser.parse_args()
    ti.init(arch=getattr(ti, options.arch), enable_fallback=False)
    print(f"{'':10} {'f32':>6} {'f64':>6}")
    for name, (function, reference, count) in FUNCTIONS.items():
        errors = [
            measure(function, reference, arguments(dtype, count, options.samples))
            for dtype in (np.float32, np.float64)
        ]
        print(f"{name:10} {errors[0]:>6} {errors[1]:>6}")


if __name__ == "__main__":
    main()
