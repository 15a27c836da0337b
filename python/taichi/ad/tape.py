"""Reverse mode over many calls."""

import copy
import functools
import random
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from taichi.ad.derivatives import BACKWARD, FORWARD, Taped, Validated, derive, launched
from taichi.ad.grad_check import GradCheck
from taichi.ad.ledger import Ledger
from taichi.ad.recorder import Arguments, Recorder, take_part, unrecorded
from taichi.ad.tensors import Tensors
from taichi.lang.exception import TaichiRuntimeError
from taichi.lang.kernels.kernel import Kernel
from taichi.lang.runtime import runtime
from taichi.lang.storage.field import Field
from taichi.lang.storage.foreign_arrays import is_tensor
from taichi.lang.storage.twins import clear_twins, twin_of
from taichi.lang.values.struct import Struct
from taichi.lang.values.tensor import Tensor

Step = Callable[[], Any]


class _RandomKeys:
    """A kernel and its gradient draw the same numbers, as both are given one key."""

    _stream: random.Random | None = None

    def draw(self) -> int:
        if self._stream is None:
            self._stream = random.Random(runtime.config.random_seed)
            runtime.dependents.add(self)
        return self._stream.getrandbits(64)

    def _reset(self) -> None:
        self._stream = None


_keys = _RandomKeys()


def _fill(target: Any, number: float) -> None:
    target.detach().fill_(number) if is_tensor(target) else target.fill(number)


def _holds_element(given: Any, depth: int = 4) -> bool:
    """Other containers are not copied: a function may fill one for its gradient."""
    if depth and type(given) in (list, tuple, dict):
        items = given.values() if type(given) is dict else given
        return any(_holds_element(item, depth - 1) for item in items)
    return isinstance(given, Tensor) and given.is_view


def _as_it_is_now(given: Any) -> Any:
    """A copy of a number, a vector or a struct, which the caller may go on to change."""
    if type(given) in (int, float):
        return given
    if type(given) in (list, tuple) and _holds_element(given):
        return type(given)(map(_as_it_is_now, given))
    if type(given) is dict and _holds_element(given):
        return {name: _as_it_is_now(item) for name, item in given.items()}
    if isinstance(given, Struct):
        members = {name: _as_it_is_now(given[name]) for name in given._members}
        return Struct._of(members, given._type, False)
    is_number = isinstance(given, np.ndarray) and given.ndim == 0
    return copy.deepcopy(given) if is_number or isinstance(given, Tensor) else given


class Tape(Recorder):
    """Records the kernels that a `with` block calls. At its end, it runs their gradients backwards.

    Then `x.grad` is the derivative of `loss` by `x`. On entry the loss is set to zero, and unless
    `clear_gradients` is false so is the `grad` of every field. `grad_check` lists fields whose
    gradients to compare with finite differences.

    It raises if a value that the gradients need was overwritten, unless it has saved that value.
    With `validation` it saves none.
    """

    role = "grad"

    def __init__(
        self,
        loss: Any = None,
        clear_gradients: bool = True,
        validation: bool = False,
        grad_check: list[Any] | None = None,
    ) -> None:
        super().__init__()
        self.loss, self.clear_gradients = loss, clear_gradients
        self._check = GradCheck(loss, grad_check) if grad_check else None
        self._kind = Validated if validation else Taped
        self._ledger = Ledger()
        self._tensors = Tensors()
        self._undo: list[Step] = []
        self._redo: list[Step] = []  # Only for the check.
        self._set_aside: list[tuple[Any, Any, Any]] = []
        self._is_closed = self._is_spent = False

    def _start(self) -> None:
        loss = self.loss
        if loss is not None:
            if twin_of(loss, "grad") is None:
                raise TaichiRuntimeError(
                    "The loss of a `Tape` must be a field or an ndarray with `needs_grad=True`, or "
                    f"a tensor with `requires_grad=True`, but this is {loss!r:.80}."
                )
            shape = (*loss.shape, *getattr(loss, "_element_shape", ()))
            if shape if isinstance(loss, Field) else np.prod(shape) != 1:
                raise TaichiRuntimeError(
                    f"The loss of a `Tape` must be one number, but it has the shape {shape}."
                )
            _fill(loss, 0)
        if self.clear_gradients:
            clear_twins("grad")
        if self._check:
            self._check.save_start()

    def __exit__(self, kind: type | None, *_: Any) -> None:
        self._close()
        self._is_closed = True
        if kind is None:
            self._check_views()
            self._watched.clear()
            if self.loss is not None:
                self.grad()

    def _call(self, called: Kernel, args: Arguments, kwargs: dict[str, Any]) -> Any:
        leaves = called._flatten(args, kwargs)
        derived, twins = derive(called, self._kind, leaves)
        tensors = None
        if twins and "torch" in sys.modules:
            leaves, tensors = self._tensors.admit(leaves, derived.twinned, twins)
        extras = (*twins, *self._ledger.next_entries(), _keys.draw())
        result = derived(*leaves, *extras, FORWARD)
        footprint = launched.footprint
        self._note_writes(footprint, leaves)
        if tensors:
            self._tensors.note_writes(tensors, footprint.writes)
        self._ledger.enter(footprint, leaves)

        # One NumPy array may well bring new data to each call.
        kept = [_as_it_is_now(leaf.copy() if type(leaf) is list else leaf) for leaf in leaves]
        for memory, _ in footprint.needs:
            if isinstance(memory, int) and isinstance(leaves[memory], np.ndarray):
                kept[memory] = leaves[memory].copy()
        self._undo.append(functools.partial(derived, *kept, *extras, BACKWARD))
        if self._check:
            self._redo.append(functools.partial(derived, *kept, *extras, FORWARD))
        return result

    def call_custom(self, function: Any, args: Arguments, kwargs: dict[str, Any]) -> Any:
        kept = list(map(_as_it_is_now, args))
        named = {name: _as_it_is_now(given) for name, given in kwargs.items()}
        self._undo.append(functools.partial(function.grad, *kept, **named))
        self._redo.append(functools.partial(function, *kept, **named))
        self._has_unseen_writes |= function.has_gradient
        self._tensors.excuse_writes()
        return self._call_unrecorded(function, args, kwargs)

    def _overwrite(self, twin: Any, key: Any, part: Any, redo: Step) -> None:
        if self._check:
            self._redo.append(redo)
        if twin is not None and key is None:
            self._undo.append(functools.partial(twin.fill, 0))
        elif twin is not None:
            self._undo.append(functools.partial(self._hide, twin, _as_it_is_now(key), part))

    def _hide(self, twin: Any, key: Any, part: Any) -> None:
        """Keeps the gradient of an element that Python wrote from the kernels before that."""
        self._set_aside.append((twin, key, take_part(twin, key, part)))

    def _run_backwards(self) -> None:
        with unrecorded():
            for step in reversed(self._undo):
                step()
            while self._set_aside:
                twin, key, gradient = self._set_aside.pop()
                twin[key] = np.array(twin[key]) + gradient
            self._ledger.settle()

    def grad(self) -> None:
        """Runs the gradients of a tape that has no loss, from those that the caller has set."""
        if not self._is_closed or self._is_spent:
            raise TaichiRuntimeError("A `Tape` gives its gradients once, after its `with` block.")
        self._is_spent = True
        if self.loss is not None:
            _fill(twin_of(self.loss, "grad"), 1)
        self._run_backwards()
        self._tensors.settle()
        if self._check:
            self._check.compare(self._redo)
        else:
            self._ledger.close()
