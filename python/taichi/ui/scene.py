"""Shapes in space, with a camera and lights."""

import copy
import warnings
from typing import Any

from taichi.ui import packing, shapes
from taichi.ui.camera import Camera
from taichi.ui.frame import Frame, Stage
from taichi.ui.shapes import Part, Shapes, Style, Triple

GREY = (0.5, 0.5, 0.5)
_MAX_LIGHTS = 500  # As in the shaders.


class Scene:
    """Shapes and point lights last for one frame. The camera and the ambient light stay."""

    def __init__(self, _frame: Frame | None = None) -> None:
        if _frame is None:
            warnings.warn(
                "`ti.ui.Scene()` is deprecated: take the scene from `window.get_scene()`.",
                DeprecationWarning,
                stacklevel=2,
            )
        self._frame = _frame
        self._camera = Camera()
        self._ambient: Triple = (0.1, 0.1, 0.1)
        self._lights: list[tuple[Triple, Triple]] = []
        self._is_shown = False  # In this frame.
        self._waiting: list[Shapes] = []  # For `canvas.scene`.
        self._stage = Stage(self._camera, self._ambient)  # As it was last shown.

    def _add(self, made: Shapes) -> None:
        made.stage = self._stage
        if self._frame is None:
            self._waiting.append(made)
        else:  # A window's own scene keeps its order with what is drawn on the canvas.
            self._frame.add(made)

    def _show_in(self, frame: Frame) -> None:
        if self._frame not in (None, frame):
            raise ValueError("This scene belongs to another window.")
        frame.change()
        if self._frame is None:
            frame.shapes += self._waiting
        stage = self._stage
        stage.camera, stage.ambient, stage.lights = self._camera, self._ambient, tuple(self._lights)
        self._lights, self._is_shown = [], True
        if self._frame is None:
            self._waiting, self._stage = [], copy.copy(stage)

    def _end_frame(self) -> None:
        if not self._is_shown:
            self._lights = []
        self._is_shown = False

    def set_camera(self, camera: Camera) -> None:
        """Takes the camera as it is now."""
        self._camera = camera._snapshot()

    def point_light(self, pos: Any, color: Any) -> None:
        """Adds a light to this frame."""
        if len(self._lights) == _MAX_LIGHTS:
            raise ValueError(f"A scene has at most {_MAX_LIGHTS} point lights in a frame.")
        self._lights.append((shapes.triple("pos", pos), shapes.triple("color", color)))

    def ambient_light(self, color: Any) -> None:
        """Sets the light that falls equally on every surface."""
        self._ambient = shapes.triple("color", color)

    def lines(
        self,
        vertices: Any,
        width: float,
        indices: Any = None,
        color: Any = GREY,
        per_vertex_color: Any = None,
        vertex_offset: int = 0,
        vertex_count: int | None = None,
        index_offset: int = 0,
        index_count: int | None = None,
    ) -> None:
        """A segment for each two vertices or indices. The width is in pixels."""
        part = Part(vertex_offset, vertex_count, index_offset, index_count)
        self._add(shapes.lines(vertices, width, indices, color, per_vertex_color, part))

    def particles(
        self,
        centers: Any,
        radius: float,
        color: Any = GREY,
        per_vertex_color: Any = None,
        per_vertex_radius: Any = None,
        index_offset: int = 0,
        index_count: int | None = None,
    ) -> None:
        """Draws a sphere at each of the centres."""
        part = Part(index_offset=index_offset, index_count=index_count)
        self._add(
            shapes.balls(
                centers, radius, color, per_vertex_color, per_vertex_radius, part, has_alpha=True
            )
        )

    def mesh(
        self,
        vertices: Any,
        indices: Any = None,
        normals: Any = None,
        color: Any = GREY,
        per_vertex_color: Any = None,
        two_sided: bool = False,
        vertex_offset: int = 0,
        vertex_count: int | None = None,
        index_offset: int = 0,
        index_count: int | None = None,
        show_wireframe: bool = False,
    ) -> None:
        """A triangle for each three vertices or indices, anticlockwise as seen from its front."""
        self.mesh_instance(
            vertices, indices, normals, color, per_vertex_color, two_sided, None, 0, None,
            vertex_offset, vertex_count, index_offset, index_count, show_wireframe,
        )  # fmt: skip

    def mesh_instance(
        self,
        vertices: Any,
        indices: Any = None,
        normals: Any = None,
        color: Any = GREY,
        per_vertex_color: Any = None,
        two_sided: bool = False,
        transforms: Any = None,
        instance_offset: int = 0,
        instance_count: int | None = None,
        vertex_offset: int = 0,
        vertex_count: int | None = None,
        index_offset: int = 0,
        index_count: int | None = None,
        show_wireframe: bool = False,
    ) -> None:
        """The mesh once for each 4 by 4 matrix of `transforms`."""
        part = Part(vertex_offset, vertex_count, index_offset, index_count)
        mesh = shapes.triangles(vertices, indices, color, per_vertex_color, part, has_alpha=True)
        shapes.give_normals(mesh, normals)
        mesh.two_sided = bool(two_sided)
        if transforms is not None:
            mesh.transforms = packing.transforms(transforms)
            mesh.instances = shapes.span(
                "instance", instance_offset, instance_count, mesh.transforms.shape[0]
            )
        if show_wireframe:
            mesh.style, mesh.vertices = Style.wireframe, 2 * mesh.vertices
        self._add(mesh)
