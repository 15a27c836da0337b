"""Taichi's own home for its C++ module. Programs import a few names from here."""

from taichi._lib import core
