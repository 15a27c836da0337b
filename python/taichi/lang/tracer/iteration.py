"""What loops run over, and how they are scheduled."""

import dataclasses
import itertools
from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np

from taichi.lang.config import Arch
from taichi.lang.exception import TaichiSyntaxError, TaichiTypeError
from taichi.lang.trace import current
from taichi.lang.values.tensor import Tensor
from taichi.lang.values.value import Value, describe


def _bound(bound: Any) -> Any:
    if isinstance(bound, int | np.integer) or (isinstance(bound, Value) and bound.dtype.is_integer):
        return bound
    raise TaichiTypeError(
        f"The bounds of `ti.ndrange` must be integers, but one is {describe(bound)}."
    )


class ndrange:  # noqa: N801 (it is used like `range`)
    """All tuples of indices in a box. Each axis is an end, or a pair (begin, end)."""

    def __init__(self, *args: Any) -> None:
        self.bounds: list[tuple[Any, Any]] = []
        for axis in args:
            pair = list(axis) if isinstance(axis, tuple | list | Tensor) else [0, axis]
            if len(pair) != 2:
                raise TaichiSyntaxError(
                    f"An axis of `ti.ndrange` is an end or a pair (begin, end), not {len(pair)} "
                    "values."
                )
            self.bounds.append((_bound(pair[0]), _bound(pair[1])))

    @property
    def dimensions(self) -> list[Any]:
        """The length of each axis."""
        return [end - begin for begin, end in self.bounds]

    def __iter__(self) -> Iterator[tuple[int, ...]]:
        return itertools.product(*(range(begin, end) for begin, end in self.bounds))

    def grouped(self) -> "Grouped":
        """The same as `ti.grouped(self)`."""
        return Grouped(self)


class Grouped:
    def __init__(self, space: Any) -> None:
        self.space = space

    def __iter__(self) -> Iterator[Any]:
        if not isinstance(self.space, ndrange):
            raise TaichiSyntaxError("Only `ti.grouped(ti.ndrange(...))` can be unrolled.")
        return (Tensor.wrap(np.array(index, np.int64)) for index in self.space)


@dataclasses.dataclass
class Range:
    """`range(...)` with bounds that Python's own cannot take."""

    start: Any
    stop: Any
    step: Any

    def __iter__(self) -> NoReturn:
        raise TaichiTypeError(
            "The bounds of this `range` are only known at run time. A plain `for` can loop over "
            "it, but nothing can unroll it."
        )


def grouped(x: Any) -> Grouped:
    """Makes a loop over a field, an array or an `ndrange` give its indices as one vector."""
    if isinstance(x, Grouped):
        raise TaichiSyntaxError("`ti.grouped` cannot be applied twice.")
    return Grouped(x)


def loop_config(
    *,
    block_dim: int | None = None,
    serialize: bool = False,
    parallelize: int | None = None,
    block_dim_adaptive: bool = True,
    bit_vectorize: bool = False,
) -> None:
    """Tunes the next loop: `serialize` runs it in order, and `parallelize` caps its threads.

    `block_dim` is the size of the blocks that `ti.simt` works in. The others are hints.
    """
    threads = 1 if serialize else int(parallelize or 0)
    if threads < 0:
        raise TaichiSyntaxError(f"`parallelize` must be positive, not {parallelize}.")
    if threads:
        current("`ti.loop_config`").max_threads = min(threads, 0xFFFF)
    if block_dim and (trace := current("`ti.loop_config`")).config.arch is not Arch.x64:
        trace.block_size = min(max(int(block_dim), 1), 0xFFFF)
