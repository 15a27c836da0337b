"""The thumbnails of the examples, as one picture."""

import numpy as np

from taichi import examples
from taichi.tools import imread
from taichi.ui.drawing import Drawing

TILE = 192
_COLUMNS, _GAP, _CAPTION = 5, 10, 24
_PAPER, _INK, _HIGHLIGHT = (18, 20, 26), 0xD5D9E0, 0xFFC857


class ContactSheet:
    def __init__(self) -> None:
        names = examples.names()
        rows = -(-len(names) // _COLUMNS)
        self.res = _COLUMNS * (TILE + _GAP) + _GAP, rows * (TILE + _CAPTION) + _GAP + _CAPTION
        self._pixels = np.full((*self.res, 3), _PAPER, np.uint8)
        self._boxes = {}  # The lower left and upper right corners, from 0 to 1.
        for number, name in enumerate(names):
            row, column = divmod(number, _COLUMNS)
            x, y = (
                _GAP + column * (TILE + _GAP),
                self.res[1] - _GAP - TILE - row * (TILE + _CAPTION),
            )
            self._pixels[x : x + TILE, y : y + TILE] = imread(examples.thumbnail(name), 3)
            self._boxes[name] = np.array([(x, y), (x + TILE, y + TILE)]) / self.res

    def name_at(self, position: tuple[float, ...]) -> str | None:
        for name, (low, high) in self._boxes.items():
            if all(low <= position) and all(position < high):
                return name
        return None

    def draw(self, drawing: Drawing, chosen: str | None = None) -> None:
        drawing.set_image(self._pixels)
        for name, (low, _) in self._boxes.items():
            drawing.text(name, low - (0, 2 / self.res[1]), 17, _INK)
        if chosen:
            low, high = self._boxes[chosen]
            drawing.rect(low, high, 2, _HIGHLIGHT)
            corner = _GAP / self.res[0], _CAPTION / self.res[1]
            drawing.text(examples.summary(chosen), corner, 17, _HIGHLIGHT)
