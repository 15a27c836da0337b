"""Helpers for a program's input and output."""

from taichi.tools.image import imread, imresize, imwrite
