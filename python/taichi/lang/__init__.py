"""The language: values, fields, and the tracer that turns Python functions into IR."""

from taichi.lang import impl
from taichi.lang.field import MatrixField
