"""Run-time scalars, and the language's rules for their types."""

import operator
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from taichi.lang.dtype import DataType, f32, f64, promote, u1
from taichi.lang.exception import TaichiTypeError
from taichi.lang.trace import KINDS, Fault, Trace, current

NUMBER = (int, float, np.integer, np.floating, np.bool_)
_INTEGER = (int, np.integer, np.bool_)

_CAST = KINDS["cast"]
_MAX_EXPANDED_POWER = 1 << 16


class Value:
    """A scalar that the kernel computes. It stands for one op of the trace."""

    __slots__ = ("dtype", "id", "trace")
    __array_priority__ = 1  # NumPy's scalars and arrays leave arithmetic with it to us.

    def __init__(self, trace: Trace, op: int, dtype: DataType) -> None:
        self.trace, self.id, self.dtype = trace, op, dtype

    @property
    def known(self) -> Any:
        """The Python number that it always equals, or None."""
        return self.trace.builder.constant_of(self.id)

    def __repr__(self) -> str:
        return f"<run-time {self.dtype}>"

    def _refuse(self, *_: Any) -> NoReturn:
        raise TaichiTypeError(
            f"Python needs a value that is known at compile time here, but this is a run-time "
            f"{self.dtype}. Use Taichi's own functions on it, or a `ti.func`."
        )

    __bool__ = __float__ = __round__ = _refuse

    def __index__(self) -> int:
        if self.dtype.is_real or self.known is None:
            self._refuse()
        return int(self.known)

    def __hash__(self) -> int:
        if self.known is None:  # A set or a dict would never find it.
            self._refuse()
        return hash(self.known)

    def __neg__(self) -> "Value":
        return unary("neg", self)

    def __pos__(self) -> "Value":
        return self

    def __abs__(self) -> "Value":
        return unary("abs", self)

    def __invert__(self) -> "Value":
        return unary("not", self)


SCALAR = (Value, *NUMBER)


def describe(thing: Any) -> str:
    if isinstance(thing, Value):
        return f"a run-time {thing.dtype}"
    return (
        thing._describe()
        if hasattr(type(thing), "_describe")
        else f"a Python {type(thing).__name__}"
    )


def default_type(number: Any, trace: Trace) -> DataType:
    if isinstance(number, bool | np.bool_):
        return u1
    if isinstance(number, _INTEGER):
        return trace.config.default_ip
    if isinstance(number, NUMBER):
        return trace.config.default_fp
    raise TaichiTypeError(f"A number is needed here, but this is {describe(number)}.")


def constant(number: Any, dtype: DataType, trace: Trace) -> Value:
    """A Python number, converted to `dtype` without passing through any other type."""
    if dtype is u1:
        op = trace.builder.integer(dtype.code, int(bool(number)))
    elif dtype.is_integer and isinstance(number, _INTEGER):
        op = trace.builder.integer(dtype.code, int(number))
    else:
        op = trace.builder.real(dtype.code, float(number))
    return Value(trace, op, dtype)


def as_value(scalar: Any, beside: DataType | None = None) -> Value:
    """A Python number takes its default type, or the one `beside` it if only that can hold it."""
    trace = current()
    if type(scalar) is Value:
        if scalar.trace is not trace:
            raise TaichiTypeError("This value was computed by another kernel, and kept by Python.")
        return scalar
    if isinstance(scalar, np.ndarray) and scalar.ndim == 0:
        scalar = scalar.item()
    dtype = default_type(scalar, trace)
    if dtype.is_integer and not dtype.holds(int(scalar)):
        if beside is None or not (beside.is_real or beside.holds(int(scalar))):
            raise TaichiTypeError(
                f"{scalar} does not fit the default integer type {dtype}. Give it a type, as in "
                f"`ti.{'u64' if scalar >= 1 << 63 else 'i64'}({scalar})`."
            )
        dtype = beside
    return constant(scalar, dtype, trace)


def cast(scalar: Any, dtype: DataType) -> Value:
    if isinstance(scalar, NUMBER):
        return constant(scalar, dtype, current())
    value = as_value(scalar)
    if value.dtype is dtype:
        return value
    return Value(value.trace, value.trace.builder.unary(_CAST, dtype.code, value.id), dtype)


