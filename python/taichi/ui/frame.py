"""The shapes of one frame, and their way to the renderer."""

import dataclasses
import struct
from typing import Any

import numpy as np

from taichi import _core
from taichi.lang.config import from_environment
from taichi.lang.exception import TaichiDeviceError
from taichi.lang.runtime import runtime, sync
from taichi.tools.arrays import as_array
from taichi.ui import packing
from taichi.ui.packing import Packed
from taichi.ui.shapes import Shapes, Style, Triple

_CONSTANTS = struct.Struct("7Q 2i 4f 2i f 3i")
_ARRAYS = ("positions", "normals", "colors", "radii", "indices", "transforms", "image")


@dataclasses.dataclass
class Stage:
    """A camera and its lights. With no camera it is the canvas."""

    camera: Any = None
    ambient: Triple = (1, 1, 1)
    lights: tuple[tuple[Triple, Triple], ...] = ()  # The position and the colour of each.

    def as_bytes(self, width: int, height: int) -> bytes:
        """See `Stage` in taichi/ui/renderer/shaders/draw.glsl."""
        view: np.ndarray = np.eye(4)
        projection = np.array([[2, 0, 0, -1], [0, 2, 0, -1], [0, 0, 0, 0.5], [0, 0, 0, 1]])
        if self.camera:
            view = self.camera.get_view_matrix().T
            projection = self.camera.get_projection_matrix(width / height).T
        pixels_per_width = 1 if self.camera else height
        parts: list[Any] = [
            view,
            projection,
            [*self.ambient, 0, width, height, pixels_per_width, len(self.lights)],
        ]
        parts += [[*view @ (*position, 1), *color, 0] for position, color in self.lights]
        return np.concatenate([np.ravel(part) for part in parts], dtype=np.float32).tobytes()


class Frame:
    """A finished frame can still be read. It is replaced when the next one is first drawn in."""

    def __init__(self) -> None:
        self.background: Triple = (0, 0, 0)
        self.shapes: list[Shapes] = []
        self.drawn_at: Any = None  # The size at which the renderer holds it, if it does.
        self._uses: set[str] = set()  # Those since it was finished.

    def change(self) -> None:
        if self._uses:
            packing.recycle(_arrays_of(self.shapes))
            self.shapes, self._uses = [], set()
        self.drawn_at = None

    def add(self, shapes: Shapes) -> None:
        self.change()
        self.shapes.append(shapes)

    def use(self, purpose: str, finishes: bool) -> bool:
        """The second use for one purpose is of the next frame, in which nothing was drawn.

        Tells whether this is the use that ends the frame.
        """
        if purpose in self._uses:
            self.change()
        is_first = not self._uses
        if finishes:
            self._uses.add(purpose)
        return finishes and is_first


def _arrays_of(all_shapes: list[Shapes]) -> list[Packed]:
    found = (getattr(shapes, name) for shapes in all_shapes for name in _ARRAYS)
    return list({id(array): array for array in found if array is not None}.values())


class Painter:
    """Draws frames: on the program's own device if that is Vulkan's, and else on the best one."""

    def __init__(self) -> None:
        from taichi.ui._renderer import Renderer  # noqa: PLC0415 (only windows need it)

        shared = _core.share_vulkan(runtime.program)
        number = from_environment("TI_VISIBLE_DEVICE", -1)
        try:
            self.native = Renderer(shared, None if number < 0 else number)
        except TaichiDeviceError as error:
            raise TaichiDeviceError(
                f"`ti.ui` draws with Vulkan, on every back end. {error} `ti.GUI` needs no driver."
            ) from None
        self._shares_device = shared is not None
        runtime.dependents.add(self)

    def _reset(self) -> None:
        self._shares_device = False

    def _address_of(self, array: Packed) -> int:
        if self._shares_device and not isinstance(array, np.ndarray):
            return _core.address_of(array._layout.allocation)
        return self.native.upload(as_array(array).view(np.uint32))

    def draw(self, frame: Frame, size: tuple[int, ...]) -> None:
        if frame.drawn_at == size:
            return
        sync()
        visible = [shapes for shapes in frame.shapes if shapes.vertices and shapes.instances]
        stages = {id(shapes.stage): shapes.stage or Stage() for shapes in visible}
        numbers = {key: number for number, key in enumerate(stages)}
        addresses = {id(array): self._address_of(array) for array in _arrays_of(visible)}
        self.native.draw(
            size,
            frame.background,
            [stage.as_bytes(*size) for stage in stages.values()],
            [_describe(each, numbers[id(each.stage)], addresses, size) for each in visible],
        )
        frame.drawn_at = size


def _describe(shapes: Shapes, stage: int, addresses: dict[int, int], size: tuple[int, ...]) -> Any:
    skipped = {"indices": 4 * shapes.index_offset, "transforms": 64 * shapes.instances.start}
    arrays = ((name, getattr(shapes, name)) for name in _ARRAYS)
    constants = _CONSTANTS.pack(
        *(
            0 if array is None else addresses[id(array)] + skipped.get(name, 0)
            for name, array in arrays
        ),
        *((0, 0) if shapes.image is None else shapes.image.shape[:2]),
        *shapes.color,
        1,
        shapes.vertex_offset,
        shapes.positions.shape[0],
        shapes.size,
        shapes.two_sided,
        shapes.style is Style.wireframe,
        shapes.vertices,
    )
    edges = shapes.box or (0, 0, *size)
    left, top, right, bottom = (
        int(min(max(x, 0), most)) for x, most in zip(edges, size * 2, strict=True)
    )
    box = left, top, max(left, right), max(top, bottom)
    return (
        shapes.style,
        shapes.stage is not None,
        stage,
        shapes.vertices,
        len(shapes.instances),
        box,
        constants,
    )
