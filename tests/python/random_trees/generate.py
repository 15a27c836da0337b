"""Writes the declarations of random trees, and random steps whose result no order can change."""

import math

from random_trees.model import Field, Node

TYPES = {"i32": "int32", "f32": "float32", "u8": "uint8", "i16": "int16"}
TYPES |= {"i64": "int64", "f64": "float64"}
MAX_CELLS = 1200
OUT = 61  # The length of `out`, the array that kernels report to.


def indent(lines):
    return [f"    {line}" for line in lines]


def listed(items):
    return ", ".join(map(str, items))


class Forest:
    def __init__(self, random, keeps_order):
        self.random, self.pick = random, random.choice
        self.keeps_order = keeps_order  # Whether a short loop runs on one thread.
        self.nodes, self.fields, self.declarations = [], [], []
        self.rank = self.pick([1, 2, 2, 3])
        self.tops = [self._grow(None) for _ in range(self.pick([1, 1, 2]))]

    def chance(self, share):
        return self.random.random() < share

    # Trees.

    def _grow(self, parent):
        free = [axis for axis in range(self.rank + 1) if not parent or axis not in parent.axes]
        kinds = ["pointer", "pointer", "bitmasked", "dense"] + ["dynamic"] * bool(free)
        kind = self.pick(kinds + (["dense"] if parent else ["hash"] * 2))
        axes = [axis for axis in range(self.rank) if self.chance(0.85)] or [0]
        room, extents = MAX_CELLS // (math.prod(parent.shape) if parent else 1), {}
        for axis in [self.pick(free)] if kind == "dynamic" else axes:
            sizes = [3, 7, 20, 64, 100] if kind == "dynamic" else [1, 2, 2, 3, 4, 4, 5, 8]
            sizes += [12, 16, 32] if parent or self.rank == 1 else []
            extents[axis] = self.pick([n for n in sizes if n <= room] or [1])
            room //= extents[axis]
        node = Node(f"n{len(self.nodes)}", parent, kind, dict(sorted(extents.items())))
        self.nodes.append(node)
        hint = f", chunk_size={self.pick([None, 1, 2, 5, 32])}" if kind == "dynamic" else ""
        self.declarations.append(
            f"{node.name} = {parent.name if parent else 'ti.root'}.{kind}("
            f"ti.axes({listed(node.extents)}), {list(node.extents.values())}{hint})"
        )
        children = self.pick([[1, 1, 1, 2, 0], [0, 1, 1, 2], [0, 0, 1], [0]][len(node.path) - 1])
        for _ in range(self.pick([0, 0, 1] if children else [1, 1, 2, 3])):
            self._place(node)
        if self.chance(0.1) and math.prod(node.shape) * 4 <= MAX_CELLS:
            self._place_array(node)
        for _ in range(children):
            self._grow(node)
        return node

    def _place(self, node):
        name, of, components = f"x{len(self.fields)}", self.pick(list(TYPES)), self.pick([0, 0, 3])
        lowest = tuple(self.pick([-8, -3, 0, 5]) for _ in node.shape)
        offset, lowest = (lowest, lowest) if self.chance(0.3) else (None, node.lowest)
        bits = self.pick([3, 9]) if self.chance(0.12) else 0
        dtype = f"ti.types.quant.int({bits})" if bits else f"ti.{of}"
        dtype = f"ti.types.vector({components}, {dtype})" if components and not bits else dtype
        maker = f"ti.Vector.field({components}, " if components and bits else "ti.field("
        self.declarations.append(f"{name} = {maker}{dtype})")
        if bits:
            self.declarations += ["word = ti.BitpackedFields(32)", f"word.place({name})"]
        self.declarations.append(f"{node.name}.place({'word' if bits else name}, offset={offset})")
        self.fields.append(
            Field(name, node, TYPES["i32" if bits else of], components, lowest, bits)
        )

    def _place_array(self, parent):
        name, axis, count = f"x{len(self.fields)}", self.pick(parent.axes), self.pick([3, 4])
        self.declarations += [
            f"{name} = ti.field(ti.types.quant.int(4))",
            f"{parent.name}.quant_array(ti.axes({axis}), {count}, 16).place({name})",
        ]
        node = Node(None, parent, "dense", {axis: count})
        self.fields.append(Field(name, node, "int32", 0, node.lowest, 4))

    # Pieces of kernels. `seeds` are integer expressions that indices are made from.

    def index(self, space, seeds, of_list=False):
        parts = [
            f"{self.pick(seeds)} % {n} + {low}" if self.chance(0.9) else f"{low + n - 1}"
            for n, low in zip(space.shape, space.lowest, strict=True)
        ]
        if of_list:
            del parts[space.list_axis]
        return parts

    def scalar(self, field, index):
        component = f"[{self.random.randrange(field.components)}]" if field.components else ""
        return f"{field.name}[{listed(index)}]{component}"

    def near(self, index):
        shifts = [0, 0, 0, 1, 1, -1, -1, 2, -3, 4, 9]
        return [f"{k} + {self.pick(shifts)}" for k in index]

    def nodes_of(self, *kinds):
        return [node for node in self.nodes if node.kind in kinds]

    def query(self, index_of):
        lists = self.nodes_of("dynamic")
        if lists and self.chance(0.15):
            node = self.pick(lists)
            return f"ti.length({node.name}, [{listed(index_of(node, True))}])"
        if self.chance(0.25):
            node = self.pick(self.nodes)
            return f"int(ti.is_active({node.name}, [{listed(index_of(node))}]))"
        field = self.pick(self.fields)
        return f"int({self.scalar(field, index_of(field))})"

    def change(self, index_of, number=None):
        """Without a `number` to store, it gives the same in any order and may run in parallel."""
        what = self.pick(["store", "store", "add", "add", "activate", "deactivate", "append"])
        gates = self.nodes_of("pointer", "bitmasked", "hash", "dynamic")
        lists = [node for node in self.nodes_of("dynamic") if node.fields]
        number = number or str(self.random.randrange(50))
        if what == "activate":
            node = self.pick(self.nodes)
            return f"ti.activate({node.name}, [{listed(index_of(node))}])"
        if what == "deactivate" and gates:
            node = self.pick(gates)
            return f"ti.deactivate({node.name}, [{listed(index_of(node, node.kind == 'dynamic'))}])"
        if what == "append" and lists:
            node = self.pick(lists)
            count = node.fields[0].components
            element = f"ti.Vector([{listed([number] * count)}])" if count else number
            return f"ti.append({node.name}, [{listed(index_of(node, True))}], {element})"
        field = self.pick(self.fields)
        if what == "store" and self.chance(0.5):
            return f"{field.name}[{listed(index_of(field))}] = {number}"
        return f"{self.scalar(field, index_of(field))} {'=' if what == 'store' else '+='} {number}"

    def loop(self, space):
        index = [f"I[{k}]" for k in range(len(space.shape))]
        mixed = " + ".join(f"{k} * {p}" for k, p in zip(index, (1, 7, 23, 41), strict=False))
        return f"for I in ti.grouped({space.name}):", index, f"({mixed})"

    # Kernels, of the arguments `a`, `b` and `out`.

    def scatter(self):
        seeds = ["(r + a)", "(r * 7 + b)", "(r // 3 + a)", "(r * r + b)", "a"]
        change = self.change(lambda space, of_list=False: self.index(space, seeds, of_list))
        return [f"for r in range({self.pick([3, 10, 40, 100, 700])}):", f"    {change}"]

    def script(self):
        """Serial code that comes back to the same few cells, to catch look-ups that are stale."""
        chosen = {}

        def index_of(space, of_list=False):
            key = (space.shape, space.lowest, of_list and space, self.chance(0.25))
            return chosen.setdefault(key, self.index(space, ["a", "b"], of_list))

        def block(count, depth):
            lines = []
            for _ in range(count):
                roll = self.random.random()
                if roll < 0.4:
                    lines.append(f"out[{self.random.randrange(OUT)}] += {self.query(index_of)}")
                elif roll < 0.85 or depth == 2:
                    lines.append(self.change(index_of, f"({self.query(index_of)} + 1) % 50"))
                else:
                    head = self.pick([f"for k{depth} in range(a % 3):", "if (a + b) % 2 == 0:"])
                    lines += [head, *indent(block(3, depth + 1))]
            return lines

        lines = block(8, 0)
        if self.chance(0.5):  # So few iterations run on one thread, and as if in order.
            return ["for once in range(1):", *indent(lines)]
        return ["ti.loop_config(serialize=True)", "for once in range(2):", *indent(lines)]

    def chain(self):
        """A loop this short runs on one thread, so its vectors must keep the order of its trips."""

        def index_of(space, of_list=False):
            return self.index(space, ["r", "r", "(r + 1)", "(r // 4)"], of_list)

        lines = [self.change(index_of, f"({self.query(index_of)} + r) % 50") for _ in range(2)]
        lines = ["for r in range(40):", *indent([*lines, f"out[r] += {self.query(index_of)}"])]
        return lines if self.keeps_order else ["ti.loop_config(serialize=True)", *lines]

    def stencil(self):
        space = self.pick(self.nodes + self.fields * 2)
        head, index, mixed = self.loop(space)

        def index_of(other, of_list=False):
            near = self.near((index * 4)[: len(other.shape) - of_list])
            return near[::-1] if self.chance(0.1) else near

        alike = [field for field in self.fields if field.shape == space.shape] or self.fields
        terms = [self.query(index_of)]
        terms += [f"int({self.scalar(x, index_of(x))})" for x in self.random.choices(alike, k=3)]
        total = " + ".join(f"{weight} * {term}" for weight, term in enumerate(terms, 1))
        where = self.pick([f"{mixed} % {OUT}", "0", "0"])
        lines = [head, f"    out[{where}] += {total} + {mixed} + 1"]
        if self.chance(0.15):
            return ["ti.loop_config(serialize=True)", *lines]
        if self.chance(0.15) and space.path[0].kind != "hash":
            return ["for r in range(2):", *indent(lines)]
        return lines

    def update(self):
        """Each active cell of a field changes itself, or goes away."""
        field = self.pick(self.fields)
        if field.node.kind in ("pointer", "bitmasked", "hash") and self.chance(0.5):
            head, _, mixed = self.loop(field.node)
            test = f"if ({mixed} + a) % 3 == 0:"
            return [head, f"    {test}", f"        ti.deactivate({field.node.name}, I)"]
        head, index, mixed = self.loop(field)
        own = self.scalar(field, index)
        return [head, f"    {own} = (int({own}) + {mixed}) % 50"]

    def spread(self):
        """The active cells of one space write to their neighbours in a field of another."""
        target = self.pick(self.fields)
        spaces = [s for s in self.nodes + self.fields if not set(s.gates) & set(target.gates)]
        if not spaces:
            return self.update()
        head, index, mixed = self.loop(self.pick(spaces))
        near = self.near((index * 4)[: len(target.shape)])
        inside = " and ".join(
            f"{low} <= {k} < {low + n}"
            for k, low, n in zip(near, target.lowest, target.shape, strict=True)
        )
        write = self.pick([f"+= {mixed} % 5", "= 7"])
        return [head, f"    if {inside}:", f"        {self.scalar(target, near)} {write}"]

    def kernel(self):
        makers = [self.scatter] * 3 + [self.stencil] * 3 + [self.script, self.update, self.spread]
        makers += [self.chain]
        lines = [line for _ in range(self.pick([1, 2])) for line in self.pick(makers)()]
        return [f"ti.no_activate({self.pick(self.nodes).name})"] * self.chance(0.2) + lines

    def statement(self):
        """For Python to run."""
        field = self.pick(self.fields)
        index = [
            self.random.randrange(n) + low for n, low in zip(field.shape, field.lowest, strict=True)
        ]
        return self.pick(
            [
                f"{self.scalar(field, index)} = {self.random.randrange(50)}",
                f"out[0] = {self.scalar(field, index)}",
                f"{field.name}.fill({self.random.randrange(4)})",
                f"{self.pick(self.nodes).name}.deactivate_all()",
            ]
        )
