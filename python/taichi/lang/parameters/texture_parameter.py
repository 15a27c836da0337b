"""A texture as a kernel sees it. All is plain arithmetic on an array, so any back end runs it."""

import functools
import operator
from typing import Any

from taichi.lang.dtype import f32, i32
from taichi.lang.exception import TaichiTypeError
from taichi.lang.parameters.array_parameter import ArrayParameter
from taichi.lang.parameters.texture_format import Encoding
from taichi.lang.trace import current
from taichi.lang.values import ops, tensor, value
from taichi.lang.values.place import as_index


def _scalars(given: Any, count: int, what: str) -> list[Any]:
    items = tensor.flatten(given)[0]
    if len(items) != count:
        raise TaichiTypeError(f"{what} needs {count} components, but has {len(items)}.")
    return items


def _as_vector(colour: list[Any]) -> Any:
    return tensor.from_scalars(colour, (4,), f32)


def _neighbours(coordinate: Any, extent: Any) -> tuple[Any, Any, Any]:
    """The two texels whose centres enclose a coordinate, and the weight of the second."""
    u = ops.cast(value.as_value(coordinate, f32), f32)
    position = (u - ops.floor(u)) * ops.cast(extent, f32) - value.cast(0.5, f32)
    below = ops.floor(position)
    zero, one = value.cast(0, i32), value.cast(1, i32)
    first = ops.cast(below, i32)
    second = first + one
    return (
        ops.select(first < zero, extent - one, first),
        ops.select(second < extent, second, zero),
        position - below,
    )


class TextureParameter:
    def __init__(self, texels: ArrayParameter, encoding: Encoding) -> None:
        self._texels, self._encoding = texels, encoding

    @property
    def shape(self) -> tuple[Any, ...]:
        return self._texels.shape

    def _index(self, given: Any) -> list[Any]:
        return list(map(as_index, _scalars(given, len(self.shape), "An index of this texture")))

    def _stored(self, index: list[Any]) -> list[Any]:
        return list(self._texels._element(index).load().flat())


class TextureSampler(TextureParameter):
    def _describe(self) -> str:
        return "a `texture`, which has `sample_lod` and `fetch`"

    def fetch(self, index: Any, lod: Any) -> Any:
        """One texel. A texture has only the level 0, so any other is outside it."""
        is_inside = value.cast(lod, i32) == 0
        stored = [ops.select(is_inside, x, ops.zero(x)) for x in self._stored(self._index(index))]
        return _as_vector(self._encoding.decode(stored))

    def sample_lod(self, uv: Any, lod: Any) -> Any:
        """Interpolates linearly, repeating with period 1. Any `lod` is clamped to the level 0."""
        _scalars(lod, 1, "A level of detail")
        coordinates = _scalars(uv, len(self.shape), "A coordinate of this texture")
        axes = list(map(_neighbours, coordinates, self.shape))

        def blend(index: list[Any]) -> Any:
            if len(index) == len(axes):
                return _as_vector(self._encoding.decode(self._stored(index)))
            first, second, weight = axes[len(index)]
            start = blend([*index, first])
            return start + (blend([*index, second]) - start) * weight

        return blend([])


class RWTextureAccessor(TextureParameter):
    def _describe(self) -> str:
        return "an `rw_texture`, which has `load` and `store`"

    def load(self, index: Any) -> Any:
        return _as_vector(self._encoding.decode(self._stored(self._index(index))))

    def store(self, index: Any, value: Any) -> None:
        """As in Vulkan, a store outside the texture has no effect."""
        cell = self._index(index)
        stored = self._encoding.encode(_scalars(value, 4, "A colour"))
        tests = [(i >= 0) & (i < extent) for i, extent in zip(cell, self.shape, strict=True)]
        with current().when(functools.reduce(operator.and_, tests)):
            self._texels._element(cell).store(stored)
