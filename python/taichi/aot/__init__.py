"""Exports kernels, fields and trees as a C library that needs no Python: see docs/export.md."""

from taichi.aot.marks import export, export_as
from taichi.aot.module import DeviceCapability, Module

__all__ = ["DeviceCapability", "Module", "export", "export_as"]
