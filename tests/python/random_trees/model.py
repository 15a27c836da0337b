"""Trees as sets of active cells, and fields as dicts. Stored indices count from zero."""

import itertools
import math

import numpy as np


class Unfit(Exception):  # noqa: N818 (the step is skipped)
    """The step would raise in a kernel."""


class Node:
    def __init__(self, name, parent, kind, extents):
        self.name, self.parent, self.kind, self.extents = name, parent, kind, extents
        self.path = [*parent.path, self] if parent else [self]
        self.axes = sorted({axis for node in self.path for axis in node.extents})
        self.shape = tuple(
            math.prod(node.extents.get(axis, 1) for node in self.path) for axis in self.axes
        )
        self.lowest = (0,) * len(self.shape)
        self.gates = [node for node in self.path if node.kind != "dense"]
        self.children, self.fields, self.active = [], [], set()
        self.is_frozen = False
        if parent:
            parent.children.append(self)

    def walk(self):
        yield self
        for child in self.children:
            yield from child.walk()

    def holds(self, cell):
        return all(0 <= k < n for k, n in zip(cell, self.shape, strict=True))

    def above(self, ancestor, cell):
        """The cell of the ancestor that this one lies in."""
        own = {a: (k, n) for a, k, n in zip(self.axes, cell, self.shape, strict=True)}
        return tuple(
            own[a][0] // (own[a][1] // n)
            for a, n in zip(ancestor.axes, ancestor.shape, strict=True)
        )

    def is_active(self, cell):
        return self.holds(cell) and all(self.above(g, cell) in g.active for g in self.gates)

    def activate(self, cell, by_name=True):
        if not self.holds(cell):
            raise Unfit
        frozen = [gate for gate in self.gates if gate.is_frozen and not (by_name and gate is self)]
        if any(self.above(gate, cell) not in gate.active for gate in frozen):
            return
        for gate in self.gates:
            own = self.above(gate, cell)
            gate.active.add(own)
            if gate.kind == "dynamic":
                at = gate.list_axis
                gate.active.update((*own[:at], k, *own[at + 1 :]) for k in range(own[at]))

    def remove(self, cells):
        self.active -= cells
        for node in self.walk():
            node.active = {c for c in node.active if node.above(self, c) not in cells}
            for field in node.fields:
                field.values = {
                    c: v for c, v in field.values.items() if node.above(self, c) not in cells
                }

    def deactivate(self, cell):
        if self.kind == "dynamic":
            self.remove({self.in_list(cell, k) for k in range(self.length(cell))})
        elif tuple(cell) in self.active:
            self.remove({tuple(cell)})

    def deactivate_all(self):
        for node in self.walk():
            node.remove(set(node.active))

    @property
    def list_axis(self):
        return self.axes.index(*self.extents)

    def in_list(self, index, position):
        return (*index[: self.list_axis], position, *index[self.list_axis :])

    def length(self, index):
        return next(k for k in itertools.count() if self.in_list(index, k) not in self.active)

    def append(self, index, element):
        cell = self.in_list(index, self.length(index))
        self.activate(cell)
        self.fields[0].store(cell, element)
        return cell[self.list_axis]

    def cells(self):
        return [cell for cell in np.ndindex(self.shape) if self.is_active(cell)]

    def __iter__(self):
        return iter(self.cells())


class Field:
    def __init__(self, name, node, dtype, components, lowest, bits=0):
        self.name, self.node, self.dtype, self.components = name, node, dtype, components
        self.shape, self.lowest, self.bits = node.shape, lowest, bits
        self.gates, self.path, self.values = node.gates, node.path, {}
        node.fields.append(self)

    def _cell(self, index):
        index = index if isinstance(index, tuple) else (index,)
        return tuple(k - low for k, low in zip(index, self.lowest, strict=True))

    def load(self, cell):
        return self.values.get(cell, [0] * (self.components or 1))

    def store(self, cell, element):
        self.node.activate(cell, by_name=False)
        if not self.node.is_active(cell):
            return
        numbers = np.broadcast_to(element, self.components or 1)
        if self.bits:
            half = 1 << self.bits - 1
            numbers = (numbers + half) % (2 * half) - half
        elif abs(numbers).max() >= 2**24:  # An f32 would round it.
            raise Unfit
        self.values[cell] = [int(number) for number in numbers.astype(self.dtype)]

    def __getitem__(self, index):
        cell = self._cell(index)
        return _Element(self, cell) if self.components else self.load(cell)[0]

    def __setitem__(self, index, element):
        self.store(self._cell(index), element)

    def __iter__(self):
        return (tuple(map(sum, zip(cell, self.lowest, strict=True))) for cell in self.node)

    def fill(self, number):
        for cell in self.node:
            self.store(cell, number)

    def to_numpy(self):
        array = np.zeros((*self.shape, self.components or 1), self.dtype)
        for cell, element in self.values.items():
            array[cell] = element
        return array if self.components else array[..., 0]


class _Element:
    def __init__(self, field, cell):
        self.field, self.cell = field, cell

    def __getitem__(self, component):
        return self.field.load(self.cell)[component]

    def __setitem__(self, component, number):
        element = list(self.field.load(self.cell))
        element[component] = number
        self.field.store(self.cell, element)


class Taichi:
    """Stands for `ti` in the model's run."""

    Vector = staticmethod(list)
    activate = staticmethod(Node.activate)
    append = staticmethod(Node.append)
    deactivate = staticmethod(Node.deactivate)
    is_active = staticmethod(Node.is_active)
    length = staticmethod(Node.length)
    grouped = staticmethod(iter)
    loop_config = staticmethod(lambda **_: None)

    @staticmethod
    def no_activate(node):
        node.is_frozen = True
