"""The language: values, fields, and the tracer that turns Python functions into IR."""
