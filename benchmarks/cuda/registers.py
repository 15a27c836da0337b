"""Prints the registers and spills at sm_90 of the five programs, in Taichi and by hand.

scripts/with-cuda-double .venv/bin/python benchmarks/cuda/registers.py

It fails if ours spill more. The test double saves the PTX that it is given.
"""

import os
import runpy
import sys
import tempfile
from pathlib import Path

import by_hand
import programs

import taichi as ti

assemble = runpy.run_path(str(Path(__file__).parents[2] / "scripts/assemble_ptx.py"))["assemble"]


def main() -> None:
    ti.init(arch=ti.cuda, enable_fallback=False, offline_cache=False)
    print(f"{'':12}{'registers':>10}{'by hand':>9}{'spilled bytes':>15}{'by hand':>9}")
    spills_more = False
    for name, (build, shape, _) in programs.table(256).items():
        step, _ = build(programs.input_of(shape))
        with tempfile.TemporaryDirectory() as folder:
            os.environ["CUDA_DOUBLE_PTX"] = folder
            step()
            del os.environ["CUDA_DOUBLE_PTX"]
            tasks = [assemble(path, "sm_90") for path in Path(folder).glob("*.ptx")]
            if not tasks:
                sys.exit("No PTX was saved: run this under scripts/with-cuda-double.")
            Path(folder, "by_hand").write_text(by_hand.ptx())
            theirs = assemble(Path(folder, "by_hand"), "sm_90", name)
        registers, spilled = map(max, zip(*tasks, strict=True))
        print(f"{name:12}{registers:10}{theirs.registers:9}{spilled:15}{theirs.spilled_bytes:9}")
        spills_more |= spilled > theirs.spilled_bytes
    sys.exit(spills_more)


if __name__ == "__main__":
    main()
