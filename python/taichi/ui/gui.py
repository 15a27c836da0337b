"""`ti.GUI`: a drawing that is shown frame by frame, with events and widgets."""

import os
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from taichi.lang.config import from_environment
from taichi.lang.exception import TaichiRuntimeError
from taichi.tools import notebook
from taichi.tools.image import save_picture
from taichi.ui import events
from taichi.ui.drawing import Drawing
from taichi.ui.widgets import Button, Label, Panel, Slider
from taichi.ui.window import NoDisplayError, Pace, ScreenWindow

_FRAMES_AFTER_CLOSING = 5


class GUI(Drawing):
    """A window of `res` pixels, or with `show_gui=False` only its picture. See docs/windows.md.

    `fast_gui` is a hint that changes nothing: every window takes the fast way.
    """

    Event = events.Event
    MOTION, PRESS, RELEASE = events.EventType
    SHIFT, CTRL, ALT, CAPSLOCK = "Shift", "Control", "Alt", "Caps_Lock"
    ESCAPE, RETURN, TAB, BACKSPACE, SPACE = "Escape", "Return", "Tab", "BackSpace", " "
    UP, DOWN, LEFT, RIGHT = "Up", "Down", "Left", "Right"
    LMB, MMB, RMB, MOVE, WHEEL, EXIT = "LMB", "MMB", "RMB", "Motion", "Wheel", "WMClose"

    def __init__(
        self,
        name: str = "Taichi",
        res: Any = 512,
        background_color: int = 0x000000,
        show_gui: bool = True,
        fullscreen: bool = False,
        fast_gui: bool = False,
    ) -> None:
        super().__init__(res, background_color)
        self.name, self.fast_gui = name, fast_gui
        self.running = True
        self.frame = 0
        self.event: events.Event | None = None
        self._events, self._panel, self._pace = events.EventQueue(), Panel(), Pace(60)
        self._cursor: tuple[float, ...] = (0.0, 0.0)
        self._late_frames = 0
        self._last_frame = from_environment("TI_GUI_FRAMES", 0)
        self._window: ScreenWindow | None = None
        self._inline: notebook.InlinePicture | None = None
        self._is_bound_to_end = bool(self._last_frame)
        if from_environment("TI_GUI_SHOW", bool(show_gui)):
            self._open(from_environment("TI_GUI_FULLSCREEN", bool(fullscreen)))

    def _open(self, fullscreen: bool) -> None:
        self._is_bound_to_end = True
        try:
            self._window = ScreenWindow(self.name, self.res, fullscreen)
        except NoDisplayError:
            if not notebook.is_running():
                raise
            self._inline = notebook.InlinePicture()

    def close(self) -> None:
        """Closes the window, and makes `running` false."""
        self.running, self._window, self._inline = False, None, None

    def __enter__(self) -> "GUI":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def has_window(self) -> bool:
        """Whether a window is open on the screen."""
        return self._window is not None

    @property
    def fps_limit(self) -> float | None:
        """The most frames that a window shows in a second, or None for no limit."""
        return self._pace.limit

    @fps_limit.setter
    def fps_limit(self, limit: float | None) -> None:
        if limit is not None and not limit > 0:
            raise ValueError(f"`fps_limit` is more than 0, or None for no limit, not {limit}.")
        self._pace.limit = limit

    def show(self, file: str | os.PathLike[str] | None = None) -> None:
        """Shows the frame, saves it if a file is named, and clears the picture for the next."""
        self._refuse_if_long_closed()
        if self._window:
            self._panel.draw(self, self._cursor)
            rows = self._canvas.pack(*self._window.native.size())
            self._pace.wait()
            self._window.native.show(rows)
            self._window.count_frame()
            self._receive_events(self._window)
        elif self._inline:
            self._pace.wait()
            self._inline.show(self._picture())
        if file:
            save_picture(self._picture(), file)
        self.frame += 1
        if self.frame == self._last_frame:
            if last_picture := os.environ.get("TI_GUI_PICTURE"):
                save_picture(self._picture(), last_picture)
            self._deliver(events.Event(self.PRESS, self.EXIT, self._cursor))
        self.clear()

    def _refuse_if_long_closed(self) -> None:
        """Nothing else would end a program that never looks at `running`."""
        self._late_frames = 0 if self.running else self._late_frames + 1
        if self._is_bound_to_end and self._late_frames >= _FRAMES_AFTER_CLOSING:
            raise TaichiRuntimeError(
                "The window has been closed. To end without this error, loop `while gui.running`."
            )

    def _picture(self) -> Any:
        from PIL import Image  # noqa: PLC0415 (slow to import)

        return Image.frombytes(
            "RGB", self.res, self._canvas.pack(*self.res).tobytes(), "raw", "BGRX"
        )

    @property
    def img(self) -> np.ndarray:
        """The same as `get_image()`."""
        return self.get_image()

    def _receive_events(self, window: ScreenWindow) -> None:
        for event in window.take_events():
            self._deliver(event)

    def _deliver(self, event: events.Event) -> None:
        self._cursor = event.pos
        if event.key == self.EXIT:
            self.running = False
        if click := self._panel.respond(self, event):
            self._events.add(click)
        self._events.add(event)

    def get_events(self, *e_filter: Any) -> Iterator[events.Event]:
        """Takes the waiting events. A filter is a type, a key, or a pair `(type, key)`."""
        return self._events.take_matching(e_filter)

    def get_event(self, *e_filter: Any) -> bool:
        """Takes events up to the first that matches, which becomes `self.event`."""
        found = next(self.get_events(*e_filter), None)
        self.event = found or self.event
        return found is not None

    def has_key_event(self) -> bool:
        """Whether an event is waiting."""
        return bool(self._events)

    def get_key_event(self) -> events.Event:
        """Waits for an event of any kind."""
        while not self._events:
            if not self._window:
                raise TaichiRuntimeError("This GUI has no window, so no event will ever come.")
            time.sleep(0.005)
            self._receive_events(self._window)
        return self._events.take()

    @property
    def key_pressed(self) -> set[str]:
        """The keys and buttons that are down."""
        return self._events.pressed

    def is_pressed(self, *keys: str) -> bool:
        """Whether any of them is down, by the events that have been taken so far."""
        return any(map(self._events.is_pressed, keys))

    def get_cursor_pos(self) -> tuple[float, ...]:
        """Where the latest event had the mouse, from (0, 0) at the lower left to (1, 1)."""
        return self._cursor

    def label(self, text: str) -> Label:
        """Shows its `value`."""
        self._panel.widgets.append(label := Label(text))
        return label

    def slider(
        self, text: str, minimum: float, maximum: float, step: float | None = None
    ) -> Slider:
        """Its `value` starts at `minimum`, and follows the mouse: in steps, if one is given."""
        self._panel.widgets.append(slider := Slider(text, minimum, maximum, step))
        return slider

    def button(self, text: str, event_name: str | None = None) -> str:
        """Gives the key of the event that a click sends."""
        key = event_name or f"WidgetButton_{text}"
        self._panel.widgets.append(Button(text, key))
        return key
