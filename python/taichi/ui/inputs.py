"""The keys and the mouse of a `ti.ui.Window`, for the program and for the widgets."""

import collections
from typing import NamedTuple

from taichi.ui import events
from taichi.ui.constants import CAPSLOCK, PRESS, RELEASE


class Event(NamedTuple):
    key: str
    tag: str


class Inputs:
    def __init__(self) -> None:
        self.cursor: tuple[float, ...] = (0.0, 0.0)
        self.held: set[str] = set()
        self._waiting: collections.deque[Event] = collections.deque(maxlen=events.MAX_WAITING)
        self.forget_latest()

    def forget_latest(self) -> None:
        """These are for the widgets, which must not miss a click that is shorter than a frame."""
        self.tapped: set[str] = set()
        self.wheel = [0.0, 0.0]
        self.typed = ""

    def add(self, event: events.Event) -> None:
        self.cursor = event.pos
        self.wheel = [
            turn + more / events.DELTA_PER_NOTCH
            for turn, more in zip(self.wheel, event.delta, strict=True)
        ]
        key = (
            CAPSLOCK
            if event.key == "Caps_Lock"
            else event.key.removesuffix("_L").removesuffix("_R")
        )
        if event.type is events.EventType.Release:
            self.held.discard(key)
            self._waiting.append(Event(key, RELEASE))
        elif event.type is events.EventType.Press and key not in self.held:
            self.held.add(key)
            self.tapped.add(key)
            self._waiting.append(Event(key, PRESS))

    def take(self, tag: str | None, most: int = events.MAX_WAITING) -> list[Event]:
        """Events of the other kind go on waiting."""
        if tag not in (None, PRESS, RELEASE):
            raise ValueError(f"The tag is ti.ui.PRESS, ti.ui.RELEASE or None, not {tag!r}.")
        taken: list[Event] = []
        for _ in range(len(self._waiting)):
            event = self._waiting.popleft()
            (taken if tag in (None, event.tag) and len(taken) < most else self._waiting).append(
                event
            )
        return taken
