"""Image files. In an array or a field, the first axis runs to the right and the second upwards."""

import os
from typing import Any

import numpy as np

_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}


def _pixels(img: Any) -> np.ndarray:
    return np.asarray(img.to_numpy() if hasattr(img, "to_numpy") else img)


def _as_bytes(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype.kind == "f":
        return (np.nan_to_num(pixels).clip(0, 1) * 255).astype(np.uint8)
    if pixels.dtype.kind != "u":
        raise ValueError(f"An image holds floats or unsigned integers, not {pixels.dtype}.")
    return (pixels >> 8 * (pixels.itemsize - 1)).astype(np.uint8)


def imwrite(img: Any, filename: str | os.PathLike[str]) -> None:
    """Saves grey, RGB or RGBA, in the format of the name's suffix. Floats run from 0 to 1."""
    from PIL import Image  # noqa: PLC0415 (slow to import)

    pixels = _as_bytes(_pixels(img))
    if pixels.ndim < 2 or pixels.shape[2:] not in ((), (1,), (3,), (4,)):
        raise ValueError(
            f"An image has two axes and 1, 3 or 4 channels, but the shape is {pixels.shape}."
        )
    image = Image.fromarray(np.rot90(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels))
    if image.mode == "RGBA" and os.fspath(filename).lower().endswith((".jpg", ".jpeg")):
        image = image.convert("RGB")
    image.save(filename)


def imread(filename: str | os.PathLike[str], channels: int = 0) -> np.ndarray:
    """Bytes, with the shape (width, height, channels). By default the file's own channels."""
    from PIL import Image  # noqa: PLC0415

    with Image.open(filename) as image:
        own = "RGBA" if image.has_transparency_data else "RGB"
        mode = (
            _MODES[channels] if channels else image.mode if image.mode in _MODES.values() else own
        )
        return np.rot90(np.atleast_3d(np.asarray(image.convert(mode))), -1).copy()


def imresize(img: Any, w: int, h: int | None = None) -> np.ndarray:
    """The image with `w` by `h` pixels, each copied from the nearest. With no `h` it is square."""
    pixels, h = _pixels(img), h or w
    columns, rows = (
        np.arange(new) * old // new for new, old in zip((w, h), pixels.shape, strict=False)
    )
    return np.asarray(pixels[columns][:, rows])
