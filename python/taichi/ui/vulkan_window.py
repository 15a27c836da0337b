"""`ti.ui.Window`: frames that Vulkan draws, on the screen or off it."""

import os
import weakref
from typing import Any

import numpy as np

from taichi.lang.config import from_environment
from taichi.lang.dtype import f32
from taichi.lang.exception import TaichiRuntimeError
from taichi.lang.storage.container import Container
from taichi.tools import notebook
from taichi.tools.image import save_picture
from taichi.ui.canvas import Canvas
from taichi.ui.drawing import as_resolution
from taichi.ui.frame import Frame, Painter
from taichi.ui.gui import GUI
from taichi.ui.imgui import Gui
from taichi.ui.inputs import Event, Inputs
from taichi.ui.scene import Scene
from taichi.ui.window import NoDisplayError, Pace, ScreenWindow


def check_ggui_availability() -> None:
    """Raises, with the reason, unless a window could draw."""
    Painter()


class _Output:
    """Where frames go. The renderer must close before its window, and before Python exits."""

    def __init__(self, res: tuple[int, int]) -> None:
        self.size = res
        self._painter: Painter | None = Painter()
        self.screen: ScreenWindow | None = None
        self.inline: notebook.InlinePicture | None = None
        self.has_swapchain = False

    @property
    def painter(self) -> Painter:
        if self._painter is None:
            raise TaichiRuntimeError("This window has been destroyed.")
        return self._painter

    def open(self, name: str, vsync: bool, pos: Any) -> None:
        try:
            self.screen = ScreenWindow(name, self.size, False, "show_window")
        except NoDisplayError:
            if not notebook.is_running():
                raise
            self.inline = notebook.InlinePicture()
            return
        self.screen.native.set_free(*map(int, pos))
        renderer = self.painter.native
        instance = renderer.instance_for_surfaces()
        surface = instance and self.screen.native.create_surface(instance)
        self.has_swapchain = bool(surface) and renderer.attach(surface, bool(vsync))

    def close(self) -> None:
        if self._painter:
            del self._painter.native  # Even if a traceback still refers to the painter.
        self._painter = self.screen = self.inline = None


class Window:
    """A window of `res` pixels, or with `show_window=False` its picture. See docs/windows.md."""

    def __init__(
        self,
        name: str,
        res: Any,
        vsync: bool = False,
        show_window: bool = True,
        fps_limit: float | None = 1000,
        pos: Any = (100, 100),
    ) -> None:
        if fps_limit is not None and not fps_limit > 0:
            raise ValueError(f"`fps_limit` is more than 0, or None for no limit, not {fps_limit}.")
        self.running = True
        self.event: Event | None = None
        self._frame, self._inputs, self._pace = Frame(), Inputs(), Pace(fps_limit)
        self._scene = Scene(self._frame)
        self._gui: Gui | None = None
        self._frames_left = from_environment("TI_GUI_FRAMES", 0)
        self._output = _Output(as_resolution(res))
        weakref.finalize(self, self._output.close)
        if from_environment("TI_GUI_SHOW", bool(show_window)):
            self._output.open(name, vsync, pos)

    def destroy(self) -> None:
        """Closes the window, and makes `running` false."""
        self.running = False
        self._output.close()

    def get_canvas(self) -> Canvas:
        """The canvas, which draws 2-D shapes, images and scenes."""
        return Canvas(self._frame)

    def get_scene(self) -> Scene:
        """The window's 3-D scene."""
        return self._scene

    def get_gui(self) -> Gui:
        """The maker of panels and widgets."""
        output = self._output
        self._gui = self._gui or Gui(self._frame, self._inputs, lambda: output.size)
        return self._gui

    GUI = property(get_gui)

    def get_window_shape(self) -> tuple[int, ...]:
        """The width and the height, in pixels."""
        return self._output.size

    # Frames.

    def _draw(self, purpose: str) -> Any:
        """Off the screen, a program need never call `show`, so any use finishes the frame."""
        painter = self._output.painter
        if self._gui:
            self._gui._finish()
        if self._frame.use(purpose, finishes=purpose == "show" or not self._output.screen):
            self._scene._end_frame()
        painter.draw(self._frame, self._output.size)
        return painter.native

    def _picture(self, purpose: str) -> Any:
        from PIL import Image  # noqa: PLC0415 (slow to import)

        rows = self._draw(purpose).colors()
        return Image.frombytes("RGB", rows.shape[::-1], rows.tobytes(), "raw", "BGRX")

    def show(self) -> None:
        """Shows the frame, and collects events. What is drawn next starts a new frame."""
        output = self._output
        self._draw("show")
        if output.screen or output.inline:
            self._pace.wait()
        if output.inline:
            output.inline.show(self._picture("notebook"))
        elif output.screen:
            if output.has_swapchain:
                output.painter.native.present()
            else:
                output.screen.native.show(output.painter.native.colors())
            output.screen.count_frame()
        self._frames_left -= 1
        if self._frames_left == 0:
            self.running = False
            if last_picture := os.environ.get("TI_GUI_PICTURE"):
                save_picture(self._picture("last"), last_picture)
        if output.screen:
            self._inputs.forget_latest()
            self._receive_events()
            output.size = as_resolution(output.screen.native.size())

    def save_image(self, filename: str | os.PathLike[str]) -> None:
        """Saves the picture so far to a file."""
        save_picture(self._picture("save"), filename)

    def get_image_buffer_as_numpy(self) -> np.ndarray:
        """Opaque RGBA floats, of the shape (width, height, 4)."""
        argb = np.rot90(self._draw("colors").colors(), -1).copy()
        abgr = argb.byteswap() >> 8 | 0xFF000000
        return np.divide(abgr[..., None].view(np.uint8), 255, dtype=np.float32)

    def get_depth_buffer_as_numpy(self) -> np.ndarray:
        """From 1 at the camera's near plane to 0 at its far plane, and where nothing is drawn."""
        return np.ascontiguousarray(np.rot90(self._draw("depths").depths(), -1))

    def get_depth_buffer(self, depth: Any) -> None:
        """Writes it to a field or an ndarray of f32, of the window's shape."""
        size = self._output.size
        if not isinstance(depth, Container) or (depth.dtype, depth.shape, depth._element_shape) != (
            f32,
            size,
            (),
        ):
            raise ValueError(f"`depth` must be a field or an ndarray of f32, of shape {size}.")
        depth.from_numpy(np.rot90(self._draw("depth field").depths(), -1))

    # Events.

    def _receive_events(self) -> None:
        if screen := self._output.screen:
            for event in screen.take_events():
                if event.key == GUI.EXIT:
                    self.running = False
                else:
                    self._inputs.add(event)
            self._inputs.typed += screen.native.typed()

    def get_events(self, tag: str | None = None) -> list[Event]:
        """Takes the presses, the releases, or both."""
        self._receive_events()
        return self._inputs.take(tag)

    def get_event(self, tag: str | None = None) -> bool:
        """Takes the first such event, which becomes `self.event`."""
        self._receive_events()
        taken = self._inputs.take(tag, 1)
        self.event = taken[0] if taken else self.event
        return bool(taken)

    def is_pressed(self, *keys: str) -> bool:
        """Whether any of these keys or buttons is down."""
        return not self._inputs.held.isdisjoint(keys)

    def get_cursor_pos(self) -> tuple[float, ...]:
        """Where the mouse is, from (0, 0) at the lower left to (1, 1)."""
        return self._inputs.cursor
