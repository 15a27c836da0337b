"""The extension module: taichi/python, in C++."""

from collections.abc import Callable, Sequence
from typing import Any

op_kinds: dict[str, int]
scalar_names: list[str]
node_names: list[str]

class Refusal(Exception): ...  # noqa: N818
class InternalError(Exception): ...

class NoDerivative(Exception):  # noqa: N818
    """Its arguments are the reason, and the sites to show."""

class Function: ...

class Differentiator:
    def __init__(
        self,
        traced: Function,
        twins: Sequence[tuple[int, int, Sequence[int]]],
        stops: set[tuple[int, int]],
        report_reads: bool,
        report_writes: bool,
        key_slot: int | None,
        /,
    ) -> None: ...
    def forward(self) -> Function: ...
    def gradient(self) -> Function: ...
    def taped(
        self, ledger: int, first_slot: int, saves_values: bool, /
    ) -> tuple[Function, Function, list[tuple[int, list[int]]], int]:
        """Both directions, the buffer and the sites of each checksum, and the ledger's words."""
    def find(self, kinds: set[int], /) -> list[tuple[int, int]]:
        """The buffer and the site of each such op on a field or array."""

_Size = tuple[int, int]  # A constant and -1, or 0 and a slot.

class Builder:
    """Values, buffers, types and kinds of op are integers."""

    def __init__(self, fast_math: bool, /) -> None: ...
    def depth(self) -> int: ...
    def block(self) -> int: ...
    def finish(self) -> Function: ...
    def integer(self, dtype: int, value: int, /) -> int: ...
    def real(self, dtype: int, value: float, /) -> int: ...
    def constant_of(self, value: int, /) -> Any: ...
    def emit(
        self, kind: int, dtype: int, operands: Sequence[int], imm: int, site: int, /
    ) -> int: ...
    def unary(self, kind: int, dtype: int, x: int, /) -> int: ...
    def binary(self, kind: int, dtype: int, x: int, y: int, /) -> int: ...
    def declare(self, dtype: int, shape: Sequence[int], depth: int, /) -> int: ...
    def declare_for_block(self, dtype: int, shape: Sequence[int], /) -> int: ...
    def collective(
        self, dtype: int, operands: Sequence[int], what: int, combiner: int, /
    ) -> int: ...
    def add_buffer(
        self,
        is_array: bool,
        dtype: int,
        axes: Sequence[Sequence[tuple[_Size, _Size]]],
        slot: int,
        overlaps: int,
        strided: bool,
        aligned: bool,
        /,
    ) -> int: ...
    def share_trees(self, other: Builder, /) -> None: ...
    def freeze(self, heap: Heap, slot: int, node: int, /) -> None: ...
    def add_sparse_buffer(
        self,
        heap: Heap,
        slot: int,
        node: int,
        offset: int,
        dtype: int,
        shape: Sequence[int],
        components: Sequence[int],
        /,
    ) -> int: ...
    def emit_on(
        self, kind: int, dtype: int, buffer: int, operands: Sequence[int], site: int, /
    ) -> int: ...
    def add_passed_words(self, count: int, /) -> int: ...
    def access(
        self,
        buffer: int,
        indices: Sequence[int],
        values: Sequence[int],
        combiner: int,
        site: int,
        /,
    ) -> list[int]: ...
    def call(self, routine: int, words: int, site: int, /) -> None: ...
    def open(
        self, kind: int, operands: Sequence[int], imm: int, site: int, /, node: int = -1
    ) -> list[int]: ...
    def discard(self, depth: int) -> None: ...
    def open_else(self) -> None: ...
    def close(self, yields: Sequence[int], /) -> None: ...

class Allocation:
    address: int
    is_host: bool
    size: int
    def retire(self) -> None: ...

class Heap(Allocation):
    def __init__(
        self, program: Program, nodes: Sequence[tuple[Any, ...]], root_bytes: int, /
    ) -> None: ...
    def clear(self) -> None: ...
    def count_bytes(self) -> tuple[int, int]:
        """Those that have been handed out, and those of them that wait to be used again."""

def count_traces(more: int) -> None: ...

