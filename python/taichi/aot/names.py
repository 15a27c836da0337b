"""Makes Python's names and docstrings fit for C and C++."""

import ctypes
import re
import unicodedata
from collections.abc import Callable

_KEYWORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await
    co_return co_yield compl concept const const_cast consteval constexpr constinit continue
    decltype default delete do double dynamic_cast else enum explicit export extern false float for
    friend goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or
    or_eq private protected public register reinterpret_cast requires restrict return short signed
    sizeof static static_assert static_cast struct switch template this thread_local throw true try
    typedef typeid typename typeof typeof_unqual union unsigned using virtual void volatile while
    xor xor_eq
"""
_MACROS = (
    "I NULL EOF NAN EDOM INFINITY complex imaginary noreturn errno linux unix stdin stdout stderr"
)
_RESERVED = frozenset((_KEYWORDS + _MACROS).split())
# The types and the macros of the standard headers.
_STANDARD = re.compile(
    r"(u?int\w+|size|ptrdiff|w?char\d*|max_align)_t|[A-Z]\w*_(MAX|MIN|WIDTH)|M_[A-Z\d_]+"
)
# A library of such a name would hide a system's header or library, or one of CMake's targets.
_SYSTEM = """
    all assert c clean complex ctype dl errno features fenv float gcc help install limits locale m
    malloc math memory package pthread sched search signal stdbool stddef stdint stdio stdlib string
    strings taichi test threads time unistd wchar
"""


def identifier(name: str) -> str:
    """Accents are dropped, and other letters go by their Unicode numbers."""
    letters = (x for x in unicodedata.normalize("NFKD", name) if not unicodedata.combining(x))
    plain = "".join(x if x.isascii() else f"u{ord(x):04x}" for x in letters)
    plain = re.sub(r"[\W_]+", "_", plain).strip("_")  # C++ reserves `__` and `_X`.
    return plain if plain[:1].isalpha() else f"n{plain}"


def library_name(name: str) -> str:
    plain = identifier(name)
    return f"{plain}_kernels" if plain in _SYSTEM.split() else plain


def is_in_c_library(symbol: str) -> bool:
    """A library `timer` must not define `timer_create`."""
    return hasattr(ctypes.CDLL("libm.so.6"), symbol)


class Scope:
    """Gives out identifiers. One that is reserved or taken gets a number."""

    def __init__(self, is_taken_outside: Callable[[str], bool]) -> None:
        self._is_taken_outside = is_taken_outside
        self._taken: set[str] = set()

    def has(self, name: str) -> bool:
        return name in self._taken

    def claim(self, wanted: str) -> str:
        name = stem = identifier(wanted)
        number = 1
        if name in _RESERVED or _STANDARD.fullmatch(name):
            name = f"{stem[0].lower()}{stem[1:]}_"
        while self.has(name) or self._is_taken_outside(name):
            name = f"{stem}_{(number := number + 1)}"
        self._taken.add(name)
        return name


def comment(text: str) -> str:
    """Nothing in the text can end the comment, join its lines or be a trigraph."""
    lines = [
        "".join(x if x.isprintable() else ascii(x)[1:-1] for x in line.expandtabs()).rstrip()
        for line in re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", text).split("\n")
    ]
    if len(lines) == 1:
        return f"/* {lines[0]} */"
    return "\n".join(["/*", *(f" * {line}".rstrip() for line in lines), " */"])
