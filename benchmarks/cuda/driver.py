"""Just enough of CUDA's driver to run hand-written PTX, on a machine with no toolkit."""

import ctypes
from ctypes import byref, c_size_t, c_uint64, c_void_p
from typing import Any

import numpy as np

MULTIPROCESSORS, DEVICE_MAP, NON_BLOCKING = 16, 2, 1


class Driver:
    """What it allocates lasts until the process ends."""

    def __init__(self) -> None:
        self._library = ctypes.CDLL("libcuda.so.1")
        self._call("cuInit", 0)
        self._call("cuCtxPushCurrent_v2", self._make("cuDevicePrimaryCtxRetain", 0))
        self._stream = self._make("cuStreamCreate", NON_BLOCKING)
        self._event = self._make("cuEventCreate", 0)
        name, count = ctypes.create_string_buffer(256), ctypes.c_int()
        self._call("cuDeviceGetName", name, len(name), 0)
        self._call("cuDeviceGetAttribute", byref(count), MULTIPROCESSORS, 0)
        self.name, self.multiprocessors = name.value.decode(), count.value

    def _call(self, name: str, *arguments: Any) -> None:
        if result := getattr(self._library, name)(*arguments):
            raise RuntimeError(f"{name} failed with error {result}")

    def _make(self, name: str, *arguments: Any) -> c_void_p:
        made = c_void_p()
        self._call(name, byref(made), *arguments)
        return made

    def allocate(self, size: int) -> c_void_p:
        return self._make("cuMemAlloc_v2", c_size_t(size))

    def upload(self, array: np.ndarray) -> c_void_p:
        size = c_size_t(array.nbytes)
        pinned, address = self._make("cuMemHostAlloc", size, DEVICE_MAP), self.allocate(size.value)
        ctypes.memmove(pinned, array.ctypes.data, array.nbytes)
        self._call("cuMemcpyHtoDAsync_v2", address, pinned, size, self._stream)
        return address

    def download(self, address: c_void_p, like: np.ndarray) -> np.ndarray:
        size = c_size_t(like.nbytes)
        pinned, array = self._make("cuMemHostAlloc", size, DEVICE_MAP), np.empty_like(like)
        self._call("cuMemcpyDtoHAsync_v2", pinned, address, size, self._stream)
        self.sync()
        ctypes.memmove(array.ctypes.data, pinned, array.nbytes)
        return array

    def copy(self, to: c_void_p, source: c_void_p, size: int) -> None:
        self._call("cuMemcpyDtoDAsync_v2", to, source, c_size_t(size), self._stream)

    def load(self, ptx: str, name: str) -> c_void_p:
        module = self._make("cuModuleLoadDataEx", ptx.encode(), 0, None, None)
        return self._make("cuModuleGetFunction", module, name.encode())

    def launch(
        self, kernel: c_void_p, blocks: int, threads: int, shared: int, arguments: list[Any]
    ) -> None:
        words = [c_uint64(getattr(argument, "value", argument)) for argument in arguments]
        pointers = (c_void_p * len(words))(*map(ctypes.addressof, words))
        grid = (blocks, 1, 1, threads, 1, 1)
        self._call("cuLaunchKernel", kernel, *grid, shared, self._stream, pointers, None)

    def sync(self) -> None:
        self._call("cuEventRecord", self._event, self._stream)
        self._call("cuEventSynchronize", self._event)
