"""Assignments, branches and early exits."""

import ast
from typing import Any

import numpy as np

from taichi.lang.exception import TaichiSyntaxError
from taichi.lang.trace import Fault
from taichi.lang.tracer import indexing
from taichi.lang.tracer.expressions import OPERATORS, Expressions, operate
from taichi.lang.values import ops, place, text, value
from taichi.lang.values.compound_types import MatrixType, StructType, convert, cook_type
from taichi.lang.values.place import Place
from taichi.lang.values.struct import Struct
from taichi.lang.values.tensor import Tensor
from taichi.lang.values.value import Value

_ATOMIC = ("add", "sub", "mul", "and", "or", "xor")


def _holds_floats(thing: Any) -> bool:
    if isinstance(thing, Tensor | list | tuple):
        return any(map(_holds_floats, thing.flat() if isinstance(thing, Tensor) else thing))
    if isinstance(thing, np.ndarray | np.generic):
        return thing.dtype.kind == "f"
    return thing.dtype.is_real if isinstance(thing, Value | Place) else isinstance(thing, float)


class AssignsTemplate(BaseException):
    """The kernel assigns to a Python struct or vector that is its template `name`: see Kernel."""

    def __init__(self, name: str) -> None:
        self.name = name


def root_of(node: ast.expr) -> ast.expr:
    """The `a` of `a.b[i].c`."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node


def contains(whole: Any, part: Any) -> bool:
    members = whole._as_dict().values() if isinstance(whole, Struct) else ()
    return whole is part or any(contains(member, part) for member in members)


class Statements(Expressions):
    # Those of the kernel that are Python's structs and vectors.
    templates: tuple[tuple[str, Any], ...] = ()

    def block(self, statements: list[ast.stmt], names: dict[str, Any] | None = None) -> None:
        self.frame.scopes.append(names or {})
        target, guards = self.frame.targets[-1], 0
        exits = target.exits
        for statement in statements:
            if target.exits != exits:
                exits, guards = target.exits, guards + 1
                self.open_guard(~target.flag.load())
            self.dispatch(statement)
            if self.leaving is not None:
                break
        for _ in range(guards):
            self.close_guard()
            self.leaving = None
        self.frame.scopes.pop()

    def Pass(self, node: ast.Pass) -> None:
        pass

    def Expr(self, node: ast.Expr) -> None:
        self.value_of(node.value)

    def target(self, node: ast.expr) -> Any:
        """Evaluates what is about to be written."""
        root = root_of(node)
        for name, template in self.templates:
            if isinstance(root, ast.Name) and contains(template, self.dispatch(root)):
                raise AssignsTemplate(name)
        return self.dispatch(node)

    def assign(self, target: ast.expr, new: Any, as_alias: bool = False) -> None:
        """A name's first assignment declares a variable, unless it only makes an alias."""
        if isinstance(target, ast.Tuple | ast.List):
            if isinstance(new, Tensor) and new.entries.shape[1:] not in ((), (1,)):
                raise ValueError(f"Only a vector can be unpacked, and this is {new._describe()}.")
            items = new.flat() if isinstance(new, Tensor) else indexing.unpack(new)
            if len(items) != len(target.elts):
                raise TaichiSyntaxError(
                    f"There are {len(target.elts)} names here, for {len(items)} values."
                )
            for part, item in zip(target.elts, items, strict=True):
                self.assign(part, item, as_alias)
        elif isinstance(target, ast.Name) and (as_alias or self.find(target.id) is None):
            if target.id in self.frame.scopes[-1]:
                raise TaichiSyntaxError(
                    f"`{target.id}` exists already, so it cannot become an alias."
                )
            self.frame.scopes[-1][target.id] = new if as_alias else place.declare(new)
        elif as_alias:
            raise TaichiSyntaxError("`ti.static(...)` can only be assigned to a name.")
        else:
            place.store(self.target(target), new)

    def Assign(self, node: ast.Assign) -> None:
        new = self.dispatch(node.value)
        as_alias = self.static_call is node.value
        new = new if as_alias else place.load(new)
        for target in node.targets:
            self.assign(target, new, as_alias)

    def AnnAssign(self, node: ast.AnnAssign) -> None:
        declared = cook_type(self.value_of(node.annotation))
        new = 0 if node.value is None else self.value_of(node.value)
        if self.static_call is node.value is not None:
            raise TaichiSyntaxError("An alias made with `ti.static` cannot have a type.")
        is_compound = isinstance(declared, MatrixType | StructType)
        if not isinstance(node.target, ast.Name) or self.find(node.target.id) is not None:
            old = self.dispatch(node.target)
            if isinstance(old, Place) and old.dtype is not (
                declared.dtype if is_compound else declared
            ):
                raise TaichiSyntaxError(
                    f"This is {old._describe()} already, and cannot become {declared}."
                )
        self.assign(node.target, convert(new, declared) if is_compound else ops.cast(new, declared))

    def AugAssign(self, node: ast.AugAssign) -> None:
        target, name = self.target(node.target), OPERATORS[type(node.op)]
        old = None if name in _ATOMIC else place.load(target)
        operand = self.value_of(node.value)
        self.node = node
        if old is None and name == "mul" and _holds_floats(operand) and not _holds_floats(target):
            old = place.load(target)  # `n *= 0.5` must not turn the factor into an integer.
        if old is None:
            place.update(target, name, operand)
        else:
            place.store(target, operate(name, old, operand))

    def If(self, node: ast.If) -> None:
        test = self.condition(self.value_of(node.test))
        if isinstance(test, Value):
            self.branch(test, lambda: self.block(node.body), lambda: self.block(node.orelse))
        else:
            is_plain = self.static_call is not node.test
            self.frame.plain_ifs += is_plain
            self.block(node.body if test else node.orelse)
            self.frame.plain_ifs -= is_plain

    def Assert(self, node: ast.Assert) -> None:
        test = self.value_of(node.test)  # Its side effects happen in any case, as in Taichi.
        if not self.config.debug:
            return

        def fail() -> None:
            message = text.Text().add("An assertion failed: ")
            message.add(ast.unparse(node.test) if node.msg is None else self.value_of(node.msg))
            self.node = node.test
            value.check(value.as_value(True), Fault.assertion, message.pieces, *message.values)

        holds = self.condition(test.all() if isinstance(test, Tensor) else test)  # type: ignore[attr-defined]
        self.branch(value.as_value(holds), lambda: None, fail)

    def _enclosing(self, *kinds: str) -> Any:
        return next(target for target in reversed(self.frame.targets) if target.kind in kinds)

    def Break(self, node: ast.Break) -> None:
        loop = self._enclosing("loop", "unrolled loop", "parallel loop")
        if loop.kind == "parallel loop":
            raise TaichiSyntaxError(
                "The iterations of a parallel loop run in no order, so it cannot `break`. Put "
                "`ti.loop_config(serialize=True)` before it."
            )
        self.leave(loop)

    def Continue(self, node: ast.Continue) -> None:
        self.leave(self._enclosing("iteration"))

    def Return(self, node: ast.Return) -> None:
        result = None if node.value is None else self.dispatch(node.value)
        self.node = node
        if result is not None:
            self.frame.has_result = True
            self.deliver(result)
        self.leave(self.frame.targets[0])

    def deliver(self, result: Any) -> None:
        raise NotImplementedError
