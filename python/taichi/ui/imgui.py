"""The widgets of a `ti.ui.Window`. Dear ImGui ends the process on a misuse, so we check first."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any

from taichi.lang.exception import TaichiRuntimeError
from taichi.ui import _imgui
from taichi.ui.frame import Frame
from taichi.ui.inputs import Inputs
from taichi.ui.shapes import Shapes, Style, triple

_MAX_INT = 2**30 - 1
_MAX_FLOAT = 1e38
_MAX_WINDOWS = 100  # How far, in sizes of the window, a sub-window may reach.


def _text(given: Any) -> str:
    return str(given).encode(errors="replace").decode().replace("\0", " ")


def _label(given: Any) -> str:
    """ImGui tells widgets apart by their labels, and shows nothing from "##" on."""
    return _text(given) or "##"


def _require_within(most: float, **numbers: float) -> None:
    for name, number in numbers.items():
        if not abs(number) <= most:
            raise ValueError(f"`{name}` must be from {-most} to {most}, not {number}.")


class Gui:
    """Each frame calls for its widgets anew, and each widget gives its new value."""

    def __init__(self, frame: Frame, inputs: Inputs, size: Callable[[], tuple[int, ...]]) -> None:
        self._frame, self._inputs, self._size = frame, inputs, size
        self._context = _imgui.Context()
        self._font = self._context.font()
        self._is_in_frame, self._open_windows = False, 0
        self._last_time = time.perf_counter()

    def _enter(self) -> None:
        self._context.select()
        if self._is_in_frame:
            return
        self._frame.change()
        inputs, before, self._last_time = self._inputs, self._last_time, time.perf_counter()
        held, seconds = inputs.held | inputs.tapped, self._last_time - before
        self._context.begin_frame(
            self._size(), inputs.cursor, inputs.wheel, held, inputs.typed, seconds
        )
        inputs.forget_latest()
        self._is_in_frame = True

    def _finish(self) -> None:
        """Adds the widgets to the frame, over all else."""
        if not self._is_in_frame:
            return
        while self._open_windows:
            self.end()
        self._is_in_frame = False
        positions, places, colors, batches = self._context.end_frame()
        self._frame.shapes += [
            Shapes(
                Style.picture,
                positions,
                count,
                normals=places,
                colors=colors,
                image=self._font,
                vertex_offset=first,
                box=box,
            )
            for first, count, box in batches
        ]

    def begin(self, name: str, x: float, y: float, width: float, height: float) -> None:
        """Opens a sub-window. It starts at these shares of the window, from the upper left."""
        _require_within(_MAX_WINDOWS, x=x, y=y, width=width, height=height)
        self._enter()
        across, down = self._size()
        _imgui.begin(_label(name), (x * across, y * down), (width * across, height * down))
        self._open_windows += 1

    def end(self) -> None:
        """Ends the panel that `begin` started."""
        if not self._open_windows:
            raise TaichiRuntimeError("`end` has no `begin` before it in this frame.")
        self._enter()
        _imgui.end()
        self._open_windows -= 1

    @contextlib.contextmanager
    def sub_window(
        self, name: str, x: float, y: float, width: float, height: float
    ) -> Iterator["Gui"]:
        """`begin` and `end`, for a `with` block."""
        self.begin(name, x, y, width, height)
        try:
            yield self
        finally:
            if self._open_windows:  # A frame that was shown or saved meanwhile has closed it.
                self.end()

    def text(self, text: str, color: Any = None) -> None:
        """Shows text, in white unless a colour is given."""
        self._enter()
        _imgui.text(_text(text), (1, 1, 1) if color is None else triple("color", color))

    def button(self, text: str) -> bool:
        """Whether it has just been clicked."""
        self._enter()
        return _imgui.button(_label(text))

    def checkbox(self, text: str, old_value: bool) -> bool:
        """Shows a box to tick, and returns its new state."""
        self._enter()
        return _imgui.checkbox(_label(text), bool(old_value))

    def slider_int(self, text: str, old_value: int, minimum: int, maximum: int) -> int:
        """Shows a slider of integers, and returns its new value."""
        _require_within(_MAX_INT, old_value=old_value, minimum=minimum, maximum=maximum)
        self._enter()
        return _imgui.slider_int(_label(text), int(old_value), int(minimum), int(maximum))

    def slider_float(self, text: str, old_value: float, minimum: float, maximum: float) -> float:
        """Shows a slider of floats, and returns its new value."""
        _require_within(_MAX_FLOAT, minimum=minimum, maximum=maximum)
        self._enter()
        return _imgui.slider_float(_label(text), float(old_value), float(minimum), float(maximum))

    def color_edit_3(self, text: str, old_value: Any) -> tuple[float, ...]:
        """Shows an editor of red, green and blue, and returns the new colour."""
        color = triple("old_value", old_value)
        self._enter()
        return tuple(_imgui.color_edit(_label(text), color) or color)
