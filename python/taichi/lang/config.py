"""The options of `ti.init`, and their `TI_*` environment variables."""

import dataclasses
import enum
import os
import warnings
from typing import Any

from taichi import _core
from taichi.lang.dtype import DataType, f16, f32, f64, i32, i64, u32, u64

LOG_LEVELS = ("trace", "debug", "info", "warn", "error", "critical", "off")
SIMD_LEVELS = ("sse4", "avx2", "avx512")

Arch = enum.Enum("Arch", "x64 arm64 cuda amdgpu metal opengl gles vulkan dx11 dx12")
BACK_ENDS = (Arch.x64, Arch.vulkan, Arch.cuda)
Extension = enum.Enum(
    "Extension", "sparse quant mesh quant_basic data64 adstack bls assertion extfunc"
)
Extension.__doc__ = "Taichi's names of the features that a back end may lack."

# These only tune Taichi's own compiler or a GPU, and change no result. Each has Taichi's default.
HINTS: dict[str, Any] = {
    **dict.fromkeys(
        """advanced_optimization cache_loop_invariant_global_vars cfg_optimization
        cpu_block_dim_adaptive demote_dense_struct_fors demote_no_access_mesh_fors detect_read_only
        lower_access make_block_local make_cpu_multithreading_loop make_mesh_block_local
        make_thread_local mesh_localize_to_end_mapping optimize_mesh_reordered_mapping
        quant_opt_atomic_demotion quant_opt_store_fusion real_matrix_scalarize
        simplify_after_lower_access simplify_before_lower_access use_llvm verbose""".split(),
        True,
    ),
    **dict.fromkeys(
        """allow_nv_shader_extension async_mode dynamic_index excepthook
        experimental_auto_mesh_local flatten_if force_scalarize_matrix gdb_trigger
        half2_vectorization mesh_localize_all_attr_mappings mesh_localize_from_end_mapping
        move_loop_invariant_outside_if packed print_accessor_ir print_ir_dbg_info
        print_kernel_amdgcn print_kernel_nvptx print_preprocessed_ir print_struct_llvm_ir timeline
        use_unified_memory verbose_kernel_launches""".split(),
        False,
    ),
    **dict.fromkeys("ad_stack_size gpu_max_reg max_block_dim saturating_grid_dim".split(), 0),
    "auto_mesh_local_default_occupacy": 4,
    "default_cpu_block_dim": 32,
    "default_gpu_block_dim": 128,
    "device_memory_fraction": 0.0,
    "num_compile_threads": 4,
    "offline_cache_cleaning_factor": 0.25,
    "offline_cache_cleaning_policy": "lru",
    "opt_level": 1,
    "unrolling_limit": 32,
    "vk_api_version": "",
}

_CHOICES: dict[str, tuple[Any, ...]] = {
    "default_fp": (f16, f32, f64),
    "default_ip": (i32, i64),
    "log_level": LOG_LEVELS,
    "simd": ("auto", "off", *SIMD_LEVELS),
    "stray_writes": ("raise", "drop"),
}
_READ_BY_EACH_TRACE = "default_fp default_ip fast_math short_circuit_operators print_full_traceback"
_TRUTHS = {"1": True, "on": True, "true": True, "0": False, "off": False, "false": False}


def _cache_folder() -> str:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.path.join(home, "taichi", "kernels")


@dataclasses.dataclass
class Config:
    """The options in force, as `ti.cfg`. docs/options.md explains them."""

    is_in_force = False

    arch: Arch = Arch.x64
    default_fp: DataType = f32
    default_ip: DataType = i32
    debug: bool = False
    interpret: bool = False
    check_out_of_bound: bool = False
    stray_writes: str = "raise"
    fast_math: bool = True
    short_circuit_operators: bool = True
    random_seed: int = 0
    cpu_max_num_threads: int = dataclasses.field(default_factory=_core.available_threads)
    simd: str = "auto"
    device_memory_GB: float = 0.25  # noqa: N815 (Taichi's name)
    cuda_stack_limit: int = 0
    kernel_profiler: bool = False
    offline_cache: bool = True
    offline_cache_file_path: str = dataclasses.field(default_factory=_cache_folder)
    offline_cache_max_size_of_files: int = 100 << 20
    log_level: str = "info"
    print_full_traceback: bool = False
    print_ir: bool = False
    print_kernel_llvm_ir: bool = False
    print_kernel_llvm_ir_optimized: bool = False
    print_kernel_asm: bool = False
    print_lanes: bool = False
    verify_ir: bool = False

    def __post_init__(self) -> None:
        vars(self).update(HINTS)

    def __setattr__(self, name: str, value: Any) -> None:
        is_late = self.is_in_force and name not in (*HINTS, *_READ_BY_EACH_TRACE.split())
        if is_late and value != getattr(self, name, None):
            warnings.warn(
                f"`{name}` takes full effect only as an option of `ti.init`.", stacklevel=2
            )
        super().__setattr__(name, value)

    @property
    def reports_stray_writes(self) -> bool:
        return self.check_out_of_bound or self.stray_writes == "raise"

    @property
    def default_up(self) -> DataType:
        return u64 if self.default_ip is i64 else u32


