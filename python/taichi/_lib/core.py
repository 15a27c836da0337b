"""The names of Taichi's C++ module that real programs use."""

from taichi.lang.config import Arch
from taichi.lang.dtype import DataType

__all__ = ["GGUI_AVAILABLE", "Arch", "DataType", "with_cuda", "with_metal", "with_vulkan"]

GGUI_AVAILABLE = False


def _is_available() -> bool:
    """Whether the back end can run here. Only the CPU's exists so far."""
    return False


with_cuda = with_metal = with_vulkan = _is_available
