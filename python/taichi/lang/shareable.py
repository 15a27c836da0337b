"""How other libraries see a field or an ndarray: as a view that keeps the memory alive."""

from typing import Any

import numpy as np

from taichi.lang import cuda_arrays
from taichi.lang.config import Arch
from taichi.lang.cuda_arrays import DLPACK_CUDA, DLPACK_HOST, DLPACK_VULKAN
from taichi.lang.recording import opened
from taichi.lang.runtime import runtime, sync
from taichi.lang.trace import require_python_scope


class Shareable:
    """A part of Container, which provides these."""

    _kind: str
    _layout: Any
    _is_plain: Any
    to_numpy: Any

    def _why_not_shared(self, device: int) -> str:
        require_python_scope(f"Sharing a {self._kind}")
        if not self._is_plain or not self._layout.is_strided:
            return f"This {self._kind} is sparse, quantised, in blocks or in several parts."
        if device != self.__dlpack_device__()[0] or device == DLPACK_VULKAN:
            return f"This {self._kind} is in the memory of {runtime.program.device_name()}."
        return ""

    def _copy(self) -> np.ndarray:
        copy = self.to_numpy()
        if not isinstance(copy, np.ndarray):
            raise TypeError(f"A {self._kind} of structs is no array, but each of its members is.")
        return copy

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        """A view if there can be one. Else a copy, read-only so that no write is lost."""
        why_not = self._why_not_shared(DLPACK_HOST)
        if not why_not:
            view = self._layout.view_in(self._layout.allocation, self._layout.byte_offset)
            # An open tape must see each write to what has derivatives.
            recorder = opened.recorder
            view.flags.writeable = recorder is None or not recorder._has_derivatives(self)
            return np.array(view, dtype) if copy else view
        if copy is False:
            raise ValueError(f"{why_not} NumPy can only have a copy of it.")
        made = np.asarray(self._copy(), dtype)
        made.flags.writeable = bool(copy)
        return made

    def _device_view(self) -> cuda_arrays.DeviceView:
        sync()
        layout = self._layout
        size = layout.dtype.numpy.itemsize
        interface = {
            "data": (layout.allocation.address + layout.byte_offset, False),
            "shape": layout.shape,
            "strides": tuple(digits[0][1] * size for digits in layout.axes),
            "typestr": layout.dtype.numpy.str,
        }
        return cuda_arrays.describe(interface, layout.allocation)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if why_not := self._why_not_shared(DLPACK_CUDA):
            raise AttributeError(why_not)
        return {**self._device_view().__array_interface__, "stream": None}

    def __dlpack_device__(self) -> tuple[int, int]:
        kind = {Arch.cuda: DLPACK_CUDA, Arch.vulkan: DLPACK_VULKAN}.get(runtime.config.arch)
        return (DLPACK_HOST, 0) if kind is None else (kind, runtime.device_number)

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """All kernels have ended when this returns, so any stream may use the array."""
        device = self.__dlpack_device__() if dl_device is None else dl_device
        newer = {} if max_version is None else {"max_version": max_version}
        # An older NumPy knows no versions, and the protocol then allows the older capsule.
        options: Any = newer if np.lib.NumpyVersion(np.__version__) >= "2.1.0" else {}
        why_not = self._why_not_shared(device[0])
        if device[0] == DLPACK_HOST:
            if copy or (why_not and copy is None and dl_device is not None):
                return self._copy().__dlpack__(**options)
            if not why_not:
                return self.__array__().__dlpack__(**options)
        elif not why_not and not copy and tuple(device) == self.__dlpack_device__():
            return cuda_arrays.relabel(self._device_view().__dlpack__(**options), device)
        raise BufferError(f"{why_not} To copy it, use `to_numpy` or `to_torch`.".lstrip())
