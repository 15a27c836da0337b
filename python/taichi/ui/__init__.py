"""Windows. Their extension modules are imported when the first is made."""

import importlib
from typing import Any

from taichi.ui.colors import hex_to_rgb, rgb_to_hex
from taichi.ui.constants import *  # noqa: F403
from taichi.ui.gui import GUI

# Those that draw with Vulkan define kernels, which would slow `import taichi`.
_HOMES = {
    "Camera": "camera",
    "ProjectionMode": "camera",
    "make_camera": "camera",
    "Canvas": "canvas",
    "Gui": "imgui",
    "Scene": "scene",
    "Window": "vulkan_window",
    "check_ggui_availability": "vulkan_window",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'taichi.ui' has no attribute '{name}'")
    return getattr(importlib.import_module(f"taichi.ui.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *_HOMES]
