"""What `ti.GUI` draws. Positions run from 0 to 1 from the lower left; radii are in pixels."""

import math
from typing import Any

import numpy as np

from taichi.tools.arrays import as_array
from taichi.ui.colors import plasma
from taichi.ui.text import text_mask

WHITE = 0xFFFFFF
_MAX_SIDE = 2**15 - 1  # The most that X11 can address.


def _points(**named: Any) -> list[np.ndarray]:
    """Arrays of as many points each."""
    arrays: list[np.ndarray] = []
    for name, given in named.items():
        array = as_array(given)
        if array.shape[1:] not in ((2,), (2, 1)) and array.shape != (0,):
            raise ValueError(f"`{name}` must have the shape (n, 2), not {array.shape}.")
        if arrays and len(array) != len(arrays[0]):
            raise ValueError(
                f"`{name}` has {len(array)} points, where {len(arrays[0])} are needed."
            )
        with np.errstate(over="ignore"):
            arrays.append(array.reshape(-1, 2).astype(np.float32, copy=False))
    return arrays


def _for_each(name: str, given: Any, count: int, dtype: type) -> np.ndarray:
    array = as_array(given)
    if array.dtype.kind not in "biuf" or array.shape not in ((), (count,)):
        raise ValueError(
            f"`{name}` must be a number, or one for each of the {count} shapes, not {given!r:.60}."
        )
    return np.broadcast_to(array.astype(dtype, copy=False), count)


def _colors(color: Any, count: int) -> np.ndarray:
    return _for_each("color", color, count, np.uint32)


def _radii(radius: Any, count: int) -> np.ndarray:
    return _for_each("radius", radius, count, np.float32)


def _color(color: Any) -> int:
    try:
        return int(color) & WHITE
    except (TypeError, ValueError):
        raise ValueError(
            f"A colour is a number such as 0xFF8000, not {color!r:.60}. See `ti.rgb_to_hex`."
        ) from None


def _from_palette(palette: Any, indices: Any, count: int) -> np.ndarray:
    if indices is None:
        raise ValueError("`palette` needs `palette_indices`.")
    colors, numbers = as_array(palette), _for_each("palette_indices", indices, count, np.int64)
    strays = numbers[(numbers < 0) | (numbers >= len(colors))]
    if strays.size:
        raise ValueError(f"The index {strays[0]} is outside a palette of {len(colors)} colours.")
    return colors[numbers]


