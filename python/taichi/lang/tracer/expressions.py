"""Expressions, evaluated once each and in Python's order."""

import ast
import operator
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from taichi.lang.dtype import DataType, promote
from taichi.lang.storage.container import Container
from taichi.lang.trace import current
from taichi.lang.tracer import indexing
from taichi.lang.tracer.scopes import Choice, Scopes
from taichi.lang.values import ops, tensor, text
from taichi.lang.values.matrix import as_matrix
from taichi.lang.values.place import is_run_time, load
from taichi.lang.values.tensor import Tensor
from taichi.lang.values.value import NUMBER, PYTHON_OPERATORS, Value, default_type

OPERATORS: dict[type, str] = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv",
    ast.Mod: "mod", ast.Pow: "pow", ast.LShift: "lshift", ast.RShift: "rshift", ast.BitAnd: "and",
    ast.BitOr: "or", ast.BitXor: "xor", ast.MatMult: "matmul", ast.Eq: "eq", ast.NotEq: "ne",
    ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge",
}  # fmt: skip
_UNARY: dict[type, Callable[[Any], Any]] = {
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
}


def operate(name: str, a: Any, b: Any) -> Any:
    if name == "matmul":
        return as_matrix(a) @ b
    if isinstance(a, str) and name == "mod":
        return text.format_percent(a, b)
    if (
        isinstance(a, Value | Tensor)
        or isinstance(b, Value | Tensor)
        or (name not in ("eq", "ne") and (isinstance(a, Container) or isinstance(b, Container)))
    ):
        return tensor.binary(name, a, b)
    return PYTHON_OPERATORS[name](a, b)


def _compare(op: ast.cmpop, a: Any, b: Any) -> Any:
    if type(op) in OPERATORS:
        return operate(OPERATORS[type(op)], a, b)
    if isinstance(op, ast.Is | ast.IsNot):
        return (a is b) == isinstance(op, ast.Is)
    if (
        is_run_time(a)
        or is_run_time(b)
        or (isinstance(b, list | tuple) and any(map(is_run_time, b)))
    ):
        found = ops.truth(ops.max([False, *(a == item for item in indexing.unpack(b))]))
        return found if isinstance(op, ast.In) else ops.logical_not(found)
    return (a in b) == isinstance(op, ast.In)


class _Key(Value):
    """A run-time key of a dict, which can be listed but not looked up."""

    __slots__ = ()
    __hash__ = object.__hash__


def _as_key(key: Any) -> Any:
    if type(key) is tuple:
        return tuple(map(_as_key, key))
    is_unknown = isinstance(key, Value) and key.known is None
    return _Key(key.trace, key.id, key.dtype) if is_unknown else key


def _scalar_type(thing: Any) -> DataType | None:
    first = next(iter(thing.flat()), None) if isinstance(thing, Tensor) else thing
    if isinstance(first, NUMBER):
        return default_type(first, current())
    return first.dtype if isinstance(first, Value) else None


def _promoted(chosen: Any, other: Any) -> Any:
    """`chosen`, with the type and shape that a run-time choice between the two would have."""
    own, its = _scalar_type(chosen), _scalar_type(other)
    if own is None or its is None:
        return chosen
    dtype = promote(own, its)
    if isinstance(other, Tensor) and not isinstance(chosen, Tensor):
        return tensor.from_scalars([chosen] * other.entries.size, other.entries.shape, dtype)
    return chosen if dtype is own else ops.cast(chosen, dtype)


