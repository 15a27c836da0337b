"""The ranks of a job: how they share a host, and how they fail together."""

import atexit
import collections
import contextlib
import functools
import io
import os
import sys
import time
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from taichi.lang import runtime
from taichi.lang.exception import TaichiRuntimeError

_CALL_TAG, _MAX_TAG = 0, 32767  # The most that every MPI allows.


@functools.cache
def mpi() -> Any:
    """Importing it starts MPI."""
    # This part of Open MPI, which we do not use, overflows a buffer on a file with a long path.
    os.environ.setdefault("OMPI_MCA_sharedfp", "^lockedfile")
    try:
        from mpi4py import MPI  # noqa: PLC0415
    except (ImportError, RuntimeError) as error:
        raise TaichiRuntimeError(
            "`ti.distributed` needs mpi4py (`pip install mpi4py`) and an MPI library, such as "
            f"Open MPI or MPICH: {error}"
        ) from None
    return MPI


def share_of_processors(own: set[int], on_host: list[set[int]]) -> int:
    """Each processor is divided among the ranks that may run on it."""
    claims = collections.Counter(processor for allowed in on_host for processor in allowed)
    return max(1, int(sum(Fraction(1, claims[processor]) for processor in own)))


def _abort(cause: str, report: str = "") -> None:
    world = mpi().COMM_WORLD
    try:
        sys.stderr.write(f"{report}Rank {world.rank} {cause}, so the job ends.\n")
        sys.stderr.flush()
        sys.stdout.flush()
        time.sleep(0.1)  # A launcher drops the output that it has not yet passed on.
    finally:
        world.Abort(1)
        os._exit(1)  # MPICH may return, and leave the killing to its launcher.


class Job:
    def __init__(self, comm: Any) -> None:
        from mpi4py.util import pkl5  # noqa: PLC0415

        self.comm = comm
        self.bulk: Any = pkl5.Intracomm(comm.Dup())  # For messages that may pass 2 GiB.
        self.channel = comm.Dup()  # All our messages, and none of the user's.
        self._tags, self._process = 0, os.getpid()
        host = comm.Split_type(mpi().COMM_TYPE_SHARED)
        allowed = os.sched_getaffinity(0)
        self.threads = share_of_processors(allowed, host.allgather(allowed))
        host.Free()
        if mpi().COMM_WORLD.size > 1:
            sys.excepthook = functools.partial(self._report_and_abort, sys.excepthook)
            if "mpi4py.run" not in sys.modules:  # `python -m mpi4py` sees to exits itself.
                atexit.register(self._leave)

    def new_tag(self) -> int:
        self._tags += 1
        return 1 + self._tags % _MAX_TAG

    def call_others(self) -> None:
        """Precedes each collective call, so that a rank which has left finds that it is missed."""
        rank, size = self.channel.rank, self.channel.size
        after, before = (rank + 1) % size, (rank - 1) % size
        self.channel.Sendrecv(b"", after, _CALL_TAG, bytearray(), before, _CALL_TAG)

    def together(self, action: Callable[[], Any]) -> Any:
        """Runs it on each rank. If it fails on any, all raise the error of the first such."""
        result = failure = None
        try:
            result = action()
        except Exception as error:
            failure = error
        self.call_others()
        if first := self.comm.allreduce(failure, lambda lower, higher: lower or higher):
            raise first
        return result

    def require_same(self, what: str, own: str) -> None:
        self.call_others()
        first = self.comm.bcast(own)

        def compare() -> None:
            if own != first:
                raise TaichiRuntimeError(
                    f"All ranks must {what}, but rank 0 has {first} and rank {self.comm.rank} "
                    f"has {own}."
                )

        self.together(compare)

    @property
    def _is_live(self) -> bool:
        return os.getpid() == self._process and not mpi().Is_finalized()

    def _report_and_abort(self, report: Callable[..., Any], *error: Any) -> None:
        if not self._is_live:
            report(*error)
            return
        text = io.StringIO()  # In one piece, or the tracebacks of several ranks would mingle.
        try:
            with contextlib.redirect_stderr(text):
                report(*error)
        finally:
            _abort("has failed", text.getvalue())

    def _leave(self) -> None:
        """`sys.exit` passes no hook. But a message that comes now is from a rank that will hang."""
        if self._is_live:
            all_left = self.channel.Ibarrier()
            while not all_left.Test():
                if any(job.channel.Iprobe() for job in _jobs):
                    _abort("has exited while others wait for it")
                time.sleep(0.005)


_jobs: list[Job] = []


def current_job() -> Job:
    if not _jobs:
        raise TaichiRuntimeError("Call `ti.distributed.init()` first, in place of `ti.init()`.")
    return _jobs[-1]


def init(*args: Any, comm: Any = None, **options: Any) -> None:
    """`ti.init` for each rank of `comm`, which by default holds all ranks.

    The ranks on a host divide its processors, and from now on an error on one ends the job.
    """
    comm = mpi().COMM_WORLD if comm is None else comm
    if not isinstance(comm, mpi().Intracomm) or not comm:
        raise TypeError(f"comm={comm!r} is not an mpi4py communicator that holds this rank.")
    if not _jobs or _jobs[-1].comm != comm:
        _jobs.append(Job(comm))
    if not (options.get("cpu_max_num_threads") or os.environ.get("TI_CPU_MAX_NUM_THREADS")):
        options["cpu_max_num_threads"] = _jobs[-1].threads
    runtime.init(*args, **options)