def emit(name: str, dtype: DataType, *operands: Value, imm: int = 0) -> Value:
    trace = current()
    ids = [operand.id for operand in operands]
    return Value(trace, trace.builder.emit(KINDS[name], dtype.code, ids, imm, 0), dtype)


def check(failed: Value, fault: Fault, subject: Any = None, *details: Value) -> None:
    """Makes the launch raise if `failed` is ever true here."""
    if failed.known != 0:
        ids = [value.id for value in (failed, *details)]
        failed.trace.builder.emit(KINDS["check"], 0, ids, fault, failed.trace.add_site(subject))


def select(test: Any, yes: Any, no: Any) -> Value:
    yes, no = _unify(yes, no)
    return emit("select", yes.dtype, cast(test, u1), yes, no)


def _as_real(value: Value) -> Value:
    return value if value.dtype.is_real else cast(value, value.trace.config.default_fp)


def _as_arithmetic(value: Value) -> Value:
    """Truth values count as the integers 0 and 1."""
    return cast(value, value.trace.config.default_ip) if value.dtype is u1 else value


def _require_integers(name: str, *values: Value) -> None:
    for value in values:
        if value.dtype.is_real:
            raise TaichiTypeError(f"`{name}` takes integers, but is given {describe(value)}.")


def unary(name: str, scalar: Any) -> Value:
    value = as_value(scalar)
    if name in ("not", "popcount", "clz"):
        _require_integers("~" if name == "not" else name, value)
    elif name in ("floor", "ceil", "round") and not value.dtype.is_real:
        raise TaichiTypeError(f"`{name}` takes a float, but is given {describe(value)}.")
    else:
        value = _as_arithmetic(value) if name in ("neg", "abs") else _as_real(value)
    return Value(
        value.trace, value.trace.builder.unary(KINDS[name], value.dtype.code, value.id), value.dtype
    )


def _as_values(a: Any, b: Any) -> tuple[Value, Value]:
    a = as_value(a, b.dtype if type(b) is Value else None)
    return a, as_value(b, a.dtype)


def _unify(a: Any, b: Any) -> tuple[Value, Value]:
    a, b = _as_values(a, b)
    if a.dtype is b.dtype:
        return a, b
    dtype = promote(a.dtype, b.dtype)
    return cast(a, dtype), cast(b, dtype)


def _apply(kind: int, a: Value, b: Value, dtype: DataType | None = None) -> Value:
    dtype = dtype or a.dtype
    return Value(a.trace, a.trace.builder.binary(kind, dtype.code, a.id, b.id), dtype)


Rule = Callable[[Any, Any], Value]


def _arithmetic(name: str) -> Rule:
    kind = KINDS[name]

    def rule(a: Any, b: Any) -> Value:
        a, b = _unify(a, b)
        if a.dtype is u1 and name not in ("min", "max"):
            a, b = _as_arithmetic(a), _as_arithmetic(b)
        return _apply(kind, a, b)

    return rule


def _comparison(name: str, swapped: bool = False) -> Rule:
    kind = KINDS[name]
    return lambda a, b: _apply(kind, *(_unify(b, a) if swapped else _unify(a, b)), dtype=u1)


def _bitwise(name: str, symbol: str) -> Rule:
    def rule(a: Any, b: Any) -> Value:
        a, b = _unify(a, b)
        _require_integers(symbol, a)
        return _apply(KINDS[name], a, b)

    return rule


def _shift(name: str, symbol: str) -> Rule:
    def rule(a: Any, b: Any) -> Value:
        a, b = _as_arithmetic(as_value(a)), as_value(b)
        _require_integers(symbol, a, b)
        if b.dtype.bits > a.dtype.bits:  # A large count must not wrap to a small one.
            b = select(
                _apply(KINDS["in_range"], b, cast(a.dtype.bits, b.dtype), u1), b, a.dtype.bits
            )
        return _apply(KINDS[name], a, cast(b, a.dtype))

    return rule


def _true_divide(a: Any, b: Any) -> Value:
    a, b = _as_values(a, b)
    return _apply(KINDS["div"], *_unify(_as_real(a), _as_real(b)))


