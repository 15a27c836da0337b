"""Fills the folder that it is given with valid inputs for each fuzzer."""

import re
import sys
import tempfile
from pathlib import Path

import taichi as ti

TESTS = Path(__file__).parents[1]
DIGEST_LENGTH = 32


@ti.kernel
def scatter_and_sum(x: ti.template()) -> int:
    total = 0
    for i in range(100):
        x[i * i % 64] += 1
        total += i
    return total


def cache_entries():
    with tempfile.TemporaryDirectory() as cache:
        ti.init(offline_cache_file_path=cache)
        scatter_and_sum(ti.field(int, 64))
        return [entry.read_bytes()[DIGEST_LENGTH:] for entry in Path(cache).iterdir()]


def main(corpus):
    sources = b"".join(path.read_bytes() for path in TESTS.glob("cpp/*.cpp"))
    inputs = {
        "ir_text": re.findall(rb'R"\((.*?)\)"', sources, re.DOTALL),
        "cache_entry": cache_entries(),
        "saved_tree": [path.read_bytes() for path in TESTS.glob("python/data/*.tree")],
    }
    for reader, samples in inputs.items():
        (corpus / reader).mkdir(parents=True, exist_ok=True)
        for number, sample in enumerate(samples):
            (corpus / reader / f"seed{number}").write_bytes(sample)


main(Path(sys.argv[1]))
