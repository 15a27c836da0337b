"""The name of the C++ module itself, which some libraries import from."""

from taichi._lib.core import *  # noqa: F403
