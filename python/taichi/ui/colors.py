"""Colours, as 0xRRGGBB and as three numbers from 0 to 1."""

from typing import Any

import numpy as np

# Even steps along the public-domain "plasma" map, by van der Walt and Smith.
_PLASMA = """0D0887 330597 5002A2 6A00A8 8405A7 9C179E B12A90 C33D80
D35171 E16462 ED7953 F68F44 FCA636 FEC029 F9DC24 F0F921"""


def rgb_to_hex(c: Any) -> Any:
    """Each of the three components may be an array."""
    red, green, blue = (
        np.clip(np.nan_to_num(np.multiply(c[k], 255.0)), 0, 255).astype(np.int32) for k in range(3)
    )
    color = red << 16 | green << 8 | blue
    return color if color.ndim else int(color)


def hex_to_rgb(color: Any) -> tuple[Any, ...]:
    """Red, green and blue from 0 to 1, of a colour such as 0xFF8000."""
    return tuple((color >> shift & 0xFF) / 255 for shift in (16, 8, 0))


def plasma(levels: np.ndarray) -> np.ndarray:
    """An image, from blue where the level is 0 to yellow where it is 1."""
    stops = hex_to_rgb(np.array([int(stop, 16) for stop in _PLASMA.split()]))
    steps = np.linspace(0, len(stops[0]) - 1, 256)
    table = np.stack([np.interp(steps, range(len(channel)), channel) for channel in stops], -1)
    return table.astype(np.float32)[np.nan_to_num(levels * 256.0).clip(0, 255).astype(np.uint8)]
