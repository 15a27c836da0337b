import linecache
import random
import tempfile
from pathlib import Path

import numpy as np

import taichi as ti
from random_trees import model
from random_trees.generate import OUT, Forest, indent


def _define(lines, names, prefix=()):
    text = "\n".join([*prefix, "def step(a: int, b: int, out: Array):", *indent(lines), ""])
    path = f"<step {hash(text)}>"
    linecache.cache[path] = (len(text), None, text.splitlines(keepends=True), path)
    exec(compile(text, path, "exec"), names)
    return names["step"]


def _run_on_model(forest, step, *args):
    """Whether the step fits. If not, it is undone."""
    nodes = [(node, set(node.active)) for node in forest.nodes]
    fields = [(field, dict(field.values)) for field in forest.fields]
    try:
        step(*args)
    except model.Unfit:
        for node, active in nodes:
            node.active = active
        for field, values in fields:
            field.values = values
        return False
    finally:
        for node in forest.nodes:
            node.is_frozen = False
    return True


def _compare_fields(forest, names):
    for field in forest.fields:
        np.testing.assert_array_equal(names[field.name].to_numpy(), field.to_numpy(), field.name)


def _compare_cells(field, names):
    indices, values = names[field.name].active_cells()
    assert [tuple(row) for row in indices.tolist()] == list(field), field.name
    np.testing.assert_array_equal(values, field.to_numpy()[tuple((indices - field.lowest).T)])


def _save_and_load(top, names):
    with tempfile.TemporaryDirectory() as folder:
        names[top.name].save(Path(folder, "tree"))
        names[top.name].deactivate_all()
        names[top.name].load(Path(folder, "tree"))


def check(seed, arch="cpu", steps=10):
    chance = random.Random(seed)
    ti.init(
        getattr(ti, arch),
        enable_fallback=False,
        simd=("auto", "avx2", "sse4", "off")[seed % 4],
        offline_cache=False,
        default_ip=chance.choice([ti.i32] * 7 + [ti.i64]),
    )
    forest = Forest(chance, keeps_order=arch == "cpu")
    story = list(forest.declarations)
    real = {"ti": ti, "Array": ti.types.ndarray()}
    ideal = {"ti": model.Taichi, "Array": None} | {x.name: x for x in forest.nodes + forest.fields}
    try:
        exec("\n".join(story), real)
        kernels = []
        for _ in range(steps):
            is_kernel = chance.random() < 0.8
            lines = forest.kernel() if is_kernel else [forest.statement()]
            kernels.append(
                (lines, _define(lines, real, ["@ti.kernel"] * is_kernel), _define(lines, ideal))
            )
        # Running a kernel again costs no compilation, and meets lists and blocks that were used.
        for lines, kernel, reference in kernels + chance.choices(kernels, k=2 * steps):
            a, b = chance.randrange(1000), chance.randrange(1000)
            found, wanted = np.zeros(OUT, np.int64), np.zeros(OUT, np.int64)
            if _run_on_model(forest, reference, a, b, wanted):
                story += [f"# a = {a}, b = {b}", *lines]
                kernel(a, b, found)
                np.testing.assert_array_equal(found, wanted)
                _compare_fields(forest, real)
        if chance.random() < 0.2:
            story.append("# Saved and loaded.")
            _save_and_load(chance.choice(forest.tops), real)
            _compare_fields(forest, real)
        _compare_cells(chance.choice(forest.fields), real)
    except Exception as error:
        raise AssertionError("\n".join([*story, f"{type(error).__name__}: {error}"])) from error
