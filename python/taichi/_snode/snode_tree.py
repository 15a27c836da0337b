from taichi.lang.snode import SNodeTree

__all__ = ["SNodeTree"]
