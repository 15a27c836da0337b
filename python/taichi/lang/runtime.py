"""`ti.init` and `ti.reset`, and the state between them."""

import atexit
import os
import re
import threading
import weakref
from typing import Any, Protocol

from taichi import _core
from taichi.lang.config import BACK_ENDS, LOG_LEVELS, Arch, Config, core_options, read_config
from taichi.lang.dtype import BY_NUMPY, DataType, u1
from taichi.lang.exception import TaichiDeviceError, TaichiRuntimeError, TaichiTypeError

VERSION = (1, 7, 4)
TRACE, DEBUG, INFO, WARN, ERROR, CRITICAL, _ = LOG_LEVELS


class Resettable(Protocol):
    def _reset(self) -> None: ...


class Runtime:
    def __init__(self) -> None:
        self.config = Config()
        self.log = _core.Log()
        self.lock = threading.RLock()  # Held while tracing and while laying out fields.
        self.dependents: weakref.WeakSet[Resettable] = weakref.WeakSet()
        self._program: _core.Program | None = None
        self.device_number = 0
        self._owner = os.getpid()
        atexit.register(self._stop_gpu)
        os.register_at_fork(
            before=self._before_fork,
            after_in_parent=self._after_fork,
            after_in_child=self._in_child,
        )

    @property
    def is_running(self) -> bool:
        return self._program is not None

    @property
    def program(self) -> _core.Program:
        if self._program is None:
            raise TaichiRuntimeError("Taichi is not running: call `ti.init()` first.")
        return self._program

    def start(self, config: Config, options: _core.Options) -> None:
        with self.lock:
            self._program = _core.Program(options, self.log)
            self.config, self._owner = config, os.getpid()
            self.device_number = options.device or 0

    def stop(self) -> None:
        with self.lock:
            try:
                sync()
            except TaichiRuntimeError as error:  # Nobody has waited for the last launches.
                log(ERROR, str(error))
            for dependent in list(self.dependents):
                dependent._reset()
            self.dependents.clear()
            self._program, self.config = None, Config()

    def _stop_gpu(self) -> None:
        """A driver must be closed before its library is."""
        if self.config.arch is not Arch.x64 and self._owner == os.getpid():
            self.stop()

    def _before_fork(self) -> None:
        """The child must not inherit a lock that a thread it lacks was holding."""
        self.lock.acquire()
        if self._program:
            self._program.lock()

    def _after_fork(self) -> None:
        if self._program:
            self._program.unlock()
        self.lock.release()

    def _in_child(self) -> None:
        if self._program:
            self._program.after_fork()
        self._after_fork()


runtime = Runtime()


def cook_dtype(dtype: Any) -> DataType:
    """The scalar type that `dtype` stands for now: `float` and `int` follow `ti.init`."""
    if isinstance(dtype, DataType):
        return dtype
    if dtype is float or dtype is int:
        return runtime.config.default_fp if dtype is float else runtime.config.default_ip
    if dtype is bool:
        return u1
    for numpy_type, scalar in BY_NUMPY.items():
        if dtype is numpy_type or dtype is numpy_type.type:
            return scalar
    raise TaichiTypeError(f"{dtype!r} is not a scalar type such as ti.f32, ti.i32, float or int.")


def _wanted_archs(arch: Any) -> list[Arch]:
    if name := os.environ.get("TI_ARCH"):
        if name != "cpu" and name not in Arch.__members__:
            raise ValueError(
                f"TI_ARCH={name} names no back end; try one of {list(Arch.__members__)}."
            )
        arch = Arch.x64 if name == "cpu" else Arch[name]
    wanted = list(arch) if isinstance(arch, list | tuple) else [arch or Arch.x64]
    if not all(isinstance(choice, Arch) for choice in wanted):
        raise TypeError(f"arch={arch!r} is not a back end such as ti.cpu or ti.gpu.")
    return wanted


def _start_on_first(wanted: list[Arch], config: Config, enable_fallback: bool) -> None:
    """Given a choice, a GPU that the processor only emulates is no better than the processor."""
    reasons = []
    for config.arch in [arch for arch in wanted if arch in BACK_ENDS]:
        try:
            return runtime.start(config, core_options(config, only_hardware=len(wanted) > 1))
        except (TaichiDeviceError, MemoryError) as error:
            reasons.append(str(error))
    problem = f"No back end is available for {wanted[0].name if len(wanted) == 1 else 'a GPU'}"
    if not enable_fallback:
        raise TaichiDeviceError(" ".join([f"{problem}, and enable_fallback is off.", *reasons]))
    log(WARN, " ".join([f"{problem}: running on the CPU.", *reasons]))
    config.arch = Arch.x64
    return runtime.start(config, core_options(config))


def _require_version(text: str) -> None:
    found = re.match(r"(\d+)\.(\d+)(?:\.(\d+))?", text)
    if not found:
        raise ValueError(f"require_version={text!r} does not look like '1.7.4'.")
    wanted = tuple(int(part or 0) for part in found.groups())
    if wanted[0] != VERSION[0] or wanted > VERSION:
        raise TaichiRuntimeError(
            f"The program needs Taichi {text}, and this is API level {VERSION}."
        )


def init(
    arch: Any = None,
    default_fp: Any = None,
    default_ip: Any = None,
    *,
    enable_fallback: bool = True,
    require_version: str | None = None,
    **options: Any,
) -> None:
    """Starts Taichi afresh. Earlier fields and ndarrays are freed."""
    if require_version is not None:
        _require_version(require_version)
    config = read_config({"default_fp": default_fp, "default_ip": default_ip, **options})
    set_logging_level(config.log_level)
    wanted = _wanted_archs(arch)
    if config.interpret and wanted[0] is not Arch.x64:
        log(WARN, "`interpret` is on: running on the CPU.")
        wanted = [Arch.x64]
    runtime.stop()
    _start_on_first(wanted, config, enable_fallback)
    config.is_in_force = True


def reset() -> None:
    """Frees all fields, ndarrays and compiled kernels, and stops the threads."""
    runtime.stop()


def sync() -> None:
    """Waits for all launches, and raises the first fault that a GPU has not yet reported."""
    if runtime.config.arch is not Arch.x64:
        _core.sync(runtime.program)


def _level_number(level: str) -> int:
    if level not in LOG_LEVELS:
        raise ValueError(f"{level!r} is not one of the log levels {LOG_LEVELS}.")
    return LOG_LEVELS.index(level)


def log(level: str, message: str) -> None:
    runtime.log.write(_level_number(level), message)


def set_logging_level(level: str) -> None:
    """Shows only messages of this level and above, from `ti.TRACE` to `ti.CRITICAL`."""
    runtime.log.set_level(_level_number(level))


def is_logging_effective(level: str) -> bool:
    """Whether messages of this level are shown."""
    return runtime.log.shows(_level_number(level))
