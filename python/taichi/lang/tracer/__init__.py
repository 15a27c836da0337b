"""The tracer: a partial evaluator of Python's syntax tree, which appends typed ops to the IR.

An expression gives a Python object, a run-time value or a place. What is Python's is computed at
once, by Python. The classes form one object, in layers: scopes, expressions, statements, loops,
routines and calls. A method that is named after a class of the syntax tree traces such nodes.
"""

from taichi.lang.tracer.calls import Calls as Tracer

__all__ = ["Tracer"]
