"""Finds the syntax tree of a function, and shows places in it."""

import ast
import functools
import inspect
import linecache
import re
import sys
import textwrap
import unicodedata
from collections.abc import Callable
from typing import Any, NamedTuple

from taichi.lang.exception import TaichiSyntaxError

_SHOWN_CALLS = 8


@functools.lru_cache(maxsize=16)
def _definitions(text: str) -> dict[int, ast.FunctionDef]:
    """The functions of a file, by the line that each starts on: that of its first decorator."""
    found = {}
    pending: list[Any] = ast.parse(text).body
    while pending:
        node = pending.pop()
        if isinstance(node, ast.FunctionDef):
            found[min([node.lineno, *(mark.lineno for mark in node.decorator_list)])] = node
        for name in ("body", "orelse", "handlers", "finalbody", "cases"):
            pending += getattr(node, name, ())
    return found


def _typed_lines(name: str) -> list[str]:
    """The latest definition of `name` at the prompt. Python before 3.13 leaves it to readline."""
    readline = sys.modules.get("readline")
    if readline is None:
        return []
    count = readline.get_current_history_length()
    history = "\n".join(readline.get_history_item(n + 1) or "" for n in range(count))
    lines = (history + "\n").splitlines(keepends=True)
    starts = [n for n, line in enumerate(lines) if re.match(rf"\s*def\s+{name}\b", line)]
    block = inspect.getblock(lines[starts[-1] :]) if starts else []
    return textwrap.dedent("".join(block)).splitlines(keepends=True)


class Source:
    """A function's text as it was when it was defined. Parsing waits for the first use."""

    def __init__(self, function: Callable[..., Any]) -> None:
        code = function.__code__
        self.name, self.filename, self._first_line = (
            code.co_name,
            code.co_filename,
            code.co_firstlineno,
        )
        linecache.checkcache(self.filename)
        self.lines = linecache.getlines(self.filename, function.__globals__)
        if self.lines:
            return
        if self.filename == "<stdin>":
            self.lines, self._first_line = _typed_lines(self.name), 1
        elif self.filename == "<string>" and sys.argv[:1] == ["-c"]:
            self.lines = sys.orig_argv[-len(sys.argv)].splitlines(keepends=True)

    @functools.cached_property
    def tree(self) -> ast.FunctionDef:
        try:
            tree = _definitions("".join(self.lines).removeprefix("\N{BOM}")).get(self._first_line)
        except SyntaxError:
            tree = None
        if tree is None or tree.name != self.name:
            raise TaichiSyntaxError(
                f"The source of `{self.name}` cannot be found in {self.filename}, so it cannot be "
                "compiled. Define it with `def` in a file, in a notebook or at the prompt."
            )
        return tree


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


class Location(NamedTuple):
    """A node, and the chain of `ti.func` calls that led to it."""

    source: Source
    node: Any
    caller: "Location | None"

    @property
    def file_and_line(self) -> str:
        return f'File "{self.source.filename}", line {self.node.lineno}, in {self.source.name}'

    def _line_with_carets(self) -> tuple[str, str]:
        line = self.source.lines[self.node.lineno - 1].rstrip().encode()  # Columns count bytes.
        end = self.node.end_col_offset if self.node.end_lineno == self.node.lineno else len(line)
        before = line[: self.node.col_offset].decode().lstrip()
        marked = line[self.node.col_offset : end].decode()
        return line.decode().lstrip(), " " * _width(before) + "^" * max(_width(marked), 1)

    def __str__(self) -> str:
        calls = []
        caller = self.caller
        while caller:
            calls.append(f"{caller.file_and_line}\n    {caller._line_with_carets()[0]}")
            caller = caller.caller
        if len(calls) > _SHOWN_CALLS:
            half = _SHOWN_CALLS // 2
            calls[half:-half] = [f"... {len(calls) - _SHOWN_CALLS} more calls ..."]
        line, carets = self._line_with_carets()
        return "\n".join([*reversed(calls), self.file_and_line, f"    {line}", f"    {carets}"])
