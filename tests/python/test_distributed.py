"""`ti.distributed`. MPI runs only in other processes: see the programs in ranks/."""

import itertools
import math
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from taichi.distributed.checkpoint import checksum
from taichi.distributed.job import share_of_processors
from taichi.distributed.partition import Block, choose_split

import taichi as ti

pytestmark = pytest.mark.only_on("cpu")

HERE = Path(__file__).parent
# Open MPI: any user and any number of ranks, on this host and in shared memory alone.
SETTINGS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_plm": "isolated",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_osc": "sm",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "MPIEXEC_TIMEOUT": "240",
}


@pytest.fixture
def mpiexec(tmp_path):
    def run(ranks, *arguments, fails=False):
        done = subprocess.run(
            ["mpiexec", "-n", str(ranks), sys.executable, *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | SETTINGS,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == int(fails), done.stdout + done.stderr
        return done.stderr if fails else done.stdout

    return run


@st.composite
def split_grids(draw):
    """The blocks of all ranks."""
    axes = []
    for _ in range(draw(st.integers(1, 3))):
        ghost, parts = draw(st.integers(0, 2)), draw(st.integers(1, 3))
        length = parts * max(ghost, 1) + draw(st.integers(0, 7))
        axes.append((length, ghost, draw(st.booleans()), parts))
    shape, ghost, periodic, split = zip(*axes, strict=True)
    return [Block(shape, ghost, periodic, split, coords) for coords in np.ndindex(split)]


def cells_of(box):
    return list(itertools.product(*(range(*bounds) for bounds in box)))


def meaning(block, cell):
    axes = zip(cell, block.shape, block.periodic, strict=True)
    return tuple(index % n if wraps else index for index, n, wraps in axes)


def is_foreign(block, cell):
    """Whether another rank has it. Beyond the grid's edge, that is the nearest rank."""
    nearest = np.clip(meaning(block, cell), 0, np.subtract(block.shape, 1))
    return not all(low <= i < high for i, (low, high) in zip(nearest, block.owned, strict=True))


@given(split_grids())
def test_the_interiors_and_rims_cover_each_cell_once(blocks):
    covered = []
    for block in blocks:
        interior, rim = block.interior_and_rim()
        covered += [cell for box in [interior, *rim] for cell in cells_of(box)]
        if cells_of(interior):
            reach = np.add(interior, np.outer(block.ghost, (-1, 1)))
            assert not any(is_foreign(block, cell) for cell in cells_of(reach))
    assert sorted(covered) == list(np.ndindex(blocks[0].shape))


@given(split_grids())
def test_each_ghost_is_filled_once_from_the_cell_that_it_stands_for(blocks):
    trades = [
        block.trades(lambda at: np.ravel_multi_index(at, blocks[0].split)) for block in blocks
    ]
    for rank, block in enumerate(blocks):
        filled = []
        for other, (_, ghosts) in trades[rank].items():
            sources = trades[other][rank][0] + np.array(blocks[other].stored)[:, 0]
            filled += (own := [tuple(cell) for cell in ghosts + np.array(block.stored)[:, 0]])
            assert [meaning(block, cell) for cell in own] == [tuple(cell) for cell in sources]
            assert not any(is_foreign(blocks[other], cell) for cell in sources)
        stored = cells_of(block.stored)
        assert sorted(filled) == [
            cell for cell in stored if is_foreign(block, cell) or meaning(block, cell) != cell
        ]


@given(split_grids(), st.sampled_from([np.uint8, np.float16, np.float64]))
def test_a_checksum_does_not_depend_on_the_split(blocks, dtype):
    first = blocks[0]
    ones, zeros = (1,) * len(first.shape), (0,) * len(first.shape)
    cells = np.random.default_rng(0).uniform(1, 200, (*first.shape, 3)).astype(dtype)
    whole = checksum(Block(first.shape, zeros, first.periodic, ones, zeros), cells)
    assert whole != 0
    assert whole == sum(checksum(block, cells[block.in_grid].copy()) for block in blocks) % 2**64


@pytest.mark.parametrize(
    ("shape", "split"),
    [((64, 64), (2, 1)), ((1000, 4), (4, 1)), ((4, 1000), (1, 6)), ((500,) * 3, (10, 10, 10))],
)
def test_the_split_has_the_least_to_send(shape, split):
    assert choose_split(shape, (1,) * len(shape), math.prod(split)) == split


def test_ranks_divide_the_processors_that_they_may_use():
    eight, first, second = set(range(8)), {0, 1, 2}, {3, 4, 5}
    assert share_of_processors(eight, [eight] * 3) == 2
    assert share_of_processors(eight, [eight] * 20) == 1
    assert share_of_processors(first, [first, second]) == 3
    assert share_of_processors(first, [first] * 3 + [second]) == 1


def test_mpi_is_optional(run_python):
    printed = run_python("""
        import sys
        import taichi as ti
        print("taichi.distributed" in sys.modules, ti.distributed and "mpi4py" in sys.modules)
        sys.modules["mpi4py"] = None
        try:
            ti.distributed.init()
        except ti.TaichiRuntimeError as error:
            print(error)
    """)
    assert printed.startswith("False False\n`ti.distributed` needs mpi4py")
    with pytest.raises(ti.TaichiRuntimeError, match=r"Call `ti.distributed.init\(\)` first"):
        ti.distributed.Grid(8)


@pytest.mark.parametrize(
    ("program", "ranks", "backend"),
    [
        ("grids", 4, "cpu"),
        ("grids", 2, "vulkan"),
        ("checkpoints", 4, "cpu"),
        ("checkpoints", 2, "vulkan"),
    ],
)
def test_each_rank_passes(mpiexec, program, ranks, backend):
    assert mpiexec(ranks, HERE / "ranks" / f"{program}.py", backend).count("passed") == ranks


def test_lbm_gives_the_same_bits_on_any_ranks_and_after_a_restart(mpiexec, tmp_path):
    def digest(ranks, steps, *more):
        example = ["-m", "taichi.examples.distributed.lbm", "--shape", 67, 61, "--steps", steps]
        printed = mpiexec(ranks, *example, *more)
        assert float(re.search(r"Mass: ([\d.]+)\.", printed)[1]) == pytest.approx(67 * 61, rel=0.01)
        return re.search(r"Digest: (\w+)", printed)[1]

    alone = digest(1, 200, "--picture=flow.png")
    assert ti.tools.imread(tmp_path / "flow.png").std() > 20
    assert digest(2, 200) == digest(4, 200, "--checkpoint=run") == alone
    assert digest(2, 301, "--checkpoint=run") == digest(1, 301) != alone


@pytest.mark.parametrize(
    ("leaving", "waiting", "words"),
    [
        ("field[-5] = 1", "grid.comm.Barrier()", "(?s)line 6.*is outside.*Rank 1 has failed"),
        ("raise SystemExit(3)", "grid.exchange(field)", "Rank 1 has exited while others wait"),
        ("pass", "ti.distributed.Grid(9)", "Rank 1 has exited while others wait"),
    ],
)
def test_a_rank_that_leaves_ends_the_job(mpiexec, tmp_path, leaving, waiting, words):
    source = f"""\
        import taichi as ti
        ti.distributed.init()
        grid = ti.distributed.Grid(8)
        field = grid.field(int)
        if grid.rank == 1:
            {leaving}
        else:
            {waiting}
    """
    (tmp_path / "main.py").write_text(textwrap.dedent(source))
    assert re.search(words, mpiexec(2, "main.py", fails=True))


def test_mpi4py_can_still_end_the_job_itself(mpiexec):
    source = (
        "import sys, taichi as ti; ti.distributed.init(); grid = ti.distributed.Grid(8); "
        "sys.exit('no input') if grid.rank else grid.comm.Barrier()"
    )
    assert "no input" in mpiexec(2, "-m", "mpi4py", "-c", source, fails=True)


def test_a_tape_refuses_to_drop_the_gradients_of_ghosts(mpiexec):
    source = (
        "import taichi as ti; ti.distributed.init(); grid = ti.distributed.Grid(8); "
        "x = grid.field(float); ti.root.lazy_grad()\nwith ti.ad.Tape(): grid.exchange(x)"
    )
    assert "between ranks cannot be differentiated" in mpiexec(2, "-c", source, fails=True)


def test_the_guide_runs_on_ranks_that_share_the_host(mpiexec, tmp_path):
    page = (HERE.parents[1] / "docs/distributed.md").read_text()
    examples = "".join(re.findall(r"```py\n(.*?)```", page, re.DOTALL))
    (tmp_path / "main.py").write_text(f"{examples}print(f'<{{ti.cfg.cpu_max_num_threads}}>')")
    threads = max(1, len(os.sched_getaffinity(0)) // 2)
    assert mpiexec(2, "main.py").count(f"<{threads}>") == 2
    compiled = {entry: entry.stat().st_ino for entry in (tmp_path / "cache").iterdir()}
    assert compiled
    mpiexec(2, "main.py")
    assert {entry: entry.stat().st_ino for entry in (tmp_path / "cache").iterdir()} == compiled
