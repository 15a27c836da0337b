"""Random operations on random sparse trees, which must do what they do to Python dicts.

Each step is a piece of source text that runs twice: on Taichi's fields, and on the model's.
For a longer hunt: `python tests/python/random_trees FIRST_SEED COUNT [--arch vulkan]`.
"""
