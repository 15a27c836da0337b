"""All threads of a loop."""

from taichi.lang.simt.primitives import Barrier, barrier


def memfence() -> None:
    """Makes this thread's writes so far visible to all threads before its later ones."""
    barrier(Barrier.device_memory)
