"""An extension module: taichi/ui/renderer, in C++."""

from collections.abc import Sequence

from numpy import ndarray

class Renderer:
    def __init__(self, shared: object, device: int | None, /) -> None:
        """On the device that `_core.share_vulkan` gave, or if that is None on one of its own."""
    def instance_for_surfaces(self) -> int: ...
    def attach(self, surface: int, vsync: bool, /) -> bool: ...
    def upload(self, words: ndarray, /) -> int: ...
    def draw(
        self,
        size: Sequence[int],
        background: Sequence[float],
        stages: Sequence[bytes],
        draws: Sequence[tuple[int, bool, int, int, int, Sequence[int], bytes]],
        /,
    ) -> None:
        """For the parts of a draw, see `Draw` in renderer.h."""
    def colors(self) -> ndarray: ...
    def depths(self) -> ndarray: ...
    def present(self) -> None: ...
