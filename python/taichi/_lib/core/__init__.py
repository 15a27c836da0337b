"""The names of Taichi's C++ module that real programs use."""

import functools

from taichi import _core
from taichi.lang.config import BACK_ENDS, Arch, Config, core_options
from taichi.lang.dtype import DataType
from taichi.lang.exception import TaichiDeviceError
from taichi.lang.runtime import runtime

__all__ = ["GGUI_AVAILABLE", "Arch", "DataType", "with_cuda", "with_metal", "with_vulkan"]

GGUI_AVAILABLE = True


def _is_available(arch: Arch) -> bool:
    try:
        return arch in BACK_ENDS and bool(
            _core.Program(core_options(Config(arch=arch)), runtime.log)
        )
    except TaichiDeviceError:
        return False


with_cuda, with_metal, with_vulkan = (
    functools.partial(_is_available, arch) for arch in (Arch.cuda, Arch.metal, Arch.vulkan)
)
