"""What the threads of a GPU do together."""

from taichi.lang.simt import block, grid, subgroup, warp

__all__ = ["block", "grid", "subgroup", "warp"]