class Expressions(Scopes):
    static_call: ast.Call | None = None  # The latest call of `ti.static`.

    def value_of(self, node: ast.expr) -> Any:
        """Evaluates the node, and loads the places that it gives."""
        return load(self.dispatch(node))

    def assign(self, target: ast.expr, new: Any, as_alias: bool = False) -> None:
        raise NotImplementedError

    def Constant(self, node: ast.Constant) -> Any:
        return node.value

    def items(self, nodes: list[ast.expr]) -> list[Any]:
        found = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                found += indexing.unpack(self.value_of(node.value))
            else:
                found.append(self.value_of(node))
        return found

    def Tuple(self, node: ast.Tuple) -> tuple[Any, ...]:
        return tuple(self.items(node.elts))

    def List(self, node: ast.List) -> list[Any]:
        return self.items(node.elts)

    def Dict(self, node: ast.Dict) -> dict[Any, Any]:
        made: dict[Any, Any] = {}
        for key, item in zip(node.keys, node.values, strict=True):
            made.update(
                self.value_of(item)
                if key is None
                else {_as_key(self.value_of(key)): self.value_of(item)}
            )
        return made

    def Slice(self, node: ast.Slice) -> slice:
        return slice(
            *(part and self.value_of(part) for part in (node.lower, node.upper, node.step))
        )

    def Subscript(self, node: ast.Subscript) -> Any:
        base, key = self.dispatch(node.value), self.value_of(node.slice)
        self.node = node
        return indexing.subscript(base, key)

    def Attribute(self, node: ast.Attribute) -> Any:
        base = self.dispatch(node.value)
        self.node = node
        found = indexing.attribute(base, node.attr)
        if self.config.debug:
            self.unit.captures.watch_attribute(base, node.attr, found, self.location)
        return found

    def BinOp(self, node: ast.BinOp) -> Any:
        # A long sum is a deep tree, which recursion would not get through.
        chain = [node]
        while isinstance(chain[-1].left, ast.BinOp):
            chain.append(chain[-1].left)
        result = self.value_of(chain[-1].left)
        for link in reversed(chain):
            right = self.value_of(link.right)
            self.node = link
            result = operate(OPERATORS[type(link.op)], result, right)
        return result

    def UnaryOp(self, node: ast.UnaryOp) -> Any:
        operand = self.value_of(node.operand)
        if isinstance(node.op, ast.Not):
            is_traced = isinstance(operand, Value | Tensor)
            return ops.logical_not(operand) if is_traced else not self.condition(operand)
        return _UNARY[type(node.op)](operand)

    def choose(self, test: Any, yes: Callable[[], Any], no: Callable[[], Any]) -> Any:
        """Only the chosen side runs. The other may still be traced, for its type."""
        test = self.condition(test)
        if not isinstance(test, Value):
            chosen = yes() if test else no()
            if self.is_static or _scalar_type(chosen) is None:
                return chosen
            return _promoted(chosen, self.rehearse(no if test else yes))
        choice = Choice(self.builder.depth())
        self.branch(test, lambda: choice.offer(yes()), lambda: choice.offer(no()))
        return choice.result()

    def IfExp(self, node: ast.IfExp) -> Any:
        test = self.value_of(node.test)
        if self.static_call is node.test:
            return self.value_of(node.body if test else node.orelse)
        return self.choose(
            test,
            lambda: self.value_of(node.body),
            lambda: self.value_of(node.orelse),
        )

    def _short_circuit(self, is_and: bool, left: Any, right: Callable[[], Any]) -> Any:
        name = "and" if is_and else "or"
        if isinstance(left, Tensor):
            return tensor.binary(name, ops.truth(left), ops.truth(right()))
        if not self.config.short_circuit_operators and not self.is_static:
            return operate(name, left, right())
        return self.choose(left, *((right, lambda: left) if is_and else (lambda: left, right)))

    def BoolOp(self, node: ast.BoolOp) -> Any:
        result = self.value_of(node.values[0])
        for operand in node.values[1:]:
            result = self._short_circuit(
                isinstance(node.op, ast.And), result, partial(self.value_of, operand)
            )
        return result

    def Compare(self, node: ast.Compare) -> Any:
        def from_link(link: int, left: Any) -> Any:
            right = self.value_of(node.comparators[link])
            self.node = node
            outcome = _compare(node.ops[link], left, right)
            if link + 1 == len(node.ops):
                return outcome
            return self._short_circuit(True, outcome, lambda: from_link(link + 1, right))

        return from_link(0, self.value_of(node.left))

    def NamedExpr(self, node: ast.NamedExpr) -> Any:
        self.assign(node.target, self.value_of(node.value))
        return self.dispatch(node.target)

    def statically(self, evaluate: Callable[[], Any]) -> Any:
        was_static, self.is_static = self.is_static, True
        result = evaluate()
        self.is_static = was_static
        return result

    def _bindings(self, generators: list[ast.comprehension]) -> Iterator[None]:
        """Yields once for each turn of a comprehension, with its names bound. It is unrolled."""
        if not generators:
            yield
            return
        first = generators[0]
        for item in indexing.unpack(self.statically(lambda: self.dispatch(first.iter))):
            self.frame.scopes.append({})
            self.assign(first.target, item, as_alias=True)
            if all(self.statically(partial(self.value_of, test)) for test in first.ifs):
                yield from self._bindings(generators[1:])
            self.frame.scopes.pop()

    def ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> list[Any]:
        return [self.value_of(node.elt) for _ in self._bindings(node.generators)]

    GeneratorExp = ListComp

    def DictComp(self, node: ast.DictComp) -> dict[Any, Any]:
        return {
            _as_key(self.value_of(node.key)): self.value_of(node.value)
            for _ in self._bindings(node.generators)
        }

    def JoinedStr(self, node: ast.JoinedStr) -> text.Text | str:
        joined = text.Text()
        for part in node.values:
            if not isinstance(part, ast.FormattedValue):
                joined.add(self.value_of(part))
                continue
            shown, spec = (
                self.value_of(part.value),
                part.format_spec and self.value_of(part.format_spec),
            )
            joined.add_field(
                shown, spec or "", chr(part.conversion) if part.conversion > 0 else None
            )
        return joined.simplest()
