"""Image files. In an array or a field, the first axis runs to the right and the second upwards."""

import io
import os
from typing import Any

import numpy as np

from taichi.tools import notebook
from taichi.tools.arrays import as_array

_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}


def _as_bytes(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype.kind == "f":
        wide = pixels.astype(np.promote_types(pixels.dtype, np.float32), copy=False)
        return (np.nan_to_num(wide).clip(0, 1) * 255).astype(np.uint8)
    if pixels.dtype.kind != "u":
        raise ValueError(f"An image holds floats or unsigned integers, not {pixels.dtype}.")
    step = max(np.iinfo(pixels.dtype).max // 256, 1)
    return np.minimum(pixels // step, 255).astype(np.uint8)


def _as_picture(img: Any) -> Any:
    from PIL import Image  # noqa: PLC0415 (slow to import)

    pixels = _as_bytes(as_array(img))
    if pixels.ndim < 2 or pixels.shape[2:] not in ((), (1,), (3,), (4,)):
        raise ValueError(
            f"An image has two axes and 1, 3 or 4 channels, but the shape is {pixels.shape}."
        )
    return Image.fromarray(np.rot90(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels))


def imwrite(img: Any, filename: str | os.PathLike[str]) -> None:
    """Saves grey, RGB or RGBA, in the format of the name's suffix. Floats run from 0 to 1."""
    save_picture(_as_picture(img), filename)


def save_picture(picture: Any, filename: str | os.PathLike[str]) -> None:
    encoded = io.BytesIO()  # So that a picture which the format refuses leaves the old file whole.
    encoded.name = os.fspath(filename)  # Pillow takes the format from it.
    if encoded.name.lower().endswith((".jpg", ".jpeg")):
        picture.convert(picture.mode.removesuffix("A")).save(encoded, quality=95)
    else:
        picture.save(encoded)
    with open(filename, "wb") as file:
        file.write(encoded.getbuffer())


def imshow(img: Any, title: str = "imshow") -> None:
    """Shows an image in a notebook, or else in a window until Escape is pressed."""
    from taichi.ui import GUI  # noqa: PLC0415 (it is built on this module)

    if notebook.is_running():
        notebook.InlinePicture().show(_as_picture(img))
        return
    pixels = as_array(img)
    with GUI(title, pixels.shape[:2]) as gui:
        while gui.running and not gui.get_event(GUI.ESCAPE):
            gui.set_image(pixels)
            gui.show()
            if not gui.has_window:
                return


def imread(filename: str | os.PathLike[str], channels: int = 0) -> np.ndarray:
    """Bytes, with the shape (width, height, channels). By default the file's own channels."""
    from PIL import Image  # noqa: PLC0415

    if channels and channels not in _MODES:
        raise ValueError(f"An image has 1 to 4 channels, not {channels}.")
    with Image.open(filename) as file:
        image: Image.Image = file
        if image.mode.startswith("I"):  # Pillow would clip 16 bits of grey, not scale them.
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        elif image.mode == "F":
            image = Image.fromarray(_as_bytes(np.asarray(image)))
        own = (1 if image.mode in ("1", "L", "LA") else 3) + image.has_transparency_data
        mode = _MODES[channels or own]
        return np.rot90(np.atleast_3d(np.asarray(image.convert(mode))), -1).copy()


def imresize(img: Any, w: int, h: int | None = None) -> np.ndarray:
    """The image with `w` by `h` pixels, each copied from the nearest. With no `h` it is square."""
    pixels, h = as_array(img), w if h is None else h
    if pixels.ndim < 2 or min(w, h) < 1:
        raise ValueError(f"An image of shape {pixels.shape} cannot be resized to {w} by {h}.")
    columns, rows = (
        np.arange(new) * old // new for new, old in zip((w, h), pixels.shape, strict=False)
    )
    return np.asarray(pixels[columns][:, rows])
