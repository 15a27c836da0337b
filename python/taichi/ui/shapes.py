"""What the canvas and the scene draw: the user's arguments, checked and packed."""

import dataclasses
import enum
import math
from typing import Any, NamedTuple

import numpy as np

from taichi.ui import packing
from taichi.ui.packing import Packed

Triple = tuple[float, ...]


class Style(enum.IntEnum):
    """As in taichi/ui/renderer/pipelines.h."""

    mesh = 0
    wireframe = 1
    lines = 2
    balls = 3
    picture = 4


@dataclasses.dataclass
class Shapes:
    """One draw. See taichi/ui/renderer/shaders/draw.glsl."""

    style: Style
    positions: Packed
    vertices: int  # That the shader runs for.
    normals: Packed | None = None
    colors: Packed | None = None
    radii: Packed | None = None
    indices: Packed | None = None
    transforms: Packed | None = None
    image: Packed | None = None
    color: Triple = (1, 1, 1)
    size: float = 0
    vertex_offset: int = 0
    index_offset: int = 0
    instances: range = range(1)
    two_sided: bool = False
    box: list[float] | None = None  # Left, top, right and bottom, in pixels.
    stage: Any = None  # None for the canvas.


class Part(NamedTuple):
    """Which vertices, or which indices, are to be drawn."""

    vertex_offset: int = 0
    vertex_count: int | None = None
    index_offset: int = 0
    index_count: int | None = None


def triple(name: str, given: Any) -> Triple:
    """As in Taichi, a fourth number, such as alpha, has no effect."""
    try:
        x, y, z = (float(given[k]) for k in range(3 if len(given) == 4 else len(given)))
    except (TypeError, ValueError):
        raise ValueError(f"`{name}` must be three numbers, not {given!r:.60}.") from None
    return x, y, z


def span(kind: str, offset: Any, count: Any, available: int) -> range:
    """It is cut short where the data ends."""
    if offset < 0 or (count is not None and count < 0):
        raise ValueError(
            f"`{kind}_offset` and `{kind}_count` cannot be negative, but are {offset} and {count}."
        )
    return range(available)[int(offset) :][: None if count is None else int(count)]


def _for_each(name: str, rows: Packed, shapes: Shapes) -> Packed:
    if rows.shape[0] < shapes.positions.shape[0]:
        raise ValueError(
            f"`{name}` has {rows.shape[0]} elements, for {shapes.positions.shape[0]} vertices."
        )
    return rows


def _paint(shapes: Shapes, color: Any, per_vertex_color: Any, has_alpha: bool) -> None:
    shapes.color = triple("color", color)
    if per_vertex_color is not None:
        rows = packing.colors(per_vertex_color, has_alpha)
        shapes.colors = _for_each("per_vertex_color", rows, shapes)


def _connect(style: Style, vertices: Any, indices: Any, part: Part) -> Shapes:
    """Leaves the number of corners in `vertices`."""
    points = packing.positions("vertices", vertices)
    chosen = span("vertex", part.vertex_offset, part.vertex_count, points.shape[0])
    shapes = Shapes(style, points, len(chosen), vertex_offset=chosen.start)
    if indices is not None:
        shapes.indices = packing.indices(indices)
        chosen = span("index", part.index_offset, part.index_count, math.prod(shapes.indices.shape))
        shapes.vertices, shapes.index_offset = len(chosen), chosen.start
    return shapes


def triangles(
    vertices: Any, indices: Any, color: Any, per_vertex_color: Any, part: Part, has_alpha: bool
) -> Shapes:
    shapes = _connect(Style.mesh, vertices, indices, part)
    _paint(shapes, color, per_vertex_color, has_alpha)
    shapes.vertices = shapes.vertices // 3 * 3 if shapes.positions.shape[0] else 0
    return shapes


def give_normals(mesh: Shapes, normals: Any) -> None:
    if normals is not None:
        mesh.normals = _for_each("normals", packing.positions("normals", normals), mesh)
    elif mesh.vertices:
        mesh.normals = packing.normals(
            mesh.positions, mesh.indices, mesh.index_offset, mesh.vertices, mesh.vertex_offset
        )


def lines(
    vertices: Any, width: float, indices: Any, color: Any, per_vertex_color: Any, part: Part
) -> Shapes:
    shapes = _connect(Style.lines, vertices, indices, part)
    _paint(shapes, color, per_vertex_color, has_alpha=False)
    shapes.vertices, shapes.size = shapes.vertices // 2 * 6, float(width)
    return shapes


def balls(
    centers: Any,
    radius: float,
    color: Any,
    per_vertex_color: Any,
    per_vertex_radius: Any,
    part: Part,
    has_alpha: bool,
) -> Shapes:
    points = packing.positions("centers", centers)
    chosen = span("index", part.index_offset, part.index_count, points.shape[0])
    shapes = Shapes(
        Style.balls, points, 6 * len(chosen), vertex_offset=chosen.start, size=float(radius)
    )
    _paint(shapes, color, per_vertex_color, has_alpha)
    if per_vertex_radius is not None:
        shapes.radii = _for_each("per_vertex_radius", packing.radii(per_vertex_radius), shapes)
    return shapes


def picture(img: Any) -> Shapes:
    """One triangle covers the whole window."""
    corners = np.array([[0, 0, 0], [2, 0, 0], [0, 2, 0]], np.float32)
    return Shapes(Style.picture, corners, 3, normals=corners, image=packing.image(img))
