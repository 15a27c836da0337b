"""The names of MeshTaichi, which this implementation refuses."""

from typing import Any, NoReturn

from taichi.lang.exception import TaichiRuntimeError


def _refuse(*_: Any, **__: Any) -> NoReturn:
    """Raises an error, as meshes are not implemented."""
    raise TaichiRuntimeError(
        "This implementation of Taichi does not have meshes (`ti.Mesh`, MeshTaichi). Keep the "
        "vertices and the indices of each element in fields, and loop over those."
    )


class Mesh:
    """Meshes are not implemented: making one raises an error."""

    __init__ = _refuse
    load_meta = generate_meta = staticmethod(_refuse)


class MeshInstance:
    """Meshes are not implemented: making one raises an error."""

    __init__ = _refuse


mesh_local = mesh_patch_idx = _refuse
