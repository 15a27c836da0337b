"""What a library knows of itself. runtime/embed/description.h has the same records, explained."""

import enum
import struct
from typing import Any, NamedTuple

NONE = -1


class Piece(NamedTuple):
    text: str
    element: int = 0
    addend: int = 0


class Exported(NamedTuple):
    name: str
    variants: bytes
    fields: list[tuple[int, int, int]]
    sites: list[tuple[int, int]]


class Axis(NamedTuple):
    word: int = NONE
    length: int = 0


class Pointer(NamedTuple):
    name: str
    word: int
    element_bytes: int
    axes: list[Axis]
    count_word: int = NONE
    most_elements: int = 2**60
    is_cleared: bool = False


class Scalar(NamedTuple):
    word: int
    offset: int
    size: int
    slot: int = 0


class Step(NamedTuple):
    kernel: int
    careful_kernel: int
    arguments: list[Scalar]
    arrays: list[tuple[int, int, bool]]
    results: list[Scalar]


class Action(enum.IntEnum):
    launch = 0
    list = 1
    save = 2
    load = 3
    clear = 4


class Space(NamedTuple):
    shape: list[int]
    count_cells: int
    list_cells: int


class Tree(NamedTuple):
    header: str
    storages: list[int]
    gates: list[tuple[int, int, int]]
    stores: list[tuple[int, int, int, int, int]]


def pack(part: Any) -> bytes:
    """As runtime::Archive reads it. A tuple is a record, and bytes are packed already."""
    if isinstance(part, bytes):
        return part
    if isinstance(part, str):
        text = part.encode(errors="backslashreplace")
        return pack(len(text)) + text
    if isinstance(part, tuple):
        return b"".join(map(pack, part))
    return pack((len(part), *part)) if isinstance(part, list) else struct.pack("<q", part)
