"""Windows. Their extension modules are imported when the first is made."""

from taichi.ui.colors import hex_to_rgb, rgb_to_hex
from taichi.ui.gui import GUI
