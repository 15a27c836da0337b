"""Arrays in a CUDA device's memory, to and from other libraries.

NumPy reads and writes the descriptions: `__cuda_array_interface__` has the form of its own
interface, and a DLPack capsule differs from the host's in two numbers.
"""

import ctypes
from types import SimpleNamespace
from typing import Any

import numpy as np

DLPACK_HOST, DLPACK_CUDA, DLPACK_VULKAN, _DLPACK_MANAGED = 1, 2, 7, 13
# Where `DLTensor.device` lies in each kind of capsule.
_DEVICE_OFFSETS = {b"dltensor": 8, b"dltensor_versioned": 40}

_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_contents_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class DeviceView(np.ndarray):
    """Only a description: the host must not follow its address."""

    is_on_device = True

    def __repr__(self) -> str:
        return f"<CUDA array of {self.dtype}, shape {self.shape}>"

    __str__ = __repr__


def describe(interface: dict[str, Any], owner: Any) -> DeviceView:
    holder = SimpleNamespace(__array_interface__={**interface, "version": 3}, owner=owner)
    return np.asarray(holder).view(DeviceView)


def relabel(capsule: Any, device: tuple[int, int]) -> Any:
    name = _name_of(capsule)
    address = _contents_of(capsule, name) + _DEVICE_OFFSETS[name]
    (ctypes.c_int32 * 2).from_address(address)[:] = list(device)
    return capsule


def is_on_cuda(given: Any) -> bool:
    if hasattr(given, "__dlpack_device__"):
        return given.__dlpack_device__()[0] in (DLPACK_CUDA, _DLPACK_MANAGED)
    return hasattr(given, "__cuda_array_interface__")


class _AsIfOnHost:
    def __init__(self, array: Any) -> None:
        self._array = array

    def __dlpack__(self, **options: Any) -> Any:
        return relabel(self._array.__dlpack__(**options), (DLPACK_HOST, 0))


def view_of(given: Any) -> DeviceView:
    interface = getattr(given, "__cuda_array_interface__", None)
    if interface is None:
        return np.from_dlpack(_AsIfOnHost(given)).view(DeviceView)
    if interface.get("mask") is not None:
        raise BufferError("it has a mask")
    return describe(interface, given)
