"""Builds vulkan_layer.c, and gives tests its variables."""

import ctypes
import json
import subprocess
from pathlib import Path

NAME = "VK_LAYER_TAICHI_test"
_NUMBERS = """is_discrete loses_device spare_bytes allocations barriers most_allocations
    largest_buffer refuses_work idle_waits vendor instances""".split()


class State(ctypes.Structure):
    _fields_ = (
        ("hidden", ctypes.c_char * 1024),
        *((name, ctypes.c_int64) for name in _NUMBERS),
    )

    def clear(self):
        self.hidden, self.is_discrete, self.loses_device, self.spare_bytes = b"", 0, 0, 1 << 62
        self.most_allocations = self.largest_buffer = 0

    def hide(self, *features):
        self.hidden = f" {' '.join(features)} ".encode()


def build(folder):
    library = str(folder / "layer.so")
    source = Path(__file__).with_suffix(".c")
    subprocess.run(["clang-22", "-shared", "-fPIC", "-o", library, source], check=True)
    entries = ("GetInstanceProcAddr", "GetDeviceProcAddr")
    layer = {
        "name": NAME,
        "type": "GLOBAL",
        "library_path": library,
        "api_version": "1.3.0",
        "implementation_version": "1",
        "description": "Disguises a device",
        "functions": {f"vk{name}": name for name in entries},
    }
    (folder / "layer.json").write_text(json.dumps({"file_format_version": "1.0.0", "layer": layer}))
    return State.in_dll(ctypes.CDLL(library), "state")
