"""Runs the examples, to redraw their thumbnails and the contact sheet in docs/.

.venv/bin/python scripts/draw_gallery.py [NAME ...]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image, ImageOps
from taichi.cli.contact_sheet import TILE, ContactSheet

import taichi as ti
from taichi import examples

# The frame at which each looks its best.
FRAMES = {
    "attractor": 20,
    "cloth": 62,
    "fem": 50,
    "fractal": 90,
    "minimal": 1,
    "mpm2d": 66,
    "mpm3d": 85,
    "nbody": 295,
    "path_tracer": 200,
    "quantised_automaton": 250,
    "reaction_diffusion": 200,
    "seismic_survey": 40,
    "smoke": 290,
    "sparse_map": 290,
    "sph": 110,
    "trick_shots": 50,
    "tsdf_map": 290,
    "vortex_street": 400,
}


def draw_thumbnail(name: str, frame: Path) -> None:
    settings = {
        "TI_GUI_SHOW": "0",
        "TI_GUI_FRAMES": str(FRAMES[name]),
        "TI_GUI_PICTURE": str(frame),
    }
    subprocess.run([sys.executable, examples.path(name)], env=os.environ | settings, check=True)
    with Image.open(frame) as picture:
        left = picture.crop((0, 0, min(picture.width, 2 * picture.height), picture.height))
    background = left.getpixel((2, 2))
    square = ImageOps.pad(
        ImageOps.crop(left, 1), (TILE, TILE), Image.Resampling.LANCZOS, background
    )
    square.save(examples.thumbnail(name), quality=85, subsampling=0, optimize=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        frame = Path(folder, "frame.png")
        for name in sys.argv[1:] or examples.names():
            print(name)
            draw_thumbnail(name, frame)
        sheet = ContactSheet()
        gui = ti.GUI(res=sheet.res, show_gui=False)
        sheet.draw(gui)
        gui.show(frame)
        with Image.open(frame) as picture:
            picture.save(Path(__file__).parents[1] / "docs/gallery.jpg", quality=85, optimize=True)


if __name__ == "__main__":
    main()
