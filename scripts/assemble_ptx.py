"""Assembles each .ptx file of a folder with NVIDIA's ptxas, for old, usual and new GPUs.

The test double fills the folder that CUDA_DOUBLE_PTX names.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

IN_WHEEL = Path(sysconfig.get_path("platlib"), "nvidia/cu13/bin")
PTXAS = shutil.which("ptxas", path=IN_WHEEL) or "ptxas"


class Usage(NamedTuple):
    registers: int
    spilled_bytes: int


def assemble(path: Path, target: str, entry: str = "task") -> Usage:
    with tempfile.NamedTemporaryFile() as binary:
        command = [PTXAS, "--verbose", "-arch", target, "--entry", entry, "-o", binary.name, path]
        done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{path} does not assemble for {target}:\n{done.stderr}")
    registers = re.findall(r"Used (\d+) registers", done.stderr)
    spills = re.findall(r"(\d+) bytes spill stores", done.stderr)
    return Usage(max(map(int, registers)), sum(map(int, spills)))


def newest_target() -> str:
    known = re.findall(r"'sm_(\d+)'", subprocess.check_output([PTXAS, "--help"], text=True))
    return f"sm_{max(map(int, known))}"


def suits(path: Path, target: str) -> bool:
    """PTX serves its own target and all later ones."""
    return int(re.findall(r"\.target sm_(\d+)", path.read_text())[0]) <= int(target[3:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--targets", nargs="+", default=["sm_75", "sm_90", newest_target()])
    options = parser.parse_args()
    saved = sorted(options.folder.resolve().glob("*.ptx"))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for target in options.targets:
            paths = [path for path in saved if suits(path, target)]
            if not paths:
                sys.exit(f"{options.folder} has no PTX that suits {target}.")
            usages = list(pool.map(assemble, paths, [target] * len(paths)))
            registers, spilled = map(max, zip(*usages, strict=True))
            print(
                f"{target}: {len(paths)} modules, with at most {registers} registers; "
                f"{sum(usage.spilled_bytes > 0 for usage in usages)} spill, at most {spilled} bytes"
            )


if __name__ == "__main__":
    main()
