"""The compiled kernels and the memory of a library, which it links with the runtime."""

import contextlib
import dataclasses
import struct
from collections.abc import Callable
from pathlib import Path
from typing import Any

from taichi import _core
from taichi.aot.description import NONE, Exported, Scalar, Space, Step, Tree, pack
from taichi.aot.function import Array, Constant, Function, Leaf
from taichi.aot.messages import Texts
from taichi.lang.config import Arch, core_options
from taichi.lang.exception import TaichiGradientError, TaichiRuntimeError
from taichi.lang.kernels import reports
from taichi.lang.kernels.specialization import Specializer
from taichi.lang.parameters.array_parameter import NamesTwin
from taichi.lang.runtime import runtime
from taichi.lang.trace import Fault, require_python_scope
from taichi.lang.tracer.statements import AssignsTemplate

PLATFORMS = (Arch.x64, Arch.arm64, Arch.vulkan, Arch.cuda)  # As compiler::Platform.


class Library:
    def __init__(self, arch: Arch) -> None:
        self.arch = arch
        processor = "arm64" if arch is Arch.arm64 else "x64"
        self._runtime = Path(__file__).with_name(f"runtime-{processor}.a")
        if not self._runtime.exists():
            raise TaichiRuntimeError(
                f"This build of Taichi has no runtime for {processor}. For arm64, install that "
                "system's C++ headers (libstdc++-12-dev-arm64-cross) and build it again."
            )
        self._config = dataclasses.replace(
            runtime.config, arch=Arch.x64 if arch is Arch.arm64 else arch
        )
        self.functions: list[Function] = []
        self.spaces: list[Space] = []
        self.trees: list[Tree] = []
        self._texts = Texts()
        self._storages: dict[_core.Allocation, int] = {}
        self._kernels: list[Exported] = []
        self._variants: list[_core.Variants] = []
        self._used: dict[Any, tuple[int, int]] = {}  # Where each dense field that is read begins.
        self._written: set[tuple[int, int]] = set()

    def add_function(self, function: Function) -> int:
        self.functions.append(function)
        return len(self.functions) - 1

    def storage(self, memory: _core.Allocation) -> int:
        return self._storages.setdefault(memory, len(self._storages))

    def constant_fields(self) -> list[Any]:
        """Those that kernels read, and that nothing in the library can write."""
        return [field for field, start in self._used.items() if start not in self._written]

    def compile(
        self,
        make: Callable[[], Specializer],
        leaves: list[Leaf],
        results: list[Scalar],
        is_helper: bool = False,
    ) -> Step:
        """A helper is a kernel that the user has not written, so its errors show no line."""
        require_python_scope("`ti.aot.Module`")
        number, traced = self._add_kernel(make, leaves, is_helper, overlaps=-1)
        written = self._variants[number].written_slots
        slots = list(zip(leaves, traced._slots, strict=True))
        arrays = [(x.pointer, slot, slot in written) for x, slot in slots if isinstance(x, Array)]
        careful = NONE
        if len(arrays) > 1 and any(is_written for *_, is_written in arrays) and not is_helper:
            with contextlib.suppress(TaichiGradientError):  # Then a call with overlap is refused.
                careful, _ = self._add_kernel(make, leaves, is_helper, overlaps=0)
        return Step(
            number,
            careful,
            [leaf._replace(slot=slot) for leaf, slot in slots if isinstance(leaf, Scalar)],
            arrays,
            [part._replace(slot=slot) for slot, part in enumerate(results, traced._first_result)],
        )

    def _add_kernel(
        self,
        make: Callable[[], Specializer],
        leaves: list[Leaf],
        is_helper: bool,
        overlaps: int,
    ) -> tuple[int, Specializer]:
        signatures = b"".join(
            struct.pack(f"{len(leaf.signature)}i", *leaf.signature._replace(overlaps=overlaps))
            for leaf in leaves
            if isinstance(leaf, Array)
        )
        templates = tuple(leaf.value if isinstance(leaf, Constant) else None for leaf in leaves)
        options = core_options(self._config)
        if is_helper:
            options.report_stray_reads = options.report_stray_writes = True
        specializer = make()
        unit, definition = specializer._unit, specializer._definition
        unit.config = dataclasses.replace(self._config, fast_math=unit.config.fast_math)
        with runtime.lock:
            try:
                functions = specializer.trace((signatures,), templates)
                is_minor = is_helper or overlaps >= 0
                platform = PLATFORMS.index(self.arch)
                variants = _core.Variants(functions, unit.slots, options, platform, is_minor)
            except AssignsTemplate as assignment:
                raise definition.refuse(
                    f"An exported kernel cannot assign to `{assignment.name}`, a Python object."
                ) from None
            except NamesTwin:
                raise definition.refuse(
                    "An exported kernel cannot use the `grad` of an array. Give it a parameter."
                ) from None
            except Exception as error:
                if self._config.print_full_traceback or isinstance(error, _core.InternalError):
                    raise
                raise specializer.error_for(error) from None

        sites = [self._texts.add_site(site, not is_helper) for site in unit.sites]
        fields = []
        for owner, (slot, (memory, offset)) in unit.addresses.items():
            fields.append((storage := self.storage(memory), slot, offset))
            if slot in variants.written_slots:
                self._written.add((storage, offset))
            elif owner is not memory:
                self._used[owner] = storage, offset
        self._kernels.append(Exported(definition.source.name, variants.describe(), fields, sites))
        self._variants.append(variants)
        return len(self._kernels) - 1, specializer

    def link(self, entries: list[tuple[str, int, list[int]]]) -> bytes:
        """The static library. An entry has a symbol, its function, and its parameters' types."""
        options = core_options(self._config)
        symbols = {number: symbol for symbol, number, _ in entries}
        causes = {int(fault): reports.cause_of(fault, self._config.arch) for fault in Fault}
        description = (
            options.debug,
            options.spare_heap_bytes,
            options.stack_bytes,
            self._texts.describe(),
            [causes.get(number, "") for number in range(max(causes) + 1)],
            [_core.describe_storage(memory) for memory in self._storages],
            self._kernels,
            [
                (symbols.get(number, "a tree"), own.action, own.subject, own.pointers, own.steps)
                for number, own in enumerate(self.functions)
            ],
            self.spaces,
            self.trees,
        )
        return _core.link_library(
            PLATFORMS.index(self.arch),
            pack(description),
            self._variants,
            entries,
            self._runtime.read_bytes(),
        )
