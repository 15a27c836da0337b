"""Where programs import `SNodeTree` from."""

from taichi._snode import snode_tree
