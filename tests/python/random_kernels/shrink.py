"""Makes a failing program small, by edits that keep its results defined."""

import ast
import contextlib


def _simpler_expressions(node):
    match node:
        case ast.Call(func=ast.Attribute(attr="cast"), args=[_, dtype]):
            return [ast.Call(dtype, [ast.Constant(1)], [])]
        case (
            ast.IfExp(body=yes, orelse=no)
            | ast.Call(func=ast.Attribute(attr="select"), args=[_, yes, no])
        ):
            return [yes, no]
        case ast.BoolOp(values=values):
            return values
        case ast.BinOp(left=left, op=op) if not isinstance(op, ast.Mod | ast.MatMult):
            return [left]
    return []


def _edits(node):
    """Lists to change, each with a position and what to put there. The largest come first."""
    for name in ("body", "orelse"):
        if not isinstance(block := getattr(node, name, None), list):
            continue
        for k in reversed(range(isinstance(node, ast.While), len(block))):  # It counts its trips.
            if not isinstance(block[k], ast.Pass):
                yield node, name, k, ast.Pass()
    for name, field in ast.iter_fields(node):
        if name in ("slice", "iter") or (name == "test" and isinstance(node, ast.While)):
            continue  # Indices decide who owns an element, and these how long a loop is.
        for k, child in enumerate(field) if isinstance(field, list) else [(None, field)]:
            if isinstance(child, ast.AST):
                yield from ((node, name, k, simpler) for simpler in _simpler_expressions(child))
                yield from _edits(child)


def _swap(node, name, position, new):
    holder, key = (vars(node), name) if position is None else (getattr(node, name), position)
    old, holder[key] = holder[key], new
    return old


def shrink(source, fails):
    tree, size = ast.parse(source), None
    while size != (size := len(source)):
        for *place, simpler in _edits(tree):
            old = _swap(*place, simpler)
            with contextlib.suppress(Exception):  # Such as a name that is now undefined.
                if (text := ast.unparse(tree) + "\n") != source and fails(text):
                    source = text
                    continue
            _swap(*place, old)
    for node in ast.walk(tree):
        if isinstance(block := getattr(node, "body", None), list):
            block[:] = [step for step in block if not isinstance(step, ast.Pass)] or block[:1]
    return ast.unparse(tree) + "\n"
