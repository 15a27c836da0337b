"""The flat drawing of a `ti.ui.Window`. Positions run from 0 to 1, from the lower left corner."""

import math
from typing import Any

import numpy as np

from taichi.tools.arrays import as_array
from taichi.ui import shapes
from taichi.ui.colors import plasma
from taichi.ui.frame import Frame
from taichi.ui.scene import GREY, Scene
from taichi.ui.shapes import Part

_BARB = 0.2 * np.exp(1j * math.radians(150))  # As a share of its arrow.


class Canvas:
    """Radii and widths are shares of the window's height. Later calls cover earlier ones."""

    def __init__(self, frame: Frame) -> None:
        self._frame = frame

    def set_background_color(self, color: Any) -> None:
        """It holds for all later frames."""
        self._frame.change()
        self._frame.background = shapes.triple("color", color)

    def set_image(self, img: Any) -> None:
        """Stretches a field, an ndarray, an array or a texture over the window."""
        self._frame.add(shapes.picture(img))

    def triangles(
        self, vertices: Any, color: Any = GREY, indices: Any = None, per_vertex_color: Any = None
    ) -> None:
        """Draws a triangle for each three vertices, or for each three indices of them."""
        self._frame.add(
            shapes.triangles(vertices, indices, color, per_vertex_color, Part(), has_alpha=False)
        )

    def lines(
        self,
        vertices: Any,
        width: float,
        indices: Any = None,
        color: Any = GREY,
        per_vertex_color: Any = None,
    ) -> None:
        """Draws a line for each two vertices, or for each two indices of them."""
        self._frame.add(shapes.lines(vertices, width, indices, color, per_vertex_color, Part()))

    def circles(
        self,
        centers: Any,
        radius: float,
        color: Any = GREY,
        per_vertex_color: Any = None,
        per_vertex_radius: Any = None,
    ) -> None:
        """Draws a disc at each of the centres."""
        self._frame.add(
            shapes.balls(
                centers, radius, color, per_vertex_color, per_vertex_radius, Part(), has_alpha=False
            )
        )

    def contour(
        self, scalar_field: Any, cmap_name: str = "plasma", normalize: bool = False
    ) -> None:
        """A colour map of values from 0 to 1, or of their whole range. Others need Matplotlib."""
        levels = as_array(scalar_field).astype(np.float64)
        if levels.ndim != 2:
            raise ValueError(f"`scalar_field` needs two axes of numbers, not {levels.shape}.")
        finite = levels[np.isfinite(levels)]
        if normalize and finite.size:
            levels = (levels - finite.min()) / (np.ptp(finite) or 1)
        if cmap_name == "plasma":
            self.set_image(plasma(levels))
        else:
            from matplotlib import colormaps  # noqa: PLC0415 (optional)

            self.set_image(colormaps[cmap_name](levels))

    def vector_field(
        self,
        vector_field: Any,
        arrow_spacing: int = 5,
        scale: float = 0.1,
        width: float = 0.002,
        color: Any = (0, 0, 0),
    ) -> None:
        """An arrow for every few cells. The longest vector of all has the length `scale`."""
        vectors = as_array(vector_field)
        if vectors.shape[2:] != (2,) or arrow_spacing < 1:
            raise ValueError(
                "`vector_field` needs two axes of 2-D vectors and an `arrow_spacing` of at least "
                f"1, not the shape {vectors.shape} and {arrow_spacing}."
            )
        flow = vectors[..., 0] + 1j * vectors[..., 1]
        flow = np.where(np.isfinite(flow), flow, 0)
        x, y = (np.linspace(0, 1, count)[::arrow_spacing] for count in flow.shape)
        tails = x[:, None] + 1j * y
        arrows = flow[::arrow_spacing, ::arrow_spacing] * scale / (np.abs(flow).max() or 1)
        tips = tails + arrows
        ends = [tails, tips, tips, tips + arrows * _BARB, tips, tips + arrows * _BARB.conjugate()]
        points = np.stack(ends, -1).ravel()
        self.lines(np.stack([points.real, points.imag], -1), width, color=color)

    def scene(self, scene: Scene) -> None:
        """Draws a scene, with the camera and the lights that it has now."""
        scene._show_in(self._frame)
