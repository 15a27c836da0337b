"""Writes a random program.

Its results are all defined: floats are only cast once clamped, sums of floats are of small whole
numbers, and loops are short enough to run in order.
"""

import re
from typing import NamedTuple

from random_kernels.expressions import REALS, SHAPES, Expressions, Variable

SPARSE_KINDS = ("pointer", "bitmasked")
KINDS = ("field", "field", "field", "blocked", "offset", "array", "array", "struct", *SPARSE_KINDS)


class Buffer(NamedTuple):
    name: str
    dtype: str
    shape: tuple[int, ...]
    cell: tuple[int, ...]  # The shape of an element.
    kind: str
    role: str  # "input", "mixed", "sums", "scattered", "grid" or "table"
    rows: slice | None = None  # If it is a view, of the buffer before it.


class Program(NamedTuple):
    source: str
    buffers: list[Buffer]


class Generator(Expressions):
    IN_ORDER = True  # Whether results may depend on the order of iterations.

    def __init__(self, seed, scale=1):
        super().__init__(seed)
        self.lines, self.indent, self.names = [], 0, 0
        self.exits, self.may_scatter = [], False
        # Without a delay, one thread would finish a loop before the others have woken.
        self.loop_prologue = ["total += dawdle(i, zero)"] if scale > 1 else []
        self.extents = [self.pick(1, 3, 7, 16, 17, 32, 45, 70), self.pick(2, 3, 5, 16, 19, 24, 50)]
        self.extents[0] = min(self.extents[0], 400 // self.extents[1]) * scale
        self.extents.append(self.pick(5, 16, 37, 64, 100) * scale)
        roles = [
            "input",
            "input",
            "mixed",
            "mixed",
            "mixed",
            "sums",
            "sums",
            "scattered",
            "grid",
            "table",
        ]
        self.buffers = [self.make_buffer(f"b{k}", role) for k, role in enumerate(roles)]
        if self.IN_ORDER and self.buffers[2].shape and self.chance(0.15):
            self.overlap(2, 3)
        self.members = {"a": (self.any_type(), ()), "b": (self.any_type(), (3,))}

    def make_buffer(self, name, role):
        shape = self.pick(tuple(self.extents[:2]), (self.extents[2],), (self.extents[2],), (9,), ())
        dtype = self.any_type().replace("f16", "f32") if role == "sums" else self.any_type()
        if role == "grid":
            dtype, cell = self.pick("f32", "f32", "f64", "i32"), (self.pick(2, 3, 4),)
            return Buffer(name, dtype, shape or (9,), cell, "field", role)
        cell = self.pick((), (), (), (2,), (3,), (4,), (6,))
        if role == "table":
            return Buffer(name, dtype, shape or (9,), cell, self.pick("field", "struct"), role)
        return Buffer(name, dtype, shape, cell, self.pick(*KINDS) if shape else "field", role)

    def overlap(self, first, second):
        whole = self.buffers[first] = self.buffers[first]._replace(kind="array")
        rows = self.pick(slice(None), slice(None, None, -1), slice(-4, None), slice(None, None, 2))
        shape = (len(range(whole.shape[0])[rows]), *whole.shape[1:])
        self.buffers[second] = whole._replace(name=f"b{second}", shape=shape, rows=rows)

    def line(self, text):
        self.lines.append("    " * self.indent + text)

    def fresh(self):
        self.names += 1
        return f"v{self.names}"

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

    def anything(self, dtype, shape):
        if dtype != "Pair":
            return self.matrix(dtype, shape, 2) if shape else self.value(dtype)
        if (pairs := self.variables(lambda v: v.dtype == "Pair")) and self.chance(0.6):
            return self.pick(*pairs).name
        members = [f"{name}={self.anything(*kind)}" for name, kind in self.members.items()]
        return f"Pair({', '.join(members)})"

    def declare(self):
        name = self.fresh()
        dtype = self.pick("u1", "Pair") if self.chance(0.15) else self.any_type()
        shape = self.pick(*SHAPES) if dtype not in ("u1", "Pair") and self.chance(0.4) else ()
        self.line(f"{name} = {self.anything(dtype, shape)}")
        self.scopes[-1].append(Variable(name, dtype, shape))
        if dtype == "Pair":
            self.scopes[-1] += [Variable(f"{name}.{m}", *kind) for m, kind in self.members.items()]

    def assign(self):
        if not (variables := self.variables(lambda v: v.is_assignable)):
            return self.declare()
        name, dtype, shape, _ = self.pick(*variables)
        operator = "=" if dtype in ("u1", "Pair") else self.pick("=", "=", "+=", "-=", "*=")
        if self.chance(0.1):
            twin = self.pick(*(v.name for v in variables if v[1:3] == (dtype, shape)))
            return self.line(f"{name}, {twin} = {self.anything(dtype, shape)}, {name}")
        if len(shape) == 2 and self.chance(0.2):
            name, shape = f"{name}[:, {self.pick(0, 1)}]", shape[:1]
        elif self.chance(0.7):
            name, shape = name + self.component(shape, 2), ()
        return self.line(f"{name} {operator} {self.anything(dtype, shape)}")

    def store(self):
        buffer = self.buffer("mixed")
        if buffer.cell and self.chance(0.5):
            vector = self.matrix(buffer.dtype, buffer.cell, 1)
            return self.write(buffer, self.element(buffer, 0, 0), "=", vector)
        operator = "=" if buffer.dtype in REALS else self.pick("=", "=", "+=", "^=")
        element = self.scalar_element(buffer, 0, 0)
        return self.write(buffer, element, operator, self.value(buffer.dtype))

    def write(self, buffer, element, operator, value):
        """A sum or a product of floats into one place would be free to take any order."""
        moves = set(self.indices) & set(re.findall(r"\w+", element))
        may_fold = buffer.dtype in REALS and not moves and buffer.name in value
        self.line(f"{element} {operator} {f'ti.abs({value})' if may_fold else value}")

    def exchange(self):
        """What was loaded is used only after its element has changed, or an update is read back."""
        buffer, old = self.buffer("mixed"), self.fresh()
        element = self.scalar_element(buffer, 0, 0)
        if buffer.dtype not in REALS and self.chance(0.4):
            if self.chance(0.5):  # The update then outdates a known value.
                self.line(f"total += {self.converted(element, buffer.dtype, 'i32')}")
            self.line(f"{element} += {self.value(buffer.dtype, 1)}")
            self.line(f"{old} = {element}")
        else:
            self.line(f"{old} = {element}")
            self.line(f"{element} = {self.value(buffer.dtype, 1)}")
        self.scopes[-1].append(Variable(old, buffer.dtype))
        if self.chance(0.5):
            self.line(f"total += {self.converted(old, buffer.dtype, 'i32')}")

    def revisit(self):
        """An inner loop comes back to one element."""
        buffer, trip = self.buffer("mixed"), self.fresh()
        element = self.scalar_element(buffer, 0, 0)
        if is_known := self.chance(0.4):
            self.line(f"{element} = {self.value(buffer.dtype, 1)}")
        self.line(f"for {trip} in range({self.value('i32', 1)} % ti.i32(4)):")
        if is_known:  # With a second element in the loop, the first stays in memory.
            for read in (element, self.scalar_element(buffer, 0, 0)):
                self.line(f"    total += {self.converted(read, buffer.dtype, 'i32')}")
        self.line(f"    if {trip} != 1 or {self.condition(1)}:")
        # A sum of floats into one place would be free to take any order.
        terms = [element, self.value(buffer.dtype, 1)][:: -1 if buffer.dtype in REALS else 1]
        self.line(f"        {element} = {' - '.join(terms)}")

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
        bitwise = [] if buffer.dtype in REALS else ["and", "or", "xor", "mul"]
        return "add" if self.chance(0.65) else self.pick("min", "max", *bitwise)

    def update(self):
        buffer = self.buffer("sums")
        target = self.scalar_element(buffer, 2, self.pick(0, 0.7))
        term = (
            self.small_whole(buffer.dtype) if buffer.dtype in REALS else self.value(buffer.dtype, 2)
        )
        combiner = self.combiner(buffer)
        if self.IN_ORDER and self.chance(0.1):
            self.line(f"{(old := self.fresh())} = ti.atomic_{combiner}({target}, {term})")
            self.scopes[-1].append(Variable(old, buffer.dtype))
        elif combiner == "add":
            self.line(f"{target} {self.pick('+=', '+=', '-=')} {term}")
        else:
            self.line(f"ti.atomic_{combiner}({target}, {term})")

    def deposit(self):
        """Adds to a stencil of whole cells, as particles do to a grid."""
        buffer = self.buffer("grid")
        corner = self.corner(buffer)
        for _ in range(self.pick(1, 1, 2)):
            terms = ", ".join(self.small_whole(buffer.dtype, 0) for _ in range(*buffer.cell))
            for step in range(self.pick(1, 2, 3, 3)):
                self.line(f"{buffer.name}[{corner} + {step}] += ti.Vector([{terms}])")
            corner += f" + {self.pick(-1, 2, 5)}"

    def corner(self, buffer):
        """Indices from data, the last of which may be added to."""
        names = [self.fresh() for _ in buffer.shape]
        for name, extent in zip(names, buffer.shape, strict=True):
            self.line(f"{name} = {self.value('i32', 1)} % ti.i32({extent + 2}) - ti.i32(1)")
        return ", ".join(names)

    def collect(self):
        """Reads a stencil or a list that data picks."""
        buffer, total, step = self.buffer("table"), self.fresh(), self.fresh()
        corner = self.corner(buffer)
        self.line(f"{total} = {self.literal(buffer.dtype)}")
        length = f"{self.value('i32', 1)} % ti.i32({self.pick(7, 40)})"
        span = self.pick(
            "ti.static(range(-1, 3))", "ti.static([0, 28, -9])", f"range({length})", "range(-3, 17)"
        )
        if self.chance(0.5):
            corner = "".join([*corner.rpartition(" ")[:2], "0"])
        element = self.spelled(buffer, f"{corner} + {step}") + self.component(buffer.cell, 0)
        self.line(f"for {step} in {span}:")
        for _ in range(self.pick(1, 6, 6)):  # A loop that only gathers would stay scalar.
            self.line(f"    {total} = ti.abs({element} - {total}) - {self.literal(buffer.dtype)}")
        self.line(f"total += {self.converted(total, buffer.dtype, 'i32')}")

    def fold_into_element(self):
        buffer = self.buffer("mixed")
        index = ", ".join(self.pick("0", "1", "zero", "40") for _ in buffer.shape) or "None"
        place = self.spelled(buffer, index) + self.component(buffer.cell, 0)
        self.line(f"{(term := self.fresh())} = {self.value(buffer.dtype, 2)}")
        forms = ["{0} = ti.max({0}, {1})", "if {1} < {0}: {0} = {1}", "if {1} >= {0}: {0} = {1}"]
        if buffer.dtype not in REALS:
            forms += ["{0} = {0} - {1}", "{0} = {1} ^ {0}", "{0} = {0} + {1} + {1}"]
        self.line(self.pick(*forms).format(place, term))

    def fold(self):
        if self.IN_ORDER and self.chance(0.3):
            return self.fold_into_element()
        term = self.value("i32", 2)
        forms = (
            "total += {}",
            "total = total - {}",
            "least = ti.min(least, {})",
            "total = total * ti.i32(3) + {}",
        )
        return self.line(self.random.choices(forms, (5, 3, 3, 0.3))[0].format(term))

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
            self.block(
                header, budget - 1, [Variable(name, "i32", (), False)], [f"{name} += ti.i32(1)"]
            )
        elif self.chance(0.15):
            last = self.pick("2", "zero + ti.i32(2)", f"{self.value('i32', 1)} % ti.i32(3)")
            self.inner_indices += [name, other := self.fresh()]
            self.block(f"for {name}, {other} in ti.ndrange((-1, 1), {last}):", budget - 2)
            del self.inner_indices[-2:]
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
            forms += [self.store, self.store, self.exchange, self.update, self.scatter, self.fold]
            forms += [self.pick(self.revisit, self.deposit)] + [self.collect] * bool(self.indices)
        if budget > 0:
            forms += [lambda: self.branch(budget)] * 2 + [lambda: self.inner_loop(budget)] * 2
        self.pick(*forms)()

    # Functions.

    def array_parameters(self):
        arrays = [buffer for buffer in self.buffers if buffer.kind == "array"]
        return ", ".join(f"{b.name}: ti.types.ndarray(element_dim={len(b.cell)})" for b in arrays)

    def function(self):
        name, dtype = self.fresh(), self.any_type()
        self.in_kernel, self.exits = False, [f"return x + {self.literal(dtype)}"]
        if self.chance(0.75):
            self.line("@ti.func")
            self.block(f"def {name}(x, zero, {self.arrays()}):", 1, [Variable("x", dtype)])
        else:
            self.line("@ti.real_func")
            parameters = f"first: ti.{dtype}, zero: ti.i32, {self.array_parameters()}"
            prologue = ["x = first"]
            if self.IN_ORDER:  # Which no GPU is, and Vulkan cannot recurse.
                deeper = f"{name}(x, zero + ti.i32(1), {self.arrays()})"
                prologue += ["if zero < ti.i32(2):", f"    x = {deeper}"]
            header = f"def {name}({parameters}) -> ti.{dtype}:"
            self.block(header, 1, [Variable("x", dtype)], prologue)
        self.line("    return x")
        self.functions.append((name, dtype))

    def loop_header(self):
        rows, columns, length = self.extents
        forms = [
            ("i", f"range({length})", [length]),
            ("i", f"range(zero + ti.i32(1), zero + ti.i32({length}))", [f"zero + {length}"]),
            ("i, j", f"ti.ndrange({rows}, {columns})", [rows, columns]),
            (
                "i, j",
                f"ti.ndrange((1, {rows}), zero + ti.i32({columns}))",
                [rows, f"zero + {columns}"],
            ),
        ]
        if self.is_elementwise:
            return "i, j", f"ti.ndrange(({self.pick(0, 1)}, {rows}), {columns})", [rows, columns]
        buffer = self.pick(*self.buffers)
        if buffer.shape and buffer.kind not in ("blocked", *SPARSE_KINDS):  # Row after row.
            forms += [(", ".join("ij"[: len(buffer.shape)]), buffer.name, buffer.shape)] * 2
        return self.pick(*forms)

    def parallel_loop(self):
        self.is_elementwise = self.chance(0.2)  # Such a loop may have its axes merged.
        indices, space, self.ends = self.loop_header()
        self.indices = indices.split(", ")
        self.exits, self.may_scatter = ["continue"], True
        if self.chance(0.05):
            self.line("ti.loop_config(serialize=True)")
            self.exits += ["break"] * self.IN_ORDER
        # Seldom, as an assignment to a variable of the kernel makes the loop serial.
        outer, may_assign = self.scopes, self.IN_ORDER and self.chance(0.1)
        self.scopes = [
            [
                v._replace(is_assignable=may_assign and v.dtype not in (*REALS, "Pair"))
                for v in self.variables(lambda _: True)
            ]
        ]
        budget = 0 if self.is_elementwise else self.pick(1, 2, 2, 3)
        self.block(f"for {indices} in {space}:", budget, prologue=self.loop_prologue)
        self.is_elementwise = False
        self.scopes, self.indices, self.may_scatter = outer, [], False

    def program(self):
        a, b = (dtype for dtype, _ in self.members.values())
        self.line(f"Pair = ti.types.struct(a=ti.{a}, b=ti.types.vector(3, ti.{b}))")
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