class Cells:
    def __getitem__(self, key: Any, /) -> Any: ...
    def __setitem__(self, key: Any, value: Any, /) -> None: ...
    def _bind(
        self,
        allocation: Allocation,
        byte_offset: int,
        dtype: int,
        axes: Sequence[Sequence[int]],
        component_axes: int,
        is_ndarray: bool,
        /,
    ) -> None: ...
    def _unbind(self) -> None: ...

class Options:
    device: int | None
    only_hardware: bool
    spare_heap_bytes: int
    stack_bytes: int
    debug: bool
    report_stray_reads: bool
    report_stray_writes: bool
    vectorize: bool
    threads: int
    random_seed: int
    profile: bool
    cache_folder: bytes
    cache_bytes: int
    build: str
    verify_ir: bool
    print_ir: bool
    print_llvm_ir: bool
    print_optimized_llvm_ir: bool
    print_asm: bool
    print_lanes: bool
    def choose_arch(self, arch: int, /) -> None: ...
    def limit_simd(self, level: int, /) -> None: ...

def available_threads() -> int: ...

class Log:
    def set_level(self, level: int, /) -> None: ...
    def shows(self, level: int, /) -> bool: ...
    def write(self, level: int, message: str, /) -> None: ...

class CompiledKernel:
    def spreads(self) -> list[tuple[str, int, int]]:
        """For each task: why it has one lane, its most threads or 0, and its block size."""
    def tasks(self) -> list[tuple[int, bool, int, int]]:
        """The kind of each, whether it is parallel, its lanes, and its site."""

class Program:
    def __init__(self, options: Options, log: Log, /) -> None: ...
    def compile(
        self, functions: Sequence[Function], slots: int, /
    ) -> tuple[CompiledKernel, str, list[tuple[str, float]]]:
        """Also gives the listings that the options ask for, and the seconds of each step."""
    def profile(self) -> list[tuple[str, int, float, float, float]]:
        """The name and the count of each task, and its total, least and most seconds."""
    def latest_events(self) -> list[tuple[str, float, float]]: ...
    def clear_profile(self) -> None: ...
    def lock(self) -> None: ...
    def unlock(self) -> None: ...
    def after_fork(self) -> None: ...
    def device_name(self) -> str: ...

class Replayer:
    is_recorded: bool
    def begin(self, program: Program, /) -> None: ...
    def end(self, program: Program, /) -> None: ...

def sync(program: Program, /) -> None: ...
def share_vulkan(program: Program, /) -> object:
    """Its device, for `ui._renderer`. None on the other back ends."""

def address_of(memory: Allocation, /) -> int: ...
def allocate(program: Program, size: int, /) -> Allocation: ...
def download(program: Program, memory: Allocation, offset: int, into: Any, /) -> None: ...
def upload(program: Program, memory: Allocation, offset: int, data: Any, /) -> None: ...
def fill(program: Program, memory: Allocation, offset: int, size: int, word: int, /) -> None: ...
def copy(
    program: Program,
    to: Allocation,
    to_offset: int,
    source: Allocation,
    source_offset: int,
    size: int,
    /,
) -> None: ...

class Variants:
    written_slots: set[int]
    def __init__(
        self,
        functions: Sequence[Function],
        slots: int,
        options: Options,
        platform: int,
        minor: bool,
        /,
    ) -> None: ...
    def describe(self) -> bytes: ...

def describe_storage(memory: Allocation, /) -> bytes: ...
def link_library(
    platform: int,
    description: bytes,
    kernels: Sequence[Variants],
    entries: Sequence[tuple[str, int, list[int]]],
    runtime: bytes,
    /,
) -> bytes: ...

class Specialization:
    written: list[int]
    def __init__(
        self,
        program: Program,
        kernel: CompiledKernel,
        task_names: Sequence[str],
        parameter_slots: Sequence[int],
        fields: Sequence[tuple[int, Allocation, int]],
        results: Sequence[tuple[int, int]],
        make_result: Callable[[list[Any]], Any] | None,
        inspect: Callable[[], None] | None,
        tag: int,
        /,
    ) -> None: ...

class Launcher:
    _table: dict[Any, Specialization]
    _detour: Callable[..., Any] | None
    def _set_parameters(
        self, parameters: Sequence[tuple[int, int]], always_flatten: bool, /
    ) -> None: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...
