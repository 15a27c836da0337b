"""Keys and the mouse, as a queue of events and the state that they leave."""

import collections
import dataclasses
import enum
from collections.abc import Iterator
from typing import Any

EventType = enum.Enum("EventType", "Move Press Release", start=0)

_MODIFIERS = ("Shift", "Alt", "Control")
MAX_WAITING = 10_000  # Many programs never read their events.
DELTA_PER_NOTCH = 120


@dataclasses.dataclass
class Event:
    """A key or button that is pressed or released, or a move of the mouse or its wheel."""

    type: Any = None
    key: Any = None
    pos: tuple[float, ...] = (0, 0)
    delta: tuple[int, ...] = (0, 0)  # The wheel's turn, at 120 a notch.
    modifier: list[str] = dataclasses.field(default_factory=list)

    def matches(self, wanted: Any) -> bool:
        """`wanted` is a type, a key, or a pair of both."""
        if isinstance(wanted, list | tuple):
            return tuple(wanted) == (self.type, self.key)
        return wanted in (self.type, self.key)


class EventQueue:
    """A key counts as pressed once its event has been taken, so a short click is never missed."""

    def __init__(self) -> None:
        self.pressed: set[str] = set()
        self._waiting: collections.deque[Event] = collections.deque()

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def add(self, event: Event) -> None:
        self._waiting.append(event)
        if len(self._waiting) > MAX_WAITING:
            self.take()

    def take(self) -> Event:
        event = self._waiting.popleft()
        event.modifier = [key for key in _MODIFIERS if self.is_pressed(key)]
        if event.type is EventType.Press:
            self.pressed.add(event.key)
        else:
            self.pressed.discard(event.key)
        return event

    def take_matching(self, filters: tuple[Any, ...]) -> Iterator[Event]:
        """Drops the others on the way. With no filter, all match."""
        while self:
            event = self.take()
            if not filters or any(map(event.matches, filters)):
                yield event

    def is_pressed(self, key: str) -> bool:
        return not self.pressed.isdisjoint((key, f"{key}_L", f"{key}_R"))
