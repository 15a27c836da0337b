"""Helpers for a program's input and output."""

from taichi.tools import image, np2ply, video, vtk
from taichi.tools.image import imread, imresize, imshow, imwrite
from taichi.tools.np2ply import PLYWriter
from taichi.tools.video import VideoManager
from taichi.tools.vtk import write_vtk

__all__ = [
    "PLYWriter", "VideoManager", "imread", "imresize", "imshow", "imwrite", "write_vtk",
    "image", "np2ply", "video", "vtk",
]  # fmt: skip
