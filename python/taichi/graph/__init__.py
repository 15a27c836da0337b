"""Compute graphs: lists of launches that are checked and compiled once, and run many times."""

from taichi.graph.arguments import Arg, ArgKind
from taichi.graph.graphs import Graph, GraphBuilder, Sequential

__all__ = ["Arg", "ArgKind", "Graph", "GraphBuilder", "Sequential"]