def _division(name: str, of_reals: Rule) -> Rule:
    def rule(a: Any, b: Any) -> Value:
        a, b = map(_as_arithmetic, _unify(a, b))
        if a.dtype.is_real:
            return of_reals(a, b)
        check(BINARY["eq"](b, cast(0, b.dtype)), Fault.division)
        return _apply(KINDS[name], a, b)

    return rule


def _truncate(x: Any) -> Value:
    return select(x < 0, unary("ceil", x), unary("floor", x))


def _remainder(a: Any, b: Any, quotient: Value, sign: Any) -> Value:
    """If the quotient was rounded up to a whole number, the rest is zero, not beyond it."""
    rest = a - b * quotient
    overshoots = ((rest < 0) & (sign > 0)) | ((rest > 0) & (sign < 0))
    without_derivative = emit("bit_cast", rest.dtype, emit("bit_cast", rest.dtype.unsigned, rest))
    return select(overshoots, rest - without_derivative, rest)


def _power_by_squaring(base: Value, exponent: int) -> Value:
    if exponent < 2:
        return base if exponent else cast(1, base.dtype)
    square = _power_by_squaring(base, exponent // 2)
    square = _apply(KINDS["mul"], square, square)
    return _apply(KINDS["mul"], square, base) if exponent % 2 else square


def _power(a: Any, b: Any) -> Value:
    """An integer exponent leaves the base's type alone."""
    a, b = _as_values(a, b)
    a = _as_arithmetic(a if b.dtype.is_integer else cast(a, promote(a.dtype, b.dtype)))
    known = b.known
    if known == 0.5:
        return unary("sqrt", a)
    is_small = known is not None and abs(known) <= _MAX_EXPANDED_POWER and known == int(known)
    if is_small and (known >= 0 or a.dtype.is_real):
        power = _power_by_squaring(a, abs(int(known)))
        return _true_divide(cast(1, a.dtype), power) if known < 0 else power
    if a.dtype.is_real:
        return _apply(KINDS["pow"], a, cast(b, a.dtype))
    if a.trace.config.debug or known is not None:
        check(BINARY["lt"](b, 0), Fault.negative_power)
    return cast(_apply(KINDS["pow"], *_unify(a, b)), a.dtype)


def _atan2(y: Any, x: Any) -> Value:
    y, x = _unify(*map(_as_real, _as_values(y, x)))
    dtype = f64 if y.dtype is f64 else f32
    return _apply(KINDS["atan2"], cast(y, dtype), cast(x, dtype))


# By the names of Python's special methods, where there is one.
BINARY: dict[str, Rule] = {
    **{name: _arithmetic(name) for name in ("add", "sub", "mul", "min", "max")},
    **{name: _comparison(name) for name in ("eq", "ne", "lt", "le")},
    "gt": _comparison("lt", swapped=True),
    "ge": _comparison("le", swapped=True),
    "and": _bitwise("and", "&"),
    "or": _bitwise("or", "|"),
    "xor": _bitwise("xor", "^"),
    "lshift": _shift("shl", "<<"),
    "rshift": _shift("shr", ">>"),
    "truediv": _true_divide,
    "floordiv": _division("floor_div", lambda a, b: unary("floor", a / b)),
    "mod": _division("mod", lambda a, b: _remainder(a, b, unary("floor", a / b), b)),
    "raw_div": _division("div", _true_divide),
    "raw_mod": _division("rem", lambda a, b: _remainder(a, b, _truncate(a / b), a)),
    "pow": _power,
    "atan2": _atan2,
}
PYTHON_OPERATORS = {
    name: getattr(operator, f"__{name}__") for name in BINARY if hasattr(operator, f"__{name}__")
}
COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")


def add_operators(cls: type, apply: Callable[[str, Any, Any], Any]) -> None:
    """Gives a class Python's binary operators, each as `apply(name, left, right)`."""

    def add(name: str) -> None:
        setattr(cls, f"__{name}__", lambda self, other: apply(name, self, other))
        if name not in COMPARISONS:
            setattr(cls, f"__r{name}__", lambda self, other: apply(name, other, self))

    for name in PYTHON_OPERATORS:
        add(name)


add_operators(
    Value,
    lambda name, a, b: (
        BINARY[name](a, b) if isinstance(a, SCALAR) and isinstance(b, SCALAR) else NotImplemented
    ),
)
