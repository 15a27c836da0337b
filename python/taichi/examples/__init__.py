"""Programs to run and to read: `ti example NAME`."""

import ast
import difflib
import functools
from pathlib import Path

_FOLDER = Path(__file__).parent


def names() -> list[str]:
    found = (file.stem for file in _FOLDER.glob("[!_]*.py") if file.stem != "patterns")
    return sorted(found, key=lambda name: (name != "minimal", name))


def path(name: str) -> Path:
    if name not in names():
        (nearest,) = difflib.get_close_matches(name, names(), 1, 0)
        raise ValueError(f"There is no example `{name}`. The nearest is `{nearest}`.")
    return _FOLDER / f"{name}.py"


def thumbnail(name: str) -> Path:
    return _FOLDER / "thumbnails" / f"{name}.jpg"


@functools.cache
def summary(name: str) -> str:
    return (ast.get_docstring(ast.parse(path(name).read_bytes())) or "").partition("\n")[0]
