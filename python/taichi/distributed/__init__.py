"""Dense fields that are split over the ranks of an MPI job. docs/distributed.md is the guide."""

from taichi.distributed.grid import Grid
from taichi.distributed.job import init

__all__ = ["Grid", "init"]
