"""A window on the screen: its events, its pace and its title. Others draw in it."""

import math
import time

from taichi.lang.exception import TaichiRuntimeError
from taichi.ui.events import DELTA_PER_NOTCH, Event, EventType

_SECONDS_PER_TITLE = 0.5


class NoDisplayError(TaichiRuntimeError):
    """No window can be opened."""


class Pace:
    """Holds frames to a rate."""

    def __init__(self, limit: float | None) -> None:
        self.limit = limit
        self._due = -math.inf

    def wait(self) -> None:
        now = time.perf_counter()
        if now < self._due:
            time.sleep(self._due - now)
        # From when this frame was due, so that oversleeping does not add up.
        self._due = max(now, self._due) + 1 / (self.limit or math.inf)


class ScreenWindow:
    """It closes when it is dropped."""

    def __init__(
        self, title: str, res: tuple[int, int], fullscreen: bool, option: str = "show_gui"
    ) -> None:
        self._title = str(title).encode(errors="replace").decode()
        try:
            from taichi.ui._window import Window  # noqa: PLC0415 (it needs X11's libraries)

            self.native = Window(self._title, *res, fullscreen)
        except (ImportError, RuntimeError) as error:
            raise NoDisplayError(
                f"No window can be opened ({error}). To draw without one, pass `{option}=False` "
                "or set TI_GUI_SHOW=0."
            ) from None
        self._frames, self._counted_since = 0, time.perf_counter()

    def take_events(self) -> list[Event]:
        return [
            Event(
                EventType(kind),
                key,
                tuple(cursor),
                tuple(round(DELTA_PER_NOTCH * n) for n in wheel),
            )
            for kind, key, cursor, wheel in self.native.take_events()
        ]

    def count_frame(self) -> None:
        """Keeps the frame rate in the title."""
        self._frames += 1
        now = time.perf_counter()
        if (seconds := now - self._counted_since) >= _SECONDS_PER_TITLE:
            self.native.set_title(f"{self._title} ({self._frames / seconds:.1f} FPS)")
            self._frames, self._counted_since = 0, now
