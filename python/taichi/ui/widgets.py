"""The labels, sliders and buttons in the upper right corner of a `ti.GUI`."""

import dataclasses
from collections.abc import Iterator

from taichi.ui.drawing import Drawing
from taichi.ui.events import Event, EventType

_WIDTH, _INSET = 200, 10
_FACE, _FACE_UNDER_CURSOR, _INK, _TRACK = 0xCCCCCC, 0xAAAAAA, 0x111111, 0x444444


@dataclasses.dataclass
class _Box:
    """A widget's part of the window. Its own coordinates are pixels from its upper left corner."""

    drawing: Drawing
    top: int
    height: int

    def position(self, x: float, y: float) -> tuple[float, float]:
        width, height = self.drawing.res
        return 1 - (_WIDTH - x) / width, 1 - (self.top + y) / height

    def offset(self, position: tuple[float, ...]) -> tuple[int, int]:
        width, height = self.drawing.res
        x, y = round((1 - position[0]) * width), round((1 - position[1]) * height)
        return _WIDTH - x, y - 1 - self.top

    def holds(self, position: tuple[float, ...]) -> bool:
        x, y = self.offset(position)
        return 0 <= x < _WIDTH and 0 <= y < self.height

    def fill(self, left: int, top: int, right: int, bottom: int, color: int) -> None:
        diagonal = self.position(left, top), self.position(right, bottom)
        for corner in (self.position(left, bottom), self.position(right, top)):
            self.drawing.triangle(*diagonal, corner, color)

    def write(self, text: str, font_size: int) -> None:
        self.drawing.text(text, self.position(2, 2), font_size, _INK)


class Widget:
    height = 40

    def draw(self, box: _Box) -> None:
        raise NotImplementedError

    def drag(self, x: int) -> None:
        """The left button went down on it, and is still down."""

    def click(self) -> str | None:
        """Gives the key of an event to send."""
        return None


class Label(Widget):
    height = 20

    def __init__(self, text: str, value: float = 0.0) -> None:
        self.text, self.value = text, value

    def draw(self, box: _Box) -> None:
        shown = self.value if isinstance(self.value, str) else f"{self.value:.3f}"
        box.write(f"{self.text}: {shown}", 16)


class Slider(Label):
    height = 40

    def __init__(self, text: str, minimum: float, maximum: float, step: float | None) -> None:
        super().__init__(text, float(minimum))
        self._start, self._span, self._step = float(minimum), float(maximum - minimum), step

    def draw(self, box: _Box) -> None:
        super().draw(box)
        share = min(max((self.value - self._start) / (self._span or 1), 0), 1)
        box.fill(_INSET, 27, _WIDTH - _INSET, 30, _TRACK)
        box.drawing.circle(box.position(_INSET + share * (_WIDTH - 2 * _INSET), 29), _TRACK, 6)

    def drag(self, x: int) -> None:
        distance = (x - _INSET) / (_WIDTH - 2 * _INSET) * self._span
        if self._step:
            distance = round(distance / self._step) * self._step
        self.value = self._start + sorted((0, distance, self._span))[1]


class Button(Widget):
    def __init__(self, text: str, event_name: str) -> None:
        self._text, self._event_name = text, event_name

    def draw(self, box: _Box) -> None:
        box.write(self._text, 32)

    def click(self) -> str:
        return self._event_name


class Panel:
    """Widgets, from the top down."""

    def __init__(self) -> None:
        self.widgets: list[Widget] = []
        self._held: Widget | None = None

    def _boxes(self, drawing: Drawing) -> Iterator[tuple[Widget, _Box]]:
        top = 0
        for widget in self.widgets:
            yield widget, _Box(drawing, top, widget.height)
            top += widget.height

    def draw(self, drawing: Drawing, cursor: tuple[float, ...]) -> None:
        for widget, box in self._boxes(drawing):
            face = _FACE_UNDER_CURSOR if box.holds(cursor) else _FACE
            box.fill(1, 1, _WIDTH - 1, box.height - 1, face)
            widget.draw(box)

    def respond(self, drawing: Drawing, event: Event) -> Event | None:
        """Follows the mouse, and gives the event of a button that was clicked."""
        for widget, box in self._boxes(drawing):
            if event.matches((EventType.Press, "LMB")) and box.holds(event.pos):
                self._held = widget
            if widget is not self._held:
                continue
            widget.drag(box.offset(event.pos)[0])
            if event.matches((EventType.Release, "LMB")):
                self._held = None
                if box.holds(event.pos) and (key := widget.click()):
                    return Event(EventType.Press, key, event.pos)
        return None
