"""One launch of a graph: a kernel, and the `Arg` for each of its parameters."""

import struct
from typing import Any

from taichi.graph.arguments import Arg, ArgKind
from taichi.lang.dtype import DataType
from taichi.lang.exception import (
    TaichiArrayTypeError,
    TaichiCompilationError,
    TaichiRuntimeError,
)
from taichi.lang.kernels.kernel import Kernel
from taichi.lang.parameters.annotations import NdarrayType
from taichi.lang.parameters.array_parameter import Signature
from taichi.lang.parameters.texture import TextureType
from taichi.lang.parameters.texture_format import Encoding, Format
from taichi.lang.values.compound_types import MatrixType, vector
from taichi.lang.values.value import describe


class _FlatKernel(Kernel):
    """Takes vectors and textures already taken apart, so that its launch runs no Python."""

    def _set_parameters(self, parameters: Any, always_flatten: bool) -> None:
        super()._set_parameters(parameters, False)

    def _flatten(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        self._parameter_types()  # Tells the launcher of them again, after a `ti.init`.
        return args


def _fits(arg: Arg, of: Any) -> bool:
    if isinstance(of, TextureType):
        return arg.type is None and arg.ndim == of.num_dimensions
    if isinstance(of, MatrixType):
        return arg.tag is ArgKind.MATRIX and (arg.dtype(), arg.type.n, arg.type.m) == (
            of.dtype,
            of.n,
            of.m,
        )
    if isinstance(of, DataType):
        return arg.tag is ArgKind.SCALAR and arg.type is of
    if not isinstance(of, NdarrayType) or arg.tag is not ArgKind.NDARRAY:
        return False
    try:
        of.check(arg.name, arg.type, arg.ndim)
    except TaichiArrayTypeError:
        return False
    return True


def _signature(element: Any, ndim: int) -> bytes:
    """What the launcher finds for an ndarray that no other argument overlaps."""
    dtype, shape = (
        (element.dtype, element.shape) if isinstance(element, MatrixType) else (element, ())
    )
    signature = Signature.of(dtype, ndim + len(shape), shape, is_ndarray=True)
    return struct.pack(f"{len(signature)}i", *signature)


class Dispatch:
    def __init__(self, kernel: Any, args: tuple[Arg, ...]) -> None:
        self.kernel, self.args = kernel, args
        self._types = kernel._parameter_types()
        self._check()
        is_flat = all(arg.tag in (ArgKind.SCALAR, ArgKind.NDARRAY) for arg in args)
        self.launcher = kernel if is_flat else _FlatKernel(kernel.definition)
        self.width = self._compile()

    def _check(self) -> None:
        name = self.kernel.definition.source.name
        if len(self.args) != len(self._types):
            raise TaichiCompilationError(
                f"`{name}` has {len(self._types)} parameters, but is dispatched with "
                f"{len(self.args)} arguments."
            )
        for (parameter, of), arg in zip(self._types.items(), self.args, strict=True):
            if not isinstance(of, DataType | MatrixType | NdarrayType | TextureType):
                raise TaichiCompilationError(
                    "A graph passes only scalars, vectors, matrices, ndarrays and textures, and "
                    f"the parameter `{parameter}` of `{name}` is none of these."
                )
            if not _fits(arg, of):
                is_reshaped = isinstance(of, MatrixType) and arg.tag is ArgKind.MATRIX
                raise (TaichiRuntimeError if is_reshaped else TaichiCompilationError)(
                    f"`{name}` takes {of} for `{parameter}`, but the argument `{arg.name}` is "
                    f"{describe(arg)}."
                )

    def _compile(self) -> int:
        """Now, so that a faulty kernel stops no graph halfway. Gives the number of its leaves."""
        leaves: list[Any] = []
        templates, signatures = [], b""
        for of, arg in zip(self._types.values(), self.args, strict=True):
            if isinstance(of, TextureType):
                fmt = of.fmt or arg.fmt or Format.rgba8  # Another is compiled when it comes.
                encoding = Encoding.of(fmt)
                signatures += _signature(vector(len(encoding.channels), encoding.dtype), arg.ndim)
                templates.append(fmt.value)
                leaves += [fmt.value, None]
            elif isinstance(of, NdarrayType):
                signatures += _signature(arg.type, arg.ndim)
                leaves.append(None)
            else:
                leaves += [0] * (of.n * of.m if isinstance(of, MatrixType) else 1)
        key = (*templates, signatures) if signatures else ()
        if key not in self.launcher._table:
            outcome = self.launcher._specialize(key, tuple(leaves))
            if isinstance(outcome, Exception):
                raise outcome
        return len(leaves)

    def leaves(self, accepted: dict[str, Any]) -> list[Any]:
        """The arguments of the launcher, from the values that the `Arg`s have accepted."""
        leaves: list[Any] = []
        for (parameter, of), arg in zip(self._types.items(), self.args, strict=True):
            given = accepted[arg.name]
            if isinstance(of, TextureType):
                leaves += of.parts_of(given) or self.kernel._reject(parameter, of, given)
            else:
                leaves += given if arg.tag is ArgKind.MATRIX else [given]
        return leaves
