"""Text as masks of opacity, which Pillow draws."""

import contextlib
import functools
from typing import Any

import numpy as np

_EM_PER_LINE = 0.86  # A font size is the height of a line.


@functools.lru_cache(maxsize=32)
def _font(size: float, is_ascii: bool) -> Any:
    from PIL import ImageFont  # noqa: PLC0415 (slow to import)

    if not is_ascii:  # Pillow's own font has little else.
        with contextlib.suppress(OSError):
            return ImageFont.truetype("DejaVuSans.ttf", size)
    return ImageFont.load_default(size)


@functools.lru_cache(maxsize=256)
def text_mask(content: str, font_size: float) -> np.ndarray:
    """An image of one channel, whose upper left corner is that of the first line."""
    from PIL import Image, ImageDraw  # noqa: PLC0415

    if not font_size > 0:
        raise ValueError(f"A font size must be more than 0, not {font_size}.")
    font = _font(max(font_size * _EM_PER_LINE, 1), content.isascii())
    style: Any = {"xy": (2, round(0.8 * font_size)), "text": content, "font": font, "anchor": "ls"}
    _, _, right, bottom = ImageDraw.Draw(Image.new("L", (0, 0))).textbbox(**style)
    mask = Image.new("L", (int(right) + 1, int(bottom) + 1))
    ImageDraw.Draw(mask).text(fill=255, **style)
    return np.rot90(np.asarray(mask), -1)[..., None]