def _from_text(variable: str, text: str, default: Any) -> Any:
    try:
        if isinstance(default, DataType):
            return {"32": (i32, f32), "64": (i64, f64)}[text][default.is_real]
        return _TRUTHS[text.lower()] if isinstance(default, bool) else type(default)(text)
    except (KeyError, ValueError):
        raise ValueError(f"{variable}={text} cannot be read; its default is {default}.") from None


def from_environment(variable: str, default: Any) -> Any:
    text = os.environ.get(variable)
    return _from_text(variable, text, default) if text else default


def _checked(name: str, value: Any, default: Any) -> Any:
    if name in HINTS:
        return value
    if name == "log_level":
        value = str(value).lower()
    if value is float or value is int:
        value = default
    if name in _CHOICES and value not in _CHOICES[name]:
        raise ValueError(f"{name} cannot be {value!r}. It takes one of {_CHOICES[name]}.")
    if name == "cpu_max_num_threads" and not 1 <= value <= 4096:
        raise ValueError(f"{name} must be from 1 to 4096, not {value}.")
    return value if isinstance(default, DataType) else type(default)(value)


def read_config(options: dict[str, Any]) -> Config:
    """An argument beats an environment variable, which beats the default."""
    config = Config()
    defaults = {name: value for name, value in vars(config).items() if name != "arch"}
    for name in options.keys() - defaults.keys():
        import difflib  # noqa: PLC0415 (slow to import)

        (nearest,) = difflib.get_close_matches(name, defaults, 1, 0)
        raise KeyError(f"ti.init has no option `{name}`. The nearest is `{nearest}`.")
    for name, default in defaults.items():
        value = options.get(name)
        if value is None and (text := os.environ.get(variable := f"TI_{name.upper()}")):
            value = _from_text(variable, text, default)
        if value is not None:
            setattr(config, name, _checked(name, value, default))
    config.check_out_of_bound |= config.debug
    return config


def core_options(config: Config, only_hardware: bool = False) -> _core.Options:
    options = _core.Options()
    options.choose_arch(BACK_ENDS.index(config.arch))
    if config.arch is not Arch.x64 and (number := os.environ.get("TI_VISIBLE_DEVICE")):
        options.device = _from_text("TI_VISIBLE_DEVICE", number, 0)
    options.only_hardware = only_hardware
    options.spare_heap_bytes = int(max(config.device_memory_GB, 2**-10) * 2**30)
    options.stack_bytes = 2 * max(config.cuda_stack_limit, 4096)
    options.debug = config.debug
    options.report_stray_reads = config.check_out_of_bound
    options.report_stray_writes = config.reports_stray_writes
    options.vectorize = config.simd != "off"
    if config.simd in SIMD_LEVELS:
        options.limit_simd(SIMD_LEVELS.index(config.simd))
    options.threads = config.cpu_max_num_threads
    options.random_seed = config.random_seed % (1 << 64)
    options.profile = config.kernel_profiler
    if config.offline_cache:
        options.cache_folder = os.fsencode(os.path.abspath(config.offline_cache_file_path))
        options.cache_bytes = max(config.offline_cache_max_size_of_files, 0)
        module = os.stat(_core.__file__)
        options.build = f"{module.st_size} {module.st_mtime_ns}"
    options.verify_ir = config.verify_ir
    options.print_ir = config.print_ir
    options.print_llvm_ir = config.print_kernel_llvm_ir
    options.print_optimized_llvm_ir = config.print_kernel_llvm_ir_optimized
    options.print_asm = config.print_kernel_asm
    options.print_lanes = config.print_lanes
    return options
