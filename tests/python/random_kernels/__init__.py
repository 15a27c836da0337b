"""Random kernels, run by the compiler and by plain Python, which must agree exactly.

python tests/python/random_kernels FIRST_SEED COUNT [--arch vulkan]
"""
