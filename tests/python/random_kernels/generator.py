"""Writes a random, well-typed program.

Its results are all defined: floats are only cast once clamped, sums of floats are of small whole
numbers, and loops are short enough to run in order.
"""

import random
from typing import NamedTuple

INTEGERS = ("i32", "i32", "i32", "u32", "i64", "u64", "i8", "u8", "i16", "u16")
REALS = ("f32", "f32", "f64")


class Buffer(NamedTuple):
    name: str
    dtype: str
    shape: tuple[int, ...]
    components: int  # Zero for scalars.
    kind: str  # "field", "blocked", "offset" or "array"
    role: str  # "input", "mixed", "sums" or "scattered"


class Program(NamedTuple):
    source: str
    buffers: list[Buffer]


class Generator:
    ASSIGNS_KERNEL_VARIABLES = 0.1  # Seldom, as that makes the loop serial.

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines, self.indent, self.names = [], 0, 0
        self.scopes = [[]]  # Of (name, dtype, length, is assignable).
        self.indices, self.inner_indices = [], []
        self.exits = []
        self.functions = []
        self.in_kernel = self.may_scatter = False
        self.extents = [self.pick(1, 3, 7, 16, 17, 32, 45, 70), self.pick(2, 3, 5, 16, 19, 24)]
        self.extents[0] = min(self.extents[0], 400 // self.extents[1])
        self.extents.append(self.pick(5, 16, 37, 64, 100))
        roles = ["input", "input", "mixed", "mixed", "mixed", "sums", "sums", "scattered"]
        self.buffers = [self.make_buffer(f"b{k}", role) for k, role in enumerate(roles)]

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, probability):
        return self.random.random() < probability

    def any_type(self):
        return self.pick(*INTEGERS, *REALS, *REALS)

    def make_buffer(self, name, role):
        shape = self.pick(tuple(self.extents[:2]), (self.extents[2],), (self.extents[2],), (9,), ())
        kind = self.pick("field", "field", "blocked", "offset", "array") if shape else "field"
        return Buffer(name, self.any_type(), shape, self.pick(0, 0, 0, 2, 3, 4, 6), kind, role)

    def buffer(self, *roles):
        return self.pick(*(buffer for buffer in self.buffers if buffer.role in roles))

    def line(self, text):
        self.lines.append("    " * self.indent + text)

    def fresh(self):
        self.names += 1
        return f"v{self.names}"

    def variables(self, assignable=False):
        return [v for scope in self.scopes for v in scope if v[3] or not assignable]

    # Expressions.

    def literal(self, dtype):
        if dtype in REALS:
            return f"ti.{dtype}({self.pick(0.0, 1.0, -1.0, 0.5, 2.0, 3.25, -7.0, 0.1)})"
        number = self.pick(0, 1, 1, 2, 3, 4, 5, 7, 8, 16, 31, 33, 100, 127)
        return f"ti.{dtype}({-number if dtype[0] == 'i' and self.chance(0.25) else number})"

    def converted(self, text, source, dtype):
        if source in REALS and dtype not in REALS:
            text = f"ti.min(ti.max({text}, ti.{source}(-100.0)), ti.{source}(100.0))"
        return text if source == dtype else f"ti.cast({text}, ti.{dtype})"

    def regular_index(self, axis, axes):
        if not self.indices or self.chance(0.1):
            return str(self.pick(0, 1, 2, 4))
        own = self.indices[max(len(self.indices) - axes + axis, 0)]
        index = own if self.chance(0.85) else self.pick(*self.indices)
        if self.chance(0.1):
            index = f"{self.pick(2, 3, -1)} * {index}"
        if self.inner_indices and self.chance(0.15):
            index = f"{index} + {self.pick(*self.inner_indices)}"
        return index if self.chance(0.7) else f"{index} + {self.pick(-2, -1, 1, 1, 3, 20)}"

    def irregular_index(self, axis, shape, depth):
        extent, near = shape[axis], f"ti.i32({self.regular_index(axis, len(shape))})"
        return self.pick(
            lambda: f"ti.min(ti.max({near}, ti.i32(0)), ti.i32({extent - 1}))",
            lambda: f"{near} % ti.i32({extent})",
            lambda: f"{near} // ti.i32(2)",
            lambda: f"({near} if {self.condition(depth - 1)} else ti.i32(0))",
            lambda: f"{self.value('i32', depth - 1)} % ti.i32({extent + 1})",
        )()

    def element(self, buffer, depth, irregular):
        axes = len(buffer.shape)
        indices = [
            self.irregular_index(axis, buffer.shape, depth)
            if self.chance(irregular)
            else self.regular_index(axis, axes)
            for axis in range(axes)
        ]
        return f"{buffer.name}[{', '.join(indices) or None}]"

    def component(self, length, depth, irregular=0.2):
        if depth > 0 and self.chance(irregular):
            return f"[{self.value('i32', depth - 1)} % ti.i32({length}) + zero]"
        return f"[{self.random.randrange(length)}]"

    def scalar_element(self, buffer, depth, irregular):
        text = self.element(buffer, depth, irregular)
        return text + (
            self.component(buffer.components, depth, irregular) if buffer.components else ""
        )

    def leaf(self, dtype, depth):
        roll = self.random.random()
        if roll < 0.35 and self.variables():
            name, source, length, _ = self.pick(*self.variables())
            return self.converted(
                name + (self.component(length, depth) if length else ""), source, dtype
            )
        if roll < 0.55 and self.indices:
            return f"ti.cast({self.pick(*self.indices, *self.inner_indices)}, ti.{dtype})"
        if roll < 0.85:
            buffer = self.buffer("input", "mixed") if self.chance(0.25) else self.buffer("input")
            text = self.scalar_element(buffer, depth, 0.3 if depth > 0 else 0)
            return self.converted(text, buffer.dtype, dtype)
        return self.literal(dtype)

    def value(self, dtype, depth=3):
        if depth <= 0 or self.chance(0.2):
            return self.leaf(dtype, depth)

        def operand():
            return self.literal(dtype) if self.chance(0.2) else self.value(dtype, depth - 1)

        def mixed():
            source = self.any_type()
            return self.converted(self.value(source, depth - 1), source, dtype)

        def call():
            # At the top level of a kernel, the loops of a function would be parallel.
            if not self.functions or (self.in_kernel and not self.indices):
                return operand()
            name, source = self.pick(*self.functions)
            return self.converted(
                f"{name}({self.value(source, depth - 1)}, zero, {self.arrays()})", source, dtype
            )

        one = f"ti.cast(1, ti.{dtype})"
        forms = [
            lambda: f"({operand()} {self.pick('+', '+', '-', '*')} {operand()})",
            lambda: f"({operand()} {self.pick('+', '-', '*')} {operand()})",
            lambda: f"ti.{self.pick('min', 'max')}({operand()}, {operand()})",
            lambda: f"{self.pick('-', 'ti.abs')}({operand()})",
            lambda: f"({operand()} if {self.condition(depth - 1)} else {operand()})",
            lambda: f"ti.select({self.condition(depth - 1)}, {operand()}, {operand()})",
            mixed,
            call,
        ]
        if dtype in REALS:
            forms += [
                lambda: self.inexact(self.pick("divide", "divide", "sqrt"), dtype, operand),
                lambda: f"ti.{self.pick('floor', 'ceil', 'round')}({operand()})",
            ]
        else:
            forms += [
                lambda: f"({operand()} {self.pick('&', '|', '^', '<<', '>>')} {operand()})",
                lambda: f"({operand()} {self.pick('//', '%')} {self.divisor(operand(), one)})",
                lambda: (
                    f"ti.{self.pick('raw_div', 'raw_mod')}({operand()}, "
                    f"{self.divisor(operand(), one)})"
                ),
                lambda: f"(~{operand()})",
            ]
        return self.pick(*forms)()

    def inexact(self, name, dtype, operand):
        if name == "sqrt":
            return f"ti.sqrt({operand()})"
        return f"({operand()} / (ti.abs({operand()}) + ti.{dtype}(1.0)))"

    def divisor(self, text, one):
        return text if self.chance(0.1) else f"({text} | {one})"

    def condition(self, depth):
        if depth > 0 and self.chance(0.25):
            left, right = self.condition(depth - 1), self.condition(depth - 1)
            return f"({left} {self.pick('and', 'or')} {right})"
        if depth > 0 and self.chance(0.1):
            return f"(not {self.condition(depth - 1)})"
        dtype = self.any_type()
        relation = self.pick("<", "<=", ">", ">=", "==", "!=")
        return f"({self.value(dtype, depth - 1)} {relation} {self.value(dtype, depth - 1)})"

    # Statements.

    def block(self, header, budget, names=(), prologue=()):
        self.line(header)
        self.indent += 1
        self.scopes.append(list(names))
        for text in prologue:
            self.line(text)
        for _ in range(self.random.randint(1, 2 + budget)):
            self.statement(budget)
        self.scopes.pop()
        self.indent -= 1

    def declare(self):
        name, dtype, length = self.fresh(), self.any_type(), self.pick(0, 0, 0, 3, 7)
        entries = ", ".join(self.value(dtype, 1) for _ in range(length))
        self.line(f"{name} = " + (f"ti.Vector([{entries}])" if length else self.value(dtype)))
        self.scopes[-1].append((name, dtype, length, True))

    def assign(self):
        if not self.variables(assignable=True):
            return self.declare()
        name, dtype, length, _ = self.pick(*self.variables(assignable=True))
        target = name + (self.component(length, 2) if length else "")
        return self.line(f"{target} {self.pick('=', '=', '+=', '-=', '*=')} {self.value(dtype)}")

    def store(self):
        buffer = self.buffer("mixed")
        if buffer.components and self.chance(0.5):
            entries = ", ".join(self.value(buffer.dtype, 1) for _ in range(buffer.components))
            return self.line(f"{self.element(buffer, 0, 0)} = ti.Vector([{entries}])")
        operator = "=" if buffer.dtype in REALS else self.pick("=", "=", "+=", "^=")
        return self.line(
            f"{self.scalar_element(buffer, 0, 0)} {operator} {self.value(buffer.dtype)}"
        )

    def scatter(self):
        """Stores to targets from data may collide with others in any order, so there is one."""
        if not self.may_scatter:
            return self.update()
        self.may_scatter, buffer = False, self.buffer("scattered")
        target = self.scalar_element(buffer, 2, 0.8)
        return self.line(f"{target} = {self.scattered_value(buffer.dtype)}")

    def scattered_value(self, dtype):
        return self.value(dtype)

    def small_whole(self, dtype, depth=2):
        return f"ti.cast({self.value('i32', depth)} % ti.i32(9), ti.{dtype})"

    def combiner(self, buffer):
        return "add" if self.chance(0.75) else self.pick("min", "max")

    def update(self):
        buffer = self.buffer("sums")
        target = self.scalar_element(buffer, 2, self.pick(0, 0.7))
        term = (
            self.small_whole(buffer.dtype) if buffer.dtype in REALS else self.value(buffer.dtype, 2)
        )
        if (combiner := self.combiner(buffer)) == "add":
            self.line(f"{target} {self.pick('+=', '+=', '-=')} {term}")
        else:
            self.line(f"ti.atomic_{combiner}({target}, {term})")

    def fold(self):
        term = self.value("i32", 2)
        forms = (
            "total += {}",
            "total = total - {}",
            "least = ti.min(least, {})",
            "total = total * ti.i32(3) + {}",
        )
        self.line(self.random.choices(forms, (5, 3, 3, 0.3))[0].format(term))

    def branch(self, budget):
        self.block(f"if {self.condition(2)}:", budget - 1)
        if self.chance(0.4):
            self.block("else:", budget - 1)

    def inner_loop(self, budget):
        name = self.fresh()
        self.exits += ["break", "continue"]
        if self.chance(0.3):
            self.line(f"{name} = ti.i32(0)")
            header = f"while {name} < ti.i32({self.pick(2, 5)}) and {self.condition(1)}:"
            self.block(header, budget - 1, [(name, "i32", 0, False)], [f"{name} += ti.i32(1)"])
        else:
            first = self.pick("0", "0", "-1", f"{self.value('i32', 1)} % ti.i32(3)")
            last = self.pick(
                "3", "2", "18", "zero + ti.i32(3)", f"{self.value('i32', 1)} % ti.i32(6)"
            )
            is_static = first == "0" and last in ("2", "3") and self.chance(0.4)
            span = f"range({first}, {last}{', 2' if self.chance(0.1) else ''})"
            self.inner_indices.append(name)
            self.block(
                f"for {name} in {f'ti.static({span})' if is_static else span}:",
                budget - (2 if last == "18" else 1),
            )
            self.inner_indices.pop()
        del self.exits[-2:]

    def leave(self):
        if not self.exits:
            return self.assign()
        self.line(f"if {self.condition(1)}:")
        return self.line(f"    {self.pick(*self.exits)}")

    def statement(self, budget):
        forms = [self.declare, self.assign, self.assign, self.leave]
        if self.in_kernel:
            forms += [self.store, self.store, self.update, self.scatter, self.fold]
        if budget > 0:
            forms += [lambda: self.branch(budget)] * 2 + [lambda: self.inner_loop(budget)] * 2
        self.pick(*forms)()

    # Functions.

    def arrays(self):
        return ", ".join(buffer.name for buffer in self.buffers if buffer.kind == "array")

    def array_parameters(self):
        arrays = [buffer for buffer in self.buffers if buffer.kind == "array"]
        return ", ".join(
            f"{b.name}: ti.types.ndarray(element_dim={min(b.components, 1)})" for b in arrays
        )

    def function(self):
        name, dtype = self.fresh(), self.any_type()
        self.in_kernel, self.exits = False, [f"return x + {self.literal(dtype)}"]
        self.line("@ti.func")
        self.block(f"def {name}(x, zero, {self.arrays()}):", 1, [("x", dtype, 0, True)])
        self.line("    return x")
        self.functions.append((name, dtype))

    def parallel_loop(self):
        rows, columns, length = self.extents
        header, self.indices = self.pick(
            (f"for i in range({length}):", ["i"]),
            (f"for i in range(zero + ti.i32(1), zero + ti.i32({length})):", ["i"]),
            (f"for i, j in ti.ndrange({rows}, {columns}):", ["i", "j"]),
            (f"for i, j in ti.ndrange((1, {rows}), zero + ti.i32({columns})):", ["i", "j"]),
        )
        self.exits, self.may_scatter = ["continue"], True
        outer, may_assign = self.scopes, self.chance(self.ASSIGNS_KERNEL_VARIABLES)
        self.scopes = [[(*v[:3], may_assign and v[1] not in REALS) for v in self.variables()]]
        self.block(header, self.pick(1, 2, 2, 3))
        self.scopes, self.indices, self.may_scatter = outer, [], False

    def program(self):
        for _ in range(self.pick(0, 1, 2)):
            self.function()
        self.in_kernel = True
        self.line("@ti.kernel")
        self.line(f"def run(zero: ti.i32, {self.array_parameters()}) -> ti.i32:")
        self.indent = 1
        self.line("total, least = ti.i32(0), ti.i32(50)")
        for _ in range(self.pick(1, 2, 3)):
            self.exits = ["return total"] if self.chance(0.3) else []
            for _ in range(self.pick(0, 1, 2)):
                self.pick(self.declare, self.assign, self.store, self.leave)()
            self.parallel_loop()
        self.line("return total ^ least")
        return Program("\n".join(self.lines) + "\n", self.buffers)