def _lattice(xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
    return np.stack(np.meshgrid(xs, ys, indexing="ij"), -1).reshape(-1, 2)


def _spread(shape: tuple[int, ...], bound: float) -> np.ndarray:
    """A point for each cell of a grid. The outermost lie `bound` cells inside the edges."""
    return _lattice(*(np.linspace(bound / n, 1 - bound / n, n) for n in shape[:2]))


def _grid(name: str, given: Any, element: tuple[int, ...]) -> np.ndarray:
    array = as_array(given)
    if array.ndim < 2 or array.shape[2:] != element:
        what = "vectors of two" if element else "numbers"
        raise ValueError(f"`{name}` must be a 2D grid of {what}, but its shape is {array.shape}.")
    return array


def _per_cell(given: Any) -> np.ndarray:
    array = as_array(given)
    return array.ravel() if array.ndim == 2 else array


def _stretch(values: np.ndarray, length: int) -> np.ndarray:
    """Interpolates the first axis to `length`."""
    if len(values) == length:
        return values
    share, before = np.modf(np.linspace(0, len(values) - 1, length, dtype=np.float32))
    low, high = (values.take(before.astype(int) + k, 0, mode="clip") for k in (0, 1))
    return low + (high - low) * share[:, None]


def as_resolution(res: Any) -> tuple[int, int]:
    sides = tuple(res) if np.iterable(res) else (res, res)
    if len(sides) != 2 or not all(1 <= side <= _MAX_SIDE for side in sides):
        raise ValueError(f"`res` is one or two sizes from 1 to {_MAX_SIDE}, not {res!r}.")
    return int(sides[0]), int(sides[1])


class Drawing:
    """A picture of `res` pixels."""

    def __init__(self, res: Any, background_color: int) -> None:
        from taichi.ui._canvas import Canvas  # noqa: PLC0415 (loaded on use)

        self.res = as_resolution(res)
        self.background_color = background_color
        self._canvas = Canvas(*self.res)
        self.clear()

    def clear(self, color: int | None = None) -> None:
        """Fills the picture with a colour: by default, that of the background."""
        self._canvas.clear(_color(self.background_color if color is None else color))

    def set_image(self, img: Any) -> None:
        """Grey, RG, RGB or RGBA. Floats run from 0 to 1, and unsigned integers to their most."""
        pixels = as_array(img)
        if pixels.shape[:2] != self.res or pixels.shape[2:] not in ((), (1,), (2,), (3,), (4,)):
            raise ValueError(
                f"The image must have the window's shape {self.res} and up to 4 channels, but its "
                f"shape is {pixels.shape}. See `ti.tools.imresize`."
            )
        if pixels.dtype.kind not in "uf":
            raise ValueError(f"An image holds floats or unsigned integers, not {pixels.dtype}.")
        if pixels.dtype not in (np.uint8, np.float32, np.float64):
            most = np.iinfo(pixels.dtype).max if pixels.dtype.kind == "u" else 1
            pixels = pixels.astype(np.float32) / np.float32(most)
        self._canvas.set_image(np.atleast_3d(pixels))

    def get_image(self) -> np.ndarray:
        """A copy of the picture so far, as opaque RGBA floats."""
        return self._canvas.copy_pixels()

    def circle(self, pos: Any, color: int = WHITE, radius: float = 1) -> None:
        """Draws a disc, whose radius is in pixels."""
        self._canvas.circle(pos[0], pos[1], radius, _color(color))

    def circles(
        self,
        pos: Any,
        radius: Any = 1,
        color: Any = WHITE,
        palette: Any = None,
        palette_indices: Any = None,
    ) -> None:
        """Circle `k` takes the colour `palette[palette_indices[k]]`, if there is a palette."""
        (centres,) = _points(pos=pos)
        if palette is not None:
            color = _from_palette(palette, palette_indices, len(centres))
        self._canvas.circles(centres, _radii(radius, len(centres)), _colors(color, len(centres)))

    def line(self, begin: Any, end: Any, radius: float = 1, color: int = WHITE) -> None:
        """Draws a line, whose half width is `radius` pixels."""
        self._canvas.line(begin[0], begin[1], end[0], end[1], radius, _color(color))

    def lines(self, begin: Any, end: Any, radius: Any = 1, color: Any = WHITE) -> None:
        """Like `line`, for arrays of points. Each line may have its own radius and colour."""
        begins, ends = _points(begin=begin, end=end)
        self._canvas.lines(begins, ends, _radii(radius, len(ends)), _colors(color, len(ends)))

    def triangle(self, a: Any, b: Any, c: Any, color: int = WHITE) -> None:
        """Draws a filled triangle."""
        self._canvas.triangle(a[0], a[1], b[0], b[1], c[0], c[1], _color(color))

    def triangles(self, a: Any, b: Any, c: Any, color: Any = WHITE) -> None:
        """Like `triangle`, for arrays of corners. Each may have its own colour."""
        first, second, third = _points(a=a, b=b, c=c)
        self._canvas.triangles(first, second, third, _colors(color, len(first)))

    def rect(self, topleft: Any, bottomright: Any, radius: float = 1, color: int = WHITE) -> None:
        """An outline."""
        for corner in (topleft, bottomright):
            self.line(corner, (topleft[0], bottomright[1]), radius, color)
            self.line(corner, (bottomright[0], topleft[1]), radius, color)

    def arrow(
        self, orig: Any, direction: Any, radius: float = 1, color: int = WHITE, **tip: float
    ) -> None:
        """Draws an arrow from `orig` to `orig + direction`."""
        self.arrows([(orig[0], orig[1])], [(direction[0], direction[1])], radius, color, **tip)

    def arrows(
        self,
        orig: Any,
        direction: Any,
        radius: Any = 1,
        color: Any = WHITE,
        tip_scale: float = 0.2,
        angle: float = 45,
    ) -> None:
        """The barbs are `tip_scale` times as long as the shaft, at `angle` degrees from it."""
        tails, shafts = _points(orig=orig, direction=direction)
        heads, cosine = tails + shafts, math.cos(math.radians(angle))
        self.lines(tails, heads, radius, color)
        for sine in (math.sin(math.radians(angle)), -math.sin(math.radians(angle))):
            barbs = tip_scale * shafts @ np.array([[cosine, -sine], [sine, cosine]])
            self.lines(heads, heads - barbs, radius, color)

    def text(self, content: str, pos: Any, font_size: float = 15, color: int = WHITE) -> None:
        """`pos` is the upper left corner, and `font_size` the height of a line in pixels."""
        mask = text_mask(str(content), float(font_size))
        left, top = pos[0] * self.res[0], pos[1] * self.res[1]
        self._canvas.stencil(left, top - mask.shape[1], mask, _color(color))

    def point_field(self, radius: Any, color: Any = WHITE, bound: float = 0.5) -> None:
        """A circle for each cell of a grid of radii."""
        radii = _grid("radius", radius, ())
        self.circles(_spread(radii.shape, bound), radii.ravel(), _per_cell(color))

    def arrow_field(
        self, direction: Any, radius: Any = 1, color: Any = WHITE, bound: float = 0.5, **tip: float
    ) -> None:
        """An arrow for each cell of a grid of vectors."""
        shafts = _grid("direction", direction, (2,))
        tails = _spread(shafts.shape, bound)
        self.arrows(tails, shafts.reshape(-1, 2), _per_cell(radius), _per_cell(color), **tip)

    def vector_field(self, vector_field: Any, arrow_spacing: int = 5, color: Any = WHITE) -> None:
        """An arrow for every few cells. The longest vector spans a tenth of the window."""
        vectors = _grid("vector_field", vector_field, (2,))
        lengths = np.linalg.norm(vectors, axis=-1)
        longest = lengths.max(initial=0, where=np.isfinite(lengths)) or 1
        tails = _lattice(*(np.arange(0, n, arrow_spacing) / n for n in lengths.shape))
        shafts = vectors[::arrow_spacing, ::arrow_spacing].reshape(-1, 2) / longest / 10
        self.arrows(tails, shafts, 1, _per_cell(color))

    def contour(self, scalar_field: Any, normalize: bool = False) -> None:
        """Fills the window with a colour map of values from 0 to 1, or of their whole range."""
        levels = _grid("scalar_field", scalar_field, ()).astype(np.float64)
        finite = levels[np.isfinite(levels)]
        if normalize and finite.size:
            levels = (levels - finite.min()) / (np.ptp(finite) or 1)
        with np.errstate(invalid="ignore", over="ignore"):
            levels = _stretch(_stretch(levels.astype(np.float32).T, self.res[1]).T, self.res[0])
            self.set_image(plasma(levels))
