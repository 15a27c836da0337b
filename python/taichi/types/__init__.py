"""Types, for annotations and for making values."""

from taichi.lang.annotations import NdarrayType, RefType, Template
from taichi.lang.compound_types import CompoundType, matrix, struct, vector
from taichi.lang.packs import argpack
from taichi.lang.texture import RWTextureType, TextureType
from taichi.lang.triplets import SparseMatrixBuilderType
from taichi.types import quant
from taichi.types.primitive_types import *  # noqa: F403

ndarray = NdarrayType
ref = RefType
rw_texture = RWTextureType
sparse_matrix_builder = SparseMatrixBuilderType
template = Template
texture = TextureType
