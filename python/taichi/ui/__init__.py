"""Windows. Their extension modules are imported when the first is made."""

# ruff: noqa: F405

import importlib
from typing import TYPE_CHECKING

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


__all__ = [
    "GUI", "hex_to_rgb", "rgb_to_hex",
    "Camera", "Canvas", "Gui", "ProjectionMode", "Scene", "Window", "check_ggui_availability",
    "make_camera",
    "ALT", "BACKSPACE", "CAPSLOCK", "CTRL", "ESCAPE", "RETURN", "SHIFT", "SPACE", "TAB", "UP",
    "DOWN", "LEFT", "RIGHT", "LMB", "MMB", "RMB", "PRESS", "RELEASE",
]  # fmt: skip

if TYPE_CHECKING:
    from taichi.ui.camera import Camera, ProjectionMode, make_camera
    from taichi.ui.canvas import Canvas
    from taichi.ui.imgui import Gui
    from taichi.ui.scene import Scene
    from taichi.ui.vulkan_window import Window, check_ggui_availability
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'taichi.ui' has no attribute '{name}'")
        return getattr(importlib.import_module(f"taichi.ui.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *_HOMES]
