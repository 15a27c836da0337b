"""Writes random, well-typed expressions, whose results are all defined."""

import random
from typing import NamedTuple

from random_kernels.scalars import promoted

INTEGERS = ("i32", "i32", "i32", "u32", "i64", "u64", "i8", "u8", "i16", "u16")
REALS = ("f32", "f32", "f32", "f64", "f64", "f16")
RELATIONS = ("<", "<=", ">", ">=", "==", "!=")
SHAPES = ((2,), (3,), (3,), (7,), (2, 2), (2, 3))


class Variable(NamedTuple):
    name: str  # That of a struct's member has a dot.
    dtype: str  # Or "Pair", the struct.
    shape: tuple[int, ...] = ()
    is_assignable: bool = True


class Expressions:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.buffers, self.functions, self.scopes = [], [], [[]]
        self.indices, self.inner_indices = [], []
        self.in_kernel = self.is_elementwise = False
        self.ends = []  # Of the parallel loop's axes.

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, probability):
        return self.random.random() < probability

    def any_type(self):
        return self.pick(*INTEGERS, *REALS)

    def buffer(self, *roles):
        return self.pick(*(buffer for buffer in self.buffers if buffer.role in roles))

    def arrays(self):
        return ", ".join(buffer.name for buffer in self.buffers if buffer.kind == "array")

    def variables(self, suits=lambda v: v.dtype != "Pair"):
        return [v for scope in self.scopes for v in scope if suits(v)]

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
        if self.is_elementwise:
            return self.indices[axis] if axes == 2 else str(self.pick(0, 1, 4))
        if not self.indices or self.chance(0.1):
            return str(self.pick(0, 1, 2, 4))
        own = self.indices[max(len(self.indices) - axes + axis, 0)]
        index = own if self.chance(0.85) else self.pick(*self.indices)
        if self.chance(0.1):
            index = f"{self.pick(2, 3, -1)} * {index}"
        elif self.chance(0.1):
            index = self.pick("4 - {}", "15 - {}", "zero + 15 - {}", "-{} + 36").format(index)
        if self.chance(0.1):
            limit = self.pick(1, 4, 14, *self.inner_indices)
            index = f"ti.{self.pick('min', 'max')}({index}, {limit})"
        if self.inner_indices and self.chance(0.15):
            index = f"{index} + {self.pick(*self.inner_indices)}"
        return index if self.chance(0.7) else f"{index} + {self.pick(-2, -1, 1, 1, 3, 20)}"

    def irregular_index(self, axis, shape, depth):
        extent, near = shape[axis], f"ti.i32({self.regular_index(axis, len(shape))})"
        return self.pick(
            lambda: f"ti.min(ti.max({near}, ti.i32(0)), ti.i32({extent - 1}))",
            lambda: self.clamped_real(self.value("f32", depth - 1), extent),
            lambda: f"{near} % ti.i32({extent})",
            lambda: f"({near} + ti.i32({extent - self.pick(0, 1, 2)})) % ti.i32({extent})",
            lambda: f"{near} % (zero + ti.i32({extent}))",
            lambda: f"{near} & ti.i32({(1 << extent.bit_length()) - 1 >> self.pick(0, 1)})",
            lambda: f"ti.select({self.edge_test()}, ti.i32({self.pick(0, extent - 1)}), {near})",
            lambda: f"{near} // ti.i32(2)",
            lambda: f"({near} if {self.condition(depth - 1)} else ti.i32(0))",
            lambda: f"{self.value('i32', depth - 1)} % ti.i32({extent + 1})",
        )()

    def edge_test(self):
        """Of whether an index is near an end of its axis."""
        if not self.indices or self.is_elementwise:
            return self.condition(0)
        axis = self.pick(0, -1, -1)
        shift = self.pick(
            "0", "0", "1", "-2", "zero", "zero - 3", "2147483640", *self.inner_indices
        )
        limit = self.pick("0", self.ends[axis], self.ends[axis])
        sides = [
            f"ti.i32({self.indices[axis]}) + ti.i32({shift})",
            f"ti.i32({limit}) + ti.i32({self.pick(-9, -2, -1, 0, 0, 1, 3)})",
        ]
        self.random.shuffle(sides)
        return f"({f' {self.pick(*RELATIONS)} '.join(sides)})"

    def clamped_real(self, real, extent):
        """An index that is just inside the axis, or just not."""
        low, high = self.pick(0.0, 0.0, -0.5, -1.0), extent - self.pick(0.5, 0.5, 1.0, 0.0)
        return f"ti.cast(ti.min(ti.max({real}, ti.f32({low})), ti.f32({high})), ti.i32)"

    def element(self, buffer, depth, irregular):
        axes = len(buffer.shape)
        indices = [
            self.irregular_index(axis, buffer.shape, depth)
            if self.chance(irregular) and not self.is_elementwise
            else self.regular_index(axis, axes)
            for axis in range(axes)
        ]
        return self.spelled(buffer, ", ".join(indices) or "None")

    def spelled(self, buffer, index):
        form = self.pick("{}.m[{}]", "{}[{}].m") if buffer.kind == "struct" else "{}[{}]"
        return form.format(buffer.name, index)

    def component(self, shape, depth, irregular=0.2):
        indices = [
            f"{self.value('i32', depth - 1)} % ti.i32({n + self.chance(0.1)}) + zero"
            if depth > 0 and self.chance(irregular)
            else str(self.random.randrange(n))
            for n in shape
        ]
        return f"[{', '.join(indices)}]" if shape else ""

    def scalar_element(self, buffer, depth, irregular):
        return self.element(buffer, depth, irregular) + self.component(
            buffer.cell, depth, irregular
        )

    def leaf(self, dtype, depth):
        roll = self.random.random()
        if roll < 0.35 and self.variables():
            name, source, shape, _ = self.pick(*self.variables())
            return self.converted(name + self.component(shape, depth), source, dtype)
        if roll < 0.55 and self.indices and not self.is_elementwise:
            return f"ti.cast({self.pick(*self.indices, *self.inner_indices)}, ti.{dtype})"
        if roll < 0.85:
            buffer = self.buffer("input", "mixed") if self.chance(0.25) else self.buffer("input")
            text = self.scalar_element(buffer, depth, 0.3 if depth > 0 else 0)
            return self.converted(text, buffer.dtype, dtype)
        return self.literal(dtype)

    def value(self, dtype, depth=3):
        if dtype == "u1":
            return self.condition(depth - 1)
        if depth <= 0 or self.chance(0.2):
            return self.leaf(dtype, depth)

        def operand():
            return self.literal(dtype) if self.chance(0.2) else self.value(dtype, depth - 1)

        def mixed():
            source = self.any_type()
            return self.converted(self.value(source, depth - 1), source, dtype)

        def promoting():
            left, right = self.any_type(), self.any_type()
            second = self.value(right, depth - 1)
            if self.chance(0.4):
                right, second = self.pick(("i32", "3"), ("i32", "-1"), ("f32", "0.75"))
            text = f"({self.value(left, depth - 1)} {self.pick('+', '-', '*')} {second})"
            return self.converted(text, promoted(left, right), dtype)

        def of_matrix():
            if depth < 2:
                return f"ti.cast({self.condition(0)}, ti.{dtype})"
            matrix = self.matrix(dtype, self.pick(*SHAPES), depth - 2)
            return f"{matrix}.{self.pick('sum', 'max', 'norm_sqr')}()"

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
            promoting,
            of_matrix,
            call,
        ]
        if dtype in REALS:
            forms += [
                lambda: self.inexact(self.pick("divide", "divide", "sqrt"), dtype, operand),
                lambda: f"ti.{self.pick('floor', 'ceil', 'round')}({operand()})",
                lambda: f"({operand()} ** {self.pick(2, 3)})",
            ]
        else:
            forms += [
                lambda: f"({operand()} {self.pick('&', '|', '^', '<<', '>>')} {operand()})",
                lambda: f"({operand()} {self.pick('//', '%')} {self.divisor(operand(), one)})",
                lambda: (
                    f"ti.{self.pick('raw_div', 'raw_mod')}({operand()}, "
                    f"{self.divisor(operand(), one)})"
                ),
                lambda: self.bit_function(dtype, operand),
            ]
        return self.pick(*forms)()

    def bit_function(self, dtype, operand):
        other = {"i": "u", "u": "i"}[dtype[0]] + dtype[1:]
        return self.pick(
            lambda: f"(~{operand()})",
            lambda: f"ti.bit_shr({operand()}, {operand()})",
            lambda: f"ti.bit_cast(ti.cast({operand()}, ti.{other}), ti.{dtype})",
            lambda: f"ti.cast(ti.math.{self.pick('popcnt', 'clz')}({operand()}), ti.{dtype})",
            lambda: f"({operand()} ** ({operand()} % ti.{dtype}(5)))",
        )()

    def stored_matrix(self, dtype, shape):
        variables = self.variables(lambda v: v.shape == shape)
        buffer = self.buffer("input", "mixed")
        if buffer.cell == shape:
            return self.converted(self.element(buffer, 0, 0), buffer.dtype, dtype)
        if variables and self.chance(0.7):
            return self.converted(*self.pick(*variables)[:2], dtype)

        def entries(shape):
            if not shape:
                return self.value(dtype, int(self.chance(0.2)))
            return f"[{', '.join(entries(shape[1:]) for _ in range(shape[0]))}]"

        return f"ti.{'Vector' if len(shape) == 1 else 'Matrix'}({entries(shape)})"

    def matrix(self, dtype, shape, depth):
        if depth <= 0 or self.chance(0.4):
            return self.stored_matrix(dtype, shape)

        def operand(*other):
            return self.matrix(dtype, other or shape, depth - 1)

        rows, last = shape[0], shape[-1]
        forms = [
            lambda: f"({operand()} {self.pick('+', '-', '*')} {operand()})",
            lambda: f"({operand()} * {self.value(dtype, 1)})",
            lambda: f"ti.min(-{operand()}, {self.value(dtype, 1)})",
            lambda: f"ti.select({operand()} < {self.value(dtype, 0)}, {operand()}, {operand()})",
        ]
        if len(shape) == 2:
            forms += [
                lambda: f"{operand(last, rows)}.transpose()",
                lambda: f"{operand(rows)}.outer_product({operand(last)})",
                lambda: f"({operand(rows, 2)} @ {operand(2, last)})",
            ]
        elif rows <= 3:
            forms += [
                lambda: f"({operand(rows, 2)} @ {operand(2)})",
                lambda: f"{operand(3)}.{''.join(self.random.choices('xyz', k=rows))}",
                lambda: f"{operand(2, rows)}[{self.pick(0, 1)}, :]",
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
        if self.indices and not self.is_elementwise and self.chance(0.2):
            return self.edge_test()
        dtype = self.any_type()
        relation = self.pick(*RELATIONS)
        if depth > 0 and self.chance(0.04):
            left = self.matrix(dtype, self.pick(*SHAPES), 0)
            return f"({left} {relation} {self.value(dtype, 0)}).{self.pick('any', 'all')}()"
        operands = [self.value(dtype, depth - 1) for _ in range(2)]
        if self.chance(0.15):
            operands[self.pick(0, 1) :] = [operands[1], self.value(self.any_type(), depth - 1)]
        return f"({f' {relation} '.join(operands)})"
