"""Other libraries' arrays as arguments. The launcher reads each through a NumPy view."""

import sys
from typing import Any

import numpy as np

from taichi.lang.config import Arch
from taichi.lang.exception import TaichiRuntimeTypeError
from taichi.lang.runtime import runtime
from taichi.lang.storage import cuda_arrays, dlpack


class TensorView(np.ndarray):
    """The launcher calls `was_written` after a kernel that may have done so."""

    tensor: Any

    def was_written(self) -> None:
        # So that PyTorch raises if it had saved the old values for its own gradients.
        if not self.tensor.is_inference():
            sys.modules["torch"].autograd.graph.increment_version(self.tensor)


class CudaTensorView(TensorView, cuda_arrays.DeviceView):
    pass


class HostCopy(TensorView):
    """Of a tensor on a device that our kernels cannot reach."""

    original: np.ndarray

    def was_written(self) -> None:
        """Only what has changed goes back, as another argument may overlap this one."""
        new, bits = np.asarray(self), f"u{self.itemsize}"
        changed = new.view(bits) != self.original.view(bits)
        merged = np.where(changed, new, self.tensor.cpu().numpy())
        self.tensor.copy_(sys.modules["torch"].from_numpy(merged))


def is_tensor(thing: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(thing, torch.Tensor)


def _view_of_tensor(tensor: Any) -> np.ndarray:
    view: TensorView
    if tensor.is_cpu:
        view = tensor.numpy().view(TensorView)
    elif tensor.is_cuda and runtime.config.arch is Arch.cuda:
        view = cuda_arrays.view_of(tensor).view(CudaTensorView)
    else:
        view = copy = tensor.cpu().numpy().view(HostCopy)
        copy.original = np.array(copy)
    view.tensor = tensor
    return view


def view_of(given: Any) -> np.ndarray | None:
    """None if it is no array. Raises whatever its library does, if that will not share it."""
    if isinstance(given, np.generic):
        return None
    if is_tensor(given):
        return _view_of_tensor(given.detach())
    if cuda_arrays.is_on_cuda(given):
        if runtime.config.arch is not Arch.cuda:
            raise TaichiRuntimeTypeError("it is in a GPU's memory, which takes `arch=ti.cuda`")
        return cuda_arrays.view_of(given)
    if hasattr(given, "__dlpack__"):
        return dlpack.view_of(given, on_cuda=False)
    try:
        return np.asarray(memoryview(given))
    except TypeError:
        return None
